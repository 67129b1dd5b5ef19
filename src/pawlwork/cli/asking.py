"""Questions for a person at a terminal. With no terminal, none is asked."""

import shutil
import sys
from contextlib import suppress

from pawlwork.config.loader import save_user_setting
from pawlwork.editor.outside.presets import AgentPreset, installed_presets
from pawlwork.errors import PawlError
from pawlwork.models.embedded import is_embedded_engine_installed
from pawlwork.models.providers import DEMO_MODEL, find_available_models
from pawlwork.text import one_line


def has_terminal() -> bool:
    return all(stream is not None and stream.isatty() for stream in (sys.stdin, sys.stderr))


def ask_line(question: str) -> str | None:
    """None if the person ends the input or presses Ctrl-C."""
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


def ask_decision() -> tuple[str, str] | None:
    """The answer and the feedback. None leaves the run waiting."""
    words = {"a": "approve", "y": "approve", "yes": "approve", "r": "revise", "x": "reject", "l": "later"}
    while (typed := ask_line("[a]pprove, [r]evise, reject [x], or decide [l]ater?")) is not None:
        match words.get(typed.lower(), typed.lower()):
            case "approve" | "reject" as answer:
                return answer, ""
            case "revise":
                if feedback := ask_line("What should change?"):
                    return "revise", feedback
            case "later":
                break
            case _:
                print("Type a, r, x or l.", file=sys.stderr)
    return None


def choose_worker(with_agents: bool = True) -> dict[str, str]:
    """A model or an agent, as a setting. A key or a login is an offer, never a choice: nothing is spent unasked."""
    offers = [("model", offer.model, offer.reason) for offer in find_available_models()]
    offers += [("agent", preset.name, _terms_of(preset)) for preset in installed_presets() if with_agents]
    if is_embedded_engine_installed():
        offers.append(("model", DEMO_MODEL, "free and slow; a 3.4 GB download; mends only one-function bugs"))
    if not offers or not has_terminal():
        found = ", ".join(name if setting == "model" else f"--agent {name}" for setting, name, _ in offers)
        agent = ", or --agent NAME" if with_agents else ""
        raise PawlError(f"No model is chosen. Pass --model PROVIDER:NAME{agent}.{found and f' Found here: {found}.'}")
    print("No model is chosen yet. These would work here:", file=sys.stderr)
    for number, (_, name, because) in enumerate(offers, 1):
        print(f"  {number}. {one_line(name)} ({because})", file=sys.stderr)
    numbered = {str(number): offer[:2] for number, offer in enumerate(offers, 1)}
    while (typed := ask_line(f"Which one (1 to {len(offers)})?")) is not None:
        if chosen := numbered.get(typed):
            print(f"Remembered in {save_user_setting(*chosen)}.", file=sys.stderr)
            return dict([chosen])
    raise PawlError("No model was chosen. Pass --model PROVIDER:NAME.")


def _terms_of(preset: AgentPreset) -> str:
    adapter = "" if shutil.which(preset.program) else f"; first run `{preset.install}`"
    return f"your own agent in every role, on its own login{adapter}"
