"""Tells whether the figures in a claim occur in its source, however each writes them."""

import re
import unicodedata
from collections.abc import Iterator
from typing import NamedTuple

_ORDINAL = re.compile(r"(?mi)^[ \t#*]{0,12}\d{1,2}[.)、](?!\d)|\bsteps? \d{1,2}\b|第 ?\d{1,2} ?步")
_UNITS = {
    "dollars": "dollars?|usd|美元",
    "euros": "euros?|€|欧元",
    "yuan": "yuan|元",
    "percent": "%|percent",
    "seconds": "seconds?|秒",
    "minutes": "minutes?|mins?|分钟",
    "hours": "hours?|个?小时",
    "days": "days?|天",
    "weeks": "weeks?|周|个?星期",
    "months": "months?|个月",
    "years": "years?",
    "litres": "lit(?:re|er)s?|升",
    "ml": "ml|毫升",
    "mm": "mm|毫米",
    "cm": "cm|厘米",
    "kg": "kg|千克|公斤",
    "mb": "mb",
    "gb": "gb",
}
_SIGNS = {"$": "dollars", "€": "euros", "¥": "yuan"}
_FIGURE = re.compile(
    r"(?P<sign>[$€¥])?(?P<digits>\d{1,3}(?: \d{3})+(?![\d.,]?\d)|\d+(?:[.,]\d+)*)"
    rf"(?:[ -]?(?:{'|'.join(f'(?P<{name}>{words})' for name, words in _UNITS.items())})(?![a-z]))?",
    re.I,
)
_SMALL = "zero one two three four five six seven eight nine ten eleven twelve"
_SPELLED = {word: n for n, word in enumerate(_SMALL.split())} | {
    word: n for n, word in enumerate("零一二三四五六七八九十")
}
_SPELLED |= {"两": 2, "once": 1, "twice": 2, "fifteen": 15, "twenty": 20, "thirty": 30, "sixty": 60, "ninety": 90}
_SHORTEST_PHONE_NUMBER = 7


class Figure(NamedTuple):
    written: str
    digits: str
    unit: str | None  # Only the commonest are known.


def figures_in(text: str) -> Iterator[Figure]:
    """The numbers of a list's items are none."""
    for match in _FIGURE.finditer(_ORDINAL.sub("", unicodedata.normalize("NFKC", text))):
        unit = match.lastgroup if match.lastgroup in _UNITS else _SIGNS.get(match["sign"])
        yield Figure(match[0], match["digits"], unit)


def _readings(figure: str) -> set[str]:
    """`1,500` is fifteen hundred in English, and one and a half in German. A version is only itself."""
    readings = {figure.replace(" ", "")}
    for thousands, point in (",.", ".,"):
        if re.fullmatch(rf"(\d+|\d{{1,3}}([{thousands}]\d{{3}})+)([{point}]\d+)?", figure):
            whole, _, fraction = figure.replace(thousands, "").partition(point)
            readings.add(f"{whole.lstrip('0') or 0}.{fraction}".rstrip("0").rstrip("."))
    return readings


class Figures:
    """Those of a source. One that it gives without a unit, as a table may, fits every unit."""

    def __init__(self, source: str) -> None:
        self._units: dict[str, set[str | None]] = {}
        spelled = [str(_SPELLED[word]) for word in re.findall(r"[a-z]+|\w", source.lower()) if word in _SPELLED]
        for _, digits, unit in (*figures_in(source), *(Figure(each, each, None) for each in set(spelled))):
            for reading in _readings(digits).union(digits.split()):
                self._units.setdefault(reading, set()).add(unit)
        self._unspaced = re.sub(r"(?<=\d)[ ()-]{1,2}(?=\d)", "", source)

    def __contains__(self, figure: Figure) -> bool:
        units = {unit for reading in _readings(figure.digits) for unit in self._units.get(reading, ())}
        if units:
            return figure.unit is None or bool(units & {figure.unit, None})
        is_phone_number = len(figure.digits) >= _SHORTEST_PHONE_NUMBER and not figure.unit
        return is_phone_number and figure.digits.replace(" ", "") in self._unspaced


def figures_missing(claim: str, source: str) -> list[str]:
    known = Figures(source)
    return list(dict.fromkeys(each.written for each in figures_in(claim) if each not in known))
