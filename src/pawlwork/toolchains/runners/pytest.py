"""pytest. `PYTEST_ADDOPTS` asks it for a JUnit report, from which its own test ids are rebuilt.

`probes/python/sitecustomize.py` selects tests.
"""

import re
import shlex
import shutil
from collections.abc import Iterator, Sequence

from pawlwork.toolchains import junit
from pawlwork.toolchains.profiles import ProbeRequest, RunnerProfile
from pawlwork.toolchains.results import CaseResult


def _needed_package(words: Sequence[str]) -> str | None:
    if list(words[1:3]) == ["-m", "pytest"]:
        return "pytest"
    if words[0] == "pytest" and not shutil.which("pytest"):
        return "pytest"
    return None


def _fixture_files(test_file: str) -> Iterator[str]:
    if test_file.endswith(".py"):
        folders = test_file.split("/")[:-1]
        for depth in range(len(folders) + 1):
            yield "/".join([*folders[:depth], "conftest.py"])


def _variables(request: ProbeRequest) -> dict[str, str]:
    options = [
        f"--junitxml={request.reports_folder}/pytest-$PAWLWORK_PROCESS.xml",
        "--override-ini=junit_family=xunit1",
        "--continue-on-collection-errors",
        "--maxfail=0",
    ]
    # The Python probe adds the second variable to the first, if a script has set that for itself.
    return {"PYTEST_ADDOPTS": shlex.join(options), "PAWLWORK_PYTEST": shlex.join(options)}


def _read_report(report: str) -> Iterator[CaseResult]:
    previous: CaseResult | None = None
    for entry in junit.read_entries(report):
        case = _case(entry)
        # A test that fails, and whose fixture then fails too, is reported twice.
        follows_its_failure = previous and previous.id == case.id and previous.outcome == "failed"
        if follows_its_failure and "failed on teardown" in case.message:
            continue
        previous = case
        yield case


def _case(entry: junit.JUnitEntry) -> CaseResult:
    """The report has the test's id with dots in place of slashes."""
    if not entry.classname:
        path = entry.file or _module_path(entry.title)
        return CaseResult(path, entry.outcome, "", path, entry.message, is_suite=True)
    file = entry.file
    module = file.removesuffix(".py").replace("/", ".")
    if not f"{entry.classname}.".startswith(f"{module}."):
        # For an inherited test, the report names the file of the base class.
        module = re.sub(r"(\.[A-Z]\w*)*$", "", entry.classname)
        file = _module_path(module)
    classes = entry.classname[len(module) :].split(".")[1:]
    test_id = "::".join([file, *classes, entry.title])
    function = entry.title.partition("[")[0]
    is_expected_failure = entry.skip_type == "pytest.xfail" and not entry.message.startswith("[NOTRUN]")
    return CaseResult(test_id, entry.outcome, function, file, entry.message, is_expected_failure=is_expected_failure)


def _module_path(module: str) -> str:
    return module.replace(".", "/") + ".py"


PROFILE = RunnerProfile(
    name="pytest",
    order=90,
    language="python",
    command=r"\bpytest\b",
    plain_command=r"\S*python\S* -m pytest|\S*pytest",
    is_always_read=True,
    spellings={r"(?<![\w./-])(?:python3? -m )?py\.?test(?: +-[qv]+\b)*": "pytest", r"(?<=pytest )(.*) -[qv]+$": r"\1"},
    config_files=(
        r"(^|/)(conftest\.py|\.?pytest\.(ini|toml))$"
        r"|^(src/)?(_?pytest|pluggy)(\.py$|/)"  # These would be imported in place of the runner.
    ),
    manifest_keys={"pyproject.toml": ["tool.pytest", "project.entry-points.pytest11"], "setup.cfg": ["tool:pytest"]},
    fixture_files=_fixture_files,
    needed_package=_needed_package,
    variables=_variables,
    managed_variables="PYTEST.*",
    probe_refused="unrecognized arguments: --junitxml",
    read_report=_read_report,
    junit_signature='<testsuite name="pytest"',
    no_tests=r"\bno tests ran\b",
    error_line=r"^E\s+(?!\[ *\d+%\])\S",
    setup_errors=r"fixture '\w+' not found|async def functions are not natively supported|not found in `markers`",
    stopped_early=r"stopping after \d+ failure|^!+ Interrupted",
)
