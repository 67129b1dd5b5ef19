"""An open model that runs inside this process, through mistral.rs."""

import asyncio
import os
from collections.abc import Iterable
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from pawlwork.config.settings import Settings
from pawlwork.errors import PawlError
from pawlwork.extras import install_advice
from pawlwork.models.messages import ModelReply, ModelRequest, OnText, ProgressDelta, TextPart, TokenUsage
from pawlwork.models.model import ContextWindowExceeded, Model, ModelSpec, Pricing, TransientModelError
from pawlwork.text import one_line

# A CPU reads tens of tokens a second, so a longer prompt would take minutes.
_DEFAULT_WINDOW = 8192


def is_embedded_engine_installed() -> bool:
    return bool(find_spec("mistralrs") and find_spec("huggingface_hub"))


def download_embedded_models(models: Iterable[Model]) -> None:
    """Call this before a run starts, so that the download does not count against the run's time limit."""
    for model in models:
        if isinstance(model, EmbeddedModel):
            model.download()


class EmbeddedModel:
    def __init__(self, spec: ModelSpec, settings: Settings) -> None:
        if not is_embedded_engine_installed():
            raise PawlError(f"{spec} needs the 'local' extra. {install_advice('local')}")
        self.spec = spec
        self.has_tools = False
        self.pricing: Pricing | None = lambda usage: 0.0
        self.context_window = settings.context_window or _DEFAULT_WINDOW
        self._engine: Any = None

    def download(self) -> Path:
        """Return the folder of the weights, downloading them if needed."""
        from pawlwork.models.weights import fetch_weights

        return fetch_weights(self.spec.name)

    def preload(self) -> None:
        """Nothing is gained: the engine takes all processors as it starts, and shows its progress in the first call."""

    async def reply(self, request: ModelRequest, on_text: OnText) -> ModelReply:
        if self._engine is None:
            await self._start_engine(on_text)
        text = ""
        last_chunk = None
        try:
            chunks = self._engine.send_chat_completion_request(_engine_request(request))
            while chunk := await asyncio.to_thread(next, chunks, None):
                last_chunk = chunk
                piece = chunk.choices[0].delta.content or ""
                text += piece
                on_text(piece)
        except ValueError as error:
            message = f"{self.spec} failed ({one_line(str(error), 200)})"
            if "sequence length" in str(error):
                raise ContextWindowExceeded(message) from error
            raise TransientModelError(message) from error
        if last_chunk is None or last_chunk.usage is None:
            raise TransientModelError(f"{self.spec} stopped before its reply was complete")
        usage = TokenUsage(
            input_tokens=last_chunk.usage.prompt_tokens, output_tokens=last_chunk.usage.completion_tokens
        )
        cut_off = last_chunk.choices[0].finish_reason == "length"
        return ModelReply(parts=[TextPart(text=text)], cut_off=cut_off, usage=usage)

    async def _start_engine(self, on_text: OnText) -> None:
        from pawlwork.models.weights import quantised_shards

        def on_progress(message: str) -> None:
            on_text(ProgressDelta(message))

        weights = self.download()
        shards = await quantised_shards(weights, on_progress)
        self._engine = _load_engine(weights, tuple(shards))
        on_progress("\nreading the prompt\n")


@cache
def _load_engine(weights: Path, shards: tuple[Path, ...]) -> Any:
    os.environ.update(RUST_LOG="error", RUST_BACKTRACE="0")
    from mistralrs import Runner, Which

    which: Any = Which.Plain(model_id=str(weights), from_uqff=[str(shard) for shard in shards])
    try:
        return Runner(which=which, token_source="none")
    except ValueError as error:
        raise PawlError(f"Cannot load the model: {one_line(str(error), 200)}. Delete {shards[0].parent}.") from None


def _engine_request(request: ModelRequest) -> Any:
    from mistralrs import ChatCompletionRequest

    return ChatCompletionRequest(
        model="default",
        messages=_chat_messages(request),
        max_tokens=min(request.max_tokens, request.enough_tokens or request.max_tokens),
        temperature=request.temperature,
        top_p=0.95,
        grammar=request.pattern,
        grammar_type="regex" if request.pattern else None,
        stream=True,
    )


def _chat_messages(request: ModelRequest) -> list[dict[str, str]]:
    messages = []
    if request.system:
        messages.append({"role": "system", "content": request.system})
    for exchange in request.history:
        messages.append({"role": "user", "content": exchange.asked})
        messages.append({"role": "assistant", "content": exchange.answered})
    messages.append({"role": "user", "content": request.prompt})
    for turn in request.turns:
        messages.append({"role": "assistant", "content": turn.reply.text})
        messages.append({"role": "user", "content": turn.remark})
    return messages
