"""`pawl ask`: answers a question from a throwaway copy of the checkout. It starts no run, and stores nothing."""

import tempfile
from collections.abc import Sequence
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from pawlwork.agent.events import Brief
from pawlwork.agent.loop import BuiltinAgent
from pawlwork.agent.role import AgentResult, Audience, Role
from pawlwork.config.settings import Settings
from pawlwork.editor.files import WorktreeFiles
from pawlwork.editor.mcp.tools import mcp_tools
from pawlwork.editor.outside.agent_home import find_agent_secrets
from pawlwork.editor.outside.presets import preset_for, require_installed
from pawlwork.editor.outside.throwaway import perform_in_copy, throwaway_copy
from pawlwork.editor.read_tools import format_file_list, list_visible_paths, make_read_tools
from pawlwork.editor.team_instructions import TeamInstructions, format_instruction_files, with_folder_instructions
from pawlwork.editor.text_mode.relevance import choose_relevant_files
from pawlwork.engine.journal import Journal
from pawlwork.engine.run import BufferedRun, RunObserver
from pawlwork.engine.state import RunState, Spend
from pawlwork.errors import LimitReached, PawlError, TryLater, Unavailable
from pawlwork.home import state_folder
from pawlwork.models.factory import open_model, require_prices
from pawlwork.models.images import require_vision
from pawlwork.models.messages import Image
from pawlwork.models.model import Model
from pawlwork.redaction import Redactor
from pawlwork.templates import render
from pawlwork.workflows.delivery.limits import run_limits
from pawlwork.workflows.uncommitted_work import snapshot_uncommitted_work
from pawlwork.workspace.git.repository import Repository
from pawlwork.workspace.trees.revisions import head_or_empty_commit
from pawlwork.workspace.trees.tree import Tree


class RepositoryAnswer(NamedTuple):
    text: str
    spent: Spend


class RepositoryQuestion:
    """The planner's model answers, or else the outside agent."""

    def __init__(self, repository: Repository, settings: Settings, question: str, images: Sequence[Image]) -> None:
        self._repository = repository
        self._settings = settings
        self._question = question
        self._images = images
        name = settings.model_for("planner")
        self.models: list[Model] = [open_model(name, settings)] if name else []
        require_prices(self.models, settings, "max_cost", "use --max-tokens")
        self._preset = None if name else preset_for(settings)
        self._redactor = Redactor.for_environment()
        if self._preset:
            require_installed(self._preset)
            self._redactor.add_secrets(find_agent_secrets(self._preset))
        if images:
            require_vision(self.models, has_outside_agent=not name)

    async def answer(self, observer: RunObserver) -> RepositoryAnswer:
        repository = self._repository
        with (
            closing(Journal(state_folder())) as journal,
            tempfile.TemporaryDirectory(dir=state_folder()) as folder,
            repository.protect_from_gc(),
        ):
            head = head_or_empty_commit(repository)
            snapshot = snapshot_uncommitted_work(repository, head).tree
            copy = throwaway_copy(repository, snapshot, Path(folder))
            role = self._role(WorktreeFiles(copy), TeamInstructions(repository.files(snapshot)))
            run = BufferedRun(journal, RunState(id="ask", limits=run_limits(self._settings)), observer)
            try:
                result = await self._perform(run, role, copy, head)
            except LimitReached as limit:
                raise PawlError(f"{limit} Raise {limit.limit}, or ask something narrower.") from None
            except TryLater as pause:
                raise Unavailable(
                    f"The provider asks for a pause. Ask again after {pause.until.astimezone():%a %H:%M}."
                ) from None
        if result.fault or not result.text.strip():
            raise PawlError(f"The agent {result.fault or 'gave no answer'}. Ask again, or choose another model.")
        return RepositoryAnswer(self._redactor.mask(result.text.strip()), run.state.spent)

    async def _perform(self, run: BufferedRun[RunState], role: Role, copy: Tree, head: str) -> AgentResult:
        if self._preset:
            return await perform_in_copy(run, self._preset, role, copy, head)
        agent = BuiltinAgent(run, self.models[0])
        servers = self._settings.mcp_servers if agent.uses_tools else {}
        async with mcp_tools(servers, self._repository.root, copy.path, read_only=True) as tools:
            return await agent.perform(replace(role, tools=[*role.tools, *tools]), role.name)

    def _role(self, files: WorktreeFiles, instructions: TeamInstructions) -> Role:
        def write_brief(audience: Audience, room: int) -> Brief:
            shown = choose_relevant_files(files, self._question, [], [], room // 2) if audience == "text" else {}
            values = {
                "question": self._question,
                "audience": audience,
                "instructions": format_instruction_files(instructions.for_paths([]), room // 4),
                "listing": format_file_list(list_visible_paths(files), most=30 if audience == "text" else 200),
                "shown": shown,
            }
            prompt = self._redactor.mask(render(__package__, "ask", part="prompt", **values))
            return Brief(system=render(__package__, "ask", part="system", **values), prompt=prompt, shown=list(shown))

        return Role(
            "reader",
            write_brief,
            with_folder_instructions(make_read_tools(files), files, instructions, []),
            settings=self._settings,
            mask=self._redactor.mask,
            must_end_with_text=True,
            images=self._images,
        )
