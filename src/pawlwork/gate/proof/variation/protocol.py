"""What the gate exchanges with the runtimes in `toolchains/probes`, which call a function with varied arguments.

A runtime copies a call's receiver and arguments, and lists their leaves as `PATH=KINDVALUE`. A path starts with `r` or
`a`, and has a `k` if it leads through a key or a set. The kinds are:

    i, f    A whole or a fractional number.
    s       Text, as hexadecimal UTF-8.
    l       A list, as the indexes of its items. An edit leaves some out, or repeats them.
    o       Anything else. It is never edited.

The plan has a line `CALL<tab>VARIANT;VARIANT`, where a variant is edits `PATH=VALUE` with spaces between them.
The report has a line `CALL<tab>LEAVES<tab>OUTCOMES` for each call. If the plan names the call, the outcomes are those
of `REPEATS` unchanged calls and then of each variant. An outcome is `?` if an edit did not fit its type. Otherwise
it is `+` if a changed statement ran or `-` if none did, then `!` for an error, and then a digest of the result.
"""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass

PLAN_VARIABLE = "PAWLWORK_INPUTS_PLAN"
REPORT_VARIABLE = "PAWLWORK_INPUTS_REPORT"
REPEATS = 8

Value = int | float | str | tuple[int, ...]
Variant = Mapping[str, Value]  # The edited leaves, by path.


@dataclass(frozen=True)
class Outcome:
    ran_the_change: bool
    result: str

    @property
    def is_error(self) -> bool:
        return self.result.startswith("!")


@dataclass(frozen=True)
class Call:
    name: str  # The function's number, a digest of the arguments, and how often it has been called with those.
    leaves: dict[str, Value]  # By path.
    outcomes: list[Outcome | None]

    @property
    def function_number(self) -> int:
        return int(self.name.partition(":")[0])


def is_key(path: str) -> bool:
    return "k" in path


def write_plan(variants_by_call: Mapping[str, Sequence[Variant]]) -> str:
    lines = []
    for name, variants in variants_by_call.items():
        lines.append(f"{name}\t{';'.join(map(_write_variant, variants))}\n")
    return "".join(lines)


def read_report(text: str) -> dict[str, Call]:
    """By name. Code under test can write anything into it."""
    calls: dict[str, Call] = {}
    for line in text.split("\n"):
        with suppress(ValueError):
            name, leaves, outcomes = line.split("\t")
            call = Call(name, _read_leaves(leaves), list(map(_read_outcome, outcomes.split())))
            if call.function_number >= 0:
                calls.setdefault(name, call)
    return calls


def _write_variant(variant: Variant) -> str:
    return " ".join(f"{path}={_write_value(value)}" for path, value in variant.items())


def _write_value(value: Value) -> str:
    if isinstance(value, str):
        return value.encode().hex()
    if isinstance(value, tuple):
        return ",".join(map(str, value))
    return repr(value)


def _read_leaves(text: str) -> dict[str, Value]:
    leaves: dict[str, Value] = {}
    for leaf in text.split():
        path, tagged = leaf.split("=")
        value = tagged[1:]
        match tagged[:1]:
            case "i":
                leaves[path] = int(value)
            case "f":
                leaves[path] = float(value)
            case "s":
                leaves[path] = bytes.fromhex(value).decode()
            case "l":
                leaves[path] = tuple(int(index) for index in value.split(",") if index)
    return leaves


def _read_outcome(text: str) -> Outcome | None:
    if text == "?":
        return None
    return Outcome(text.startswith("+"), text[1:])
