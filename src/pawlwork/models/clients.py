"""Builds the pydantic-ai model for a provider, with that provider's key and no other."""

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
from pawlwork.models.providers import COMPATIBLE_KEY, HOSTED, ollama_url

# A model may think in silence for minutes.
_TIMEOUT = httpx2.Timeout(600, connect=10)
_LIMITS = httpx2.Limits(max_connections=None, max_keepalive_connections=50)  # One for each conversation at once.


def key_variable(spec: ModelSpec) -> str:
    if spec.provider in HOSTED:
        return HOSTED[spec.provider].key_variable
    return f"{spec.provider.upper().replace('-', '_')}_API_KEY" if spec.provider else COMPATIBLE_KEY


def library_model(spec: ModelSpec) -> LibraryModel:
    variable = key_variable(spec)
    key = os.environ.get(variable, "").strip() or None
    if spec.provider in HOSTED and not key:
        raise PawlError(f"{spec} needs a key. Set {variable}.")
    if key and not (key.isascii() and key.isprintable()):
        raise PawlError(f"{variable} holds characters that no key has. Copy the key again.")
    if spec.provider == "anthropic":
        from pydantic_ai.models.anthropic import AnthropicModel
        from pydantic_ai.providers.anthropic import AnthropicProvider

        anthropic = AnthropicProvider(api_key=key, base_url=spec.base_url, http_client=_http_client(spec.base_url))
        return AnthropicModel(spec.name, provider=anthropic)
    if provider := _chat_provider(spec, key):
        from pydantic_ai.models.openai import OpenAIChatModel
        from pydantic_ai.profiles.openai import OpenAIModelProfile

        # Without this, a stream that is cut short passes for a whole reply.
        profile = OpenAIModelProfile(openai_chat_streaming_requires_finish_reason=True)
        if spec.provider is None and not re.match(r"gpt-[5-9]|o\d", spec.name):
            profile["openai_chat_supports_max_completion_tokens"] = False
        return OpenAIChatModel(spec.name, provider=provider, profile=profile)
    return infer_model(str(spec))


def _chat_provider(spec: ModelSpec, key: str | None) -> Provider[Any] | None:
    """The provider, where it speaks chat completions. OpenAI's own address speaks Responses."""
    from pydantic_ai.providers import deepseek, ollama, openai, openai_compatible

    url = spec.base_url
    if spec.provider is None and url:
        return openai_compatible.OpenAICompatibleProvider(
            "compatible", base_url=url, api_key=key, http_client=_http_client(url)
        )
    if spec.provider == "deepseek":
        return deepseek.DeepSeekProvider(base_url=url, api_key=key, http_client=_http_client(url))
    if spec.provider == "ollama" and (url := url or ollama_url()):
        return ollama.OllamaProvider(base_url=url, api_key=key, http_client=_http_client(url))
    if spec.provider == "openai" and (url := url or os.environ.get("OPENAI_BASE_URL")):
        return openai.OpenAIProvider(base_url=url, api_key=key, http_client=_http_client(url))
    return None


def _http_client(url: str | None) -> httpx2.AsyncClient:
    trust = _trust(needed=not (url or "").startswith("http://"))
    return httpx2.AsyncClient(verify=trust, timeout=_TIMEOUT, limits=_LIMITS)


@cache
def _trust(needed: bool) -> ssl.SSLContext:
    """Loading the certificates is the slowest step of opening a model. A context without them trusts nobody."""
    return httpx2.create_ssl_context() if needed else ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
