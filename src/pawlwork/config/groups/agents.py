"""Settings for an outside agent that replaces the built-in one, and for the built-in one's extra tools."""

import re
from typing import Annotated

from pydantic import AfterValidator, BaseModel

from pawlwork.config.fields import Command, Name, Names, OneOrMany, Seconds, validate_inner_path
from pawlwork.config.mcp_servers import McpServers


def _validate_agent(value: str) -> str:
    if not re.fullmatch(r"[\w.-]{1,100}|(cmd|acp):\s*\S.*", value, re.S):
        raise ValueError("expected an agent's name, acp:COMMAND or cmd:COMMAND")
    return value


def _validate_home_path(value: str) -> str:
    if not value.startswith("~/"):
        raise ValueError("expected a path that starts with ~/")
    return "~/" + validate_inner_path(value.removeprefix("~/"))


_HomePath = Annotated[Name, AfterValidator(_validate_home_path)]


class AgentSettings(BaseModel, defer_build=True):
    agent: Annotated[Command, AfterValidator(_validate_agent)] = "builtin"
    """The agent that edits: `builtin`, a preset, `acp:COMMAND` or `cmd:COMMAND`. See [Agents](agents.md)."""

    agent_env: Names = []
    """More environment variables to pass to that agent alone."""

    agent_login: Annotated[list[_HomePath], OneOrMany] = []
    """More files under `~/` to give to that agent alone."""

    agent_timeout: Seconds = 3600
    """The timeout for each round, plan or review by an outside agent."""

    agent_silence: Seconds = 600
    """How long an ACP agent may send nothing."""

    mcp_servers: McpServers = {}
    """[MCP servers](team-knowledge.md#mcp-servers) for the built-in agent. Not allowed in `pawl.toml`."""

    @property
    def has_outside_agent(self) -> bool:
        return self.agent != "builtin"

    @property
    def agent_command(self) -> str | None:
        """The command after `cmd:` or `acp:`, or None for a named agent."""
        return self.agent.partition(":")[2] or None
