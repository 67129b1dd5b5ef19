"""The MCP servers that a user names, as a table in their settings or as `--mcp NAME=COMMAND`."""

from typing import Annotated, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, model_validator

from pawlwork.config.fields import Command, Names, OneOrMany, Url, wrap_single_value

_VariableName = Annotated[str, Field(pattern=r"^[A-Za-z_][A-Za-z0-9_]*$")]
_ServerName = Annotated[str, Field(pattern=r"^[A-Za-z0-9_-]{1,30}$")]


class McpServer(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    command: Command | None = None
    env: Annotated[list[_VariableName], OneOrMany] = []  # The variables that the command gets.
    url: Url | None = None
    token_env: _VariableName | None = None  # The variable with the bearer token for the address.
    read_only_tools: Names = []  # Tools that only read, although the server does not mark them so.

    @model_validator(mode="after")
    def _has_one_transport(self) -> Self:
        if bool(self.command) == bool(self.url):
            raise ValueError("each server needs either a command or a url")
        return self


def _parse_flags(value: object) -> object:
    entries = wrap_single_value(value)
    if not isinstance(entries, list):
        return value
    if entries == ["none"]:
        return {}
    servers = {}
    for entry in entries:
        name, equals_sign, target = str(entry).partition("=")
        if not equals_sign:
            raise ValueError("expected NAME=COMMAND or NAME=URL")
        is_url = target.startswith(("http://", "https://"))
        servers[name] = {"url" if is_url else "command": target}
    return servers


McpServers = Annotated[dict[_ServerName, McpServer], Field(max_length=20), BeforeValidator(_parse_flags)]
