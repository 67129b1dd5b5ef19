"""Chooses the Python for a new environment, by the project's `.python-version` and `requires-python`."""

import os
import re
from pathlib import Path
from typing import NamedTuple

from packaging.specifiers import InvalidSpecifier, SpecifierSet
from packaging.version import Version

from pawlwork.toolchains.host_programs import program_output
from pawlwork.toolchains.languages.python.requirements import Pyproject
from pawlwork.workspace.git.tree_files import TreeFiles

_DESCRIBE = "import sys; print('%d.%d.%d' % sys.version_info[:3], sys.executable)"
_INSTALLATIONS = ["~/.pyenv/versions", "~/.local/share/uv/python", "~/.local/share/mise/installs/python"]


class Interpreter(NamedTuple):
    program: str = "python3"
    is_default: bool = True  # It is the `python3` on PATH.
    missing_version: str = ""  # What the project asks for, if the machine lacks it. `program` is then the nearest.


def choose_interpreter(files: TreeFiles) -> Interpreter:
    pin = re.match(r"\s*(3\.\d{1,2})\b", files.text(".python-version") or "")
    allowed = _allowed_versions(files)
    if not pin and not allowed:
        return Interpreter()
    default = _describe("python3")
    if not default:
        return Interpreter()

    wanted = SpecifierSet(f"=={pin[1]}.*") if pin else allowed
    exact = _first_matching(wanted, default)
    if exact:
        return Interpreter(exact, is_default=exact == default[1])
    nearest = _first_matching(allowed, default) or default[1]
    return Interpreter(nearest, is_default=nearest == default[1], missing_version=str(wanted))


def _allowed_versions(files: TreeFiles) -> SpecifierSet:
    try:
        return SpecifierSet(Pyproject(files).required_python)
    except InvalidSpecifier:
        return SpecifierSet()


def _first_matching(wanted: SpecifierSet, default: tuple[Version, str]) -> str | None:
    """The default if it will do, and otherwise the oldest that will, since packages lag behind new versions."""
    if default[0] in wanted:
        return default[1]
    for version, program in sorted(filter(None, map(_describe, _other_programs()))):
        if version in wanted:
            return program
    return None


def _other_programs() -> list[str]:
    programs: list[Path] = []
    for installations in _INSTALLATIONS:
        programs += Path(installations).expanduser().glob("*/bin/python3")
    for folder in map(Path, os.get_exec_path()):
        if folder.name == "shims":  # Most of pyenv's shims refuse to start, so its installations are used instead.
            programs += folder.parent.glob("versions/*/bin/python3")
        elif folder.is_absolute():
            programs += [*folder.glob("python3.[0-9]"), *folder.glob("python3.[0-9][0-9]")]
    return list(map(str, programs))


def _describe(program: str) -> tuple[Version, str] | None:
    version, _, path = program_output(program, "-I", "-S", "-c", _DESCRIBE).partition(" ")
    if not path:
        return None
    return Version(version), path
