"""What Pawlwork knows about providers, and how it reads a model's name."""

import json
import os
import urllib.request
from dataclasses import dataclass

from pawlwork.config.loader import NAMED_PROVIDERS
from pawlwork.config.settings import Settings
from pawlwork.errors import PawlError
from pawlwork.models.model import ModelSpec

DEMO_MODEL = "local:HuggingFaceTB/SmolLM2-1.7B-Instruct"
COMPATIBLE_KEY = "PAWL_API_KEY"


@dataclass(frozen=True)
class _Hosted:
    key_variable: str
    suggestion: str


HOSTED = {
    "anthropic": _Hosted("ANTHROPIC_API_KEY", "claude-sonnet-5-5"),
    "openai": _Hosted("OPENAI_API_KEY", "gpt-6.2-sol"),
    "deepseek": _Hosted("DEEPSEEK_API_KEY", "deepseek-v4-pro"),
}


@dataclass(frozen=True)
class AvailableModel:
    model: str
    reason: str


def parse_model(text: str, settings: Settings) -> ModelSpec:
    provider, colon, name = text.partition(":")
    if settings.base_url and not (colon and provider in NAMED_PROVIDERS):
        return ModelSpec(None, text, settings.base_url)
    if not (provider and name):
        raise PawlError(f"'{text}' names no provider. Write PROVIDER:NAME, or add --base-url URL.")
    # A second model from another provider keeps its own address, so its key is not sent to the first one's.
    first = settings.model or settings.editor_model or settings.planner_model or settings.reviewer_model or ""
    shares_address = first.startswith(f"{provider}:")
    return ModelSpec(provider, name, settings.base_url if shares_address else None)


def ollama_url() -> str:
    if url := os.environ.get("OLLAMA_BASE_URL"):
        return url
    host = (os.environ.get("OLLAMA_HOST") or "127.0.0.1").rstrip("/")
    if "://" not in host:
        host = f"http://{host}" if host.rpartition(":")[2].isdigit() else f"http://{host}:11434"
    return f"{host}/v1"


def find_available_models() -> list[AvailableModel]:
    """Models that would work on this machine. None of them is called."""
    offers = [
        AvailableModel(f"{provider}:{hosted.suggestion}", f"{hosted.key_variable} is set; calls cost money")
        for provider, hosted in HOSTED.items()
        if os.environ.get(hosted.key_variable)
    ]
    return offers + [AvailableModel(f"ollama:{name}", "Ollama is running") for name in _ollama_models()[:5]]


def _ollama_models() -> list[str]:
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    try:
        with direct.open(f"{ollama_url().rstrip('/')}/models", timeout=1) as response:
            return [str(model["id"]) for model in json.load(response)["data"]]
    except (OSError, ValueError, KeyError, TypeError):
        return []
