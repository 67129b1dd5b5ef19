"""Settings for keeping SDKs in step with an API: the keys of the `[sdk]` table."""

import posixpath
import re
from typing import Annotated

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, model_validator

from pawlwork.config.fields import Name, Names, Numeric, validate_index_name


def _validate_regex(value: str) -> str:
    try:
        re.compile(value)
    except re.error as error:
        raise ValueError(f"expected a regular expression ({error})") from None
    return value


def _validate_waivable(rule: str) -> str:
    if rule in ("setup", "build", "driver"):
        raise ValueError(f"expected another rule, since nothing can be checked after a failed {rule}")
    return rule


def _validate_reason(reason: str) -> str:
    if not reason.strip():
        raise ValueError("expected the reason for the waiver")
    return reason


_Text = Annotated[str, Field(max_length=10_000, pattern=r"^[^\x00]*$")]
_Regex = Annotated[_Text, AfterValidator(_validate_regex)]
_LanguageName = Annotated[str, Field(pattern=r"^[\w+-]{1,40}$")]
_NormalizedPath = Annotated[Name, AfterValidator(posixpath.normpath)]


class SdkProfile(BaseModel):
    """How to build and test an SDK in one language. `profiles.toml` in `workflows/sdk` explains the fields."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    marks: list[_Text] | None = None
    sources: list[_Text] | None = None
    fences: list[_Text] | None = None
    manifests: list[_Text] | None = None
    installs: list[_Text] | None = None
    packages: list[_Text] | None = None
    setup: _Text | None = None
    build: _Text | None = None
    lint: _Text | None = None
    test: _Text | None = None
    driver: _Text | None = None
    driver_file: _Text | None = None
    builtin_driver: _Text | None = None
    example: _Text | None = None
    example_file: _Text | None = None
    docs: _Text | None = None
    http: _Regex | None = None
    own_parameters: list[_Text] | None = None


class SdkLanguage(SdkProfile):
    """One SDK: its folder, and the fields in which it differs from its profile."""

    path: _Text
    profile: _Text | None = None  # The profile to start from. By default, the one with the SDK's name.

    @model_validator(mode="before")
    @classmethod
    def _accept_plain_path(cls, value: object) -> object:
        if isinstance(value, str):
            return {"path": value}
        return value


class SdkPattern(BaseModel):
    """Code that a team's SDKs must not contain."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    name: _Text
    pattern: _Regex
    message: _Text
    files: list[_Text] | None = None  # Globs, relative to the SDK's folder. By default, its source without tests.
    languages: list[_Text] | None = None


class SdkWaiver(BaseModel):
    """Findings that a team accepts, and why. `operation`, `subject` and `case` may be globs."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    rule: Annotated[_Text, AfterValidator(_validate_waivable)]
    reason: Annotated[_Text, AfterValidator(_validate_reason)]
    operation: _Text = "*"
    subject: _Text = "*"
    case: _Text = "*"
    languages: list[_Text] | None = None


class SdkSettings(BaseModel, defer_build=True):
    sdk_description: _NormalizedPath | None = None
    """The OpenAPI file."""

    sdk_languages: Annotated[dict[_LanguageName, SdkLanguage], Field(max_length=25)] = {}
    """Up to 25 SDKs, each given as a path or as a table."""

    sdk_conformance: _NormalizedPath = "conformance.json"
    """The file with the approved rules and cases."""

    sdk_rules: Name | None = None
    """A folder of business rules, written in prose."""

    sdk_product: Name | None = None
    """Default: the repository's name. The name of the product."""

    sdk_index: Annotated[str, AfterValidator(validate_index_name)] = "sdk"
    """The name of the SDKs' index, in the store of `[kb]`."""

    sdk_operations: Names = []
    """Default: all. Names, tags or globs of the operations that the SDKs should have."""

    sdk_patterns: Annotated[list[SdkPattern], Field(max_length=500)] = []
    """Patterns that the source must not contain."""

    sdk_waivers: Annotated[list[SdkWaiver], Field(max_length=5000)] = []
    """Findings that are accepted, each with a reason."""

    sdk_baseline: _NormalizedPath = "sdk-baseline.json"
    """The file with the findings that `pawl sdk check` already knows."""

    sdk_threshold: Annotated[int, Field(ge=0, le=100), Numeric] = 95
    """The lowest score from the evaluator that passes."""
