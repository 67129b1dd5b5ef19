"""Reads which packages a manifest asks for."""

import json
import re
import tomllib
from collections.abc import Callable, Iterable, Iterator
from pathlib import PurePosixPath
from typing import Any

from pawlwork.gate.verdict import Dependency
from pawlwork.toolchains.detection import all_languages, language_named, match_globs
from pawlwork.workspace.git.repository import TreeFiles

Pairs = Iterable[tuple[str, str]]
_REQUIREMENT = re.compile(r"\s*([A-Za-z0-9][\w.-]*)(?![\w.+:/-])\s*(.*?)(?:\s+(?:#|--hash|\\$).*)?\s*")
_NOT_THE_PROJECTS = re.compile(r"(^|/)(node_modules|test[-_]?data|fixtures|vendor)/")


def changed_dependencies(old: TreeFiles, new: TreeFiles, language: str | None = None) -> list[Dependency]:
    """What `new` asks for and `old` does not, or does in another version."""
    globs = [glob for each in all_languages() if language in (None, each.name) for glob in each.manifests]
    manifests = match_globs(new.entries, globs) if old.tree != new.tree else []
    found = []
    for path in manifests:
        if old.entries.get(path) != new.entries[path] and not _NOT_THE_PROJECTS.search(path):
            before = declared_in(path, old.text(path))
            asked = declared_in(path, new.text(path)).items()
            news = [(name, version) for name, version in asked if before.get(name) != version]
            found += [Dependency(name=name, version=now, was=before.get(name), manifest=path) for name, now in news]
    return found


def declared_package_names(files: TreeFiles, language: str) -> set[str]:
    manifests = match_globs(files.entries, language_named(language).manifests)
    own = [path for path in manifests if not _NOT_THE_PROJECTS.search(path)]
    return {name for path in own for name in declared_in(path, files.text(path))}


def declared_in(path: str, text: str | None) -> dict[str, str]:
    """Each package's version as written, by name. Nothing if the file does not parse: its own tool will say why."""
    name = PurePosixPath(path).name
    read = _READERS.get(name, _requirements_file if name.endswith(".txt") else None)
    try:
        return {name: version for name, version in read(text) if "\0" not in name + version} if read and text else {}
    except (ValueError, TypeError, AttributeError, RecursionError):
        return {}


def parse_requirement(requirement: object) -> tuple[str, str] | None:
    """Of a Python requirement: the name, and all that follows it."""
    match = _REQUIREMENT.fullmatch(requirement) if isinstance(requirement, str) else None
    return (match[1], match[2]) if match else None


def table_at(table: Any, *keys: str) -> dict[str, Any]:
    for key in keys:
        table = table.get(key) if isinstance(table, dict) else None
    return table if isinstance(table, dict) else {}


def _requirements(lines: Iterable[object]) -> Pairs:
    return filter(None, map(parse_requirement, lines))


def _requirements_file(text: str) -> Pairs:
    return _requirements(text.splitlines())


def _versions(table: dict[str, Any]) -> Iterator[tuple[str, str]]:
    for name, asked in table.items():
        sources = [asked.get(key) for key in ("version", "git", "path")] if isinstance(asked, dict) else [asked]
        yield name, str(next(filter(None, sources), ""))


def _pyproject(text: str) -> Pairs:
    table = tomllib.loads(text)
    poetry, project = table_at(table, "tool", "poetry"), table_at(table, "project")
    groups = [*table_at(table, "dependency-groups").values(), *table_at(project, "optional-dependencies").values()]
    yield from _requirements(each for group in [*groups, project.get("dependencies", [])] for each in group)
    for group in [*table_at(poetry, "group").values(), poetry]:
        yield from (pair for pair in _versions(table_at(group, "dependencies")) if pair[0] != "python")


def _setup_py(text: str) -> Pairs:
    listed = re.findall(r"""install_requires\s*=\s*\[((?:"[^"]*"|'[^']*'|[^]"'])*)""", text)
    return _requirements(match[2] for match in re.finditer(r"""(["'])(.*?)\1""", "".join(listed)))


def _setup_cfg(text: str) -> Pairs:
    return _requirements_file("".join(re.findall(r"(?m)^install_requires\s*=(.*(?:\n[ \t]+.*)*)", text)))


def _package(text: str) -> Pairs:
    table = json.loads(text)
    kinds = ("devDependencies", "optionalDependencies", "dependencies")
    return [pair for kind in kinds for pair in _versions(table_at(table, kind))]


def _cargo(text: str) -> Pairs:
    table = tomllib.loads(text)
    holders = [table, table_at(table, "workspace"), *table_at(table, "target").values()]
    kinds = ("dev-dependencies", "build-dependencies", "dependencies")
    return [pair for holder in holders for kind in kinds for pair in _versions(table_at(holder, kind))]


def _go_mod(text: str) -> Pairs:
    return re.findall(r"(?m)^(?:require)?[ \t]+(\S+\.\S+) (v\S+)[ \t]*(?://.*)?$", text)


def _pom(text: str) -> Pairs:
    for block in text.split("<dependency>")[1:]:
        fields = dict(reversed(re.findall(r"<(\w+)>\s*([^<\s]*)\s*</", block.partition("</dependency>")[0])))
        yield f"{fields.get('groupId')}:{fields.get('artifactId')}", fields.get("version", "")


_READERS: dict[str, Callable[[str], Pairs]] = {
    "pyproject.toml": _pyproject,
    "setup.py": _setup_py,
    "setup.cfg": _setup_cfg,
    "package.json": _package,
    "Cargo.toml": _cargo,
    "go.mod": _go_mod,
    "pom.xml": _pom,
}
