"""Parses model names, and finds the providers that this machine can use."""

import json
import os
import urllib.request
from dataclasses import dataclass

from pawlwork.config.loader import NAMED_PROVIDERS
from pawlwork.config.settings import Settings
from pawlwork.errors import PawlError
from pawlwork.models.model import ModelSpec

DEMO_MODEL = "local:HuggingFaceTB/SmolLM2-1.7B-Instruct"
COMPATIBLE_KEY_VARIABLE = "PAWL_API_KEY"
OLLAMA_COPY_MARK = "-pawlwork-"  # In the tag of a model's copy that has another context window.
_MAX_OLLAMA_MODELS_LISTED = 5


@dataclass(frozen=True)
class _HostedProvider:
    key_variable: str
    suggested_model: str


HOSTED_PROVIDERS = {
    "anthropic": _HostedProvider("ANTHROPIC_API_KEY", "claude-sonnet-5-5"),
    "openai": _HostedProvider("OPENAI_API_KEY", "gpt-6.2-sol"),
    "deepseek": _HostedProvider("DEEPSEEK_API_KEY", "deepseek-v4-pro"),
}


@dataclass(frozen=True)
class AvailableModel:
    model: str
    reason: str  # Why it appears to be available.


def parse_model(text: str, settings: Settings) -> ModelSpec:
    provider, colon, name = text.partition(":")
    names_a_provider = bool(colon) and provider in NAMED_PROVIDERS
    if settings.base_url and not names_a_provider:
        return ModelSpec(None, text, settings.base_url)
    if not provider or not name:
        raise PawlError(f"'{text}' names no provider. Write PROVIDER:NAME, or add --base-url URL.")
    # `base_url` belongs to the provider of the first model. Another provider's key must not be sent there.
    first_model = settings.model or settings.editor_model or settings.planner_model or settings.reviewer_model or ""
    if first_model.startswith(f"{provider}:"):
        return ModelSpec(provider, name, settings.base_url)
    return ModelSpec(provider, name)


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


def api_key_for(spec: ModelSpec) -> str | None:
    """Raises if the provider needs a key, and there is none."""
    variable = key_variable(spec)
    key = read_api_key(variable)
    if spec.provider in HOSTED_PROVIDERS and not key:
        raise PawlError(f"{spec} needs a key. Set {variable}.")
    return key


def read_api_key(variable: str) -> str | None:
    key = os.environ.get(variable, "").strip()
    if not (key.isascii() and key.isprintable()):
        raise PawlError(f"{variable} contains characters that an API key cannot have. Copy the key again.")
    return key or None


def ollama_url() -> str:
    base_url = os.environ.get("OLLAMA_BASE_URL")
    if base_url:
        return base_url
    host = (os.environ.get("OLLAMA_HOST") or "127.0.0.1").rstrip("/")
    if "://" in host:
        return f"{host}/v1"
    has_port = host.rpartition(":")[2].isdigit()
    if has_port:
        return f"http://{host}/v1"
    return f"http://{host}:11434/v1"


def find_available_models() -> list[AvailableModel]:
    """The models that should work on this machine. None of them is called."""
    models = []
    for name, provider in HOSTED_PROVIDERS.items():
        if os.environ.get(provider.key_variable):
            reason = f"{provider.key_variable} is set; calls cost money"
            models.append(AvailableModel(f"{name}:{provider.suggested_model}", reason))
    for name in _list_ollama_models()[:_MAX_OLLAMA_MODELS_LISTED]:
        models.append(AvailableModel(f"ollama:{name}", "Ollama is running"))
    return models


def _list_ollama_models() -> list[str]:
    opener_without_proxy = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    try:
        with opener_without_proxy.open(f"{ollama_url().rstrip('/')}/models", timeout=1) as response:
            names = [str(model["id"]) for model in json.load(response)["data"]]
    except (OSError, ValueError, KeyError, TypeError):
        return []
    return [name for name in names if OLLAMA_COPY_MARK not in name]
