"""Turns the `agent` setting into all that it takes to start that agent."""

import os
import re
import shutil
import tomllib
from fnmatch import fnmatchcase
from functools import cache
from importlib.resources import files as package_files
from pathlib import PurePosixPath
from typing import Literal

from pydantic import ConfigDict, Field

from pawlwork.config.settings import Settings
from pawlwork.engine.state import FrozenModel
from pawlwork.errors import PawlError
from pawlwork.text import one_line
from pawlwork.workspace.shell_words import simple_commands

ENTRY_POINTS = "pawlwork.agents"
_BAD_LOGIN = re.compile(
    r"(?i)\b(?:incorrect|invalid)\s+(?:x-)?api[\s_-]+key|api\s+key\s+is\s+(?:missing|invalid)|authentication_?error"
)


class AgentPreset(FrozenModel):
    model_config = ConfigDict(extra="forbid")

    name: str
    protocol: Literal["acp", "command"]
    command: str
    program: str = ""
    aliases: list[str] = Field(default_factory=list)
    signs: list[str] = Field(default_factory=list)
    install: str = ""
    log_in: str = ""
    login: list[str] = Field(default_factory=list)
    settings: list[str] = Field(default_factory=list)
    variables: list[str] = Field(default_factory=list)
    defaults: dict[str, str] = Field(default_factory=dict)
    litter: list[str] = Field(default_factory=list)
    answering: str = ""
    failure: re.Pattern[str] | None = None
    ask_usage_every: int | None = None
    network: bool = True

    @property
    def environment(self) -> dict[str, str]:
        named = {k: v for k, v in os.environ.items() if any(fnmatchcase(k, glob) for glob in self.variables)}
        return self.defaults | named

    @property
    def advice_on_starting(self) -> str:
        return (
            f"Install it with `{self.install}`."
            if self.install
            else "Put it on PATH, commit it, or give its full path."
        )

    def logged_out(self, words: str) -> PawlError:
        return PawlError(f"{self.name} is not logged in ({one_line(words, 200)}). {self.advice_on_login}")

    @property
    def advice_on_login(self) -> str:
        own = f"Log in with `{self.log_in}`, or name" if self.log_in else "Name its login's files in `agent_login`, or"
        return f"{own} its key in `agent_env`."


@cache
def built_in_presets() -> list[AgentPreset]:
    tables = tomllib.loads(package_files(__package__).joinpath("presets.toml").read_text(encoding="utf-8"))
    return [AgentPreset(name=name, **table) for name, table in tables.items()]


def preset_for(settings: Settings) -> AgentPreset | None:
    """None for the built-in loop."""
    if not settings.has_outside_agent:
        return None
    preset = _own_command(settings.agent, settings.agent_command) if settings.agent_command else _named(settings.agent)
    own = {"login": [*preset.login, *settings.agent_login], "variables": [*preset.variables, *settings.agent_env]}
    return preset.model_copy(update=own)


def _own_command(agent: str, command: str) -> AgentPreset:
    """Whichever agent it starts, the litter of all is kept out. Over ACP, a known program gets its login too."""
    facts = {"name": one_line(agent, 64), "command": command, "program": ""}
    facts_and_litter = facts | {"litter": [glob for each in built_in_presets() for glob in each.litter]}
    if agent.startswith("cmd:"):
        return AgentPreset.model_validate(facts_and_litter | {"protocol": "command", "network": False})
    programs = {PurePosixPath(words[0]).name for words in simple_commands(command)}
    known = (each for each in built_in_presets() if each.protocol == "acp" and each.program in programs)
    return AgentPreset.model_validate(dict(next(known, {"protocol": "acp"})) | facts_and_litter)


def _named(name: str) -> AgentPreset:
    if preset := next((each for each in built_in_presets() if name in (each.name, *each.aliases)), None):
        return preset
    from importlib.metadata import entry_points

    added = entry_points(group=ENTRY_POINTS)
    if name not in added.names:
        known = ", ".join(["builtin", *(each.name for each in built_in_presets()), *sorted(added.names)])
        raise PawlError(f"No agent is called '{name}'. Give acp:COMMAND, cmd:COMMAND, or one of: {known}.")
    try:
        return AgentPreset.model_validate(dict(added[name].load()) | {"name": name})
    except Exception as error:  # noqa: BLE001 - another package's code can raise anything.
        raise PawlError(
            f"The agent '{name}' does not load: {one_line(str(error), 200)}. Upgrade its package."
        ) from None


def is_bad_login(error: str) -> bool:
    """No further round can mend that."""
    return bool(_BAD_LOGIN.search(error))


def require_installed(preset: AgentPreset) -> None:
    if preset.program and not shutil.which(preset.program):
        raise PawlError(f"{preset.name} needs {preset.program}, which is not on PATH. {preset.advice_on_starting}")


def installed_presets() -> list[AgentPreset]:
    """Those whose agent is there, if perhaps without its adapter. None of them is started."""
    return [each for each in built_in_presets() if any(map(shutil.which, [each.program, *each.signs]))]
