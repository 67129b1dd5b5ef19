"""Questions for the user at a terminal. Without a terminal, none is asked."""

import shutil
import sys
from contextlib import suppress
from typing import NamedTuple

from pawlwork.cli.output import say
from pawlwork.config.writer import save_user_setting
from pawlwork.editor.outside.presets import AgentPreset, installed_presets
from pawlwork.errors import PawlError
from pawlwork.models.embedded import is_embedded_engine_installed
from pawlwork.models.providers import DEMO_MODEL, find_available_models
from pawlwork.text import one_line

_SHORT_ANSWERS = {"a": "approve", "y": "approve", "yes": "approve", "r": "revise", "x": "reject", "l": "later"}


class TypedDecision(NamedTuple):
    answer: str
    feedback: str = ""


class _Option(NamedTuple):
    setting: str  # Either "model" or "agent".
    value: str
    remark: str


def has_terminal() -> bool:
    return all(stream is not None and stream.isatty() for stream in (sys.stdin, sys.stderr))


def ask_line(question: str) -> str | None:
    """Returns None if the user ends the input or presses Ctrl-C."""
    try:
        if sys.stdout.isatty():
            with suppress(ImportError):
                import readline  # noqa: F401 - importing it gives `input` line editing.
            return input(f"{question} ").strip()
        print(question, end=" ", file=sys.stderr, flush=True)
        return input().strip()
    except (EOFError, KeyboardInterrupt):
        print(file=sys.stderr)
        return None


def ask_decision() -> TypedDecision | None:
    """Returns None if the user leaves the run waiting."""
    while (typed := ask_line("[a]pprove, [r]evise, reject [x], or decide [l]ater?")) is not None:
        answer = _SHORT_ANSWERS.get(typed.lower(), typed.lower())
        if answer in ("approve", "reject"):
            return TypedDecision(answer)
        if answer == "later":
            break
        if answer != "revise":
            say("Type a, r, x or l.")
            continue
        feedback = ask_line("What should change?")
        if feedback:
            return TypedDecision(answer, feedback)
    return None


def ask_answer() -> TypedDecision | None:
    """For the planner's question. Returns None if the user leaves the run waiting."""
    typed = ask_line("Your answer (Enter lets the planner choose, Ctrl-D leaves it for later):")
    if typed is None:
        return None
    return TypedDecision("revise", typed) if typed else TypedDecision("approve")


def choose_model(with_agents: bool = True) -> dict[str, str]:
    """Asks for a model or an agent, and returns it as a setting.

    A key or a login that is found is only offered, never chosen, so that nothing is spent without asking.
    """
    options = _available_options(with_agents)
    if not options or not has_terminal():
        raise PawlError(_no_model_message(options, with_agents))

    say("No model is chosen yet. These would work here:")
    by_number = {str(number): option for number, option in enumerate(options, 1)}
    for number, option in by_number.items():
        say(f"  {number}. {one_line(option.value)} ({option.remark})")
    while (typed := ask_line(f"Which one (1 to {len(options)})?")) is not None:
        if typed in by_number:
            choice = by_number[typed]
            say(f"Remembered in {save_user_setting(choice.setting, choice.value)}.")
            return {choice.setting: choice.value}
    raise PawlError("No model was chosen. Pass --model PROVIDER:NAME.")


def _available_options(with_agents: bool) -> list[_Option]:
    options = [_Option("model", offer.model, offer.reason) for offer in find_available_models()]
    if with_agents:
        options += [_Option("agent", preset.name, _remark_on(preset)) for preset in installed_presets()]
    if is_embedded_engine_installed():
        options.append(_Option("model", DEMO_MODEL, "free and slow; a 3.4 GB download; fixes only one-function bugs"))
    return options


def _remark_on(preset: AgentPreset) -> str:
    remark = "your own agent in every role, on its own login"
    if not shutil.which(preset.program):
        remark += f"; first run `{preset.install}`"
    return remark


def _no_model_message(options: list[_Option], with_agents: bool) -> str:
    message = "No model is chosen. Pass --model PROVIDER:NAME"
    message += ", or --agent NAME." if with_agents else "."
    names = []
    for option in options:
        names.append(f"--agent {option.value}" if option.setting == "agent" else option.value)
    if names:
        message += f" Found here: {', '.join(names)}."
    return message
