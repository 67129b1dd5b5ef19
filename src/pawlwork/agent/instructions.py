"""Words what a person told the run for a model."""

from collections.abc import Sequence

from pawlwork.agent.events import Brief
from pawlwork.templates import render


def worded(instructions: Sequence[str]) -> str:
    return render(__package__, "instructions", instructions=instructions) if instructions else ""


def instructed(brief: Brief, instructions: Sequence[str]) -> Brief:
    return brief.model_copy(update={"prompt": f"{brief.prompt}\n\n{worded(instructions)}".rstrip()})
