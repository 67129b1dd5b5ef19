"""The geometry of a stacked bar chart."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

_WIDTH = 520
_HEIGHT = 190
_LEFT_MARGIN = 50
_TOP_MARGIN = 10
_BOTTOM_MARGIN = 24
_PLOT_HEIGHT = _HEIGHT - _TOP_MARGIN - _BOTTOM_MARGIN
_MAX_BAR_WIDTH = 44
_MAX_LABELS = 8


class Bar(NamedTuple):
    x: float
    y: float
    width: float
    height: float
    series: str
    title: str


class Tick(NamedTuple):
    position: float
    label: str


@dataclass(frozen=True)
class BarChart:
    bars: list[Bar]
    y_ticks: list[Tick]
    x_ticks: list[Tick]
    series: Sequence[str]
    table: dict[str, list[str]]  # The same data as text, by column.
    width: int = _WIDTH
    height: int = _HEIGHT
    left: int = _LEFT_MARGIN


def build_bar_chart(
    columns: Mapping[str, Sequence[float]],
    series: Sequence[str],
    format_value: Callable[[float], str],
    min_scale: float = 0,
) -> BarChart:
    """`columns` maps each column's label to one value for each series. The axis reaches at least `min_scale`."""
    scale = _round_up(max([min_scale, *map(sum, columns.values())]) or 1)
    column_width = (_WIDTH - _LEFT_MARGIN) / max(1, len(columns))
    bar_width = min(column_width * 0.7, _MAX_BAR_WIDTH)
    label_interval = math.ceil(len(columns) / _MAX_LABELS)
    bars = []
    x_ticks = []
    table = {}
    for index, (label, values) in enumerate(columns.items()):
        centre = _LEFT_MARGIN + column_width * (index + 0.5)
        y = float(_TOP_MARGIN + _PLOT_HEIGHT)
        for name, value in zip(series, values, strict=True):
            height = _PLOT_HEIGHT * value / scale
            y -= height
            if value > 0:
                title = f"{label}, {name}: {format_value(value)}"
                bars.append(Bar(centre - bar_width / 2, y, bar_width, height, name, title))
        columns_after = len(columns) - 1 - index
        if columns_after % label_interval == 0:  # The last column always has a label.
            x_ticks.append(Tick(centre, label))
        if any(values):
            table[label] = [format_value(value) for value in values]
    y_ticks = [Tick(_TOP_MARGIN + _PLOT_HEIGHT * (1 - share), format_value(scale * share)) for share in (0, 0.5, 1)]
    return BarChart(bars, y_ticks, x_ticks, series, table)


def _round_up(value: float) -> float:
    """Returns a round number whose half is round too."""
    unit = 10.0 ** math.floor(math.log10(value))
    return next(step * unit for step in (1, 2, 4, 6, 8, 10) if step * unit >= value)
