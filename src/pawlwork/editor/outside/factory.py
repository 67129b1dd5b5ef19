"""Creates the agent that a preset describes."""

from typing import Any

from pawlwork.agent.role import Agent
from pawlwork.editor.outside.command_agent import CommandAgent
from pawlwork.editor.outside.launcher import AgentLauncher
from pawlwork.engine.run import Run


def make_outside_agent(run: Run[Any], launcher: AgentLauncher) -> Agent:
    if launcher.preset.protocol == "command":
        return CommandAgent(run, launcher)
    from pawlwork.editor.outside.acp.agent import AcpAgent  # The protocol's schemas take a second to import.

    return AcpAgent(run, launcher)
