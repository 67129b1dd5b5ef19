"""Mocha. A probe listens to its runner, and writes a line for each result beside the project's own reporter."""

import json
from collections.abc import Iterator

from pawlwork.toolchains.profiles import NodeProbe, RunnerProfile
from pawlwork.toolchains.results import CaseResult, parse_outcome

_PROBE = r"""
const { EventEmitter } = require("events");
const { openSync, writeSync } = require("fs"); // These are taken now, since tests stub them.
const { stringify } = JSON;

function keepGoing(suite) {
  suite._bail = false; // An old failure would hide all tests after it.
  (suite.suites || []).forEach(keepGoing);
}

function watch(runner) {
  const report = openSync(`${reportPath}.jsonl`, "a");
  const write = (outcome) => (test, error) => {
    const isHook = test.type === "hook";
    const titles = test.titlePath().slice(0, isHook ? -1 : undefined);
    const message = error ? `${error.name}: ${error.message}` : "";
    writeSync(report, `${stringify({ file: test.file || "", titles, outcome, message, isHook })}\n`);
  };
  runner.on("pass", write("passed"));
  runner.on("fail", write("failed"));
  runner.on("pending", write("skipped"));
  keepGoing(runner.suite);
  if (titlePattern && String(runner._grep) === "/.*/") runner.grep(new RegExp(titlePattern));
  delete process.env.PAWLWORK_REPORTS; // A runner that a test starts is that test's business.
}

// Mocha's runner is an event emitter in every version, whether that is a CommonJS or an ES module.
const emit = EventEmitter.prototype.emit;
EventEmitter.prototype.emit = function (event, ...details) {
  if (event === "start" && this.suite && typeof this.grep === "function") {
    EventEmitter.prototype.emit = emit;
    watch(this);
  }
  return emit.call(this, event, ...details);
};
"""


def _read_report(report: str) -> Iterator[CaseResult]:
    """A hook that fails stands for the group of tests that it kept from running."""
    for line in filter(None, report.split("\n")):  # `splitlines` would also cut at a U+2028 in a title.
        result = json.loads(line)
        file = result["file"]
        is_hook = bool(result["isHook"])
        titles = [title for title in result["titles"] if title]
        id_parts = [file, *titles] if file else titles
        test_id = " > ".join(id_parts) or "root hook"
        name = titles[-1] if titles and not is_hook else ""
        yield CaseResult(test_id, parse_outcome(result["outcome"]), name, file, result["message"], is_suite=is_hook)


PROFILE = RunnerProfile(
    name="mocha",
    order=50,
    language="node",
    command=r"\bmocha\b",
    config_files=r"(^|/)\.mocharc[\w.]*$",
    manifest_keys={"package.json": ["mocha"]},
    node_probe=NodeProbe(program=r"/(\.?bin/_?mocha|mocha/lib/cli(/cli|/index)?)(\.js)?$", script=_PROBE),
    read_report=_read_report,
    no_tests=r"^ +0 passing",
)
