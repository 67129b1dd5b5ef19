"""Runs the gate for the hook, and words its verdict for the agent and for the person."""

import asyncio
from dataclasses import dataclass
from pathlib import Path

from pawlwork.engine.sealed_copy import sealed_copy
from pawlwork.errors import PawlError
from pawlwork.gate.changes.change import Change
from pawlwork.gate.changes.hybrid_trees import HybridTrees
from pawlwork.gate.context import announce_nothing
from pawlwork.gate.report import environment_problem, headline, verdict_lines
from pawlwork.gate.verdict import Verdict
from pawlwork.gate.verify import Verification
from pawlwork.redaction import Redactor
from pawlwork.templates import render
from pawlwork.text import one_line, printable
from pawlwork.workflows.stop_hook.conversation import Conversation
from pawlwork.workflows.stop_hook.next_base import may_loosen_a_check
from pawlwork.workspace.git.repository import Repository

_MAX_LINES = 16


@dataclass(frozen=True)
class Judgement:
    objected_tree: str = ""
    next_base_tree: str = ""  # Empty if the base stays.
    for_agent: str = ""  # Empty if there is nothing that the agent could mend.
    for_person: str = ""


def judge(conversation: Conversation, repository: Repository, home: Path) -> Judgement:
    verification = Verification(repository, conversation.base, None)
    if verification.tree == repository.tree_of(verification.base) and not verification.leaves_something_out:
        return Judgement()
    try:
        settings = verification.load_settings({}, conversation.project_settings)
    except PawlError as error:  # The turn must end, so that the settings which the person then writes are taken.
        return _not_judged(verification.tree, str(error))
    verdict = asyncio.run(verification.judge(settings, home, announce_nothing, lambda line: None))
    verdict = sealed_copy(verdict, Redactor.for_environment())

    problem = environment_problem(verdict)
    if problem:
        return _not_judged(verdict.tree, problem)
    if verdict.passed:
        change = Change(repository, verification.base, verdict.tree)
        commands = [check.command for check in verdict.checks if not check.subject]
        if may_loosen_a_check(HybridTrees(change, commands, test_files=(), allowed_globs=())):
            return Judgement()
        return Judgement(next_base_tree=verdict.tree)

    values = {"verdict": verdict, "headline": headline(verdict), "lines": _objecting_lines(verdict)}
    for_person = printable(render(__package__, "still_wrong", **values))
    if not _can_be_mended(verdict):
        return Judgement(verdict.tree, for_person=for_person)
    for_agent = printable(render(__package__, "send_back", **values))
    return Judgement(verdict.tree, for_agent=for_agent, for_person=for_person)


def _not_judged(tree: str, problem: str) -> Judgement:
    return Judgement(tree, for_person=f"Pawlwork could not judge this work. {problem}")


def _can_be_mended(verdict: Verdict) -> bool:
    rules = [finding.definition for finding in verdict.objections]
    return bool(verdict.blocking_checks) or any(not rule.only_a_person_can_fix and not rule.is_hint for rule in rules)


def _objecting_lines(verdict: Verdict) -> list[str]:
    objections_only = verdict.model_copy(update={"findings": verdict.objections, "checked": [], "not_checked": []})
    lines = [one_line(text, 400) for tone, text in verdict_lines(objections_only) if tone not in ("good", "plain")]
    return lines[:_MAX_LINES]
