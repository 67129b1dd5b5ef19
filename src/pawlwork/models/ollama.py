"""A model that Ollama serves.

Ollama's OpenAI-style API cannot set the context window, and silently cuts a prompt to it, which is 4,096 tokens on most
machines. Its manual's answer is a second name for the same weights, with `num_ctx` set. That API also ignores the
sampling settings in the model's file, so they are read and sent along.
"""

import asyncio
import re
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import httpx2

from pawlwork.models.messages import ModelReply, ModelRequest, OnText
from pawlwork.models.model import ModelSpec, Sampling
from pawlwork.models.providers import OLLAMA_COPY_MARK, key_variable, ollama_url, read_api_key
from pawlwork.models.remote import RemoteModel

_WANTED_WINDOW = 32_768  # Ollama reserves memory for all of it.
_SMALLEST_DEFAULT_WINDOW = 4096
_TIMEOUT_SECONDS = 30
# For a model whose file says nothing. Ollama's API would take 1, at which a small model often garbles a call.
_MIN_TEMPERATURE = 0.2
_PARAMETER = re.compile(r"^(num_ctx|temperature|top_p)\s+([\d.]+)$", re.M)


@dataclass(frozen=True)
class _ServedModel:
    name: str
    window: int
    parameters: dict[str, float]


class OllamaModel(RemoteModel):
    _has_answered = False
    _served: _ServedModel | None = None

    @property
    def context_window(self) -> int:
        served = self._served_model()
        return served.window if served else super().context_window

    async def reply(self, request: ModelRequest, on_text: OnText) -> ModelReply:
        await asyncio.to_thread(self._served_model)
        return await super().reply(request, on_text)

    def _served_spec(self) -> ModelSpec:
        return replace(self.spec, name=self._served.name) if self._served else self.spec

    def _sampling(self, request: ModelRequest) -> Sampling | None:
        if not self._served:
            return None
        parameters = self._served.parameters
        temperature = parameters.get("temperature", max(request.temperature, _MIN_TEMPERATURE))
        return Sampling(temperature, parameters.get("top_p", 0.95))

    def _served_model(self) -> _ServedModel | None:
        """None for a model in Ollama's cloud, or if the server does not describe the model."""
        if not self._has_answered:
            with suppress(httpx2.TransportError):  # The call itself will report that.
                self._served = self._set_up()
                self._has_answered = True
                self._connection = None  # One that was made while the server was down has the wrong name.
        return self._served

    def _set_up(self) -> _ServedModel | None:
        description = self._post("show", model=self.spec.name)
        if "model_info" not in description or description.get("remote_host"):
            return None
        parameters = {name: float(value) for name, value in _PARAMETER.findall(description.get("parameters", ""))}
        own_window = int(parameters.get("num_ctx", 0))
        window = self._settings.context_window or own_window or _WANTED_WINDOW
        for key, trained_window in description["model_info"].items():
            if key.count(".") == 1 and key.endswith(".context_length"):
                window = min(window, trained_window)
        name = self.spec.name if window == own_window else self._copy_with(window)
        if not name:
            window = min(window, own_window or self._settings.context_window or _SMALLEST_DEFAULT_WINDOW)
        return _ServedModel(name or self.spec.name, window, parameters)

    def _copy_with(self, window: int) -> str | None:
        """The copy's name, or None if the server does not allow it."""
        base, _, tag = self.spec.name.partition(":")
        name = f"{base}:{tag or 'latest'}{OLLAMA_COPY_MARK}{window}"
        request = {"from": self.spec.name, "parameters": {"num_ctx": window}, "stream": False}
        return name if self._post("create", model=name, **request) else None

    def _post(self, endpoint: str, **body: object) -> dict[str, Any]:
        root = (self.spec.base_url or ollama_url()).rstrip("/").removesuffix("/v1")
        key = read_api_key(key_variable(self.spec))
        headers = {"Authorization": f"Bearer {key}"} if key else {}
        try:
            response = httpx2.post(f"{root}/api/{endpoint}", json=body, headers=headers, timeout=_TIMEOUT_SECONDS)
            return dict(response.raise_for_status().json())
        except (httpx2.HTTPStatusError, ValueError, TypeError):
            return {}
