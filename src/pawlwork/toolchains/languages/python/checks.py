"""The commands that may test a Python project, the likeliest first."""

import posixpath
import re
from collections.abc import Iterator, Sequence

from pawlwork.toolchains.detection import files_in
from pawlwork.toolchains.globs import any_path_matches
from pawlwork.toolchains.languages.python import layout
from pawlwork.toolchains.languages.python.declarations import TEST_SCRIPT, as_text, read_declarations
from pawlwork.workspace.git.tree_files import TreeFiles
from pawlwork.workspace.shell_words import SimpleCommand, simple_commands

_PYTEST = ["python3", "-m", "pytest", "-q"]
_PYTEST_SECTIONS = {
    "pytest.ini": "",
    "pyproject.toml": "[tool.pytest",
    "setup.cfg": "[tool:pytest]",
    "tox.ini": "[pytest]",
}
# With these flags pytest runs tests that it would not find by itself.
_WIDENING_FLAG = re.compile(r" --(doctest|pyargs|ds)\b")
_RUNNER_WORDS = ("pytest", "unittest", "discover", "django", "test")


def candidate_checks(folder: str, files: TreeFiles) -> Iterator[str]:
    """Plain pytest comes before the project's own calls of it, since those often run only a part of the tests."""
    project_files = files_in(files, folder)
    if not project_files:
        return
    separate = tuple(layout.separately_tested(folder, files))
    own_tests = [path for path in layout.test_files_in(folder, files) if not path.startswith(separate)]
    if separate and not own_tests:
        return
    test_paths = [path.removeprefix(folder) for path in own_tests]
    declarations = read_declarations(project_files)
    declared_pytest = [command for command in declarations.test_commands if "-m pytest" in command]
    other_runners = [command for command in declarations.test_commands if command not in declared_pytest]
    complete = [command for command in declarations.test_commands if _reaches_all(command, test_paths)]

    pytest_commands = [command for command in declared_pytest if command in complete and _WIDENING_FLAG.search(command)]
    if _has_tests(own_tests, project_files):
        ignored = [f"--ignore={inner.removeprefix(folder).rstrip('/')}" for inner in separate]
        variables = declarations.variables if declared_pytest else {}
        pytest_commands.append(as_text(SimpleCommand([*_PYTEST, *ignored], variables)))
    pytest_commands += declared_pytest

    if not declared_pytest and not _configures_pytest(project_files):
        yield from _own_scripts(project_files)
        if not _has_pytest_tests(project_files):
            yield from (command for command in other_runners if command in complete)
    yield from [*pytest_commands, *_own_scripts(project_files), *other_runners]


def _reaches_all(command: str, test_paths: Sequence[str]) -> bool:
    """Whether it names no folder, file or module of tests, or names enough of them to hold every test file."""
    reached: set[str] = set()
    for words in simple_commands(command):
        arguments = [word for word in words[2:] if not word.startswith("-") and word not in _RUNNER_WORDS]
        if not arguments:
            return True
        for argument in arguments:
            places = (f"{posixpath.normpath(argument)}/", f"{argument.replace('.', '/')}/")
            reached.update(path for path in test_paths if argument == "." or f"{path}/".startswith(places))
    return reached.issuperset(test_paths)


def _has_tests(own_tests: Sequence[str], files: TreeFiles) -> bool:
    """In a repository without a Python manifest, a file such as `test_connection.py` is often just a script."""
    has_manifest = any(marker in files.entries for marker in layout.MARKERS)
    if "pytest.ini" in files.entries or (own_tests and has_manifest):
        return True
    if not own_tests and not _configures_pytest(files):
        return False
    return bool(files.paths_containing(["def test", "unittest", "pytest"], ["*.py"]))


def _own_scripts(files: TreeFiles) -> Iterator[str]:
    for path in filter(TEST_SCRIPT.fullmatch, files.entries):
        yield f"python3 {path}"
    if "DJANGO_SETTINGS_MODULE" in (files.text("manage.py") or ""):
        yield "python3 manage.py test"


def _configures_pytest(files: TreeFiles) -> bool:
    if any_path_matches(files.entries, ["conftest.py", "*/conftest.py"]):
        return True
    return any(path in files.entries and sign in (files.text(path) or "") for path, sign in _PYTEST_SECTIONS.items())


def _has_pytest_tests(files: TreeFiles) -> bool:
    """Another runner would pass over tests that are plain functions."""
    pattern = r"^(import pytest|from pytest |(async )?def test_\w*\(\))"
    return bool(files.git("grep", "-lIE", pattern, files.tree, "--", "*test*.py", ok=(0, 1)))
