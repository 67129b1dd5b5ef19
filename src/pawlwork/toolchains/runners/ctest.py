"""CTest. Its output has a line for each test."""

import re
from collections.abc import Iterator, Sequence

from pawlwork.toolchains.commands import in_folder, working_folder
from pawlwork.toolchains.profiles import RunnerProfile, Shim, TaskFiles
from pawlwork.toolchains.results import MESSAGE_CHARACTERS, CaseOutcome, CaseResult
from pawlwork.workspace.shell_words import split_chain

# Drops the flags that hide results or stop at a failure. A selection replaces none that the command has.
_SHIM = r"""
for word; do
    shift
    case $word in
    -Q | --quiet | --stop-on-failure) ;;
    -R | --tests-regex | --build-and-test) PAWLWORK_ONLY=; set -- "$@" "$word" ;;
    *) set -- "$@" "$word" ;;
    esac
done
if [ -n "$PAWLWORK_ONLY" ]; then
    set -- "$@" -R "^($(printf %s "$PAWLWORK_ONLY" | sed 's/[][\\.*+?^$()|]/\\&/g' | tr '\n' '|'))\$"
fi
"""
_RESULT = re.compile(r"^ *\d+/\d+ Test +#\d+: (?P<test>.+?) \.*(?:\*\*\*| +)(?P<status>[A-Z].*?) +[\d.]+ sec$", re.M)
_NEXT_TEST = re.compile(r"^( +Start +\d+: |\d+% tests passed)", re.M)
_OUTCOMES: dict[str, CaseOutcome] = {"Passed": "passed", "Skipped": "skipped", "Not Run (Disabled)": "skipped"}


def _read_output(output: str) -> Iterator[CaseResult]:
    for match in _RESULT.finditer(output):
        outcome = _OUTCOMES.get(match["status"], "failed")
        message = ""
        if outcome == "failed":
            next_test = _NEXT_TEST.search(output, match.end())
            printed = output[match.end() : next_test.start() if next_test else None]
            message = f"{match['status']}\n{printed.strip()[-MESSAGE_CHARACTERS // 2 :]}"
        yield CaseResult(match["test"], outcome, match["test"], message=message)


def _setup_commands(checks: Sequence[str]) -> list[str]:
    """Configuring is what downloads a project's dependencies, so it is done once while there is a network."""
    commands = []
    for check in checks:
        for step in split_chain(check):
            if step.startswith("cmake -S "):
                commands.append(in_folder(working_folder(check), step))
    return commands


PROFILE = RunnerProfile(
    name="ctest",
    order=135,
    language="cmake",
    command=r"\bctest\b",
    is_always_read=True,
    task_files=TaskFiles(program="ctest", paths=r"(^|/)(CTestCustom\.cmake|CMakePresets\.json)$"),
    setup_commands=_setup_commands,
    shim=Shim("ctest", _SHIM),
    variables=lambda request: {"CTEST_OUTPUT_ON_FAILURE": "1"},
    read_output=_read_output,
    no_tests=r"^No tests were found",
    failure_count=r"^\d+% tests passed, (\d+) tests? failed",
)
