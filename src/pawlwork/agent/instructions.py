"""Puts what a person told the run before a model: in the opening, or after the step at which it came."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from pawlwork.agent.events import Brief
from pawlwork.models.messages import Turn
from pawlwork.templates import render


def worded(instructions: Sequence[str]) -> str:
    return render(__package__, "instructions", instructions=instructions) if instructions else ""


def instructed(brief: Brief, instructions: Sequence[str]) -> Brief:
    return brief.model_copy(update={"prompt": _joined(brief.prompt, worded(instructions))})


def woven_in(
    prompt: str, turns: Sequence[Turn], dropped: int, heard_after: Mapping[int, str]
) -> tuple[str, list[Turn]]:
    """`turns` are those left after the first `dropped`. What followed one of those moves into the prompt."""
    orphans = (text for number, text in heard_after.items() if number < dropped)
    kept = enumerate(turns, dropped)
    return _joined(prompt, *orphans), [replace(t, remark=_joined(t.remark, heard_after.get(n, ""))) for n, t in kept]


def _joined(*texts: str) -> str:
    return "\n\n".join(filter(None, texts))
