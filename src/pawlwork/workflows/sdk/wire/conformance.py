"""What the SDKs must do beyond the description, as the team keeps it in a file; and a case."""

import json
from typing import Literal

from pydantic import ConfigDict, Field, JsonValue, ValidationError

from pawlwork.engine.state import FrozenModel
from pawlwork.errors import PawlError
from pawlwork.text import one_line

Values = dict[str, JsonValue]


class _Strict(FrozenModel):
    model_config = ConfigDict(extra="forbid")


class BusinessRule(_Strict):
    """Where what an SDK sends is not simply what its caller gave it."""

    operation: str = Field(description="Its name, or a glob of names")
    parameter: str = Field(description="A parameter's name, or that of a field at the top of the body")
    sends: str | None = Field(
        None, description="What is sent in its place, with {NAME} for an input or a setting of the client"
    )
    default: JsonValue = Field(None, description="What the SDK itself sends if the caller gives nothing")
    source: str = Field("", description="The document that says so")


class ExpectedRequest(_Strict):
    method: str
    path: str = Field(description="Percent-encoded, without the server's base path")
    query: list[tuple[str, str]] = Field(default_factory=list, description="Pairs of name and value, not encoded")
    headers: dict[str, str | None] = Field(default_factory=dict, description="null for one that must not be sent")
    body: JsonValue = None


class CaseReply(_Strict):
    status: int = Field(200, ge=200, le=599)
    body: JsonValue = None
    media: str = Field("application/json", pattern=r"^[ -~]+$")


class ConformanceCase(_Strict):
    """One call: its inputs, the request that must result, and the reply or error that the caller must then get."""

    operation: str
    name: str
    inputs: Values = Field(description="By parameter name, and the whole body as `body`")
    request: ExpectedRequest | None = Field(description="null if the SDK must refuse the inputs, and send nothing")
    reply: CaseReply = CaseReply()
    # An SDK may spell out the server's defaults, as `query.limit` or `body.metric`.
    may_send: Values = Field(default_factory=dict)
    # Servers take `a:b` and `a%3Ab` alike. One that signs or matches the path as written does not.
    is_path_exact: bool = False


class Conformance(_Strict):
    format: Literal[1] = 1
    client: dict[str, str] = Field(default_factory=dict)  # Settings such as a region, beside the address and the token.
    rules: list[BusinessRule] = Field(default_factory=list, max_length=5000)
    cases: list[ConformanceCase] = Field(default_factory=list, max_length=5000)

    @classmethod
    def parse(cls, text: str | None, path: str) -> "Conformance":
        try:
            return cls.model_validate_json(text) if text and text.strip() else cls()
        except ValidationError as error:
            fault = error.errors()[0]
            if fault["loc"] == ("format",) and type(fault["input"]) is int and fault["input"] > 1:
                raise PawlError(f"{path} is from a newer Pawlwork. Upgrade to read it.") from None
            place = ".".join(map(str, fault["loc"])) or "its top"
            raise PawlError(f"{path} is not valid at {place}: {one_line(fault['msg'])}. Correct it.") from None

    def text(self) -> str:
        values = {"format": self.format} | self.model_dump(mode="json", exclude_defaults=True)
        return json.dumps(values, indent=2, ensure_ascii=False) + "\n"
