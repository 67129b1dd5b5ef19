"""Reads Python's manifests and lock files."""

import re
import tomllib
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

from pawlwork.toolchains.profiles import ManifestFormat
from pawlwork.toolchains.tables import copy_toml_settings, package_versions, table_at
from pawlwork.workspace.git.tree_files import TreeFiles

LOCK_FILES = ("uv.lock", "poetry.lock")
TEST_GROUP = re.compile(r"(unit-?)?test(s|ing)?|dev(elop(ment)?)?")
TEST_REQUIREMENT_FILES = [
    "requirements[-_/]dev.txt",
    "requirements[-_/]test*.txt",
    "dev[-_]requirements.txt",
    "test[-_]requirements.txt",
    "tests/requirements.txt",
]
_REQUIREMENT = re.compile(r"\s*([A-Za-z0-9][\w.-]*)(?![\w.+:/-])\s*(.*?)(?:\s+(?:#|--hash|\\$).*)?\s*")
# uv and Poetry both write these lines in this form. Parsing a lock file as TOML can take a second.
_LOCKED = re.compile(r'^\[\[package]]\nname = "([\w.-]+)"\nversion = "([\w.!+-]+)"\n(?!source = \{ (?!registry))', re.M)
MAX_LOCK_BYTES = 20_000_000
_MAX_PINS = 1000  # They are part of a command line.
_TOOLS = ["coverage", "ruff", "mypy", "pyright", "basedpyright", "ty", "pylint", "flake8", "black", "isort"]
_SETUP_CFG_SECTIONS = ["mypy", "flake8", "coverage", "pycodestyle", "pylint", "isort"]


class PythonRequirement(NamedTuple):
    name: str
    constraint: str  # All that follows the name: extras, versions and markers.


def parse_requirement(requirement: object) -> PythonRequirement | None:
    if not isinstance(requirement, str):
        return None
    match = _REQUIREMENT.fullmatch(requirement)
    if not match:
        return None
    return PythonRequirement(match[1], match[2])


def normalize_name(name: str) -> str:
    return re.sub(r"[-_.]+", "_", name.strip().lower())


def unconditional_names(requirements: Iterable[object]) -> list[str]:
    """The packages' names. Those with an environment marker are left out, since they may rightly be absent."""
    names = []
    for requirement in requirements:
        match = re.match(r"\s*([A-Za-z0-9][\w.-]*)[^;]*$", str(requirement))
        if match:
            names.append(match[1])
    return list(dict.fromkeys(names))


def locked_versions(files: TreeFiles) -> list[str]:
    """The lock file as `name==version`, without packages that are locked at several versions."""
    text = files.text("uv.lock", MAX_LOCK_BYTES) or files.text("poetry.lock", MAX_LOCK_BYTES) or ""
    locked = _LOCKED.findall(text)
    counts = Counter(name for name, _ in locked)
    pins = [f"{name}=={version}" for name, version in locked if counts[name] == 1]
    return pins[:_MAX_PINS]


class Pyproject:
    """The requirements in a tree's `pyproject.toml`."""

    def __init__(self, files: TreeFiles) -> None:
        try:
            self._table = tomllib.loads(files.text("pyproject.toml") or "")
        except tomllib.TOMLDecodeError:
            self._table = {}  # The checks will show the error better than we can.

    def table(self, *keys: str) -> dict[str, Any]:
        return table_at(self._table, *keys)

    @property
    def name(self) -> str:
        return str(self.table("project").get("name") or self.table("tool", "poetry").get("name") or "")

    @property
    def required_python(self) -> str:
        """As a version specifier. Of Poetry's own forms, only the lower bound is kept."""
        for_poetry = re.match(r"[>=^~ ]*(3\.\d+)", str(self.table("tool", "poetry", "dependencies").get("python")))
        return str(self.table("project").get("requires-python") or (f">={for_poetry[1]}" if for_poetry else ""))

    @property
    def extra_names(self) -> list[str]:
        return [*self.table("project", "optional-dependencies"), *self.table("tool", "poetry", "extras")]

    @property
    def group_names(self) -> list[str]:
        return [*self.table("dependency-groups"), *self.table("tool", "poetry", "group")]

    @property
    def describes_a_package(self) -> bool:
        return "project" in self._table or "build-system" in self._table

    @property
    def test_extras(self) -> dict[str, Any]:
        extras = table_at(self._table, "project", "optional-dependencies")
        return {name: requirements for name, requirements in extras.items() if TEST_GROUP.fullmatch(name)}

    def test_extra_requirements(self) -> list[str]:
        requirements: list[str] = []
        for extra in self.test_extras.values():
            requirements += map(str, extra)
        return requirements

    def test_group_requirements(self, other_groups: Sequence[str] = ()) -> list[str]:
        pending = [name for name in self.group_names if TEST_GROUP.fullmatch(name) or name in other_groups]
        seen = set(pending)
        requirements = list(self.table("tool", "poetry", "dev-dependencies"))
        while pending:
            name = pending.pop(0)
            requirements += self.table("tool", "poetry", "group", name, "dependencies")
            group = self.table("dependency-groups").get(name)
            for entry in group if isinstance(group, list) else []:
                included = str(table_at(entry).get("include-group", ""))
                if isinstance(entry, str):
                    requirements.append(entry)
                elif included not in seen:
                    seen.add(included)
                    pending.append(included)
        return list(dict.fromkeys(requirements))

    def package_requirements(self) -> list[str]:
        """What installing the project with its test extras would bring."""
        requirements = list(map(str, table_at(self._table, "project").get("dependencies", [])))
        requirements += self.test_extra_requirements()
        for name in table_at(self._table, "tool", "poetry", "dependencies"):
            if name != "python":
                requirements.append(name)
        return requirements


def _parse_all(lines: Iterable[object]) -> Iterator[PythonRequirement]:
    for line in lines:
        requirement = parse_requirement(line)
        if requirement:
            yield requirement


def _read_requirements_file(text: str) -> Iterator[PythonRequirement]:
    return _parse_all(text.splitlines())


def _read_pyproject(text: str) -> Iterator[tuple[str, str]]:
    table = tomllib.loads(text)
    project = table_at(table, "project")
    requirement_lists = [
        *table_at(table, "dependency-groups").values(),
        *table_at(project, "optional-dependencies").values(),
        project.get("dependencies", []),
    ]
    for requirements in requirement_lists:
        yield from _parse_all(requirements)
    poetry = table_at(table, "tool", "poetry")
    yield from package_versions(table_at(poetry, "dev-dependencies"))
    for group in [*table_at(poetry, "group").values(), poetry]:
        for name, version in package_versions(table_at(group, "dependencies")):
            if name != "python":
                yield name, version


def _read_setup_py(text: str) -> Iterator[PythonRequirement]:
    lists = re.findall(r"""install_requires\s*=\s*\[((?:"[^"]*"|'[^']*'|[^]"'])*)""", text)
    strings = re.finditer(r"""(["'])(.*?)\1""", "".join(lists))
    return _parse_all(string[2] for string in strings)


def _read_setup_cfg(text: str) -> Iterator[PythonRequirement]:
    values = re.findall(r"(?m)^install_requires\s*=(.*(?:\n[ \t]+.*)*)", text)
    return _read_requirements_file("".join(values))


def _copy_setup_cfg_settings(donor: str, manifest: str, section_names: Sequence[str]) -> str | None:
    section = re.compile(rf"(?ms)^\[(?:{'|'.join(section_names)}).*?(?=^\[|\Z)")
    donor_settings = "\n".join(section.findall(donor))
    current_settings = "\n".join(section.findall(manifest))
    if donor_settings.split() == current_settings.split():
        return None
    return f"{section.sub('', manifest)}\n{donor_settings}"


def _install_inputs(text: str) -> object:
    table = tomllib.loads(text)
    for tool in [*_TOOLS, "pytest", "tox", "codespell", "towncrier"]:
        table_at(table, "tool").pop(tool, None)
    return {key: value for key, value in table.items() if value}


MANIFEST_FORMATS = [
    ManifestFormat(
        "pyproject.toml", _read_pyproject, copy_toml_settings, [f"tool.{tool}" for tool in _TOOLS], _install_inputs
    ),
    ManifestFormat("setup.py", _read_setup_py),
    ManifestFormat("setup.cfg", _read_setup_cfg, _copy_setup_cfg_settings, _SETUP_CFG_SECTIONS),
    ManifestFormat("*.txt", _read_requirements_file),
]
