"""What a check's command tells about its results: whether it runs tests, and whether a failure hides later steps."""

import json
import re
from contextlib import suppress

from pawlwork.workspace.repository import Files
from pawlwork.workspace.shell_words import simple_commands

RUNNER = re.compile(r"\b(pytest|unittest|jest|vitest|mocha|tox|nox|mvnw?|gradlew?|(go|cargo|npm|make) test)\b|--test\b")
_ONLY_A_RUNNER = re.compile(
    r"(\w+=\S* +)*(\S*python\S* -m (pytest|unittest)|\S*pytest|(go|cargo) test|node --test|npx (jest|vitest))\b[^;&|]*"
)
_TESTING = re.compile(rf"{RUNNER.pattern}|(?<![a-z])(run)?tests?(?![a-z])")
_LINTER = re.compile(r"lint\b|\b(ruff|mypy|pyright|flake8|black|tsc|prettier|vet|clippy|shellcheck|staticcheck)\b")
_IDLE_STEP = re.compile(r"cd|export|source|\.|set|echo|printf|rm|mkdir|cp|mv|true|exit|unset|touch|cat")
_RAN_NOTHING = re.compile(
    r"^Ran 0 tests|\bno tests ran\b|\[no test(s to run| files)\]|^running 0 tests|^. tests 0$|^1\.\.0\b|^ +0 passing"
    r"|No tests? (files )?found|No tests to run|Tests are skipped|Tests run: 0,",
    re.M,
)
_STOPPED = re.compile(r"stopping after \d+ failure|^panic: |^!+ Interrupted|\(signal: \d+|Build[^\n]* SKIPPED$", re.M)
_FAILED_RECIPE = re.compile(r"^make[^:\n]*: \*\*\* \[(\S+):(\d+): ", re.M)


def is_only_a_runner(command: str) -> bool:
    return bool(_ONLY_A_RUNNER.fullmatch(command.strip()))


def is_only_a_linter(command: str) -> bool:
    return all(_LINTER.search(" ".join(words[:3])) for words in _steps(command))


def means_tests(command: str) -> bool:
    """A guess from its words. A linter that is pointed at a folder of tests does not count."""
    steps = [words for words in simple_commands(command) if words[0] not in ("grep", "test", "[")]
    return any(_TESTING.search(" ".join(words)) and not _LINTER.search(" ".join(words[:3])) for words in steps)


def ran_nothing(output: str) -> bool:
    return bool(_RAN_NOTHING.search(output))


def left_work_undone(command: str, output: str, files: Files, ran_tests: bool) -> bool:
    """Whether the failure of a check may have kept tests, or later steps, from running."""
    if _STOPPED.search(output):
        return True
    for makefile, line in _FAILED_RECIPE.findall(output):
        rest = "".join((files.text(makefile) or "").splitlines(keepends=True)[int(line) :])
        if (recipe := re.match(r"(\t.*\n?)+", rest)) and _steps(re.sub(r"(?m)^\t[@+-]*", "", recipe[0])):
            return True
    script = _with_scripts(command, files)
    steps = _steps(script) if "&&" in script else []
    testing = [means_tests(" ".join(words)) for words in steps]
    return len(steps) > 1 and not (ran_tests and testing[-1] and not any(testing[:-1]))


def _steps(script: str) -> list[list[str]]:
    return [words for words in simple_commands(script) if not _IDLE_STEP.fullmatch(words[0])]


def _with_scripts(command: str, files: Files) -> str:
    """`npm test` is whatever package.json says."""
    called = re.fullmatch(r"(?:npm|pnpm|yarn) (?:run )?([\w:-]+)( .*)?", command.strip())
    with suppress(ValueError, LookupError, TypeError):
        if called and "&&" in (script := json.loads(files.text("package.json") or "")["scripts"][called[1]]):
            return str(script)
    return command
