"""A preset describes how to start an outside agent. This module finds the preset that the `agent` setting names."""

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
from pawlwork.editor.outside.overrides import Occasion, Overrides
from pawlwork.engine.state import FrozenModel
from pawlwork.errors import PawlError
from pawlwork.models.error_texts import NO_CREDIT, REFUSED_KEY
from pawlwork.text import one_line
from pawlwork.workspace.shell_words import simple_commands

ENTRY_POINT_GROUP = "pawlwork.agents"


class AgentPreset(FrozenModel):
    """One table of `presets.toml`. docs/agents.md explains the keys."""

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
    cost_limit: str = ""
    overrides: dict[Occasion, Overrides] = Field(default_factory=dict)
    network: bool = True

    def overrides_for(self, is_safe: bool, is_read_only: bool) -> Overrides:
        applies: dict[Occasion, bool] = {"always": True, "safe": is_safe, "read_only": is_read_only}
        combined = Overrides()
        for occasion, does_apply in applies.items():
            if does_apply and occasion in self.overrides:
                combined = combined.plus(self.overrides[occasion])
        return combined

    @property
    def environment(self) -> dict[str, str]:
        """The defaults, overridden by those of the user's environment variables that `variables` matches."""
        environment = dict(self.defaults)
        for name, value in os.environ.items():
            if any(fnmatchcase(name, glob) for glob in self.variables):
                environment[name] = value
        return environment

    @property
    def install_advice(self) -> str:
        if self.install:
            return f"Install it with `{self.install}`."
        return "Put it on PATH, commit it, or give its full path."

    @property
    def login_advice(self) -> str:
        if self.log_in:
            return f"Log in with `{self.log_in}`, or name its key in `agent_env`."
        return "Name its login's files in `agent_login`, or its key in `agent_env`."

    def login_error(self, agent_message: str) -> PawlError:
        return PawlError(f"{self.name} is not logged in ({one_line(agent_message, 200)}). {self.login_advice}")

    def account_error(self, agent_message: str) -> PawlError | None:
        """The error to stop with, if the agent's provider refused its key or wants money. No round can fix that."""
        if NO_CREDIT.search(agent_message):
            cause = one_line(agent_message, 200)
            return PawlError(f"The account behind {self.name} is used up ({cause}). Add credit, then resume.")
        if REFUSED_KEY.search(agent_message):
            return self.login_error(agent_message)
        return None

    def start_error(self, cause: str) -> PawlError:
        return PawlError(f"The agent cannot start ({cause}). {self.install_advice}")


def preset_for(settings: Settings) -> AgentPreset | None:
    """None if the settings choose the built-in loop."""
    if not settings.has_outside_agent:
        return None
    if settings.agent_command:
        preset = _preset_for_command(settings.agent, settings.agent_command)
    else:
        preset = _preset_named(settings.agent)
    login = [*preset.login, *settings.agent_login]
    variables = [*preset.variables, *settings.agent_env]
    return preset.model_copy(update={"login": login, "variables": variables})


@cache
def built_in_presets() -> list[AgentPreset]:
    tables = tomllib.loads(package_files(__package__).joinpath("presets.toml").read_text(encoding="utf-8"))
    return [AgentPreset(name=name, **table) for name, table in tables.items()]


def installed_presets() -> list[AgentPreset]:
    """The presets whose agent is on PATH, though perhaps without its ACP adapter. None of them is started."""
    installed = []
    for preset in built_in_presets():
        if any(shutil.which(program) for program in [preset.program, *preset.signs]):
            installed.append(preset)
    return installed


def require_installed(preset: AgentPreset) -> None:
    if preset.program and not shutil.which(preset.program):
        raise PawlError(f"{preset.name} needs {preset.program}, which is not on PATH. {preset.install_advice}")


def _preset_for_command(agent: str, command: str) -> AgentPreset:
    """The preset for `cmd:COMMAND` or `acp:COMMAND`."""
    name = one_line(agent, 64)
    # The command could start any agent, so the leftover files of all known agents are ignored.
    litter = []
    for preset in built_in_presets():
        litter += preset.litter
    if agent.startswith("cmd:"):
        return AgentPreset(name=name, protocol="command", command=command, litter=litter, network=False)

    # An ACP command that runs a known agent gets that agent's login and settings too.
    programs = {PurePosixPath(words[0]).name for words in simple_commands(command)}
    for preset in built_in_presets():
        if preset.protocol == "acp" and preset.program in programs:
            return preset.model_copy(update={"name": name, "command": command, "program": "", "litter": litter})
    return AgentPreset(name=name, protocol="acp", command=command, litter=litter)


def _preset_named(name: str) -> AgentPreset:
    for preset in built_in_presets():
        if name == preset.name or name in preset.aliases:
            return preset
    return _preset_from_entry_point(name)


def _preset_from_entry_point(name: str) -> AgentPreset:
    from importlib.metadata import entry_points

    plugins = entry_points(group=ENTRY_POINT_GROUP)
    if name not in plugins.names:
        built_in_names = [preset.name for preset in built_in_presets()]
        known = ", ".join(["builtin", *built_in_names, *sorted(plugins.names)])
        raise PawlError(f"No agent is called '{name}'. Give acp:COMMAND, cmd:COMMAND, or one of: {known}.")
    try:
        table = dict(plugins[name].load())
        return AgentPreset.model_validate(table | {"name": name})
    except Exception as error:  # noqa: BLE001 - another package's code can raise anything.
        cause = one_line(str(error), 200)
        raise PawlError(f"The agent '{name}' does not load: {cause}. Upgrade its package.") from None
