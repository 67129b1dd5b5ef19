"""The whole state of a delivery run, and what is derived from several of its groups at once."""

import re
from typing import Any

from pawlwork.gate import rule_table
from pawlwork.gate.check import Check
from pawlwork.gate.factory import configured_checks
from pawlwork.gate.finding import Finding
from pawlwork.toolchains.file_kinds import is_test_path
from pawlwork.workflows.delivery.state.change import ChangeState
from pawlwork.workflows.delivery.state.deploy import DeployState
from pawlwork.workflows.delivery.state.publish import PublishState
from pawlwork.workflows.delivery.state.ratchet import RatchetState
from pawlwork.workflows.delivery.state.review import ReviewState
from pawlwork.workflows.delivery.state.steering import SteeringState
from pawlwork.workflows.delivery.state.todos import TodoState

_MAX_QUESTIONS = 3


class DeliveryState(DeployState, PublishState, SteeringState, TodoState, ReviewState, RatchetState, ChangeState):
    """`DeployState` also brings `PlanState`, `RoundState` and `SetupState`."""

    @property
    def checks(self) -> list[Check]:
        """The checks that the gate runs. One that an earlier round added stays, as if the plan had named it."""
        planned = self.plan.commands if self.plan else []
        added = [command for command, check in self.found.items() if not check.subject]
        commands = [command for command in [*planned, *added] if command not in self.waived]
        replaced = self.plans[-1].replaced_checks if self.plan else []
        checks = [check for check in configured_checks(self.settings, commands) if check.command not in replaced]
        return [check.model_copy(update={"is_new": check.command in added}) for check in checks]

    @property
    def unusable_check_findings(self) -> list[Finding]:
        """One for each detected check that did not work before any work."""
        findings = self.baseline.findings if self.baseline else []
        return [finding for finding in findings if finding.rule == rule_table.NO_WORKING_CHECK.id]

    @property
    def allowed_test_changes(self) -> list[str]:
        planned = self.plan.test_changes if self.plan else []
        told = filter(is_test_path, self.told_to_change)
        return [*self.settings.allow_test_changes, *planned, *self.granted_files, *told]

    @property
    def decision_subject(self) -> str:
        """The name of what a person is asked to decide on, if the run waits for that."""
        if self.reason == "approval":
            return f"plan {len(self.plans)}"
        if self.reason == "question":
            return f"question {len(self.questions)}"
        return f"tree {self.tree[:10]}"

    @property
    def planner_may_ask(self) -> bool:
        """With --yes nobody is there to answer."""
        return not self.approves_itself and len(self.questions) < _MAX_QUESTIONS

    @property
    def remarks(self) -> list[str]:
        """All that the user has said with `revise`, on plans and on finished work."""
        return [*(version.feedback for version in self.plans if version.feedback), *self.revisions]

    @property
    def wants_description(self) -> bool:
        return bool(self.plan) or self.settings.wants_pull_request

    @property
    def criteria(self) -> list[dict[str, Any]]:
        """Each criterion of the approved plan, and whether a verdict on the present tree proves it."""
        if not self.plan:
            return []
        verdict = self.verdict
        results = verdict.checks if verdict else []
        passed = {result.command for result in results if result.passed and not result.is_empty_pass}
        passed_on_base = {result.command for result in results if result.passed_on_base}
        is_current = verdict is not None and verdict.tree == self.tree
        is_disputed = verdict is not None and any(map(_disputes_the_checks, verdict.findings))

        criteria = self.plans[-1].criteria_summary()
        for criterion in criteria:
            command = criterion["check"]
            criterion["passes_on_base"] |= command in passed_on_base
            has_passed = is_current and command in passed and not criterion["passes_on_base"]
            criterion["proven"] = has_passed and not is_disputed
            criterion["waived"] = command in self.waived
            if has_passed and is_disputed:
                criterion["disputed"] = True
        return criteria

    @property
    def objects(self) -> dict[str, set[str]]:
        """The commits and trees that the state refers to, by repository."""
        names = {self.base, self.tree, self.latest.tree, self.commit, self.pushed, *self.own_commits, *self.merged}
        return {self.checkout: {name for name in names if name and name != self.base_tree}}

    def reset_failure_counts(self) -> None:
        """The goal has moved, so earlier failures no longer count, and finished work is not a score to beat."""
        if self.best and self.best.is_done:
            self.best = None
        self.failures = 0
        self.setbacks = 0
        self.earlier_reviews = len(self.reviews)
        self.reset_stall_counts()

    def discard_partial_delivery(self) -> None:
        """A delivery that stopped halfway was of another tree, so its commit counts as unfinished work."""
        if self.commit:
            self.own_commits = [self.commit, *self.own_commits]
        self.commit = None
        self.accepted = False

    def summary(self) -> dict[str, Any]:
        unfinished = None
        if self.round_on_branch and not self.commit:
            unfinished = {"round": self.round_on_branch, "commit": self.own_commits[-1]}
        return super().summary() | {
            "checkout": self.user_checkout,
            "base": self.base,
            "branch": self.branch,
            "tree": self.tree,
            "commit": self.commit,
            "unfinished": unfinished,
            "accepted": self.accepted,
            "worktree": self.worktree,
            "pull_request": self.pull_request and self.pull_request.model_dump(),
            "pushed": self.pushed,
            "why_local": self.why_local or None,
            "issue": self.issue,
            "schedule": self.schedule,
            "ci": self.ci and self.ci.summary(),
            "deployments": [deployment.model_dump() for deployment in self.deployments],
            "repairs": [repair.model_dump() for repair in self.repairs],
            "description": self.description,
            "patch": self.patch,
            "rounds": self.round.number,
            "plans": self.plan_summaries,
            "questions": [asked.model_dump() for asked in self.questions],
            "change": self.change and self.change.model_dump(include={"title", "summary", "caveats"}),
            "started_by": self.started_by or None,
            "watched": self.watched,
            "decisions": [decision.model_dump(exclude={"request"}) for decision in self.decisions],
            "started_with": self.started_with,
            "criteria": self.criteria,
            "todos": self.todos,
            "requests": [request.model_dump() for request in self.requests],
            "hand_edited": self.hand_edited,
            "earlier_commits": self.earlier_commits,
            "verdict": self.verdict and self.verdict.model_dump(),
            "given_to_checks": {
                "--check-env": [re.sub("(?s)=.+", "=VALUE", entry) for entry in self.settings.check_env],
                "--check-file": self.settings.check_files,
                "--check-port": self.settings.check_ports,
                "--readable": self.settings.readable,
            },
            "review": self.reviews[-1].review.model_dump() if self.reviews else None,
        }


def _disputes_the_checks(finding: Finding) -> bool:
    """Nothing tells which commands a weakened test affects. Accepting it delivers the work, and proves nothing."""
    is_objection = finding.severity != "note" or finding.accepted
    return is_objection and finding.definition.disputes_checks
