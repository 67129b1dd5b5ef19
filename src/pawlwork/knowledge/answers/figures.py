"""Tells whether the figures in a claim occur in its source, however each writes them."""

import re
import unicodedata
from collections.abc import Iterator
from typing import NamedTuple

from pawlwork.knowledge.answers.spelled_numbers import SPELLED, value_of

_ORDINAL = re.compile(
    r"(?mi)^[ \t#*>|(-]{0,12}\d{1,2}(?:[.)、:](?!\d)| ?\|)|(?<=[\s:])\(?\d{1,2}\)(?= \w)|\d\ufe0f?\u20e3"
    r"|(?<=[:.;] )\d{1,2}\.(?= \w)|\b(?:steps?|option|method|tip) \d{1,2}\b|\b\d{1,2} (?:\w+ )?(?:steps|options|ways)\b"
    r"|第 ?\d{1,2} ?步"
)
_UNITS = {
    "dollars": "dollars?|usd|美元",
    "euros": "euros?|€|欧元",
    "pounds": "pounds?|gbp|£",
    "yuan": "yuan|元",
    "percent": "%|percent",
    "seconds": "seconds?|秒",
    "minutes": "minutes?|mins?|分钟",
    "hours": "hours?|hrs?|个?小时",
    "days": "days?|天",
    "weeks": "weeks?|周|个?星期",
    "months": "months?|个月",
    "years": "years?|yrs?|年",
    "litres": "lit(?:re|er)s?|升",
    "ml": "ml|毫升",
    "mm": "mm|毫米",
    "cm": "cm|厘米",
    "kg": "kg|千克|公斤",
    "mb": "mb",
    "gb": "gb",
}
_SIGNS = {"$": "dollars", "€": "euros", "¥": "yuan", "£": "pounds"}
_FIGURE = re.compile(
    r"(?:(?P<sign>[$€¥£])?(?P<digits>\d{1,3}(?: \d{3})+(?![\d.,]?\d)|\d+(?:[.,]\d+)*)"
    rf"|(?P<spelled>{SPELLED}))"
    rf"(?:[ -]?(?:{'|'.join(f'(?P<{name}>{words})' for name, words in _UNITS.items())})(?![a-z]))?",
    re.I,
)
# How many of the second make one of the first.
_CONVERSIONS = (
    ("years", "months", 12),
    ("years", "days", 365),
    ("weeks", "days", 7),
    ("days", "hours", 24),
    ("hours", "minutes", 60),
    ("minutes", "seconds", 60),
    ("litres", "ml", 1000),
    ("cm", "mm", 10),
)
_MONTHS = "january february march april may june july august september october november december"
_IMPLIED = {name: number for number, name in enumerate(_MONTHS.split(), 1)} | {"once": 1, "twice": 2, "dozen": 12}
_A_UNIT = re.compile(r"(?i)\ban?(?= (?:year|month|week|day|hour|minute)\b)")
_TIME = re.compile(r"(?i)\b(\d{1,2})(?::(\d\d))? ?([ap])\.?m\b|\b(\d{1,2}):(\d\d)\b")
_GROUPED_DIGITS = re.compile(r"\d+(?:[ ().-]{1,2}\d+){1,6}")
_SHORTEST_PHONE_NUMBER = 7


class NumberMention(NamedTuple):
    written: str
    digits: str
    unit: str | None  # Only the commonest are known.


def figures_in(text: str) -> Iterator[NumberMention]:
    """The numbers of a list's items are none. A number in words is one only with a unit."""
    for figure, is_spelled in _numbers_in(_ORDINAL.sub("", unicodedata.normalize("NFKC", text))):
        is_idiom = figure.digits in ("0", "1") and figure.unit not in (
            "years",
            "months",
            "weeks",
        )  # One minute, please.
        if not is_spelled or (figure.unit and not is_idiom):
            yield figure


def _numbers_in(text: str) -> Iterator[tuple[NumberMention, bool]]:
    """Each with whether it is written in words."""
    for match in _FIGURE.finditer(text):
        unit = match.lastgroup if match.lastgroup in _UNITS else _SIGNS.get(match["sign"])
        digits = match["digits"] or str(value_of(match["spelled"]))
        yield NumberMention(match[0], digits, unit), not match["digits"]


def _implied_in(source: str) -> Iterator[str]:
    """Numbers that it has in another form: a month by its name, an hour on the other clock."""
    for word in set(re.findall(r"[a-z]+", source.lower())) & _IMPLIED.keys():
        yield str(_IMPLIED[word])
    for match in _TIME.finditer(source):
        hour = int(match[1] or match[4]) % 12
        is_afternoon = (match[3] or "").lower() == "p"
        yield from ("0", str(hour or 12), str(hour + 12 * is_afternoon))


def _conversions_of(reading: str, unit: str | None) -> Iterator[tuple[str, str]]:
    if not re.fullmatch(r"\d{1,12}(\.\d+)?", reading):
        return
    for larger, smaller, factor in _CONVERSIONS:
        if unit == larger:
            yield f"{float(reading) * factor:g}", smaller
        elif unit == smaller:
            yield f"{float(reading) / factor:g}", larger


def _readings(figure: str) -> set[str]:
    """`1,500` is fifteen hundred in English, and one and a half in German. A version is only itself."""
    readings = {figure.replace(" ", "")}
    for thousands, point in (",.", ".,"):
        if re.fullmatch(rf"(\d+|\d{{1,3}}([{thousands}]\d{{3}})+)([{point}]\d+)?", figure):
            whole, _, fraction = figure.replace(thousands, "").partition(point)
            readings.add(f"{whole.lstrip('0') or 0}.{fraction}".rstrip("0").rstrip("."))
    return readings


class SourceFigures:
    """Those of a source. One that it gives without a unit, as a table may, fits every unit."""

    def __init__(self, source: str) -> None:
        self._units: dict[str, set[str | None]] = {}
        plain = _A_UNIT.sub("1", _ORDINAL.sub("", unicodedata.normalize("NFKC", source)))
        for (_, digits, unit), _ in _numbers_in(plain):
            for reading in _readings(digits).union(digits.split()):
                self._units.setdefault(reading, set()).add(unit)
                for converted, other_unit in _conversions_of(reading, unit):
                    self._units.setdefault(converted, set()).add(other_unit)
        for reading in _implied_in(source):
            self._units.setdefault(reading, set()).add("implied")  # It bears out no amount.
        unspaced = re.sub(r"(?<=\d)[ ()-]{1,2}(?=\d)", "", source)
        self._long_numbers = re.findall(rf"\d{{{_SHORTEST_PHONE_NUMBER},}}", unspaced)

    def __contains__(self, figure: NumberMention) -> bool:
        units = {unit for reading in _readings(figure.digits) for unit in self._units.get(reading, ())}
        if units:
            return figure.unit is None or bool(units & {figure.unit, None})
        return len(figure.digits) >= _SHORTEST_PHONE_NUMBER and not figure.unit and self._has_number(figure.digits)

    def _has_number(self, written: str) -> bool:
        """A telephone's, however its digits are grouped."""
        digits = re.sub(r"\D", "", written)
        return len(digits) >= _SHORTEST_PHONE_NUMBER and any(digits in number for number in self._long_numbers)

    def missing_from(self, claim: str) -> list[str]:
        """The claim's figures that this source lacks."""
        claim = _GROUPED_DIGITS.sub(lambda match: " " if self._has_number(match[0]) else match[0], claim)
        return list(dict.fromkeys(figure.written for figure in figures_in(claim) if figure not in self))
