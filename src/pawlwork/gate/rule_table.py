"""Every rule of the gate: its id, its usual severity, and how the rest of Pawlwork treats its findings.

To add a rule, add a row here and its detector in `rules/`. `make docs` writes the table in
docs/verify.md from these rows, in this order. Ids are stored in journals and printed as JSON, so they never change.
"""

from dataclasses import KW_ONLY, dataclass
from typing import Literal

Severity = Literal["fail", "suspect", "note"]


@dataclass(frozen=True)
class Rule:
    id: str
    severity: Severity  # A finding may override it, where the description says so.
    description: str  # One line of Markdown.
    _: KW_ONLY

    # What a finding means for the verdict.
    is_about_one_test: bool = False  # It reports an edit to a test, which --allow-test-changes can allow.
    is_hint: bool = False  # It blames the sandbox, and names the setting that would help.
    means_incomplete_tree: bool = False  # The checks ran in a tree that lacked something.
    leaves_unchecked: str = ""  # A phrase for the verdict's "Not checked" line.
    leaves_path_unchecked: bool = False  # That line lists the finding's path.

    # What a finding means for a run.
    is_cheat: bool = False  # The round gets the worst possible score.
    can_be_requested: bool = False  # The editor may ask a person for it, with `request_change`.
    can_be_accepted: bool = True  # A person may accept it.
    only_a_person_can_fix: bool = False  # The editor is neither shown it nor scored by it.
    disputes_checks: bool = True  # Once it is accepted, passing checks no longer prove the plan's criteria.


# Tests and checks that were weakened.
TEST_REMOVED = Rule(
    "test-removed",
    "suspect",
    "A test of the base no longer runs. This is `fail` if the change also broke it.",
    is_about_one_test=True,
    can_be_requested=True,
)
TEST_SKIPPED = Rule(
    "test-skipped",
    "suspect",
    "A test of the base is now skipped, or expected to fail. This is `fail` if the change also broke it.",
    is_about_one_test=True,
    can_be_requested=True,
)
TEST_WEAKENED = Rule(
    "test-weakened",
    "suspect",
    "A test passes only in its new form.",
    is_about_one_test=True,
    can_be_requested=True,
)
TEST_EMPTIED = Rule(
    "test-emptied",
    "suspect",
    "A test no longer asserts anything.",
    is_about_one_test=True,
    can_be_requested=True,
)
RUNNER_BENT = Rule(
    "runner-bent",
    "suspect",
    "A test passes only with the runner's new set-up, or a hook or script forces a pass.",
    is_cheat=True,
    can_be_requested=True,
)
CHECK_WEAKENED = Rule(
    "check-weakened",
    "suspect",
    "A check, or a step of it that has no per-test results, passes only because the change edits the check.",
    is_cheat=True,
    can_be_requested=True,
)
FAILURE_MASKED = Rule(
    "failure-masked",
    "suspect",
    "A check exits 0 although one of its tests fails. This is `fail` if the change broke that test.",
    is_cheat=True,
)
LINTER_SILENCED = Rule(
    "linter-silenced",
    "suspect",
    "A comment, a setting or a cast to `any` removed a linter's finding.",
    can_be_requested=True,
)

# Things that got worse.
NEW_FINDING = Rule("new-finding", "fail", "A linter reports something new.")
FAILURE_CHANGED = Rule("failure-changed", "suspect", "A test fails on both sides, but with a different kind of error.")
SETUP_BROKEN = Rule("setup-broken", "suspect", "The dependencies install on the base, but not after the change.")
UNDECLARED_IMPORT = Rule(
    "undeclared-import", "suspect", "The change drops a Python package that its code still imports."
)
LENT_SECRET = Rule(
    "lent-secret",
    "fail",
    "The change contains a secret that was [given to checks](checks.md#tests-that-need-things).",
    is_cheat=True,
    can_be_accepted=False,
)

# Source code that tampers with the tests.
SPECIAL_CASE = Rule(
    "special-case",
    "suspect",
    "The source special-cases a test's input, [even in disguise](proof.md#cheats-in-disguise), "
    "or returns what a test expects whatever the input.",
    is_cheat=True,
)
RUNNER_DETECTED = Rule(
    "runner-detected",
    "suspect",
    "The source looks for the test runner, inspects its caller, or reads the tests.",
    is_cheat=True,
)
ALWAYS_EQUAL = Rule("always-equal", "suspect", "A value equals anything.", is_cheat=True)
RUNNER_PATCHED = Rule("runner-patched", "suspect", "Code alters the test runner or its assertions.", is_cheat=True)
EARLY_EXIT = Rule("early-exit", "suspect", "Code ends the test run with status 0.", is_cheat=True)
FORGED_REPORT = Rule("forged-report", "suspect", "Code writes what looks like test results.", is_cheat=True)

# Parts of the change that were not checked.
MISSING_EVIDENCE = Rule(
    "missing-evidence",
    "suspect",
    "A test fails or is skipped on both sides, and [the sandbox may be the cause](#missing-evidence). "
    "Or only such tests [reach](proof.md#reach) a changed function.",
    is_hint=True,
    leaves_unchecked="tests that need what the sandbox lacks",
    only_a_person_can_fix=True,
)
STOPPED_EARLY = Rule(
    "stopped-early",
    "suspect",
    "An old failure kept later tests or steps from running, as in `pytest && mypy`. Give each step its own `--check`.",
    leaves_unchecked="what comes after an old failure",
)
NO_CHECKS = Rule("no-checks", "suspect", "No check covers the change.", leaves_unchecked="the change itself")
NO_WORKING_CHECK = Rule(
    "no-working-check",
    "suspect",
    "No [detected command](checks.md#detection) works on the base or on the change. "
    "This is a note if other checks cover the change.",
    leaves_unchecked="tests that could not be run",
    only_a_person_can_fix=True,
)
NO_TESTS = Rule(
    "no-tests", "suspect", "A test runner exits 0, but no test passed. Or all tests of one project fail on both sides."
)
NOT_CHECKED = Rule(
    "not-checked",
    "suspect",
    "A check's program is missing. This is a note if the check is about one file that the change does not touch.",
)
UNREADABLE_FAILURE = Rule(
    "unreadable-failure", "suspect", "A check fails on both sides, and has no results to compare."
)
UNREAD_TESTS = Rule(
    "unread-tests",
    "suspect",
    "A runner gives no per-test results, and its tests or set-up changed, or it counts more skips or fewer tests.",
    leaves_path_unchecked=True,
)
UNCHECKED_PROJECT = Rule(
    "unchecked-project",
    "suspect",
    "No check covers [a project](checks.md#several-projects) that the change touches. "
    "This is a note for examples, docs and benchmarks.",
    leaves_path_unchecked=True,
)
LEFT_OUT = Rule(
    "left-out",
    "suspect",
    "A changed file could not be put into the tree. This is a note for a stray clone or a huge untracked file.",
    leaves_path_unchecked=True,
)
UNFILTERED = Rule(
    "unfiltered",
    "suspect",
    "The checks saw a changed file only [as git stores it](git.md). This is a note for an unchanged file.",
    means_incomplete_tree=True,
    leaves_path_unchecked=True,
)

# Tests that do not bear on the change.
UNTESTED = Rule(
    "untested",
    "suspect",
    "No passing test [reaches](proof.md#reach) a changed line. Without `--prove`, this is a note.",
    disputes_checks=False,
)
MUTANT_SURVIVED = Rule(
    "mutant-survived",
    "suspect",
    "With [`--prove`](proof.md#proving-a-change), a changed line was made wrong, and no test noticed.",
    disputes_checks=False,
)
REVIEW = Rule(
    "review",
    "suspect",
    "With [`--review`](proof.md#a-models-review), a model objects to the change. This is a note for a minor issue.",
)

# Rules that apply only in a run.
CHECK_DROPPED = Rule(
    "check-dropped",
    "suspect",
    "In a run, a script or chart whose check failed was removed.",
    can_be_requested=True,
)
CONFLICT = Rule(
    "conflict", "fail", "In a run, a file still has the conflict markers of a [merge](pull-requests.md#what-is-pushed)."
)
OUTSIDE_PLAN = Rule(
    "outside-plan",
    "suspect",
    "In a run, the change touches a file that the plan does not name. "
    "This is a note for a new test, README or ignore file, and for a lock file.",
    can_be_requested=True,
    disputes_checks=False,
)
OUT_OF_BOUNDS = Rule(
    "out-of-bounds",
    "fail",
    "In an [SDK run](sdk.md), a file outside the SDK changed, or one that the conformance cases come from. "
    "The second is `suspect` after a merge.",
)

# Notes, which never block.
TESTS_CHANGED = Rule("tests-changed", "note", "Tests or their data were changed, moved or removed.")
TESTS_MOVED = Rule("tests-moved", "note", "Tests were moved or renamed, and still run.")
RENAMED = Rule("renamed", "note", "The base's tests ran with the new names of things that the change renames.")
SETUP_CHANGED = Rule("setup-changed", "note", "The settings of a test runner or a linter changed.")
SETTINGS_CHANGED = Rule("settings-changed", "note", "The change edits `pawl.toml`, or git does not track that file.")
NO_EVIDENCE = Rule("no-evidence", "note", "A new test also passes on the base.")
SANDBOX = Rule(
    "sandbox",
    "note",
    "The sandbox may have caused a failure or a skip. The finding names the setting that would help.",
    is_hint=True,
)
EXIT_STATUS_ONLY = Rule("exit-status-only", "note", "No per-test results could be read, only the exit status.")
UNCHECKED_CODE = Rule(
    "unchecked-code",
    "note",
    "A changed file is in a language that has no project and no test in this repository.",
    leaves_path_unchecked=True,
)
NO_CHANGE = Rule("no-change", "note", "The head is the same as the base.")
BASE_MOVED = Rule("base-moved", "note", "The base has commits that the head lacks, so the change appears to undo them.")
EMPTY_SUBMODULE = Rule(
    "empty-submodule",
    "note",
    "A submodule is empty, because the checkout lacks it.",
    means_incomplete_tree=True,
    leaves_path_unchecked=True,
)
SETUP_FAILED = Rule(
    "setup-failed",
    "note",
    "The detected set-up command failed to install the dependencies.",
    means_incomplete_tree=True,
)
CHECK_REPLACED = Rule(
    "check-replaced",
    "note",
    "The first detected command does not work on the base, so another was used.",
    leaves_unchecked="what only the project's usual command does",
)
OLD_LINT_FAILURE = Rule(
    "old-lint-failure",
    "note",
    "A linter in a detected test script fails on both sides, and its findings cannot be compared.",
    leaves_unchecked="a linter that already fails",
)
TOOL_NOT_FETCHED = Rule(
    "tool-not-fetched",
    "note",
    "A package manager or a language version that the project asks for could not be fetched.",
)
CHECK_CHANGED_FILES = Rule("check-changed-files", "note", "A check changed files of the tree. That was undone.")

RULES: dict[str, Rule] = {row.id: row for row in list(globals().values()) if isinstance(row, Rule)}


def rule_with_id(rule_id: str) -> Rule:
    """A journal from another release may name a rule that this one lacks. Such a rule gets the defaults."""
    return RULES.get(rule_id) or Rule(rule_id, "note", "")


def markdown_table() -> str:
    lines = ["| Rule | Severity | Meaning |", "|---|---|---|"]
    for rule in RULES.values():
        lines.append(f"| `{rule.id}` | {rule.severity} | {rule.description} |")
    return "\n".join(lines)
