"""A detected check is a guess. These functions tell from its run on the base whether the guess was right."""

import re
from collections.abc import Sequence

from pawlwork.gate import rule_table
from pawlwork.gate.observation import Observation
from pawlwork.gate.runners import failures
from pawlwork.gate.sandbox_hints import lacks_network
from pawlwork.text import one_line
from pawlwork.toolchains.file_kinds import is_test_path, source_globs
from pawlwork.workspace.git.tree_files import TreeFiles

MAX_CANDIDATES = 4

# A command that passes cleanly is preferred to one that runs more tests, unless it loses more than this share of them.
_TOLERABLE_LOSS = 0.1
_MISSING_MODULE = re.compile(
    r"""(?:No module named|Cannot find (?:module|package)|resolve import|load url) ['"]?([\w@./-]+)"""
)


def is_convincing(observation: Observation) -> bool:
    """Whether it gave single results, and failed, if at all, for reasons that lie in the project's own code."""
    if observation.result.timed_out:
        return True  # Another command would run the same tests, and take as long.
    if not observation.cases:
        return bool(observation.diagnostics) and not observation.result.tests_did_not_run
    if observation.is_incomplete and observation.failing:
        return False  # An old failure hides other tests, which another command may reach.
    is_unexplained = not observation.result.passed and not observation.failing and not observation.diagnostics
    if is_unexplained and not observation.result.steps:
        return False
    messages = [observation.cases[test].message for test in observation.failing]
    return not any(failures.is_setup_error(message) or lacks_network(message) for message in messages)


def best_of(trials: Sequence[Observation]) -> Observation:
    """The one that shows the most. Of equals, the earlier is taken."""
    most = max(trials, key=lambda trial: (_passing_count(trial), not shows_nothing(trial)))
    for trial in trials:
        if is_convincing(trial) and _passing_count(trial) >= (1 - _TOLERABLE_LOSS) * _passing_count(most) > 0:
            return trial
    return most


def shows_nothing(observation: Observation) -> bool:
    """Whether it failed without any test reaching the project's code, and without a complaint about that code."""
    if observation.result.passed or observation.has_passing_test:
        return False
    if observation.failing:
        return all(failures.is_setup_error(observation.cases[test].message) for test in observation.failing)
    return all(failures.is_setup_error(diagnostic.message) for diagnostic in observation.diagnostics)


def blames_the_environment(observation: Observation, files: TreeFiles) -> bool:
    """Stricter than `shows_nothing`, since a test may import a module that is yet to be written."""
    if not shows_nothing(observation):
        return False
    if observation.result.missing or lacks_network(observation.result.output):
        return True
    messages = [observation.cases[test].message for test in observation.failing]
    missing = set(_MISSING_MODULE.findall("\n".join(messages)))
    if not missing:
        return bool(messages)
    return any(_is_used_by_the_source(module, files) for module in missing if not module.startswith((".", "/")))


def describe_trials(trials: Sequence[Observation]) -> str:
    return "; ".join(f"`{one_line(trial.result.command, 100)}` ({_cause_of(trial)})" for trial in trials)


def _cause_of(trial: Observation) -> str:
    for finding in trial.findings:
        if finding.rule == rule_table.SETUP_FAILED.id:
            return f"the dependencies failed to install: {one_line(finding.detail, 160)}"
    if trial.result.missing:
        return f"{trial.result.missing} is missing"
    if trial.is_test_run and not trial.cases:
        return "it found no test"
    errors = failures.error_lines(trial.result.output, 1)
    return one_line(errors[0], 120) if errors else trial.result.ending


def _passing_count(observation: Observation) -> int:
    return sum(case.outcome == "passed" for case in observation.cases.values())


def _is_used_by_the_source(module: str, files: TreeFiles) -> bool:
    """Whether it is a package from elsewhere that the project's own code imports."""
    name = re.split(r"[./]", module)[0]
    if any(name in re.split(r"[./]", path) for path in files.entries):
        return False
    return not all(map(is_test_path, files.paths_containing([name], source_globs())))
