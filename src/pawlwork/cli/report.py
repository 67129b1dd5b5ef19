"""Presents a run from its summary: where it stands, and what to do next."""

import json
import re
import shlex
import textwrap
from collections import Counter

from pawlwork.engine.checkouts import Checkout
from pawlwork.engine.summaries import RunSummary, is_checkpoint
from pawlwork.quantities import count_of, format_usage
from pawlwork.text import one_line, printable

DONE, NOT_DONE, BAD_USAGE, WAITING = range(4)

_LIMIT_UNITS = {
    "max_rounds": "N",
    "max_failures": "N",
    "max_tokens": "N",
    "max_runtime": "TIME",
    "max_cost": "USD",
    "total_cost": "USD",
}


def show(value: object, text: str, as_json: bool) -> None:
    print(json.dumps(value, indent=2) if as_json else printable(text))


def exit_status(run: RunSummary) -> int:
    if run["reason"] == "environment":
        return BAD_USAGE
    return {"delivered": DONE, "waiting": WAITING, "running": DONE if run.get("queue") else NOT_DONE}.get(
        run["status"], NOT_DONE
    )


def state_of(run: RunSummary) -> str:
    return f"{run['status']} ({run['reason']})" if run["reason"] else str(run["status"])


def describe_run(run: RunSummary) -> str:
    usage, left = run["usage"], run.get("unfinished")
    spent = format_usage(usage["tokens"], usage["cost"], usage["seconds"])
    facts = [
        ("Task", run["title"]),
        ("Checkout", "" if _is_here(run) else run.get("checkout", "")),
        (
            "Worker",
            run.get("holder") or f"none yet; it is in the queue {run['queue']}"
            if run.get("queue") and run["status"] == "running"
            else "",
        ),
        ("Phase", run["phase"] if run["status"] != "delivered" else ""),
        ("Branch", f"{run['branch']} at {run['commit'][:10]}" if run.get("commit") else ""),
        ("Branch", f"{run['branch']}, unfinished, with the tree of round {left['round']}" if left else ""),
        (
            "Branch",
            f"{run['branch']}, with the earlier delivery"
            if run.get("earlier_commits") and not (left or run["commit"])
            else "",
        ),
        *_shipping(run),
        *_sdks(run),
        *_evidence(run),
        *_steering(run),
        ("Spent", f"{count_of(run.get('rounds', 0), 'round')}, {count_of(usage['requests'], 'model call')}, {spent}"),
    ]
    blocks = [
        describe_plan(run["plans"][-1]) if run["reason"] == "approval" else "",
        f"Run {run['id']}: {state_of(run)}. {run['message']}".rstrip(),
        "\n".join(f"  {label:<9} {value}" for label, value in facts if value),
        _next_steps(run),
    ]
    return "\n\n".join(filter(None, blocks))


def _is_here(run: RunSummary) -> bool:
    here = Checkout.current()
    return here is not None and str(here.root) == run.get("checkout")


def _shipping(run: RunSummary) -> list[tuple[str, str]]:
    pull, ci, rows = run.get("pull_request"), run.get("ci"), []
    if pull and pull["url"] not in run["message"]:
        rows.append(
            ("Pull", f"{pull['url']} ({'draft' if pull['draft'] and pull['state'] == 'open' else pull['state']})")
        )
    if ci and ci["commit"] == run["pushed"]:
        jobs = sorted(ci["jobs"], key=lambda job: job["state"] in ("passed", "skipped"))  # The cut spares failures.
        rows += [("CI", f"{job['state']}: {one_line(job['name'])}") for job in jobs[:20]]
    for each in run.get("deployments", [])[-5:]:
        outcome = each["detail"] or {"unknown": "not verified"}.get(each["result"], each["result"])
        rows.append(("Deploy", f"{each['commit'][:10]}: {outcome}{'; torn down' * each['is_torn_down']}"))
    repairs = [": ".join(filter(None, [each["title"], each["gist"]])) for each in run.get("repairs", [])[-10:]]
    return rows + [("Repair", one_line(each, 200)) for each in repairs]


def _sdks(run: RunSummary) -> list[tuple[str, str]]:
    rows = []
    for each in run.get("results", [])[-30:]:
        scores = [f"{name} {value}" for name, value in (each["evaluation"] or {}).items() if name != "advice"]
        task = f"{each['language']} {each['operation'].strip()}".strip()
        rows.append(("SDK", f"{task}: {', '.join([count_of(each['rounds'], 'round'), *scores])} (run {each['run']})"))
    return rows + [
        ("Also", f"{each['repository']}: {each['message']} (run {each['run']})") for each in run.get("elsewhere", [])
    ]


def _evidence(run: RunSummary) -> list[tuple[str, str]]:
    verdict = run.get("verdict") or {"checks": [], "tests": {}, "findings": []}
    rows = [("Check", f"{_standing(each)}: {one_line(each['command'])}") for each in verdict["checks"]]
    rows += [("Log", each["log"]) for each in verdict["checks"] if not each["passed"]]
    counts = [f"{len(tests)} {name.replace('_', ' ')}" for name, tests in verdict["tests"].items() if tests]
    rows.append(("Tests", ", ".join(counts)))
    rows += [("Unchecked", one_line(what, 400)) for what in verdict.get("not_checked", [])]
    for each in (each for each in verdict["findings"] if each.get("severity", "note") != "note"):
        place = f"{each['path']}:{each['line']} " if each["path"] else ""
        rows.append(("Finding", f"{one_line(place + each['message'], 1000)} ({each['rule']})"))
    rows += [("Hint", hint["message"]) for hint in _hints(run) if hint["rule"] == "sandbox"]
    rows += [
        ("Package", one_line(f"{each['name']} {each['version']}")) for each in verdict.get("dependencies", [])[:20]
    ]
    rows += [("Criterion", f"{_proof(each)}: {one_line(each['text'])}") for each in run.get("criteria", [])]
    if review := run.get("review"):
        rows.append(("Review", review["result"]))
        rows += [("Issue", one_line(f"{each['path']} {each['text']}", 200)) for each in review["issues"]]
    return rows


def _hints(run: RunSummary) -> list[RunSummary]:
    findings = (run.get("verdict") or {}).get("findings", [])
    return [finding for finding in findings if finding["rule"] in ("sandbox", "missing-evidence")]


def _mending_flags(run: RunSummary) -> str:
    """A flag that repeats replaces the run's whole list, so what that holds is given again."""
    advised = [flag for hint in _hints(run) for flag in re.findall(r"Pass (--\S+[^,]*),", hint["message"])]
    flags = []
    for name, values in run.get("given_to_checks", {}).items():
        if any(name in flag.split() for flag in advised):
            flags += [f"{name} {shlex.quote(str(value))}" for value in values]
    return " ".join(dict.fromkeys([*flags, *advised]))


def _steering(run: RunSummary) -> list[tuple[str, str]]:
    todos = Counter(each["status"] for each in run.get("todos", []))
    words = {"done": "done", "ticked": "claimed and not confirmed", "open": "open"}
    rows = [("TODOs", ", ".join(f"{todos[status]} {word}" for status, word in words.items() if todos[status]))]
    stalls = run.get("stalls", []) if run["reason"] == "stalled" else []
    rows += [("Stall", one_line(f"{each['remedy']}: {each['evidence']}", 200)) for each in stalls[-5:]]
    rows += [("Note", text) for text in run.get("warnings", [])]
    rows += [("Told", one_line(text, 200)) for text in run.get("instructions", [])]
    rows.append(("By hand", one_line(", ".join(run.get("hand_edited", [])), 200)))
    for each in run.get("requests", []):
        rows += [
            ("Request", f"{each['status']}: {one_line(each['what'], 400)}"),
            ("", f"because: {one_line(each['reason'], 400)}"),
        ]
    return rows


def _proof(criterion: RunSummary) -> str:
    if criterion.get("waived"):
        return "waived"
    return "proves nothing" if criterion.get("passes_on_base") else "proven" if criterion["proven"] else "unproven"


def _standing(check: RunSummary) -> str:
    if check.get("tolerated"):
        return "not checked" if check["missing"] else "fails as before"
    return "passed" if check["passed"] else "FAILED"


def describe_plan(plan: RunSummary) -> str:
    criteria = [
        f"  - {each['text']}\n      "
        + (f"$ {each['check']}" if each["check"] else "(no command proves this)")
        + ("\n      (passes already, so it proves nothing)" if each.get("passes_on_base") else "")
        for each in plan["criteria"]
    ]
    deploy = [f"  {name}: $ {command}" for name, command in (plan.get("deploy") or {}).items() if command]
    blocks = [
        f"Plan, version {plan['version']}",
        textwrap.fill(plan["summary"], 100, initial_indent="  ", subsequent_indent="  "),
        textwrap.indent(plan["diagram"], "    "),
        "\n".join(["Steps", *(f"  {number}. {step}" for number, step in enumerate(plan["steps"], 1))]),
        f"Files in scope: {', '.join(plan['files']) or 'none named'}",
        f"Tests that may change: {', '.join(plan['test_changes'])}" if plan["test_changes"] else "",
        f"Set-up, with the network on\n  $ {plan['setup']}" if plan.get("setup") else "",
        "\n  $ ".join(["New checks", *plan["checks"]]) if plan.get("checks") else "",
        "\n  ".join(["Conformance cases", *plan["cases"]]) if plan.get("cases") else "",
        "\n".join(["Acceptance criteria", *criteria]),
        "\n".join(["With --deploy, on this machine and outside the sandbox", *deploy]) if deploy else "",
    ]
    return "\n\n".join(filter(None, blocks))


def _next_steps(run: RunSummary) -> str:
    name, reason, steps = run["id"], run["reason"], []
    if run["status"] == "running":
        steps = [
            (f"pawl logs {name}", "see its steps so far"),
            (f'pawl tell {name} "TEXT"', "steer it"),
            (f"pawl stop {name}", "stop it"),
        ]
    elif reason == "question" and run["waits_for"] == "decision":
        steps = [(f'pawl revise {name} "ANSWER"', "answer it"), (f"pawl reject {name}", "end the run")]
    elif run["waits_for"] == "decision":
        steps = [(f"pawl diff {name}", "read the change")] if reason != "approval" else []
        steps.append((f"pawl approve {name}", "accept it as it is" if run["phase"] == "draft_gate" else "go on"))
        steps += [(f'pawl revise {name} "FEEDBACK"', "ask for a change"), (f"pawl reject {name}", "end the run")]
    elif run["status"] == "delivered":
        steps = _after_delivery(run) if "checkout" in run else []
    elif reason in _LIMIT_UNITS:
        steps = [
            (f"pawl resume {name} --{reason.replace('_', '-')} {_LIMIT_UNITS[reason]}", "go on with a higher limit")
        ]
    elif reason == "stalled":
        steps = [(f"pawl resume {name} --fallback-model MODEL", "try again, with another model to fall back on")]
    elif reason == "environment":
        steps = [(f"pawl resume {name}", "go on, once that is mended; only a new run reads pawl.toml again")]
    elif run["resumable"]:
        steps = [(f"pawl resume {name}", "go on")]
    flags = _mending_flags(run)
    if flags and (run["status"] == "failed" or reason == "suspect"):
        steps.insert(0, (f"pawl resume {name} {flags}", "check again, with what the sandbox lacked"))
    if reason == "review_unavailable":
        steps.append(
            (f"pawl resume {name} --no-review{'-first' * (run['phase'] == 'audit')}", "go on without a review")
        )
        steps.append((f"pawl resume {name} --reviewer-model MODEL", "ask another reviewer"))
    if run["status"] in ("failed", "stopped") and run.get("rounds"):
        steps += [(f"pawl diff {name}", "see the work so far"), (f"pawl logs {name}", "see what happened")]
        steering = [(f'pawl tell {name} "TEXT"', "give it a hint"), (f"pawl open {name}", "mend it by hand")]
        steps += steering[: 1 if run.get("queue") else 2] if run["status"] == "failed" else []
    lines = [f"  {command:<36}  # {why}" if len(command) <= 36 else f"  # {why}\n  {command}" for command, why in steps]
    return "\n".join(["Next", *lines]) if steps else ""


def _after_delivery(run: RunSummary) -> list[tuple[str, str]]:
    git = "git" if _is_here(run) else f"git -C {shlex.quote(run['checkout'])}"
    merge = [(f"{git} merge {run['branch']}", "or take the commit")] if run["commit"] and not run.get("queue") else []
    text = (
        [(f"cat {shlex.quote(run['description'])}", "read the pull request's text")]
        if run["description"] and not run.get("queue")
        else []
    )
    go_there = "" if _is_here(run) or run.get("queue") else f"cd {shlex.quote(run['checkout'])} && "
    take = [(f"{go_there}pawl apply {run['id']}", "take it, uncommitted"), *merge]
    pull, name = run.get("pull_request"), run["id"]
    is_up = any(each["result"] == "verified" and not each["is_torn_down"] for each in run.get("deployments", [])[-1:])
    down = [(f"pawl teardown {name}", "take the deployment down")] if is_up else []
    more = (f'pawl tell {name} "TEXT"', "ask for more")
    if pull and not run["why_local"]:
        return (
            [(f"pawl follow {name}", "answer its CI and new comments"), more, *down]
            if pull["state"] == "open"
            else down
        )
    again = (
        [(f"pawl follow {name}", "open the pull request, once it can be")] if run.get("why_local") and not pull else []
    )
    if is_checkpoint(run):
        again = [(f"pawl resume {name} --no-checkpoint-only --pr", "commit it, and open a draft pull request")]
    return [(f"pawl diff {name}", "read the change"), *text, *again, more, *take, *down]
