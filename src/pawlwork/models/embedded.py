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

INSTALL_ADVICE = install_advice("local")
# A processor reads tens of tokens a second, so a longer prompt would take minutes.
_WINDOW = 8192


def is_embedded_engine_installed() -> bool:
    return bool(find_spec("mistralrs") and find_spec("huggingface_hub"))


class EmbeddedModel:
    def __init__(self, spec: ModelSpec, settings: Settings) -> None:
        if not is_embedded_engine_installed():
            raise PawlError(f"{spec} needs the 'local' extra. {INSTALL_ADVICE}")
        self.spec = spec
        self.has_tools = False
        self.pricing: Pricing | None = lambda usage: 0.0
        self.context_window = settings.context_window or _WINDOW
        self._engine: Any = None

    def download(self) -> Path:
        """The weights' folder. The command line calls this first, so that no run's clock pays for it."""
        from pawlwork.models.weights import fetch_weights

        return fetch_weights(self.spec.name)

    async def reply(self, request: ModelRequest, on_text: OnText) -> ModelReply:
        from pawlwork.models.weights import quantised

        if self._engine is None:
            weights = self.download()
            self._engine = _load(weights, tuple(await quantised(weights, lambda news: on_text(ProgressDelta(news)))))
            on_text(ProgressDelta("\nreading the prompt\n"))
        text, last = "", None
        try:
            chunks = self._engine.send_chat_completion_request(_engine_request(request))
            while chunk := await asyncio.to_thread(next, chunks, None):
                last, piece = chunk, chunk.choices[0].delta.content or ""
                text += piece
                on_text(piece)
        except ValueError as error:
            kind = ContextWindowExceeded if "sequence length" in str(error) else TransientModelError
            raise kind(f"{self.spec} failed ({one_line(str(error), 200)})") from error
        if last is None or last.usage is None:
            raise TransientModelError(f"{self.spec} stopped before its reply was complete")
        usage = TokenUsage(input_tokens=last.usage.prompt_tokens, output_tokens=last.usage.completion_tokens)
        return ModelReply(parts=[TextPart(text=text)], cut_off=last.choices[0].finish_reason == "length", usage=usage)


def download_embedded_models(models: Iterable[Model]) -> None:
    for model in models:
        if isinstance(model, EmbeddedModel):
            model.download()


@cache
def _load(weights: Path, shards: tuple[Path, ...]) -> Any:
    os.environ.update(RUST_LOG="error", RUST_BACKTRACE="0")
    from mistralrs import Runner, Which

    which: Any = Which.Plain(model_id=str(weights), from_uqff=[str(shard) for shard in shards])
    try:
        return Runner(which=which, token_source="none")
    except ValueError as error:
        raise PawlError(f"Cannot load the model: {one_line(str(error), 200)}. Delete {shards[0].parent}.") from None


def _engine_request(request: ModelRequest) -> Any:
    from mistralrs import ChatCompletionRequest

    messages = [{"role": "system", "content": request.system}]
    for each in request.history:
        messages += [{"role": "user", "content": each.asked}, {"role": "assistant", "content": each.answered}]
    messages.append({"role": "user", "content": request.prompt})
    for turn in request.turns:
        messages += [{"role": "assistant", "content": turn.reply.text}, {"role": "user", "content": turn.remark}]
    return ChatCompletionRequest(
        model="default",
        messages=messages if request.system else messages[1:],
        max_tokens=min(request.max_tokens, request.enough_tokens or request.max_tokens),
        temperature=request.temperature,
        top_p=0.95,
        grammar=request.pattern,
        grammar_type="regex" if request.pattern else None,
        stream=True,
    )
