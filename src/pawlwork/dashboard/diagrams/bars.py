"""A chart of stacked columns."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

WIDTH, HEIGHT = 520, 190
_LEFT, _TOP, _BOTTOM = 50, 10, 24
_MOST_LABELS = 8


class Bar(NamedTuple):
    x: float
    y: float
    width: float
    height: float
    series: str
    title: str


@dataclass(frozen=True)
class Columns:
    bars: list[Bar]
    rules: list[tuple[float, str]]
    labels: list[tuple[float, str]]
    series: Sequence[str]
    table: list[tuple[str, list[str]]]  # The same in words.
    width: int = WIDTH
    height: int = HEIGHT
    left: int = _LEFT


def _ceiling(highest: float) -> float:
    """A round number whose half is one too."""
    unit = 10.0 ** math.floor(math.log10(highest))
    return next(step * unit for step in (1, 2, 4, 6, 8, 10) if step * unit >= highest)


def columns(
    data: Mapping[str, Sequence[float]], series: Sequence[str], show: Callable[[float], str], least_top: float = 0
) -> Columns:
    """`data` has a value of each series for each column."""
    top = _ceiling(max([least_top, *map(sum, data.values())]) or 1)
    step, room, bars = (WIDTH - _LEFT) / max(1, len(data)), HEIGHT - _TOP - _BOTTOM, []
    width = min(step * 0.7, 44)
    for number, (label, values) in enumerate(data.items()):
        x, y = _LEFT + step * (number + 0.5) - width / 2, float(_TOP + room)
        for name, value in zip(series, values, strict=True):
            y -= (height := room * value / top)
            bars += [Bar(x, y, width, height, name, f"{label}, {name}: {show(value)}")] * (value > 0)
    every = math.ceil(len(data) / _MOST_LABELS) or 1
    return Columns(
        bars,
        [(_TOP + room * (1 - share), show(top * share)) for share in (0, 0.5, 1)],
        [(_LEFT + step * (n + 0.5), label) for n, label in enumerate(data) if (len(data) - 1 - n) % every == 0],
        series,
        [(label, list(map(show, values))) for label, values in data.items() if any(values)],
    )
