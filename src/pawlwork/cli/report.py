"""Presents a run from its summary: where it stands, and what to do next."""

import json
import shlex
import textwrap
from pathlib import Path

from pawlwork.quantities import count_of, show_usage
from pawlwork.runs.listing import Summary
from pawlwork.text import one_line, printable

DONE, NOT_DONE, BAD_USAGE, WAITING = range(4)

_LIMIT_UNITS = {"max_rounds": "N", "max_failures": "N", "max_tokens": "N", "max_runtime": "TIME", "max_cost": "USD"}


def show(value: object, text: str, as_json: bool) -> None:
    print(json.dumps(value, indent=2) if as_json else printable(text))


def exit_status(run: Summary) -> int:
    if run["reason"] == "environment":
        return BAD_USAGE
    return {"delivered": DONE, "waiting": WAITING}.get(run["status"], NOT_DONE)


def state_of(run: Summary) -> str:
    return f"{run['status']} ({run['reason']})" if run["reason"] else str(run["status"])


def describe_run(run: Summary) -> str:
    usage, left = run["usage"], run.get("unfinished")
    spent = show_usage(usage["tokens"], usage["cost"], usage["seconds"])
    facts = [
        ("Task", run["title"]),
        ("Checkout", "" if Path.cwd().is_relative_to(run.get("checkout", "/")) else run["checkout"]),
        ("Phase", run["phase"] if run["status"] != "delivered" else ""),
        ("Branch", f"{run['branch']} at {run['commit'][:10]}" if run.get("commit") else ""),
        ("Branch", f"{run['branch']}, unfinished, with the tree of round {left['round']}" if left else ""),
        *_evidence(run),
        ("Spent", f"{count_of(run.get('rounds', 0), 'round')}, {count_of(usage['requests'], 'model call')}, {spent}"),
    ]
    blocks = [
        describe_plan(run["plans"][-1]) if run["reason"] == "approval" else "",
        f"Run {run['id']}: {state_of(run)}. {run['message']}".rstrip(),
        "\n".join(f"  {label:<9} {value}" for label, value in facts if value),
        _next_steps(run),
    ]
    return "\n\n".join(filter(None, blocks))


def _evidence(run: Summary) -> list[tuple[str, str]]:
    verdict = run.get("verdict") or {"checks": [], "tests": {}, "findings": []}
    rows = [("Check", f"{_standing(each)}: {one_line(each['command'])}") for each in verdict["checks"]]
    rows += [("Log", each["log"]) for each in verdict["checks"] if not each["passed"]]
    counts = [f"{len(tests)} {name.replace('_', ' ')}" for name, tests in verdict["tests"].items() if tests]
    rows.append(("Tests", ", ".join(counts)))
    for each in (each for each in verdict["findings"] if each.get("severity", "note") != "note"):
        place = f"{each['path']}:{each['line']} " if each["path"] else ""
        rows.append(("Finding", one_line(f"{place}{each['message']} ({each['rule']})", 400)))
    rows += [
        ("Criterion", f"{'proven' if each['proven'] else 'unproven'}: {one_line(each['text'])}")
        for each in run.get("criteria", [])
    ]
    if review := run.get("review"):
        rows.append(("Review", review["result"]))
        rows += [("Issue", one_line(f"{each['path']} {each['text']}", 200)) for each in review["issues"]]
    return rows


def _standing(check: Summary) -> str:
    if check.get("tolerated"):
        return "not checked" if check["missing"] else "fails as before"
    return "passed" if check["passed"] else "FAILED"


def describe_plan(plan: Summary) -> str:
    criteria = [
        f"  - {each['text']}\n      " + (f"$ {each['check']}" if each["check"] else "(no command proves this)")
        for each in plan["criteria"]
    ]
    blocks = [
        f"Plan, version {plan['version']}",
        textwrap.fill(plan["summary"], 100, initial_indent="  ", subsequent_indent="  "),
        textwrap.indent(plan["diagram"], "    "),
        "\n".join(["Steps", *(f"  {number}. {step}" for number, step in enumerate(plan["steps"], 1))]),
        f"Files in scope: {', '.join(plan['files']) or 'none named'}",
        f"Tests that may change: {', '.join(plan['test_changes'])}" if plan["test_changes"] else "",
        "\n".join(["Acceptance criteria", *criteria]),
    ]
    return "\n\n".join(filter(None, blocks))


def _next_steps(run: Summary) -> str:
    name, reason, steps = run["id"], run["reason"], []
    if run["status"] == "running":
        steps = [(f"pawl logs {name}", "see its steps so far"), (f"pawl stop {name}", "stop it")]
    elif run["waits_for"] == "decision":
        steps = [(f"pawl diff {name}", "read the change")] if reason != "approval" else []
        steps.append((f"pawl approve {name}", "go on" if reason == "approval" else "accept it as it is"))
        steps += [(f'pawl revise {name} "FEEDBACK"', "ask for a change"), (f"pawl reject {name}", "end the run")]
    elif run["status"] == "delivered":
        steps = _after_delivery(run)
    elif reason in _LIMIT_UNITS:
        steps = [
            (f"pawl resume {name} --{reason.replace('_', '-')} {_LIMIT_UNITS[reason]}", "go on with a higher limit")
        ]
    elif reason == "environment":
        steps = [(f"pawl resume {name}", "go on, once that is mended; only a new run reads pawl.toml again")]
    elif run["resumable"]:
        steps = [(f"pawl resume {name}", "go on")]
    if reason == "review_unavailable":
        steps.append((f"pawl resume {name} --no-review", "go on without a review"))
        steps.append((f"pawl resume {name} --reviewer-model MODEL", "ask another reviewer"))
    if run["status"] in ("failed", "stopped") and run.get("rounds"):
        steps += [(f"pawl diff {name}", "see the work so far"), (f"pawl logs {name}", "see what happened")]
    lines = [f"  {command:<36}  # {why}" if len(command) <= 36 else f"  # {why}\n  {command}" for command, why in steps]
    return "\n".join(["Next", *lines]) if steps else ""


def _after_delivery(run: Summary) -> list[tuple[str, str]]:
    inside = Path.cwd().is_relative_to(run["checkout"])
    git = "git" if inside and run["commit"] else f"git -C {shlex.quote(run['checkout'])}"
    take = f"{git} merge {run['branch']}" if run["commit"] else f"{git} apply {shlex.quote(run['patch'])}"
    text = [(f"cat {shlex.quote(run['description'])}", "read the pull request's text")] if run["description"] else []
    return [(f"pawl diff {run['id']}", "read the change"), *text, (take, "take it")]
