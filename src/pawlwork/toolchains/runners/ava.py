"""AVA. A probe listens to the messages that its workers send, and writes a line for each result."""

import json
from collections.abc import Iterator
from typing import Any

from pawlwork.toolchains.languages.node import config_files_of
from pawlwork.toolchains.profiles import NodeProbe, RunnerProfile
from pawlwork.toolchains.results import CaseOutcome, CaseResult

_PROBE = r"""
const { EventEmitter } = require("events");
const { appendFileSync } = require("fs");

const flags = ["--no-fail-fast"]; // An old failure would hide all tests after it.
if (!given(/^(-m|--match)/)) {
  // These characters have a meaning in AVA's patterns. A wildcard in their place still matches the title.
  flags.push(...selectedTitles.map((title) => `--match=${title.replace(/[!*\\]/g, "*")}`));
}
addFlags(flags);
delete process.env.PAWLWORK_REPORTS; // A runner that a test starts is that test's business.
if (given(/^(-t|--tap)$/)) return; // The results are then read from the output.

function write(file, { type, title, skip, todo, knownFailing, err }) {
  const message = err ? `${err.name}: ${err.message}` : "";
  const line = { file, type, title, isSkipped: Boolean(skip || todo), knownFailing, message };
  appendFileSync(`${reportPath}.jsonl`, `${JSON.stringify(line)}\n`);
}

// Each test file runs in a thread or a process of its own, and both kinds are event emitters.
const fileOfWorker = new WeakMap();
const emit = EventEmitter.prototype.emit;
EventEmitter.prototype.emit = function (event, detail) {
  const hadListeners = emit.apply(this, arguments); // AVA's own listener adds `testFile` to a message.
  if (event === "message" && detail && detail.ava && detail.ava.testFile) {
    fileOfWorker.set(this, detail.ava.testFile);
    write(detail.ava.testFile, detail.ava);
  } else if (event === "exit" && detail !== 0 && fileOfWorker.has(this)) {
    write(fileOfWorker.get(this), { type: "worker-failed" });
  }
  return hadListeners;
};
"""
# Failures that belong to a file, and not to one of its tests.
_FILE_FAILURES = (
    "hook-failed",
    "internal-error",
    "missing-ava-import",
    "process-exit",
    "uncaught-exception",
    "unhandled-rejection",
    "worker-failed",
)


def _read_report(report: str) -> Iterator[CaseResult]:
    """AVA refuses two tests of the same title in one file, so each id is one test, and its last event counts."""
    cases: dict[str, CaseResult] = {}
    for line in report.split("\n")[:-1]:  # A title may hold other line separators, which JSON leaves as they are.
        event = json.loads(line)
        file = event["file"]
        if event["type"] in _FILE_FAILURES:
            message = event["message"] or event["type"]
            cases.setdefault(file, CaseResult(file, "failed", "", file, message, is_suite=True))
            continue
        outcome = _outcome_of(event)
        if outcome:
            test_id = f"{file} > {event['title']}"
            cases[test_id] = CaseResult(test_id, outcome, event["title"], file, event["message"])
    yield from cases.values()


def _outcome_of(event: dict[str, Any]) -> CaseOutcome | None:
    match event["type"]:
        case "selected-test":
            # It counts as failed until its result arrives, since a hook, a timeout or a crash may keep it from ending.
            return "skipped" if event["isSkipped"] else "failed"
        case "test-passed":
            # A test that is marked as `failing`, and does fail, proves nothing.
            return "skipped" if event.get("knownFailing") else "passed"
        case "test-failed":
            return "failed"
    return None


PROFILE = RunnerProfile(
    name="ava",
    language="node",
    command=r"(?:(?<![\w./-])|(?<=\.bin/))(?<!-m )ava(?![\w./-])",  # A user or a folder may have this name too.
    plain_command="npx ava",
    is_always_read=True,
    config_files=config_files_of("ava"),
    manifest_keys={"package.json": ["ava"]},
    node_probe=NodeProbe(program=r"/(\.bin/ava|ava/(entrypoints/)?cli\.m?js)$", script=_PROBE),
    read_report=_read_report,
    no_tests=r"Couldn.t find any (files to test|matching tests)",
)
