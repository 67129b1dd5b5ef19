"""`pawl verify --review`: a model reads the diff and the gate's evidence. It can only add findings."""

from collections.abc import Iterator
from functools import partial

from pydantic import ValidationError

from pawlwork.config.settings import Settings
from pawlwork.errors import PawlError, ToolError
from pawlwork.gate import rule_table
from pawlwork.gate.context import Announce
from pawlwork.gate.finding import Finding, sort_by_severity
from pawlwork.gate.verdict import Verdict
from pawlwork.models.factory import open_model
from pawlwork.models.messages import ModelRequest
from pawlwork.models.single_call import ask_model
from pawlwork.redaction import Redactor
from pawlwork.templates import render
from pawlwork.text import one_line, printable
from pawlwork.toolchains.file_kinds import source_globs
from pawlwork.workflows.delivery.context.prompt_context import complete_text
from pawlwork.workflows.delivery.review.review_parser import REVIEW_PATTERN, parse_review
from pawlwork.workflows.delivery.state import Review
from pawlwork.workspace.git.repository import Repository

MAX_PARTS = 8
_MAX_PART_CHARACTERS = 200_000
_ATTEMPTS = 2
_LOCK_FILES = ("*.lock", "*-lock.json", "*-lock.yaml", "*go.sum")


class VerdictReviewer:
    def __init__(self, settings: Settings) -> None:
        """Create it before the checks run, so that a missing model or key costs no wait."""
        name = settings.reviewer_model or settings.model
        if not name:
            raise PawlError("--review needs a model. Give --model PROVIDER:NAME, or set `model`.")
        self._model = open_model(name, settings)
        # Half of the window is for the prompt, at three characters a token.
        self._room = min(_MAX_PART_CHARACTERS, self._model.context_window * 3 // 2)
        self._mask = Redactor.for_environment().mask

    async def review(self, verdict: Verdict, repository: Repository, announce: Announce) -> Verdict:
        if verdict.verdict == "fail" or not verdict.base:
            return verdict
        parts = list(_split(_diff_of(repository, verdict.base, verdict.tree), self._room * 2 // 3))

        findings = []
        if len(parts) > MAX_PARTS:
            message = f"The diff is too long for {self._model.spec} to read. Review it in smaller steps."
            findings.append(Finding.of(rule_table.REVIEW, message, variant="too-long"))
            parts = []
        for number, part in enumerate(parts, 1):
            await announce(f"asking {self._model.spec} for a review")
            findings += self._findings_of(await self._ask(verdict, part, number, len(parts)))
        return verdict.with_results(verdict.checks, sort_by_severity([*verdict.findings, *findings]))

    async def _ask(self, verdict: Verdict, diff: str, number: int, count: int) -> Review:
        prompt = partial(render, __package__, "verdict_review", verdict=verdict, room=self._room)
        complaint = ""
        for _ in range(_ATTEMPTS):
            request = ModelRequest(
                system=prompt(part="system"),
                prompt=self._mask(prompt(part="prompt", diff=diff, number=number, count=count, complaint=complaint)),
                max_tokens=min(8000, self._model.context_window // 4),
                pattern=REVIEW_PATTERN,
            )
            reply = await ask_model(self._model, request)
            try:
                return Review.model_validate(parse_review(complete_text(reply)))
            except (ToolError, ValidationError) as error:
                complaint = one_line(str(error), 300)
        raise PawlError(f"{self._model.spec} gave no review that could be read. Try another model.")

    def _findings_of(self, review: Review) -> Iterator[Finding]:
        model = self._model.spec
        blocking = review.blocking(None)
        for issue in review.issues:
            yield Finding.of(
                rule_table.REVIEW,
                f"{model} says: {one_line(issue.text, 600)}",
                severity="suspect" if issue in blocking or issue.is_severe else "note",
                path=one_line(issue.path, 200),
                line=issue.line or 0,
                detail=one_line(issue.text, 150),
            )
        if not review.issues and review.result == "NEEDS_FIX":
            yield Finding.of(rule_table.REVIEW, f"{model} objects to the change, and gives no reason.")
        elif not review.issues:
            yield Finding.of(rule_table.REVIEW, f"{model} read the change, and has no objection.", severity="note")


def _diff_of(repository: Repository, base: str, tree: str) -> str:
    """Code comes first. It is always shown as text, which an attribute or a stray byte could otherwise prevent."""
    code = source_globs()
    others = [f":!{glob}" for glob in [*code, *_LOCK_FILES]]
    command = ("diff-tree", "-r", "-p", "-M", "--no-ext-diff", "--no-textconv", "-U12")
    diff = repository.git.raw(*command, "--text", base, tree, "--", *code)
    diff += repository.git.raw(*command, base, tree, "--", *others)
    return printable(diff.decode(errors="replace"))


def _split(diff: str, limit: int) -> Iterator[str]:
    """Between files where that is possible, and otherwise between lines."""
    start = 0
    while start < len(diff):
        end = start + limit
        if end < len(diff):
            boundaries = [diff.rfind(separator, start + 1, end) for separator in ("\ndiff --git ", "\n")]
            end = next((boundary for boundary in boundaries if boundary > start), end)
        yield diff[start:end]
        start = end
