"""What the model sees of a history that has outgrown its window. The journal keeps all of it."""

import json
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace

from pawlwork.models.messages import BYTES_PER_TOKEN, ModelReply, ModelTurn, ReplyPart, TextPart, ToolCall
from pawlwork.text import clip

_OUTLINE_CHARACTERS = 200
# Folding well below the limit leaves the prefix stable, and the provider's cache warm, for many steps.
_FOLD_TO = 0.6


def visible_turns(turns: Sequence[ModelTurn], folded: int, dropped: int, room: int) -> list[ModelTurn]:
    return [_outline(turn) for turn in turns[dropped:folded]] + [_clipped(turn, room) for turn in turns[folded:]]


def fold_to_fit(turns: Sequence[ModelTurn], folded: int, dropped: int, room: int) -> tuple[int, int]:
    """How many of the oldest turns to outline, and to drop, so that the rest fits `room` tokens."""
    sizes = [0] * dropped + [turn.tokens for turn in visible_turns(turns, folded, dropped, room)]
    if sum(sizes) <= room:
        return folded, dropped
    while sum(sizes) > room * _FOLD_TO and folded < len(turns) - 1:
        sizes[folded] = _outline(turns[folded]).tokens
        folded += 1
    while sum(sizes) > room * _FOLD_TO and dropped < folded:
        sizes[dropped] = 0
        dropped += 1
    if sum(sizes) > room:
        folded = len(turns)
    return folded, dropped


def _clipped(turn: ModelTurn, room: int) -> ModelTurn:
    share = max(_OUTLINE_CHARACTERS, room * BYTES_PER_TOKEN // 2 // max(1, len(turn.results)))
    results = [result.model_copy(update={"text": clip(result.text, share)}) for result in turn.results]
    return ModelTurn(turn.reply, results, turn.remark)


def _outline(turn: ModelTurn) -> ModelTurn:
    reply = turn.reply.model_copy(update={"parts": [_outline_part(part) for part in turn.reply.parts]})
    results = [result.model_copy(update={"text": _shortened(result.text)}) for result in turn.results]
    return ModelTurn(reply, results, turn.remark)


def _outline_part(part: ReplyPart) -> ReplyPart:
    """Thoughts stay whole: providers check their signatures, or refuse a call that comes without them."""
    if isinstance(part, TextPart):
        return part.model_copy(update={"text": _shortened(part.text)})
    if isinstance(part, ToolCall) and len(part.arguments) > _OUTLINE_CHARACTERS:
        short = {
            key: _shortened(value) if isinstance(value, str) else value for key, value in part.parsed_arguments.items()
        }
        return part.model_copy(update={"arguments": json.dumps(short, ensure_ascii=False)})
    return part


def _shortened(text: str) -> str:
    if len(text) <= _OUTLINE_CHARACTERS:
        return text
    return f"{text[: _OUTLINE_CHARACTERS // 2]}\n[folded to save room: {len(text):,} characters]"


def with_notes(
    prompt: str, turns: Sequence[ModelTurn], dropped: int, pruned: Collection[int], notes: Mapping[int, Sequence[str]]
) -> tuple[str, list[ModelTurn]]:
    """`turns` are those after the first `dropped`. A note outlasts its turn: it moves up, at last into the prompt."""
    opening = ModelTurn(ModelReply(parts=[]), remark=prompt)
    kept = [opening]
    for number in range(-1, dropped + len(turns)):
        if number >= dropped and number not in pruned:
            kept.append(replace(turns[number - dropped]))
        kept[-1].remark = "\n\n".join(filter(None, [kept[-1].remark, *notes.get(number, [])]))
    return opening.remark, kept[1:]
