"""The facts that the prompts use, as `facts`. Each is computed only if a prompt asks for it."""

import re
from collections.abc import Sequence
from functools import cached_property
from pathlib import PurePosixPath

from pawlwork.agent.events import Brief
from pawlwork.agent.role import Audience
from pawlwork.editor.read_tools import format_file_list, list_visible_paths
from pawlwork.editor.repository_map import map_repository
from pawlwork.editor.repository_skills import format_skills
from pawlwork.editor.search_replace import split_lines
from pawlwork.editor.team_instructions import format_instruction_files
from pawlwork.editor.text_mode.relevance import choose_relevant_files
from pawlwork.errors import ToolError
from pawlwork.gate import rule_table
from pawlwork.gate.check import CheckResult, Location
from pawlwork.gate.runners.failures import error_lines, find_locations
from pawlwork.gate.verdict import Verdict
from pawlwork.models.messages import ModelReply
from pawlwork.templates import render
from pawlwork.text import decode_with_lf, one_line
from pawlwork.toolchains.file_kinds import is_test_path
from pawlwork.workflows.delivery.context.conventions import TeamConventions
from pawlwork.workflows.delivery.context.corrections import failure_signature
from pawlwork.workflows.delivery.context.knowledge_search import KnowledgeSearch
from pawlwork.workflows.delivery.controller.change_requests import verdict_for_editor
from pawlwork.workflows.delivery.controller.score import todos_left
from pawlwork.workflows.delivery.job import DeliveryJob
from pawlwork.workflows.delivery.state import ReviewIssue, Round
from pawlwork.workflows.delivery.state.deploy import needs_planned_commands

_LANGUAGES = {".py": "python", ".js": "javascript", ".ts": "typescript", ".rs": "rust", ".md": "markdown"}
_ASSERTION = re.compile(r"assert|expect", re.I)
_CONTEXT_LINES = 6
_MAX_FILES_LISTED = 200
_MAX_MAP_CHARACTERS = 8000


class PromptContext:
    def __init__(self, job: DeliveryJob, audience: Audience, room: int) -> None:
        self.audience = audience
        self.room = room  # How many characters the prompt may take.
        self._job = job
        self._state = job.state
        self._worktree_files = job.open_workspace().files
        self.conventions = TeamConventions(job)

    def write_brief(self, package: str, role: str, template: str | None = None, pattern: str | None = None) -> Brief:
        """Render a role's prompt file, which has two parts: the system prompt and the first message.

        The file is `prompts/TEMPLATE.md` in `package`, or `TEMPLATE_text.md` for a model without tools.
        By default `template` is the role's name.
        """
        name = template or role
        is_text_mode = self.audience == "text"
        if is_text_mode:
            name += "_text"
        values = {"facts": self, "state": self._state, "settings": self._job.settings}
        system = render(package, name, part="system", **values)
        first_message = render(package, name, part="prompt", **values)
        user_prompt = getattr(self._job.settings, f"{role}_prompt", "")
        return Brief(
            system=f"{system}\n\n{user_prompt}".strip(),
            prompt=self._job.mask(first_message),
            shown=list(self.files) if is_text_mode else [],
            pattern=pattern,
        )

    # The repository

    @cached_property
    def instructions(self) -> str:
        paths = self.conventions.paths_in_view
        if self.audience == "text":
            paths = [*paths, *self.files]
        return format_instruction_files(self.conventions.instructions.for_paths(paths), self.room // 4)

    @property
    def skills(self) -> str:
        return format_skills(self.conventions.files)

    @cached_property
    def _visible_paths(self) -> list[str]:
        return list_visible_paths(self._worktree_files)

    @cached_property
    def listing(self) -> str:
        return format_file_list(self._visible_paths, most=30 if self.audience == "text" else _MAX_FILES_LISTED)

    @cached_property
    def repository_map(self) -> str:
        """Only for a repository that is too large to list. An outside agent has its own ways to look around."""
        if self.audience != "tools" or len(self._visible_paths) <= _MAX_FILES_LISTED:
            return ""
        return map_repository(self._worktree_files, ".", min(_MAX_MAP_CHARACTERS, self.room // 8))

    @cached_property
    def files(self) -> dict[str, str]:
        """The text of the most relevant files, for a model that cannot read files itself."""
        state = self._state
        clues = [location.path for location in self._failure_locations]
        for request in state.troubles:
            clues += request.paths
        planned = state.plan.files if state.plan else []
        globs = [*planned, *self.changed]
        files = choose_relevant_files(self._worktree_files, state.goal, globs, clues, self.room * 2 // 3)
        if self.todos:
            return files | {self._job.settings.progress_file: state.progress}
        return files

    @staticmethod
    def language(path: str) -> str:
        suffix = PurePosixPath(path).suffix
        return _LANGUAGES.get(suffix, suffix[1:])

    # The work so far

    @property
    def last_round(self) -> Round:
        return self._state.round if self._state.round.tree else self._state.previous

    @property
    def todos(self) -> list[str]:
        return todos_left(self._state)

    @property
    def changed(self) -> list[str]:
        return self._job.changed_files()

    @cached_property
    def diff(self) -> str:
        patch = self._job.repository.diff(self._state.base_tree, self._state.tree)
        if len(patch) < self.room:
            text = decode_with_lf(patch)
            if text:
                return text
        return patch.decode(errors="replace")

    @property
    def other_review_issues(self) -> list[ReviewIssue]:
        """What the latest review raised and the editor is not asked to fix, since a person may refer to it."""
        state = self._state
        if not state.reviews or not (state.instructions or state.revisions):
            return []
        demanded = self.last_round.review.blocking if self.last_round.review else []
        review = state.reviews[-1].review
        suggestions = [ReviewIssue(severity="suggestion", text=text) for text in review.suggestions if text]
        return [issue for issue in [*review.issues, *suggestions] if issue not in demanded]

    # What failed

    @cached_property
    def verdict(self) -> Verdict | None:
        """The latest verdict, as far as it is for the editor to answer."""
        if not self._state.last_verdict:
            return None
        return verdict_for_editor(self._state, self._state.last_verdict)

    @property
    def failed(self) -> list[CheckResult]:
        """Old failures that block nothing are left out where they would only distract."""
        verdict = self.verdict or self._state.baseline
        if not verdict:
            return []
        if verdict.blocking_checks or verdict.passed:
            return verdict.blocking_checks
        return verdict.failed_checks

    @property
    def hints(self) -> list[str]:
        """Causes of the failures that the checks' output does not show."""
        verdict = self.verdict or self._state.baseline
        if not verdict:
            return []
        hints = []
        for finding in verdict.findings:
            if finding.rule == rule_table.SANDBOX.id:
                hints.append(finding.message)
            elif finding.rule == rule_table.SETUP_FAILED.id:  # Its message names a log that the editor cannot read.
                hints.append(f"Installing the dependencies failed ({finding.detail}).")
        return hints

    @property
    def errors(self) -> list[str]:
        """The failures in a few lines."""
        lines = []
        for check in self.failed:
            errors = [] if check.timed_out else error_lines(check.output, 3)
            if not any(line.startswith("+ where ") for line in errors):  # That is how pytest gives the input.
                lines += self._failed_assertions(check)
            lines += errors or [f"{check.command}: {check.ending}"]
        objections = self.verdict.objections if self.verdict else []
        return lines[:6] + [str(finding) for finding in objections[:3]]

    def _failed_assertions(self, check: CheckResult) -> list[str]:
        """An error gives the wrong result. Only the test's own line gives the input that led to it."""
        assertions = []
        for location in check.locations:
            if not is_test_path(location.path):
                continue
            lines = split_lines(self._worktree_files.text_or_none(location.path) or "")
            line = "".join(lines[location.line - 1 : location.line])
            if _ASSERTION.search(line):
                assertions.append(one_line(line, 160))
        return assertions[:2]

    @property
    def is_one_file_repair(self) -> bool:
        return len(self.files) == 1 and bool(self.failed) and not self.todos

    @property
    def excerpts(self) -> dict[str, str]:
        """The numbered lines around each location that a failure names."""
        excerpts = {}
        for location in self._failure_locations[:6]:
            lines = split_lines(self._worktree_files.text_or_none(location.path) or "")
            start = max(0, location.line - 1 - _CONTEXT_LINES)
            nearby = enumerate(lines[start : location.line + _CONTEXT_LINES], start + 1)
            excerpts[str(location)] = "".join(f"{number}\t{line[:300]}" for number, line in nearby)
        return excerpts

    @cached_property
    def _failure_locations(self) -> list[Location]:
        locations = []
        for check in self.failed:
            locations += check.locations
        if self._state.troubles:
            text = "\n".join(f"{request.title}\n{request.text}" for request in self._state.troubles)
            locations += find_locations(text, self._job.repository.files(self._state.tree).entries)
        return locations

    @property
    def corrections(self) -> Sequence[object]:
        """How earlier runs fixed similar failures."""
        failure = failure_signature(self.failed, self._state.troubles)
        return KnowledgeSearch(self._job).corrections_for(failure)

    # Deployment

    @property
    def needs_deploy_commands(self) -> bool:
        return needs_planned_commands(self._job.settings)

    @property
    def live_commands(self) -> dict[str, str]:
        """The name of each command that the editor may run on the live system, and what it does."""
        state = self._state
        descriptions = {}
        for name, key in state.live_command_keys.items():
            effect = "changes it" if state.is_recovery_command(name) else "only looks"
            descriptions[name] = f"{effect}: {one_line(state.deploy_commands[key], 200)}"
        return descriptions


def complete_text(reply: ModelReply) -> str:
    """The text of a reply that is to be parsed. Half a plan or review must not pass for a whole one."""
    if reply.cut_off:
        raise ToolError("Your answer was cut off at the length limit. Give a shorter one.")
    return reply.text
