"""Suggests the commands that make sense for a run in its present state."""

import re
import shlex
from typing import Any, NamedTuple

from pawlwork.engine.checkouts import Checkout
from pawlwork.engine.summaries import RunSummary, is_checkpoint
from pawlwork.gate import rule_table

_COMMAND_WIDTH = 36
_LIMIT_PLACEHOLDERS = {
    "max_rounds": "N",
    "max_failures": "N",
    "max_tokens": "N",
    "max_runtime": "TIME",
    "max_cost": "USD",
    "total_cost": "USD",
}


class Suggestion(NamedTuple):
    command: str
    purpose: str


def describe_next_steps(run: RunSummary) -> str:
    suggestions = [*_recheck(run), *_for_status(run), *_for_missing_review(run), *_for_unfinished_work(run)]
    if not suggestions:
        return ""
    lines = ["Next"]
    for command, purpose in suggestions:
        if len(command) <= _COMMAND_WIDTH:
            lines.append(f"  {command:<{_COMMAND_WIDTH}}  # {purpose}")
        else:
            lines.append(f"  # {purpose}\n  {command}")
    return "\n".join(lines)


def is_in_checkout_of(run: RunSummary) -> bool:
    current = Checkout.current()
    return current is not None and str(current.root) == run.get("checkout")


def sandbox_hints(run: RunSummary) -> list[dict[str, Any]]:
    """The findings that say what the sandbox lacked."""
    verdict = run.get("verdict") or {}
    return [finding for finding in verdict.get("findings", []) if rule_table.rule_with_id(finding["rule"]).is_hint]


def _recheck(run: RunSummary) -> list[Suggestion]:
    flags = _advised_flags(run)
    if flags and (run["status"] == "failed" or run["reason"] == "suspect"):
        return [Suggestion(f"pawl resume {run['id']} {flags}", "check again, with what the sandbox lacked")]
    return []


def _advised_flags(run: RunSummary) -> str:
    advised: list[str] = []
    for hint in sandbox_hints(run):
        if hint.get("flag"):
            advised.append(hint["flag"])
        else:  # A finding that the first release stored has its flag only inside the message.
            advised += re.findall(r"Pass (--\S+[^,]*),", hint["message"])
    # A repeatable flag replaces the run's whole list, so the values that it has now are given again.
    existing = []
    for name, values in run.get("given_to_checks", {}).items():
        if any(name in flag.split() for flag in advised):
            existing += [f"{name} {shlex.quote(str(value))}" for value in values]
    return " ".join(dict.fromkeys([*existing, *advised]))


def _for_status(run: RunSummary) -> list[Suggestion]:
    run_id = run["id"]
    if run["status"] == "running":
        return [
            Suggestion(f"pawl logs {run_id}", "see its steps so far"),
            Suggestion(f'pawl tell {run_id} "TEXT"', "steer it"),
            Suggestion(f"pawl stop {run_id}", "stop it"),
        ]
    if run["waits_for"] == "decision":
        return _for_decision(run)
    if run["status"] == "delivered":
        return _for_delivery(run)
    return _for_resuming(run)


def _for_decision(run: RunSummary) -> list[Suggestion]:
    run_id = run["id"]
    reject = Suggestion(f"pawl reject {run_id}", "end the run")
    if run["reason"] == "question":
        answer = Suggestion(f'pawl revise {run_id} "ANSWER"', "answer it")
        return [answer, Suggestion(f"pawl approve {run_id}", "let the planner choose"), reject]

    suggestions = []
    if run["reason"] != "approval":
        suggestions.append(Suggestion(f"pawl diff {run_id}", "read the change"))
    effect = "accept it as it is" if run["phase"] == "draft_gate" else "go on"
    suggestions.append(Suggestion(f"pawl approve {run_id}", effect))
    suggestions.append(Suggestion(f'pawl revise {run_id} "FEEDBACK"', "ask for a change"))
    suggestions.append(reject)
    return suggestions


def _for_resuming(run: RunSummary) -> list[Suggestion]:
    resume = f"pawl resume {run['id']}"
    reason = run["reason"]
    if reason in _LIMIT_PLACEHOLDERS:
        flag = f"--{reason.replace('_', '-')} {_LIMIT_PLACEHOLDERS[reason]}"
        return [Suggestion(f"{resume} {flag}", "go on with a higher limit")]
    if reason == "stalled":
        return [Suggestion(f"{resume} --fallback-model MODEL", "try again, with another model to fall back on")]
    if reason == "environment":
        return [Suggestion(resume, "go on, once that is fixed; only a new run reads pawl.toml again")]
    if run["resumable"]:
        return [Suggestion(resume, "go on")]
    return []


def _for_missing_review(run: RunSummary) -> list[Suggestion]:
    if run["reason"] != "review_unavailable":
        return []
    skip_flag = "--no-review-first" if run["phase"] == "audit" else "--no-review"
    return [
        Suggestion(f"pawl resume {run['id']} {skip_flag}", "go on without a review"),
        Suggestion(f"pawl resume {run['id']} --reviewer-model MODEL", "ask another reviewer"),
    ]


def _for_unfinished_work(run: RunSummary) -> list[Suggestion]:
    if run["status"] not in ("failed", "stopped") or not run.get("rounds"):
        return []
    run_id = run["id"]
    suggestions = [
        Suggestion(f"pawl diff {run_id}", "see the work so far"),
        Suggestion(f"pawl logs {run_id}", "see what happened"),
    ]
    if run["status"] == "failed":
        suggestions.append(Suggestion(f'pawl tell {run_id} "TEXT"', "give it a hint"))
        if not run.get("queue"):
            suggestions.append(Suggestion(f"pawl open {run_id}", "fix it by hand"))
    return suggestions


def _for_delivery(run: RunSummary) -> list[Suggestion]:
    if "checkout" not in run:  # A run of a user-defined workflow.
        return []
    run_id = run["id"]
    ask_for_more = Suggestion(f'pawl tell {run_id} "TEXT"', "ask for more")
    pull_request = run.get("pull_request")
    if pull_request and not run["why_local"]:
        if pull_request["state"] != "open":
            return _for_deployment(run)
        follow = Suggestion(f"pawl follow {run_id}", "answer its CI and new comments")
        return [follow, ask_for_more, *_for_deployment(run)]

    suggestions = [Suggestion(f"pawl diff {run_id}", "read the change")]
    if run["description"] and not run.get("queue"):
        suggestions.append(Suggestion(f"cat {shlex.quote(run['description'])}", "read the pull request's text"))
    if is_checkpoint(run):
        commit = f"pawl resume {run_id} --no-checkpoint-only --pr"
        suggestions.append(Suggestion(commit, "commit it, and open a draft pull request"))
    elif run.get("why_local") and not pull_request:
        suggestions.append(Suggestion(f"pawl follow {run_id}", "open the pull request, once it can be"))
    return [*suggestions, ask_for_more, *_for_taking_the_result(run), *_for_deployment(run)]


def _for_taking_the_result(run: RunSummary) -> list[Suggestion]:
    apply = f"pawl apply {run['id']}"
    git = "git"
    if not run.get("queue") and not is_in_checkout_of(run):
        checkout = shlex.quote(run["checkout"])
        apply = f"cd {checkout} && {apply}"
        git = f"git -C {checkout}"
    suggestions = [Suggestion(apply, "take it, uncommitted")]
    if run["commit"] and not run.get("queue") and not run.get("started_with"):
        suggestions.append(Suggestion(f"{git} merge {run['branch']}", "or take the commit"))
    return suggestions


def _for_deployment(run: RunSummary) -> list[Suggestion]:
    deployments = run.get("deployments")
    if deployments and deployments[-1]["result"] == "verified" and not deployments[-1]["is_torn_down"]:
        return [Suggestion(f"pawl teardown {run['id']}", "take the deployment down")]
    return []
