"""Parses the flags that are not settings, but take the same kinds of value."""

from pydantic import TypeAdapter, ValidationError

from pawlwork.config.fields import Dollars, Seconds
from pawlwork.errors import PawlError
from pawlwork.text import one_line


def parse_count_flag(flag: str, value: int, most: int) -> int:
    if not 0 < value <= most:
        raise PawlError(f"Bad value {value} for {flag}: it should be from 1 to {most:,}.")
    return value


def parse_money_flag(flag: str, text: str) -> float:
    try:
        return TypeAdapter[float](Dollars).validate_python(text)
    except ValidationError:
        raise PawlError(f"Bad value '{one_line(text, 60)}' for {flag}: expected dollars, such as 25.") from None


def parse_duration_flag(flag: str, text: str) -> float:
    try:
        return TypeAdapter[float](Seconds).validate_python(text)
    except ValidationError:
        expected = "expected a duration such as 30m, of a year at most"
        raise PawlError(f"Bad value '{one_line(text, 60)}' for {flag}: {expected}.") from None
