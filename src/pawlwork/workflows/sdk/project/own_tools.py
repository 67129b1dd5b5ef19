"""Finds the installer, linter, formatter and tests that an SDK uses, where they differ from its language's profile."""

import configparser
import re
import tomllib
from contextlib import suppress
from pathlib import PurePosixPath
from typing import Any

from pawlwork.toolchains.globs import match_globs
from pawlwork.toolchains.languages.node.managers import LOCK_FILES, install_command, package_manager
from pawlwork.toolchains.languages.node.manifest import read_manifest
from pawlwork.workflows.sdk.openapi.description import ApiDescription, normalize_name
from pawlwork.workspace.git.tree_files import TreeFiles

_Overrides = dict[str, str | list[str]]

_SCRIPT_FILES = ["tox.ini", "Makefile", "justfile", "scripts/*", ".github/workflows/*"]
_REQUIREMENT_FILES = [
    "requirements*dev*.txt",
    "requirements*test*.txt",
    "dev-requirements.txt",
    "test-requirements.txt",
]
_DEVELOPMENT_GROUPS = ("dev", "test", "tests", "testing")
# The commands that only check, each with the plain arguments that follow it.
_PYTHON_LINTERS = re.compile(
    r"(?m)(?:^|run:?|-m)[ \t@]*((ruff check|ruff format(?= .*--check)|flake8|black(?= .*--check))(?: +[\w./=,-]+)+) *$"
)
_OTHER_LINT_SCRIPTS = ("check", "format:check", "check:format", "check-format", "fmt:check", "prettier:check")


def own_tools(language: str, files: TreeFiles, description: ApiDescription) -> _Overrides:
    """Returns keys for the SDK's table in the settings. `files` has the SDK's folder as its root."""
    overrides: _Overrides = {}
    if language == "python":
        overrides = _python_tools(files)
    elif language == "typescript":
        overrides = _node_tools(files)
    pages = {normalize_name(PurePosixPath(path).stem) for path in match_globs(files.entries, ["docs/*.md"])}
    if not any(normalize_name(operation.name) in pages for operation in description.operations):
        overrides["docs"] = ""
    return overrides


def _python_tools(files: TreeFiles) -> _Overrides:
    linters = _python_linters(files)
    packages = _development_packages(files)
    programs = {command.split()[0] for command in linters}
    packages += sorted(programs - {"ruff"})  # The profile installs ruff.
    overrides: _Overrides = {}
    if linters != ["ruff check ."]:
        overrides["lint"] = " && ".join(f'"{{cache}}"/venv/bin/{command}' for command in linters)
    if packages:
        overrides["packages"] = list(dict.fromkeys(packages))
    return overrides


def _python_linters(files: TreeFiles) -> list[str]:
    """The commands as the project's scripts have them, else those that it has settings for."""
    commands: dict[str, str] = {}
    for path in match_globs(files.entries, _SCRIPT_FILES):
        for command, program in _PYTHON_LINTERS.findall(files.text(path) or ""):
            if "--fix" not in command and "--exit-zero" not in command:
                commands.setdefault(program, command)
    if commands:
        return list(commands.values())
    if "[tool.ruff" in (files.text("pyproject.toml") or "") or match_globs(files.entries, ["ruff.toml", ".ruff.toml"]):
        return ["ruff check ."]
    if any("[flake8]" in (files.text(path) or "") for path in (".flake8", "setup.cfg", "tox.ini")):
        return ["flake8"]
    return []


def _development_packages(files: TreeFiles) -> list[str]:
    packages = [f"--requirement={path}" for path in match_globs(files.entries, _REQUIREMENT_FILES) if "/" not in path]
    manifest: dict[str, Any] = {}
    with suppress(tomllib.TOMLDecodeError):
        manifest = tomllib.loads(files.text("pyproject.toml") or "")
    for groups in (manifest.get("dependency-groups", {}), manifest.get("project", {}).get("optional-dependencies", {})):
        for name in _DEVELOPMENT_GROUPS:
            packages += [entry for entry in groups.get(name, []) if isinstance(entry, str)]
    tool = manifest.get("tool", {})
    packages += tool.get("uv", {}).get("dev-dependencies", [])
    packages += tool.get("hatch", {}).get("envs", {}).get("hatch-test", {}).get("extra-dependencies", [])
    return packages + _tox_packages(files)


def _tox_packages(files: TreeFiles) -> list[str]:
    """The packages of the environments that run pytest."""
    parser = configparser.ConfigParser(interpolation=None)
    with suppress(configparser.Error):
        parser.read_string(files.text("tox.ini") or "")
    packages = []
    for section in parser.values():
        if "pytest" in section.get("commands", ""):
            packages += re.findall(r"(?m)^\w[\w.\[\]<>=~,-]*$", section.get("deps", ""))
    return packages


def _node_tools(files: TreeFiles) -> _Overrides:
    manager = package_manager(files).name
    scripts = read_manifest(files).get("scripts") or {}
    linters = [f"{manager} run {name}" for name in ("lint", *_OTHER_LINT_SCRIPTS) if name in scripts]
    overrides: _Overrides = {}
    if manager != "npm":
        overrides["setup"] = install_command(files)
        overrides["manifests"] = ["package.json", *(path for path in LOCK_FILES if path in files.entries)]
        overrides["build"] = f"{manager} run build"
        overrides["test"] = f"{manager} run test"
    if manager != "npm" or any(name in scripts for name in _OTHER_LINT_SCRIPTS):
        overrides["lint"] = " && ".join(linters)
    if "build" not in scripts:
        overrides["build"] = "node_modules/.bin/tsc"
    return overrides
