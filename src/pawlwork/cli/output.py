"""Exit statuses, and printing. Results go to standard output, and everything else to standard error."""

import json
import sys
from collections.abc import Iterable
from typing import NamedTuple

from pawlwork.text import printable

DONE = 0
NOT_DONE = 1
BAD_USAGE = 2
WAITING = 3


class Row(NamedTuple):
    label: str
    text: str


def show(value: object, text: str, as_json: bool) -> None:
    """Prints a command's result: `value` with --json, and otherwise `text`."""
    if as_json:
        show_json(value)
    else:
        print(printable(text))


def show_json(value: object) -> None:
    print(json.dumps(value, indent=2))


def say(text: str) -> None:
    print(printable(text), file=sys.stderr, flush=True)


def warn(message: str) -> None:
    say(f"pawl: {message}")


def format_rows(rows: Iterable[Row], label_width: int = 9) -> str:
    """Rows without text are left out."""
    return "\n".join(f"  {row.label:<{label_width}} {row.text}" for row in rows if row.text)


def join_blocks(blocks: Iterable[str]) -> str:
    """Puts a blank line between the blocks that are not empty."""
    return "\n\n".join(block for block in blocks if block)
