"""Checks whether the figures in a claim occur in its source, however each of them writes a number."""

import re
import unicodedata
from collections.abc import Iterator
from typing import NamedTuple

from pawlwork.knowledge.answers.spelled_numbers import SPELLED_NUMBER_PATTERN, parse_spelled_number

# Numbers that only count the items of a list, as in "1.", "(2)", "step 3" or "4 easy steps".
_LIST_NUMBER = re.compile(
    r"(?mi)^[ \t#*>|(-]{0,12}\d{1,2}(?:[.)、:](?!\d|\s*\Z)| ?\|)|(?<=[\s:])\(?\d{1,2}\)(?= \w)|\d\ufe0f?\u20e3"
    r"|(?<=[:.;] )\d{1,2}\.(?= \w)|\b(?:steps?|option|method|tip) \d{1,2}\b|\b\d{1,2} (?:\w+ )?(?:steps|options|ways)\b"
    r"|第 ?\d{1,2} ?步"
)
_UNIT_PATTERNS = {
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
_ANY_UNIT = "|".join(f"(?P<{unit}>{pattern})" for unit, pattern in _UNIT_PATTERNS.items())
_CURRENCY_SIGNS = {"$": "dollars", "€": "euros", "¥": "yuan", "£": "pounds"}
_NUMBER = re.compile(
    r"(?:(?P<sign>[$€¥£])?(?P<digits>\d{1,3}(?: \d{3})+(?![\d.,]?\d)|\d+(?:[.,]\d+)*)"
    rf"|(?P<spelled>{SPELLED_NUMBER_PATTERN}))"
    rf"(?:[ -]?(?:{_ANY_UNIT})(?![a-z]))?",
    re.I,
)
# A larger unit, a smaller unit, and how many of the smaller make one of the larger.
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
_NUMBERS_IMPLIED_BY_WORDS = {
    **{month: number for number, month in enumerate(_MONTHS.split(), 1)},
    "once": 1,
    "twice": 2,
    "dozen": 12,
}
_IMPLIED_UNIT = "implied"  # It equals no real unit, so an implied number supports no amount.
_ARTICLE_BEFORE_A_UNIT = re.compile(r"(?i)\ban?(?= (?:year|month|week|day|hour|minute)\b)")
_TIME_OF_DAY = re.compile(r"(?i)\b(\d{1,2})(?::(\d\d))? ?([ap])\.?m\b|\b(\d{1,2}):(\d\d)\b")
_GROUPED_DIGITS = re.compile(r"\d+(?:[ ().-]{1,2}\d+){1,6}")
_MIN_PHONE_NUMBER_DIGITS = 7


class NumberMention(NamedTuple):
    written: str
    digits: str
    unit: str | None  # Only the most common units are recognized.
    is_spelled: bool


class SourceFigures:
    """The figures of a source. A figure without a unit, as a table may have it, matches any unit."""

    def __init__(self, source: str) -> None:
        self._units_by_value: dict[str, set[str | None]] = {}
        text = _ARTICLE_BEFORE_A_UNIT.sub("1", _without_list_numbers(source))
        for number in _find_numbers(text):
            for value in _possible_values(number.digits).union(number.digits.split()):
                self._add(value, number.unit)
                self._add_conversions(value, number.unit)
        for value in _implied_values(source):
            self._add(value, _IMPLIED_UNIT)
        ungrouped = re.sub(r"(?<=\d)[ ()-]{1,2}(?=\d)", "", source)
        self._phone_numbers = re.findall(rf"\d{{{_MIN_PHONE_NUMBER_DIGITS},}}", ungrouped)

    def _add(self, value: str, unit: str | None) -> None:
        self._units_by_value.setdefault(value, set()).add(unit)

    def _add_conversions(self, value: str, unit: str | None) -> None:
        if not re.fullmatch(r"\d{1,12}(\.\d+)?", value):
            return
        for larger, smaller, factor in _CONVERSIONS:
            if unit == larger:
                self._add(f"{float(value) * factor:g}", smaller)
            elif unit == smaller:
                self._add(f"{float(value) / factor:g}", larger)

    def __contains__(self, figure: NumberMention) -> bool:
        units: set[str | None] = set()
        for value in _possible_values(figure.digits):
            units.update(self._units_by_value.get(value, ()))
        if units:
            return figure.unit is None or figure.unit in units or None in units
        return not figure.unit and self._has_phone_number(figure.digits)

    def _has_phone_number(self, written: str) -> bool:
        """It matches however the digits are grouped."""
        digits = re.sub(r"\D", "", written)
        if len(digits) < _MIN_PHONE_NUMBER_DIGITS:
            return False
        return any(digits in number for number in self._phone_numbers)

    def missing_from(self, claim: str) -> list[str]:
        """Return the claim's figures that this source lacks, as the claim writes them."""

        def drop_known_phone_number(match: re.Match[str]) -> str:
            return " " if self._has_phone_number(match[0]) else match[0]

        claim = _GROUPED_DIGITS.sub(drop_known_phone_number, claim)
        missing = [figure.written for figure in find_figures(claim) if figure not in self]
        return list(dict.fromkeys(missing))


def find_figures(text: str) -> Iterator[NumberMention]:
    """Yield the numbers that state a fact. List numbers do not, and a number in words does only with a unit."""
    for number in _find_numbers(_without_list_numbers(text)):
        if not number.is_spelled or (number.unit and not _is_idiom(number)):
            yield number


def _is_idiom(number: NumberMention) -> bool:
    """As in "one minute, please"."""
    return number.digits in ("0", "1") and number.unit not in ("years", "months", "weeks")


def _without_list_numbers(text: str) -> str:
    """A number of two digits counts an item only if the number before it does too."""
    text = unicodedata.normalize("NFKC", text)
    numbers = {marker: int(re.sub(r"\D", "", marker)) for marker in _LIST_NUMBER.findall(text)}
    counting = {*range(10), *(number + 1 for number in numbers.values())}
    return _LIST_NUMBER.sub(lambda marker: "" if numbers[marker[0]] in counting else marker[0], text)


def _find_numbers(text: str) -> Iterator[NumberMention]:
    for match in _NUMBER.finditer(text):
        unit = match.lastgroup if match.lastgroup in _UNIT_PATTERNS else _CURRENCY_SIGNS.get(match["sign"])
        digits = match["digits"] or str(parse_spelled_number(match["spelled"]))
        yield NumberMention(match[0], digits, unit, is_spelled=not match["digits"])


def _implied_values(source: str) -> Iterator[str]:
    """Yield the numbers that the source has in another form, such as a month's name or an hour on the other clock."""
    for word in set(re.findall(r"[a-z]+", source.lower())):
        if word in _NUMBERS_IMPLIED_BY_WORDS:
            yield str(_NUMBERS_IMPLIED_BY_WORDS[word])
    yield from re.findall(r"\d\d", " ".join(_LIST_NUMBER.findall(source)))  # As in "see step 12".
    for match in _TIME_OF_DAY.finditer(source):
        hour = int(match[1] or match[4]) % 12
        is_afternoon = (match[3] or "").lower() == "p"
        yield "0"  # The minutes of a full hour.
        yield str(hour or 12)
        yield str(hour + 12 if is_afternoon else hour)


def _possible_values(digits: str) -> set[str]:
    """`1,500` is fifteen hundred in English, and one and a half in German. A version number has only one value."""
    values = {digits.replace(" ", "")}
    for thousands_separator, decimal_point in ((",", "."), (".", ",")):
        if re.fullmatch(rf"(\d+|\d{{1,3}}([{thousands_separator}]\d{{3}})+)([{decimal_point}]\d+)?", digits):
            whole, _, fraction = digits.replace(thousands_separator, "").partition(decimal_point)
            value = f"{whole.lstrip('0') or 0}.{fraction}"
            values.add(value.rstrip("0").rstrip("."))
    return values
