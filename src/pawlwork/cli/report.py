"""Presents a run from its summary: its status, its evidence, and what to do next."""

import textwrap
from collections import Counter
from typing import Any

from pawlwork.cli.next_steps import describe_next_steps, is_in_checkout_of, sandbox_hints
from pawlwork.cli.output import BAD_USAGE, DONE, NOT_DONE, WAITING, Row, format_rows, join_blocks, show
from pawlwork.engine.summaries import RunSummary, awaits_decision_on_change, find_run
from pawlwork.gate import rule_table
from pawlwork.home import state_folder
from pawlwork.quantities import count_of, format_cost, format_usage
from pawlwork.text import one_line

_Json = dict[str, Any]  # A part of a run's summary.

_TODO_STATUSES = {"done": "done", "ticked": "claimed and not confirmed", "open": "open"}
_SETUP_TRIALS: dict[object, list[str]] = {
    True: ["It was tried on the base, and works."],
    False: ["It fails on the base, so it will run only with the change."],
}


def exit_status(run: RunSummary) -> int:
    if run["reason"] == "environment":
        return BAD_USAGE
    if run["status"] == "waiting":
        return WAITING
    is_with_the_cluster = run["status"] == "running" and run.get("queue")
    if run["status"] == "delivered" or is_with_the_cluster:
        return DONE
    return NOT_DONE


def describe_status(run: RunSummary) -> str:
    if run["reason"]:
        return f"{run['status']} ({run['reason']})"
    return str(run["status"])


def describe_batch(runs: list[RunSummary]) -> str:
    lines = [f"{run['id']}  {describe_status(run)}  {one_line(run['title'], 70)}" for run in runs]
    counts = ", ".join(f"{count} {status}" for status, count in Counter(run["status"] for run in runs).items())
    cost = format_cost(sum(run["usage"]["cost"] or 0 for run in runs))
    return "\n".join([*lines, f"They are {runs[0]['batch']}: {counts}, and {cost} so far."])


def show_run(run_id: str, as_json: bool, preface: str = "") -> None:
    run = find_run(state_folder(), run_id)
    show(run, join_blocks([preface, describe_run(run)]), as_json)


def describe_run(run: RunSummary) -> str:
    rows = [
        *_overview_rows(run),
        *_branch_rows(run),
        *_publishing_rows(run),
        *_sdk_rows(run),
        *_verdict_rows(run),
        *_review_rows(run),
        *_steering_rows(run),
        _spending_row(run),
    ]
    blocks = []
    if run["reason"] == "approval":
        blocks.append(describe_plan(run["plans"][-1]))
    blocks.append(f"Run {run['id']}: {describe_status(run)}. {run['message']}".rstrip())
    blocks.append(format_rows(rows))
    blocks.append(describe_next_steps(run))
    return join_blocks(blocks)


def describe_run_for_decision(run: RunSummary) -> str:
    """If a person must decide on a change, the change comes first."""
    if not awaits_decision_on_change(run):
        return describe_run(run)
    from pawlwork.cli.decision import describe_change  # It loads the workflows, which `pawl status` otherwise spares.

    return join_blocks([describe_change(run), describe_run(run)])


def describe_plan(plan: _Json) -> str:
    steps = [f"{number}. {step}" for number, step in enumerate(plan["steps"], 1)]
    blocks = [
        f"Plan, version {plan['version']}",
        textwrap.fill(plan["summary"], 100, initial_indent="  ", subsequent_indent="  "),
        _titled("Assumed", [f"- {text}" for text in plan.get("assumptions", [])]),
        textwrap.indent(plan["diagram"], "    "),
        _titled("Steps", steps),
        f"Files in scope: {', '.join(plan['files']) or 'none named'}",
    ]
    if plan["test_changes"]:
        blocks.append(f"Tests that may change: {', '.join(plan['test_changes'])}")
    if plan.get("setup"):
        trial = _SETUP_TRIALS.get(plan.get("setup_works_on_base"), [])
        blocks.append(_titled("Set-up, with the network on", [f"$ {plan['setup']}", *trial]))
    if plan.get("checks"):
        blocks.append(_titled("New checks", [f"$ {check}" for check in plan["checks"]]))
    if plan.get("cases"):
        blocks.append(_titled("Conformance cases", plan["cases"]))
    blocks.append(_titled("Acceptance criteria", _planned_criteria(plan)))

    deploy_commands = plan.get("deploy") or {}
    deploy_lines = [f"{name}: $ {command}" for name, command in deploy_commands.items() if command]
    if deploy_lines:
        blocks.append(_titled("With --deploy, on this machine and outside the sandbox", deploy_lines))
    blocks.append(_titled(f"Changed since version {plan['version'] - 1}", plan.get("changes", [])))
    return join_blocks(blocks)


def _titled(title: str, lines: list[str]) -> str:
    return "\n  ".join([title, *lines]) if lines else ""


def _planned_criteria(plan: _Json) -> list[str]:
    lines = []
    for criterion in plan["criteria"]:
        lines.append(f"- {criterion['text']}")
        if criterion["check"]:
            lines.append(f"    $ {criterion['check']}")
        else:
            lines.append("    (no command proves this)")
        if criterion.get("passes_on_base"):
            lines.append("    (passes already, so it proves nothing)")
    return lines


def _overview_rows(run: RunSummary) -> list[Row]:
    rows = [Row("Task", run["title"])]
    change = run.get("change")
    if change:
        rows.append(Row("Change", one_line(change["title"] or change["summary"], 200)))
        rows += [Row("Caveat", one_line(caveat, 1000)) for caveat in change["caveats"]]
    if run["plans"] and run["reason"] != "approval":
        rows += [Row("Assumed", one_line(text, 1000)) for text in run["plans"][-1].get("assumptions", [])]
    if not is_in_checkout_of(run):
        rows.append(Row("Checkout", run.get("checkout", "")))
    if run.get("queue") and run["status"] == "running":
        rows.append(Row("Worker", run.get("holder") or f"none yet; it is in the queue {run['queue']}"))
    if run["status"] != "delivered":
        rows.append(Row("Phase", run["phase"]))
    return rows


def _branch_rows(run: RunSummary) -> list[Row]:
    rows = []
    unfinished = run.get("unfinished")
    if run.get("commit"):
        rows.append(Row("Branch", f"{run['branch']} at {run['commit'][:10]}"))
    if unfinished:
        rows.append(Row("Branch", f"{run['branch']}, unfinished, with the tree of round {unfinished['round']}"))
    if run.get("earlier_commits") and not rows:
        rows.append(Row("Branch", f"{run['branch']}, with the earlier delivery"))
    return rows


def _publishing_rows(run: RunSummary) -> list[Row]:
    rows = []
    pull_request = run.get("pull_request")
    if pull_request and pull_request["url"] not in run["message"]:
        state = pull_request["state"]
        if state == "open" and pull_request["draft"]:
            state = "draft"
        rows.append(Row("Pull", f"{pull_request['url']} ({state})"))

    ci = run.get("ci")
    if ci and ci["commit"] == run["pushed"]:
        failures_first = sorted(ci["jobs"], key=lambda job: job["state"] in ("passed", "skipped"))
        for job in failures_first[:20]:
            rows.append(Row("CI", f"{job['state']}: {one_line(job['name'])}"))

    for deployment in run.get("deployments", [])[-5:]:
        rows.append(Row("Deploy", _describe_deployment(deployment)))
    for repair in run.get("repairs", [])[-10:]:
        parts = [part for part in (repair["title"], repair["gist"]) if part]
        rows.append(Row("Repair", one_line(": ".join(parts), 200)))
    return rows


def _describe_deployment(deployment: _Json) -> str:
    result = "not verified" if deployment["result"] == "unknown" else deployment["result"]
    text = f"{deployment['commit'][:10]}: {deployment['detail'] or result}"
    if deployment["is_torn_down"]:
        text += "; torn down"
    return text


def _sdk_rows(run: RunSummary) -> list[Row]:
    rows = []
    for result in run.get("results", [])[-30:]:
        task = f"{result['language']} {result['operation'].strip()}".strip()
        facts = [count_of(result["rounds"], "round")]
        for name, score in (result["evaluation"] or {}).items():
            if name != "advice":
                facts.append(f"{name} {score}")
        rows.append(Row("SDK", f"{task}: {', '.join(facts)} (run {result['run']})"))
    for other in run.get("elsewhere", []):
        rows.append(Row("Also", f"{other['repository']}: {other['message']} (run {other['run']})"))
    return rows


def _verdict_rows(run: RunSummary) -> list[Row]:
    verdict = run.get("verdict")
    if not verdict:
        return []
    rows = []
    for check in verdict["checks"]:
        rows.append(Row("Check", f"{_check_result(check)}: {one_line(check['command'])}"))
    for check in verdict["checks"]:
        if not check["passed"]:
            rows.append(Row("Log", check["log"]))

    counts = [f"{len(tests)} {kind.replace('_', ' ')}" for kind, tests in verdict["tests"].items() if tests]
    rows.append(Row("Tests", ", ".join(counts)))
    proof = verdict.get("proof")
    if proof and proof["lines"]:
        rows.append(Row("Proof", f"{proof['proved']} of {count_of(proof['lines'], 'changed line')} proved"))
    for gap in verdict.get("not_checked", []):
        rows.append(Row("Unchecked", one_line(gap, 400)))
    for finding in verdict["findings"]:
        if finding.get("severity", "note") != "note":
            rows.append(Row("Finding", _describe_finding(finding)))
    for hint in sandbox_hints(run):
        if hint["rule"] == rule_table.SANDBOX.id:
            rows.append(Row("Hint", hint["message"]))
    for package in verdict.get("dependencies", [])[:20]:
        rows.append(Row("Package", one_line(f"{package['name']} {package['version']}")))
    return rows


def _check_result(check: _Json) -> str:
    if check.get("tolerated"):
        return "not checked" if check["missing"] else "fails as before"
    return "passed" if check["passed"] else "FAILED"


def _describe_finding(finding: _Json) -> str:
    text = finding["message"]
    if finding["path"]:
        text = f"{finding['path']}:{finding['line']} {text}"
    return f"{one_line(text, 1000)} ({finding['rule']})"


def _review_rows(run: RunSummary) -> list[Row]:
    rows = []
    for criterion in run.get("criteria", []):
        rows.append(Row("Criterion", f"{_criterion_result(criterion)}: {one_line(criterion['text'])}"))
    review = run.get("review")
    if review:
        rows.append(Row("Review", review["result"]))
        for issue in review["issues"]:
            rows.append(Row("Issue", one_line(f"{issue['path']} {issue['text']}", 200)))
    return rows


def _criterion_result(criterion: _Json) -> str:
    if criterion.get("waived"):
        return "waived"
    if criterion.get("passes_on_base"):
        return "proves nothing"
    return "proven" if criterion["proven"] else "unproven"


def _steering_rows(run: RunSummary) -> list[Row]:
    todos = Counter(todo["status"] for todo in run.get("todos", []))
    counts = [f"{todos[status]} {label}" for status, label in _TODO_STATUSES.items() if todos[status]]
    rows = [Row("TODOs", ", ".join(counts))]
    if run["reason"] == "stalled":
        for stall in run.get("stalls", [])[-5:]:
            rows.append(Row("Stall", one_line(f"{stall['remedy']}: {stall['evidence']}", 200)))
    for warning in run.get("warnings", []):
        rows.append(Row("Note", warning))
    for instruction in run.get("instructions", []):
        rows.append(Row("Told", one_line(instruction, 200)))
    rows.append(Row("By hand", one_line(", ".join(run.get("hand_edited", [])), 200)))
    for request in run.get("requests", []):
        rows.append(Row("Request", f"{request['status']}: {one_line(request['what'], 400)}"))
        rows.append(Row("", f"because: {one_line(request['reason'], 400)}"))
    return rows


def _spending_row(run: RunSummary) -> Row:
    usage = run["usage"]
    parts = [
        count_of(run.get("rounds", 0), "round"),
        count_of(usage["requests"], "model call"),
        format_usage(usage["tokens"], usage["cost"], usage["seconds"]),
    ]
    return Row("Spent", ", ".join(parts))
