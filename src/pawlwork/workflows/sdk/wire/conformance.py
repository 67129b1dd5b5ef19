"""Conformance cases, and the file in which a team keeps what its SDKs must do beyond the API description.

The docstrings and field descriptions of these models are shown to the planner, as part of a tool's schema.
"""

import json
from typing import Literal

from pydantic import ConfigDict, Field, JsonValue, ValidationError

from pawlwork.engine.state import FrozenModel
from pawlwork.errors import PawlError
from pawlwork.text import one_line


class _StrictModel(FrozenModel):
    model_config = ConfigDict(extra="forbid")


class BusinessRule(_StrictModel):
    """Where what an SDK sends is not simply what its caller gave it."""

    operation: str = Field(description="Its name, or a glob of names")
    parameter: str = Field(description="A parameter's name, or that of a field at the top of the body")
    sends: str | None = Field(
        None, description="What is sent in its place, with {NAME} for an input or a setting of the client"
    )
    default: JsonValue = Field(None, description="What the SDK itself sends if the caller gives nothing")
    source: str = Field("", description="The document that says so")


class ExpectedRequest(_StrictModel):
    method: str
    path: str = Field(description="Percent-encoded, without the server's base path")
    query: list[tuple[str, str]] = Field(default_factory=list, description="Pairs of name and value, not encoded")
    headers: dict[str, str | None] = Field(default_factory=dict, description="null for one that must not be sent")
    body: JsonValue = None


class CaseReply(_StrictModel):
    status: int = Field(200, ge=200, le=599)
    body: JsonValue = None
    media: str = Field("application/json", pattern=r"^[ -~]+$")


class ConformanceCase(_StrictModel):
    """One call: its inputs, the request that must result, and the reply or error that the caller must then get."""

    operation: str
    name: str
    inputs: dict[str, JsonValue] = Field(description="By parameter name, and the whole body as `body`")
    request: ExpectedRequest | None = Field(description="null if the SDK must refuse the inputs, and send nothing")
    reply: CaseReply = CaseReply()
    # The server's defaults, which an SDK may send explicitly. The keys look like `query.limit` or `body.metric`.
    may_send: dict[str, JsonValue] = Field(default_factory=dict)
    # Most servers treat `a:b` and `a%3Ab` alike. One that signs or matches the raw path does not.
    is_path_exact: bool = False
    # The fields, such as `body.to`, that take either a value or a list of such values.
    one_or_many: list[str] = Field(default_factory=list)


class Conformance(_StrictModel):
    format: Literal[1] = 1
    client: dict[str, str] = Field(default_factory=dict)  # Further settings of the client, such as a region.
    rules: list[BusinessRule] = Field(default_factory=list, max_length=5000)
    cases: list[ConformanceCase] = Field(default_factory=list, max_length=5000)

    @classmethod
    def parse(cls, text: str, path: str) -> "Conformance":
        if not text.strip():
            return cls()
        try:
            return cls.model_validate_json(text)
        except ValidationError as error:
            problem = error.errors()[0]
            if problem["loc"] == ("format",) and type(problem["input"]) is int and problem["input"] > 1:
                raise PawlError(f"{path} is from a newer Pawlwork. Upgrade to read it.") from None
            position = ".".join(map(str, problem["loc"])) or "its top"
            raise PawlError(f"{path} is not valid at {position}: {one_line(problem['msg'])}. Correct it.") from None

    def to_json(self) -> str:
        values = {"format": self.format} | self.model_dump(mode="json", exclude_defaults=True)
        return json.dumps(values, indent=2, ensure_ascii=False) + "\n"
