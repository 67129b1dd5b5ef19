"""A model behind an HTTP API. Its client library and the price table are slow to load, so each waits until needed."""

import asyncio
import threading
from contextlib import suppress
from functools import cached_property
from typing import TYPE_CHECKING

from pawlwork.config.loader import NAMED_PROVIDERS
from pawlwork.config.settings import Settings
from pawlwork.errors import PawlError
from pawlwork.models.catalogue import context_window_for, pricing_for
from pawlwork.models.messages import ModelReply, ModelRequest, OnText
from pawlwork.models.model import ModelSpec, Pricing, Sampling
from pawlwork.models.providers import api_key_for

if TYPE_CHECKING:
    from pawlwork.models.connection import Connection

# Two threads that import the same circle of modules can each get a half-finished one.
_LOADING = threading.Lock()


class RemoteModel:
    def __init__(self, spec: ModelSpec, settings: Settings) -> None:
        self.spec = spec
        self.has_tools = not settings.text_mode
        self._settings = settings
        self._connection: Connection | None = None
        api_key_for(spec)
        if spec.provider and spec.provider not in NAMED_PROVIDERS:  # Only the library can tell whether it works.
            self._connection = self._connect(spec)

    @cached_property
    def pricing(self) -> Pricing | None:
        return pricing_for(self.spec, self._settings)

    @property
    def context_window(self) -> int:
        return self._listed_window

    def preload(self) -> None:
        threading.Thread(target=self._load_libraries, name="preload").start()

    async def reply(self, request: ModelRequest, on_text: OnText) -> ModelReply:
        if not self._connection:
            self._connection = await asyncio.to_thread(lambda: self._connect(self._served_spec()))
        return await self._connection.reply(request, self._sampling(request), on_text)

    @cached_property
    def _listed_window(self) -> int:
        return context_window_for(self.spec, self._settings)

    def _served_spec(self) -> ModelSpec:
        return self.spec

    def _sampling(self, request: ModelRequest) -> Sampling | None:
        """None leaves it to the provider."""
        return None

    def _load_libraries(self) -> None:
        _ = self.pricing
        with suppress(PawlError):  # The first call reports it.
            self._connect(self.spec)

    def _connect(self, served_spec: ModelSpec) -> "Connection":
        with _LOADING:
            from pawlwork.models.connection import Connection

            return Connection(self.spec, served_spec)
