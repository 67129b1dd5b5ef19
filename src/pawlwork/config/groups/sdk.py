"""The tables under [sdk]."""

import re
from typing import Annotated

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, model_validator


def _pattern(value: str) -> str:
    try:
        re.compile(value)
    except re.error as error:
        raise ValueError(f"expected a regular expression ({error})") from None
    return value


Text = Annotated[str, Field(max_length=10_000, pattern=r"^[^\x00]*$")]
Pattern = Annotated[Text, AfterValidator(_pattern)]


class SdkProfile(BaseModel):
    """sdk/profiles.toml says what each means."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    marks: list[Text] | None = None
    sources: list[Text] | None = None
    fences: list[Text] | None = None
    manifests: list[Text] | None = None
    installs: list[Text] | None = None
    setup: Text | None = None
    build: Text | None = None
    lint: Text | None = None
    test: Text | None = None
    driver: Text | None = None
    driver_file: Text | None = None
    example: Text | None = None
    example_file: Text | None = None
    docs: Text | None = None
    http: Pattern | None = None
    own_parameters: list[Text] | None = None


class SdkLanguage(SdkProfile):
    path: Text
    profile: Text | None = None  # The one to start from, if that is not its own name.

    @model_validator(mode="before")
    @classmethod
    def _from_a_path(cls, value: object) -> object:
        return {"path": value} if isinstance(value, str) else value


class SdkPattern(BaseModel):
    """What a team's SDKs must not contain."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    name: Text
    pattern: Pattern
    message: Text
    files: list[Text] | None = None  # Globs from the SDK's folder. By default its source, without tests.
    languages: list[Text] | None = None
