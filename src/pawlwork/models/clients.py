"""Builds the pydantic-ai model for a provider. Each provider is sent its own key and no other."""

import re
import ssl
from functools import cache
from typing import Any

import httpx2
from pydantic_ai.models import Model as LibraryModel
from pydantic_ai.models import infer_model
from pydantic_ai.providers import Provider

from pawlwork.models.model import ModelSpec
from pawlwork.models.providers import api_key_for, gateway_url, ollama_url

# A model can think for minutes without sending anything.
_TIMEOUT = httpx2.Timeout(600, connect=10)
# Every concurrent conversation needs a connection of its own.
_LIMITS = httpx2.Limits(max_connections=None, max_keepalive_connections=50)
_REASONING_MODEL = re.compile(r"gpt-[5-9]|o\d|codex")


def prefers_responses_api(spec: ModelSpec) -> bool:
    """Every gateway has chat completions, but OpenAI's newer models refuse to call tools there while they reason."""
    if spec.provider != "openai":
        return False
    return not gateway_url(spec) or bool(_REASONING_MODEL.match(spec.name))


def make_library_model(spec: ModelSpec, uses_responses_api: bool) -> LibraryModel:
    key = api_key_for(spec)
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
