"""Questions for a person at a terminal. With no terminal, none is asked."""

import sys
from contextlib import suppress

from pawlwork.config.loading import remember_model
from pawlwork.errors import PawlError
from pawlwork.models.embedded import is_installed
from pawlwork.models.providers import DEMO_MODEL, Offer, find_models
from pawlwork.text import one_line


def has_terminal() -> bool:
    return all(stream is not None and stream.isatty() for stream in (sys.stdin, sys.stderr))


def _ask(question: str) -> str | None:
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
    while (typed := _ask("[a]pprove, [r]evise, reject [x], or decide [l]ater?")) is not None:
        match words.get(typed.lower(), typed.lower()):
            case "approve" | "reject" as answer:
                return answer, ""
            case "revise":
                if feedback := _ask("What should change?"):
                    return "revise", feedback
            case "later":
                break
            case _:
                print("Type a, r, x or l.", file=sys.stderr)
    return None


def choose_model() -> str:
    """A key in the environment is an offer, never a choice: nothing is spent on it unasked."""
    offers = find_models()
    if is_installed():
        offers.append(Offer(DEMO_MODEL, "free and slow; a 3.4 GB download; mends only one-function bugs"))
    if not offers or not has_terminal():
        found = f" Found here: {', '.join(offer.model for offer in offers)}." if offers else ""
        raise PawlError(f"No model is chosen. Pass --model PROVIDER:NAME, or --agent cmd:COMMAND.{found}")
    print("No model is chosen yet. These would work here:", file=sys.stderr)
    for number, offer in enumerate(offers, 1):
        print(f"  {number}. {one_line(offer.model)} ({offer.because})", file=sys.stderr)
    numbered = {str(number): offer.model for number, offer in enumerate(offers, 1)}
    while (typed := _ask(f"Which one (1 to {len(offers)})?")) is not None:
        if model := numbered.get(typed):
            print(f"Remembered in {remember_model(model)}.", file=sys.stderr)
            return model
    raise PawlError("No model was chosen. Pass --model PROVIDER:NAME.")
