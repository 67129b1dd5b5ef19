"""Builds the pydantic-ai model for a provider. Each provider is sent its own key and no other."""

import os
import re
import ssl
from functools import cache
from typing import Any

import httpx2
from pydantic_ai.models import Model as LibraryModel
from pydantic_ai.models import infer_model
from pydantic_ai.providers import Provider

from pawlwork.errors import PawlError
from pawlwork.models.model import ModelSpec
from pawlwork.models.providers import COMPATIBLE_KEY_VARIABLE, HOSTED_PROVIDERS, ollama_url, read_api_key

# A model can think for minutes without sending anything.
_TIMEOUT = httpx2.Timeout(600, connect=10)
# Every concurrent conversation needs a connection of its own.
_LIMITS = httpx2.Limits(max_connections=None, max_keepalive_connections=50)
_REASONING_MODEL = re.compile(r"gpt-[5-9]|o\d|codex")


def key_variable(spec: ModelSpec) -> str:
    """The name of the environment variable that holds the model's API key."""
    if not spec.provider:
        return COMPATIBLE_KEY_VARIABLE
    if spec.provider in HOSTED_PROVIDERS:
        return HOSTED_PROVIDERS[spec.provider].key_variable
    return f"{spec.provider.upper().replace('-', '_')}_API_KEY"


def gateway_url(spec: ModelSpec) -> str | None:
    """The address that stands in for OpenAI's own."""
    if spec.provider == "openai":
        return spec.base_url or os.environ.get("OPENAI_BASE_URL")
    return spec.base_url


def prefers_responses_api(spec: ModelSpec) -> bool:
    """Every gateway has chat completions, but OpenAI's newer models refuse to call tools there while they reason."""
    if spec.provider != "openai":
        return False
    return not gateway_url(spec) or bool(_REASONING_MODEL.match(spec.name))


def make_library_model(spec: ModelSpec, uses_responses_api: bool) -> LibraryModel:
    variable = key_variable(spec)
    key = read_api_key(variable)
    if spec.provider in HOSTED_PROVIDERS and not key:
        raise PawlError(f"{spec} needs a key. Set {variable}.")
    if spec.provider == "anthropic":
        return _anthropic_model(spec, key)
    provider = _openai_style_provider(spec, key)
    if provider and uses_responses_api:
        from pydantic_ai.models.openai import OpenAIResponsesModel

        return OpenAIResponsesModel(spec.name, provider=provider)
    if provider:
        return _chat_completions_model(spec, provider)
    return infer_model(str(spec))


def _anthropic_model(spec: ModelSpec, key: str | None) -> LibraryModel:
    from pydantic_ai.models.anthropic import AnthropicModel
    from pydantic_ai.providers.anthropic import AnthropicProvider

    provider = AnthropicProvider(api_key=key, base_url=spec.base_url, http_client=_http_client(spec.base_url))
    return AnthropicModel(spec.name, provider=provider)


def _chat_completions_model(spec: ModelSpec, provider: Provider[Any]) -> LibraryModel:
    from pydantic_ai.models.openai import OpenAIChatModel
    from pydantic_ai.profiles.openai import OpenAIModelProfile

    # Without this setting, a stream that is cut short would look like a complete reply.
    profile = OpenAIModelProfile(openai_chat_streaming_requires_finish_reason=True)
    if spec.provider is None and not _REASONING_MODEL.match(spec.name):
        profile["openai_chat_supports_max_completion_tokens"] = False
    # A gateway may translate such a request, so it is the one to refuse it.
    profile["openai_chat_function_tools_require_reasoning_off"] = False
    return OpenAIChatModel(spec.name, provider=provider, profile=profile)


def _openai_style_provider(spec: ModelSpec, key: str | None) -> Provider[Any] | None:
    """None if the provider has an API of its own, or if pydantic-ai needs no help to find it."""
    from pydantic_ai.providers import deepseek, ollama, openai, openai_compatible

    url = gateway_url(spec)
    if spec.provider is None and url:
        return openai_compatible.OpenAICompatibleProvider(
            "compatible", base_url=url, api_key=key, http_client=_http_client(url)
        )
    if spec.provider == "deepseek":
        return deepseek.DeepSeekProvider(base_url=url, api_key=key, http_client=_http_client(url))
    if spec.provider == "ollama":
        url = url or ollama_url()
        return ollama.OllamaProvider(base_url=url, api_key=key, http_client=_http_client(url))
    if spec.provider == "openai" and url:
        return openai.OpenAIProvider(base_url=url, api_key=key, http_client=_http_client(url))
    return None


def _http_client(url: str | None) -> httpx2.AsyncClient:
    is_plain_http = url is not None and url.startswith("http://")
    ssl_context = _ssl_context(load_certificates=not is_plain_http)
    return httpx2.AsyncClient(verify=ssl_context, timeout=_TIMEOUT, limits=_LIMITS)


@cache
def _ssl_context(load_certificates: bool) -> ssl.SSLContext:
    """Loading the certificates is the slowest step of opening a model. A context without them trusts no server."""
    if load_certificates:
        return httpx2.create_ssl_context()
    return ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
