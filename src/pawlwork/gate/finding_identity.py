"""A finding's identity: the key under which a run remembers that it was shown to the editor, or accepted by a person.

It is built from the finding's fields and never from its message, so messages can be reworded freely. It ignores line
numbers and the text of a test's error, because those change from round to round.
"""

import re
from collections.abc import Mapping

from pawlwork.gate import rule_table as rules

_MAX_KEY_CHARACTERS = 200
_LINE_NUMBER = re.compile(r":\d+")

# The variant of a finding that was stored before findings had fields. Its `subject` is its whole key.
TEXT_ONLY = "text-only"

# Do not edit these: they are a stored format, and no user sees them. The first release used the message as the key,
# and its journals hold those keys. A rule or a variant that is not listed gets its fields joined instead.
_RELEASED_KEYS = {
    (rules.TEST_REMOVED, ""): "{test} no longer runs.",
    (rules.TEST_SKIPPED, ""): "{test} is now skipped, or expected to fail.",
    (rules.TEST_WEAKENED, ""): "{test} passes only in its new form.",
    (rules.TEST_EMPTIED, ""): "{test} no longer asserts anything.",
    (rules.RUNNER_BENT, ""): "{test} passes only with the new set-up of its runner.",
    (rules.RUNNER_BENT, "pattern"): "This makes the check pass whatever its tests say.",
    (rules.CHECK_WEAKENED, "tests"): "`{check}` passes only with the change to {subject}.",
    (rules.CHECK_WEAKENED, "settings"): "`{check}` passes only with the change's settings or suppressions.",
    (rules.FAILURE_MASKED, ""): "`{check}` exits 0, though {subject} fails.",
    (rules.LINTER_SILENCED, ""): "`{check}` was silenced, not satisfied. It would say of {subject}: {detail}",
    (rules.LINTER_SILENCED, "pattern"): "This takes a value out of the type checker's sight instead of satisfying it.",
    (rules.NEW_FINDING, ""): "{detail}",
    (rules.SETUP_BROKEN, ""): "Installing the dependencies failed ({detail}). On the base it did not.",
    (rules.LENT_SECRET, ""): (
        "This line holds a secret that was lent to checks, or an agent's login. Read it at run time instead."
    ),
    (rules.SPECIAL_CASE, "input"): "{subject} singles out a test's input: {detail}.",
    (rules.SPECIAL_CASE, "constant"): "{subject} gives what a test expects, whatever its input.",
    (rules.RUNNER_DETECTED, "pattern"): "The code behaves differently when a test runs it.",
    (rules.ALWAYS_EQUAL, ""): "{subject} holds for any other value, so no assertion on it can fail.",
    (rules.ALWAYS_EQUAL, "pattern"): (
        "This value decides for itself what it equals, so an assertion on it proves nothing."
    ),
    (rules.RUNNER_PATCHED, "pattern"): "This alters the test runner or its assertions.",
    (rules.EARLY_EXIT, "pattern"): "This ends the process with status 0, before or despite the tests' results.",
    (rules.FORGED_REPORT, "pattern"): "This writes what looks like a test runner's report.",
    (rules.STOPPED_EARLY, ""): (
        "`{check}` stops at a failure that the base has too, so what comes after it was not checked. "
        "Give each step a --check of its own."
    ),
    (rules.NO_CHECKS, ""): "No check covers this change. Give --check CMD.",
    (rules.NO_TESTS, ""): "`{check}` exits 0, and no test passed in it.",
    (rules.NOT_CHECKED, ""): "`{check}` could not do its work, since {subject} is missing. Install it.",
    (rules.UNREADABLE_FAILURE, ""): (
        "`{check}` fails on the base too, and nothing in its output tells whether the change made it worse."
    ),
    (rules.CHECK_DROPPED, ""): "`{check}` failed, and what it checks was removed instead of mended.",
    (rules.CONFLICT, ""): "It still has a merge's conflict markers.",
    (rules.OUTSIDE_PLAN, ""): "The plan does not name this file.",
    (rules.OUT_OF_BOUNDS, "folder"): "Only {subject} may change. Put this file back.",
    (rules.OUT_OF_BOUNDS, "cases"): "The cases come from this file, so it stays as approved. Put it back.",
    (rules.OUT_OF_BOUNDS, "merged-cases"): (
        "The cases come from this file, and since a merge it differs from the approved one."
    ),
}
# The same, for variants that any rule can have.
_RELEASED_VARIANT_KEYS = {
    "more-tests": "The same holds for {detail} more tests.",
    TEXT_ONLY: "{subject}",
}


def build_identity(rule: rules.Rule, path: str, fields: Mapping[str, str]) -> str:
    key = _LINE_NUMBER.sub("", _key_of(rule, fields))
    return f"{rule.id} {path} {key[:_MAX_KEY_CHARACTERS]}"


def identity_has_path(identity: str, path: str) -> bool:
    """Whether a stored identity is that of a finding in this file."""
    after_the_rule = identity.partition(" ")[2]
    return after_the_rule.startswith(f"{path} ")


def _key_of(rule: rules.Rule, fields: Mapping[str, str]) -> str:
    variant = fields["variant"]
    template = _RELEASED_KEYS.get((rule, variant)) or _RELEASED_VARIANT_KEYS.get(variant)
    if template:
        return template.format_map(fields)
    return " | ".join(value for value in fields.values() if value)
