"""The field types that several groups of settings use."""

import re
from collections.abc import Callable
from pathlib import PurePosixPath
from typing import Annotated
from urllib.parse import urlsplit

from pydantic import AfterValidator, BeforeValidator, Field

from pawlwork.quantities import parse_duration

MAX_COMMAND_CHARACTERS = 100_000
_GROUPED_NUMBER = re.compile(r"\s*\$?[1-9]\d{0,2}([, ]\d{3})+(\.\d+)?\s*")
_THOUSANDS_SEPARATOR = re.compile("[, ]")


def _number_validator(parse_text: Callable[[str], object]) -> BeforeValidator:
    def convert(value: object) -> object:
        if isinstance(value, bool):
            raise ValueError("expected a number")
        if isinstance(value, str):
            return parse_text(_THOUSANDS_SEPARATOR.sub("", value) if _GROUPED_NUMBER.fullmatch(value) else value)
        return value

    return BeforeValidator(convert)


def _strip_dollar_sign(text: str) -> str:
    return text.strip().removeprefix("$")


def _parse_none(value: object) -> object:
    if isinstance(value, str) and value.strip().lower() == "none":
        return None
    return value


def wrap_single_value(value: object) -> object:
    """Accept one value where a list is expected."""
    if isinstance(value, str | int):
        return [value]
    return value


def _validate_command(value: str) -> str:
    if not value.strip() or "\0" in value:
        raise ValueError("expected a shell command")
    return value


def validate_index_name(value: str) -> str:
    """The name must be valid for a file, for a table and for an index in OpenSearch."""
    if not re.fullmatch(r"[a-z0-9][a-z0-9_-]{0,99}", value):
        raise ValueError("expected up to 100 lower-case letters, digits, - and _")
    return value


def _validate_url(value: str) -> str:
    parts = urlsplit(value)
    if parts.scheme not in ("http", "https") or not parts.hostname or parts.port == 0:
        raise ValueError("expected an http:// or https:// address")
    if parts.username or parts.password:
        raise ValueError("put the key in its variable, such as PAWL_API_KEY, not in the address")
    return value


def validate_inner_path(value: str) -> str:
    """Accept only a relative path that stays inside its folder and outside `.git`."""
    path = PurePosixPath(value)
    has_forbidden_part = ".." in path.parts or ".git" in path.parts
    if path.is_absolute() or not path.parts or has_forbidden_part or "\0" in value:
        raise ValueError("expected a path inside the repository")
    return str(path)


def _validate_variable(entry: str) -> str:
    name, _, value = entry.partition("=")
    if not name.isascii() or not name.isidentifier() or "\0" in value:
        raise ValueError("expected NAME or NAME=VALUE")
    if name in ("PATH", "HOME", "TMPDIR"):
        raise ValueError(f"Pawlwork sets {name} itself")
    return entry


# Validators, for use in `Annotated`.
Numeric = _number_validator(str.strip)
OrNone = BeforeValidator(_parse_none)
OneOrMany = BeforeValidator(wrap_single_value)

Count = Annotated[int, Field(gt=0, le=10**12), Numeric]
CountOrNone = Annotated[Count | None, OrNone]
Seconds = Annotated[float, Field(gt=0, le=365 * 86400), _number_validator(parse_duration)]
SecondsOrNone = Annotated[Seconds | None, OrNone]
Dollars = Annotated[float, Field(gt=0, le=10**6), _number_validator(_strip_dollar_sign)]
DollarsOrNone = Annotated[Dollars | None, OrNone]

Name = Annotated[str, Field(min_length=1, max_length=500)]
Names = Annotated[list[Name], OneOrMany]
Url = Annotated[str, AfterValidator(_validate_url)]
InnerPath = Annotated[Name, AfterValidator(validate_inner_path)]
Command = Annotated[str, Field(max_length=MAX_COMMAND_CHARACTERS), AfterValidator(_validate_command)]
_Variable = Annotated[Command, AfterValidator(_validate_variable)]
Variables = Annotated[list[_Variable], Field(max_length=200), OneOrMany]
