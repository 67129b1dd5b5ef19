"""Formats the instructions that users send to a run, for a model to read."""

from collections.abc import Sequence

from pawlwork.agent.events import Brief
from pawlwork.templates import render


def format_instructions(instructions: Sequence[str]) -> str:
    if not instructions:
        return ""
    return render(__package__, "instructions", instructions=instructions)


def with_instructions(brief: Brief, instructions: Sequence[str]) -> Brief:
    prompt = f"{brief.prompt}\n\n{format_instructions(instructions)}"
    return brief.model_copy(update={"prompt": prompt.rstrip()})
