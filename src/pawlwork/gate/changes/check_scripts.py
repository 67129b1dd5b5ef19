"""Finds the scripts that a check runs, directly or through task runners and other scripts."""

import posixpath
import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from pawlwork.gate.changes.change import Change
from pawlwork.gate.changes.syntax import language_of
from pawlwork.toolchains.commands import is_shell_script, names_a_runner, start_folders, task_scripts

_CHECK_SCRIPT_NAME = re.compile(
    r"(?i)(^|[/_.-])(run_?)?(tests?|checks?|verify|lint|ci|grade|smoke|accept(ance)?)([/_.-]|$)"
)
_WORD = re.compile(r"[\w./-]+")
_ASSERTION_LINE = re.compile(r"(?m)^.*\bassert.*$")
_READ_ONLY_COMMAND = re.compile(r"(?m)^[ \t@]*(\w*sh -n|shellcheck|ruff|mypy|flake8|grep|test) [^\n;&|]*")


class _Script(NamedTuple):
    """A command, a task or a shell script."""

    text: str
    folders: tuple[str, ...] = ("",)  # Where it may start.
    project: str = ""  # The folder of the file that defines its task.


class _ReachedFile(NamedTuple):
    name: str  # Its path in its project. A project that is called `lint` holds more than checks.
    shell_code: str  # As the base has it. Empty unless it is a shell script.


def find_check_scripts(change: Change, commands: Sequence[str]) -> list[str]:
    """The files that a check runs, and that check rather than being checked."""
    scripts = []
    for path, file in _files_reached_by(commands, change).items():
        if not language_of(path) and not file.shell_code:
            continue
        if _CHECK_SCRIPT_NAME.search(file.name) or names_a_runner(file.shell_code) or _lost_an_assertion(change, path):
            scripts.append(path)
    return scripts


def _files_reached_by(commands: Sequence[str], change: Change) -> dict[str, _ReachedFile]:
    pending = [_Script(command) for command in commands]
    followed: set[_Script] = set()
    reached: dict[str, _ReachedFile] = {}
    while pending:
        script = pending.pop(0)
        if script in followed:
            continue
        followed.add(script)

        folders = _folders_of(script)
        for folder in folders:
            for task in task_scripts(script.text, folder, change.old.files):
                pending.append(_Script(task.text, (task.folder,), task.folder))

        for path in _possible_paths(script.text, folders):
            exists = path in change.old.entries or path in change.new.files.entries
            if exists and path not in reached:
                text = change.text_before(path)
                shell_code = text if is_shell_script(path, text) else ""
                reached[path] = _ReachedFile(path.removeprefix(script.project), shell_code)
                pending.append(_Script(shell_code, folders, script.project))
    return reached


def _folders_of(script: _Script) -> tuple[str, ...]:
    """Those in which it starts, and those that it changes to."""
    folders = set()
    for start in script.folders:
        for step in start_folders(script.text):
            folder = f"{posixpath.normpath(start + step)}/".removeprefix("./")
            if not folder.startswith(("../", "/")):
                folders.add(folder)
    return tuple(sorted(folders))


def _possible_paths(text: str, folders: Sequence[str]) -> Iterator[str]:
    """A word may be a path or a Python module, relative to any of the folders."""
    for word in dict.fromkeys(_WORD.findall(_READ_ONLY_COMMAND.sub("", text))):
        path = word.removeprefix("/")  # The slash may follow a variable, as in `{toxinidir}/check.sh`.
        for folder in folders:
            yield posixpath.normpath(folder + path)
            yield folder + path.replace(".", "/") + ".py"


def _lost_an_assertion(change: Change, path: str) -> bool:
    """Whatever its name, such a script is no longer the check that it was."""
    old_assertions = _ASSERTION_LINE.findall(change.old.text(path))
    return any(line.strip() not in change.new.text(path) for line in old_assertions)
