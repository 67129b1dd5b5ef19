"""Makes the agent that a preset describes."""

from typing import Any

from pawlwork.agent.role import Agent
from pawlwork.coding.outside.command_agent import CommandAgent
from pawlwork.coding.outside.launcher import AgentLauncher
from pawlwork.runs.run import Run


def make_outside_agent(run: Run[Any], launcher: AgentLauncher) -> Agent:
    if launcher.preset.protocol == "command":
        return CommandAgent(run, launcher)
    from pawlwork.coding.outside.acp_agent import AcpAgent  # The protocol's schemas take a second to import.

    return AcpAgent(run, launcher)
