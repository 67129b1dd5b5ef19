"""Shortens a history that no longer fits the model's context window. The journal still keeps all of it."""

import json
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace

from pawlwork.models.messages import BYTES_PER_TOKEN, ModelReply, ModelTurn, ReplyPart, TextPart, ToolCall
from pawlwork.text import clip

_OUTLINE_CHARACTERS = 200
# Compacting to well below the limit keeps the prefix stable, and so the provider's cache valid, for many steps.
_TARGET_RATIO = 0.6


@dataclass(frozen=True)
class Compaction:
    """The model sees the first `folded` turns only in outline, and the first `dropped` turns not at all."""

    folded: int = 0
    dropped: int = 0


def compact_to_fit(turns: Sequence[ModelTurn], compaction: Compaction, max_tokens: int) -> Compaction:
    """Extend the compaction, if needed, so that the visible turns fit `max_tokens`."""
    sizes = [0] * compaction.dropped + [turn.tokens for turn in visible_turns(turns, compaction, max_tokens)]
    if sum(sizes) <= max_tokens:
        return compaction
    target = max_tokens * _TARGET_RATIO
    folded = compaction.folded
    dropped = compaction.dropped
    while sum(sizes) > target and folded < len(turns) - 1:
        sizes[folded] = _outline(turns[folded]).tokens
        folded += 1
    while sum(sizes) > target and dropped < folded:
        sizes[dropped] = 0
        dropped += 1
    if sum(sizes) > max_tokens:  # The last turn is too large by itself.
        folded = len(turns)
    return Compaction(folded, dropped)


def visible_turns(turns: Sequence[ModelTurn], compaction: Compaction, max_tokens: int) -> list[ModelTurn]:
    outlined = [_outline(turn) for turn in turns[compaction.dropped : compaction.folded]]
    recent = [_clip_results(turn, max_tokens) for turn in turns[compaction.folded :]]
    return outlined + recent


def insert_notes(
    prompt: str, turns: Sequence[ModelTurn], dropped: int, pruned: Collection[int], notes: Mapping[int, Sequence[str]]
) -> tuple[str, list[ModelTurn]]:
    """Return the prompt and the turns that are not pruned, with each note appended to the turn that it follows.

    `turns` starts after the first `dropped` turns. If a note's turn is dropped or pruned, the note moves to the nearest
    earlier turn, or into the prompt.
    """
    prompt_turn = ModelTurn(ModelReply(parts=[]), remark=prompt)
    kept = [prompt_turn]
    for index in range(-1, dropped + len(turns)):
        if index >= dropped and index not in pruned:
            kept.append(replace(turns[index - dropped]))  # A copy, because its remark is changed below.
        paragraphs = [kept[-1].remark, *notes.get(index, [])]
        kept[-1].remark = "\n\n".join(paragraph for paragraph in paragraphs if paragraph)
    return prompt_turn.remark, kept[1:]


def _clip_results(turn: ModelTurn, max_tokens: int) -> ModelTurn:
    """The results of one turn share half of the available space."""
    characters_for_turn = max_tokens * BYTES_PER_TOKEN // 2
    limit = max(_OUTLINE_CHARACTERS, characters_for_turn // max(1, len(turn.results)))
    results = [result.model_copy(update={"text": clip(result.text, limit)}) for result in turn.results]
    return ModelTurn(turn.reply, results, turn.remark)


def _outline(turn: ModelTurn) -> ModelTurn:
    parts = [_outline_part(part) for part in turn.reply.parts]
    results = [result.model_copy(update={"text": _shorten(result.text)}) for result in turn.results]
    return ModelTurn(turn.reply.model_copy(update={"parts": parts}), results, turn.remark)


def _outline_part(part: ReplyPart) -> ReplyPart:
    """Thoughts stay whole, because providers verify their signatures or reject a call that comes without them."""
    if isinstance(part, TextPart):
        return part.model_copy(update={"text": _shorten(part.text)})
    if isinstance(part, ToolCall) and len(part.arguments) > _OUTLINE_CHARACTERS:
        arguments = part.parsed_arguments
        for name, value in arguments.items():
            if isinstance(value, str):
                arguments[name] = _shorten(value)
        return part.model_copy(update={"arguments": json.dumps(arguments, ensure_ascii=False)})
    return part


def _shorten(text: str) -> str:
    if len(text) <= _OUTLINE_CHARACTERS:
        return text
    return f"{text[: _OUTLINE_CHARACTERS // 2]}\n[folded to save room: {len(text):,} characters]"
