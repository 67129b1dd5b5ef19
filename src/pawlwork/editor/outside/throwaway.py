"""Lets an outside agent perform one role outside any run, in a copy of the repository that is thrown away."""

from pathlib import Path
from typing import Any

from pawlwork.agent.role import AgentResult, Role
from pawlwork.editor.outside.factory import make_outside_agent
from pawlwork.editor.outside.launcher import AgentLauncher
from pawlwork.editor.outside.presets import AgentPreset
from pawlwork.editor.outside.usage_limits import UsageLimitReached
from pawlwork.engine.run import Run
from pawlwork.errors import PawlError
from pawlwork.gate.factory import build_sandbox_config
from pawlwork.home import state_folder
from pawlwork.workspace.git.repository import Repository
from pawlwork.workspace.shell import Shell
from pawlwork.workspace.trees.git_view import create_git_view
from pawlwork.workspace.trees.tree import Tree


def throwaway_copy(repository: Repository, revision: str, folder: Path) -> Tree:
    tree = Tree(repository, folder / "tree", folder / "private")
    tree.reset(revision)
    return tree


async def perform_in_copy(run: Run[Any], preset: AgentPreset, role: Role, tree: Tree, head: str) -> AgentResult:
    """The agent gets none of the variables, files and ports that are meant for checks."""
    settings = role.settings.model_copy(update={"check_env": [], "check_files": [], "check_ports": []})
    create_git_view(tree, head)

    async def open_shell() -> Shell:
        return Shell(tree, build_sandbox_config(settings, tree.repository, state_folder(), run.observer.on_progress))

    log = tree.path.parent / "log"
    launcher = AgentLauncher(preset, settings.agent_timeout, open_shell, lambda role_name: log, round=0)
    try:
        return await make_outside_agent(run, launcher).perform(role, role.name)
    except UsageLimitReached as limit:
        raise PawlError(limit.cause) from None
