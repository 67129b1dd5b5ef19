"""Files that hold both a project's dependencies and its runners' settings, and how to take the two apart."""

import json
import re
import tomllib
from collections.abc import Callable
from pathlib import PurePosixPath
from typing import Any

import tomlkit

_PACKAGE_KEYS = "scripts jest vitest mocha ava tap nyc c8 babel config workspaces eslintConfig eslintIgnore prettier"
_PYTHON_TOOLS = "pytest coverage tox ruff mypy pyright basedpyright ty pylint flake8 black isort"
_CARGO_KEYS = "test lints profile package.autotests lib.test lib.doctest lib.harness workspace.lints"
_CARGO_KEYS += " workspace.default-members workspace.exclude"
_SETUP_CFG_SECTION = re.compile(r"(?ms)^\[(?:tool:pytest|mypy|flake8|coverage|pycodestyle|pylint|isort).*?(?=^\[|\Z)")
# Not those of a plugin or of dependencyManagement, which are closed at once.
_POM_DEPENDENCIES = re.compile(r"(?s)<dependencies>(?:(?!</dependencies>).)*</dependencies>(?!\s*</(?:plugin|dep))")
_POM_SETTINGS = re.compile(r"(?s)<(build|properties|profiles|modules|packaging)>.*?</\1>")


def is_manifest(path: str) -> bool:
    return PurePosixPath(path).name in _MERGERS


def with_settings_of(path: str, donor: str, manifest: str) -> str | None:
    """`manifest` with the runners' settings of `donor`. None if they are the same already."""
    try:
        return _MERGERS[PurePosixPath(path).name](donor, manifest)
    except (ValueError, TypeError, AttributeError, RecursionError):
        return donor or None  # The checks will say what is wrong with it.


def _graft(donor: Any, table: Any, keys: list[str]) -> bool:
    """Copy these dotted keys into `table`, and tell whether that changed it."""
    changed = False
    for *parents, last in (key.split(".") for key in keys):
        theirs, ours = donor, table
        for parent in parents:
            theirs, ours = (
                theirs.get(parent, {}),
                ours.setdefault(parent, {}) if parent in theirs else ours.get(parent, {}),
            )
        if theirs.get(last) != ours.get(last):
            changed = True
            ours.pop(last, None)
            ours.update({last: theirs[last]} if last in theirs else {})
    return changed


def _package(donor: str, manifest: str) -> str | None:
    table = json.loads(manifest)
    return json.dumps(table, indent=2) if _graft(json.loads(donor or "{}"), table, _PACKAGE_KEYS.split()) else None


def _toml(keys: list[str]) -> Callable[[str, str], str | None]:
    def merge(donor: str, manifest: str) -> str | None:
        table = tomllib.loads(manifest)
        return tomlkit.dumps(table) if _graft(tomllib.loads(donor), table, keys) else None

    return merge


def _setup_cfg(donor: str, manifest: str) -> str | None:
    theirs, ours = ("\n".join(_SETUP_CFG_SECTION.findall(text)) for text in (donor, manifest))
    return None if theirs.split() == ours.split() else f"{_SETUP_CFG_SECTION.sub('', manifest)}\n{theirs}"


def _pom(donor: str, manifest: str) -> str | None:
    theirs, ours = ([match[0].split() for match in _POM_SETTINGS.finditer(text)] for text in (donor, manifest))
    if theirs == ours or not donor:
        return None
    wanted = _POM_DEPENDENCIES.search(manifest)
    before, _, after = _POM_DEPENDENCIES.sub("", donor, 1).rpartition("</project>")
    return f"{before}{wanted[0] if wanted else ''}</project>{after}"


_MERGERS = {
    "package.json": _package,
    "pyproject.toml": _toml([*(f"tool.{name}" for name in _PYTHON_TOOLS.split()), "project.entry-points.pytest11"]),
    "Cargo.toml": _toml(_CARGO_KEYS.split()),
    "setup.cfg": _setup_cfg,
    "pom.xml": _pom,
}
