"""Makes the agent that a preset describes."""

from typing import Any

from pawlwork.agent.role import Agent
from pawlwork.coding.outside.command_agent import CommandAgent
from pawlwork.coding.outside.launcher import Launcher
from pawlwork.runs.run import Run


def outside_agent(run: Run[Any], launcher: Launcher) -> Agent:
    if launcher.preset.protocol == "command":
        return CommandAgent(run, launcher)
    from pawlwork.coding.outside.acp_agent import AcpAgent  # The protocol's schemas take a second to import.

    return AcpAgent(run, launcher)
