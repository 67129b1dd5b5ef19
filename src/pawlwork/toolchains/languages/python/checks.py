"""The commands that may test a Python project, the likeliest first."""

from collections.abc import Iterator

from pawlwork.toolchains.detection import files_in
from pawlwork.toolchains.languages.python import layout
from pawlwork.toolchains.languages.python.declarations import TEST_SCRIPT, as_text, read_declarations
from pawlwork.workspace.git.repository import TreeFiles
from pawlwork.workspace.shell_words import SimpleCommand

_PYTEST = ["python3", "-m", "pytest", "-q"]
_PYTEST_SECTIONS = {
    "pytest.ini": "",
    "pyproject.toml": "[tool.pytest",
    "setup.cfg": "[tool:pytest]",
    "tox.ini": "[pytest]",
}
# With these flags pytest runs tests that it would not find by itself.
_WIDENING_FLAGS = ("--doctest", "--pyargs", "--ds")


def candidate_checks(folder: str, files: TreeFiles) -> Iterator[str]:
    """Plain pytest comes before the project's own calls of it, since those often run only a part of the tests."""
    project_files = files_in(files, folder)
    if not project_files:
        return
    separate = tuple(layout.separate_projects(folder, files))
    own_tests = [path for path in layout.test_files_in(folder, files) if not path.startswith(separate)]
    declarations = read_declarations(project_files)
    declared_pytest = [command for command in declarations.test_commands if "-m pytest" in command]
    other_runners = [
        *_own_scripts(project_files),
        *(command for command in declarations.test_commands if command not in declared_pytest),
    ]

    plain_pytest = []
    if own_tests or (_configures_pytest(project_files) and not separate and _may_have_tests(project_files)):
        ignored = [f"--ignore={inner.removeprefix(folder).rstrip('/')}" for inner in separate]
        variables = declarations.variables if declared_pytest else {}
        plain_pytest.append(as_text(SimpleCommand([*_PYTEST, *ignored], variables)))
    if separate and not own_tests:
        return

    widening = [command for command in declared_pytest if any(flag in command for flag in _WIDENING_FLAGS)]
    pytest_commands = [*widening[:1], *plain_pytest, *declared_pytest]
    if declared_pytest or _configures_pytest(project_files) or _has_pytest_tests(project_files):
        yield from [*pytest_commands, *other_runners]
    else:
        yield from [*other_runners, *pytest_commands]


def _own_scripts(files: TreeFiles) -> Iterator[str]:
    for path in filter(TEST_SCRIPT.fullmatch, files.entries):
        yield f"python3 {path}"
    if "DJANGO_SETTINGS_MODULE" in (files.text("manage.py") or ""):
        yield "python3 manage.py test"


def _configures_pytest(files: TreeFiles) -> bool:
    return any(path in files.entries and sign in (files.text(path) or "") for path, sign in _PYTEST_SECTIONS.items())


def _may_have_tests(files: TreeFiles) -> bool:
    """For tests whose files have other names than the usual ones."""
    return "pytest.ini" in files.entries or bool(files.paths_containing(["def test"], ["*.py"]))


def _has_pytest_tests(files: TreeFiles) -> bool:
    """Another runner would pass over tests that are plain functions."""
    pattern = r"^(import pytest|from pytest |(async )?def test_\w*\(\))"
    return bool(files.git("grep", "-lIE", pattern, files.tree, "--", "*test*.py", ok=(0, 1)))
