"""Parses and formats durations, costs and counts."""

import re
from collections.abc import Sequence

_SECONDS_PER_UNIT = {"ms": 0.001, "s": 1, "m": 60, "h": 3600, "d": 86400}
_NUMBER_AND_UNIT = r"(\d+(?:\.\d+)?|\.\d+)\s*(ms|[smhd])"


def parse_duration(text: str) -> float:
    """The seconds in a text such as `90`, `90s`, `1.5h` or `1h30m`."""
    text = text.strip().lower()
    if re.fullmatch(r"\d+(\.\d+)?", text):
        return float(text)
    if not re.fullmatch(rf"(?:{_NUMBER_AND_UNIT}\s*)+", text):
        raise ValueError("expected a duration such as 90s, 10m or 1.5h")
    parts = re.findall(_NUMBER_AND_UNIT, text)
    return sum(float(number) * _SECONDS_PER_UNIT[unit] for number, unit in parts)


def format_duration(seconds: float, precise: bool = False) -> str:
    """With `precise`, a time under a second is given in milliseconds."""
    if precise and seconds < 0.95:
        return f"{round(seconds * 1000)}ms"
    if seconds < 10:
        return f"{round(seconds, 1):g}s"
    text = ""
    remaining = round(seconds)
    for unit, unit_seconds in (("h", 3600), ("m", 60), ("s", 1)):
        count, remaining = divmod(remaining, unit_seconds)
        if count:
            text += f"{count}{unit}"
    return text


def format_cost(dollars: float) -> str:
    if 0 < dollars < 0.01:
        return f"${dollars:.4f}"
    return f"${dollars:.2f}"


def format_usage(tokens: int, cost: float | None, seconds: float) -> str:
    parts = [count_of(tokens, "token")]
    if cost is not None:
        parts.append(format_cost(cost))
    parts.append(format_duration(seconds))
    return ", ".join(parts)


def count_of(count: int, noun: str) -> str:
    """Such as `1 file` or `2,000 files`."""
    if count == 1:
        return f"{count:,} {noun}"
    return f"{count:,} {noun}s"


def format_lines(lines: Sequence[int], max_ranges: int = 8) -> str:
    """Sorted line numbers as "line 4", or as "lines 4-6, 9"."""
    ranges: list[list[int]] = []
    for line in lines:
        if ranges and ranges[-1][-1] == line - 1:
            ranges[-1].append(line)
        else:
            ranges.append([line])
    parts = [f"{run[0]}-{run[-1]}" if len(run) > 1 else str(run[0]) for run in ranges[:max_ranges]]
    if len(ranges) > max_ranges:
        parts.append("and more")
    return f"{'line' if len(lines) == 1 else 'lines'} {', '.join(parts)}"
