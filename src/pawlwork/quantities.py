"""Durations and counts, as people write and read them."""

import re

_SECONDS = {"ms": 0.001, "s": 1, "m": 60, "h": 3600, "d": 86400}
_PART = r"(\d+(?:\.\d+)?|\.\d+)\s*(ms|[smhd])"


def parse_duration(text: str) -> float:
    """Seconds in `90`, `90s`, `1.5h` or `1h30m`."""
    text = text.strip().lower()
    if re.fullmatch(r"\d+(\.\d+)?", text):
        return float(text)
    if not re.fullmatch(rf"(?:{_PART}\s*)+", text):
        raise ValueError("expected a duration such as 90s, 10m or 1.5h")
    return sum(float(number) * _SECONDS[unit] for number, unit in re.findall(_PART, text))


def format_duration(seconds: float, precise: bool = False) -> str:
    if precise and seconds < 0.95:
        return f"{round(seconds * 1000)}ms"
    if seconds < 10:
        return f"{round(seconds, 1):g}s"
    minutes, rest = divmod(round(seconds), 60)
    hours, minutes = divmod(minutes, 60)
    return "".join(f"{count}{unit}" for count, unit in ((hours, "h"), (minutes, "m"), (rest, "s")) if count)


def format_cost(dollars: float) -> str:
    return f"${dollars:.4f}" if 0 < dollars < 0.01 else f"${dollars:.2f}"


def format_usage(tokens: int, cost: float | None, seconds: float) -> str:
    price = [] if cost is None else [format_cost(cost)]
    return ", ".join([count_of(tokens, "token"), *price, format_duration(seconds)])


def count_of(count: int, noun: str) -> str:
    return f"{count:,} {noun}" if count == 1 else f"{count:,} {noun}s"
