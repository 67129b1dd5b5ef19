"""Gathers what the prompts in prompts/ draw on. Each part is read only if the prompt asks for it."""

from collections.abc import Sequence
from functools import cached_property
from pathlib import PurePosixPath

from pawlwork.agent.events import Brief
from pawlwork.agent.role import Audience
from pawlwork.editor.read_tools import format_file_list, list_visible_paths
from pawlwork.editor.search_replace import split_lines
from pawlwork.editor.text_mode.relevance import choose_relevant_files
from pawlwork.gate.runners.failures import error_lines, find_locations
from pawlwork.gate.verdict import SANDBOX_HINT, CheckResult, Location, Verdict
from pawlwork.templates import render
from pawlwork.text import clip, decode_with_lf
from pawlwork.workflows.delivery.context.corrections import failure_signature
from pawlwork.workflows.delivery.context.knowledge_search import KnowledgeSearch
from pawlwork.workflows.delivery.controller.change_requests import verdict_for_editor
from pawlwork.workflows.delivery.controller.next_step import todos_left
from pawlwork.workflows.delivery.deploy import live_commands
from pawlwork.workflows.delivery.deploy.live_system import needs_planned_commands
from pawlwork.workflows.delivery.job import DeliveryJob
from pawlwork.workflows.delivery.state import Round

_INSTRUCTION_FILES = ("AGENTS.md", "CLAUDE.md")
_LANGUAGES = {".py": "python", ".js": "javascript", ".ts": "typescript", ".rs": "rust", ".md": "markdown"}
_CONTEXT_LINES = 6


class PromptContext:
    def __init__(self, job: DeliveryJob, audience: Audience, room: int) -> None:
        self._job, self._state, self.audience, self.room = job, job.state, audience, room
        self._work = job.open_workspace().files

    def write(self, role: str, pattern: str | None = None, prompt: str | None = None) -> Brief:
        """A prompt's file has two parts: the system prompt, and the first message."""
        name = (prompt or role) + ("_text" if self.audience == "text" else "")
        values = {"facts": self, "state": self._state, "settings": self._job.settings}
        system, first = (
            render("pawlwork.workflows.delivery", name, part=part, **values) for part in ("system", "prompt")
        )
        own = getattr(self._job.settings, f"{role}_prompt", "")
        return Brief(
            system=f"{system}\n\n{own}".strip(),
            prompt=self._job.mask(first),
            shown=list(self.files) if self.audience == "text" else [],
            pattern=pattern,
        )

    @cached_property
    def instructions(self) -> str:
        """From the base, so that the editor cannot write the reviewer's instructions."""
        files = self._job.repository.files(self._state.base_tree)
        return clip(next(filter(None, map(files.text, _INSTRUCTION_FILES)), "").strip(), self.room // 4)

    @cached_property
    def listing(self) -> str:
        return format_file_list(list_visible_paths(self._work), most=30 if self.audience == "text" else 200)

    @property
    def last_round(self) -> Round:
        return self._state.round if self._state.round.tree else self._state.previous

    @cached_property
    def verdict(self) -> Verdict | None:
        """The latest, as far as it is the editor's to answer."""
        return self._state.last_verdict and verdict_for_editor(self._state, self._state.last_verdict)

    @property
    def hints(self) -> list[str]:
        """Causes of the failures that their output does not give."""
        verdict = self.verdict or self._state.baseline
        rules = (SANDBOX_HINT, "setup-failed")
        return (
            [each.message.partition(" Read ")[0] for each in verdict.findings if each.rule in rules] if verdict else []
        )

    @property
    def failed(self) -> list[CheckResult]:
        """Old failures that block nothing would only distract."""
        verdict = self.verdict or self._state.baseline
        return (verdict.blocking_checks or ([] if verdict.passed else verdict.failed_checks)) if verdict else []

    @property
    def errors(self) -> list[str]:
        """The failures in a few lines."""
        lines = []
        for check in self.failed:
            said = error_lines(check.output, 3) if not check.ending.startswith("timed out") else []
            lines += said or [f"{check.command}: {check.ending}"]
        objections = self.verdict.blocking_findings if self.verdict else []
        return lines[:6] + [str(each) for each in objections[:3]]

    @property
    def corrections(self) -> Sequence[object]:
        return KnowledgeSearch(self._job).corrections_for(failure_signature(self.failed, self._state.troubles))

    @property
    def operations(self) -> dict[str, str]:
        return live_commands.on_offer(self._state)

    @property
    def needs_deploy_commands(self) -> bool:
        return needs_planned_commands(self._job.settings)

    @property
    def todos(self) -> list[str]:
        return todos_left(self._state)

    @cached_property
    def files(self) -> dict[str, str]:
        state = self._state
        clues = [place.path for place in self._places] + [path for each in state.troubles for path in each.paths]
        globs = [*(state.plan.files if state.plan else []), *self.changed]
        files = choose_relevant_files(self._work, state.goal, globs, clues, self.room * 2 // 3)
        return files | ({self._job.settings.progress_file: state.progress} if self.todos else {})

    @property
    def is_one_file_repair(self) -> bool:
        return len(self.files) == 1 and bool(self.failed) and not self.todos

    @cached_property
    def diff(self) -> str:
        patch = self._job.repository.diff(self._state.base_tree, self._state.tree)
        return (decode_with_lf(patch) if len(patch) < self.room else None) or patch.decode(errors="replace")

    @property
    def changed(self) -> list[str]:
        return self._job.changed_files()

    @cached_property
    def _places(self) -> list[Location]:
        outside = "\n".join(f"{each.title}\n{each.text}" for each in self._state.troubles)
        named = find_locations(outside, self._job.repository.files(self._state.tree).entries) if outside else []
        return [*(place for check in self.failed for place in check.locations), *named]

    @property
    def excerpts(self) -> dict[str, str]:
        """The lines around each place that a failure names."""
        found = {}
        for place in self._places[:6]:
            numbered = list(enumerate(split_lines(self._work.text_or_none(place.path) or ""), 1))
            around = numbered[max(0, place.line - 1 - _CONTEXT_LINES) : place.line + _CONTEXT_LINES]
            found[str(place)] = "".join(f"{number}\t{line[:300]}" for number, line in around)
        return found

    @staticmethod
    def language(path: str) -> str:
        suffix = PurePosixPath(path).suffix
        return _LANGUAGES.get(suffix, suffix[1:])
