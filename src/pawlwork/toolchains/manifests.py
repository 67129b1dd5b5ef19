"""Reads the dependencies that manifests declare, and separates them from the settings of runners and linters."""

import json
import re
import tomllib
from collections.abc import Callable
from contextlib import suppress
from fnmatch import fnmatchcase
from pathlib import PurePosixPath
from typing import NamedTuple
from xml.etree import ElementTree

from pawlwork.toolchains.discovery import all_languages, all_runners
from pawlwork.toolchains.globs import match_globs
from pawlwork.toolchains.profiles import ManifestFormat
from pawlwork.workspace.git.tree_files import TreeFiles

_FOREIGN_FOLDER = re.compile(r"(^|/)(node_modules|test[-_]?data|fixtures|vendor)/")
_PARSE_ERRORS = (ValueError, TypeError, AttributeError, RecursionError, ElementTree.ParseError)


class PackageChange(NamedTuple):
    name: str
    version: str
    old_version: str | None
    manifest: str


def manifest_globs(language_name: str | None = None) -> list[str]:
    """The globs for the manifests and lock files of one language, or of all."""
    globs: list[str] = []
    for language in all_languages():
        if language_name in (None, language.name):
            globs += language.manifests
    return globs


def changed_packages(old: TreeFiles, new: TreeFiles, language_name: str | None = None) -> list[PackageChange]:
    """The packages that `new` asks for and that `old` lacks, or has in another version."""
    if old.tree == new.tree:
        return []
    changes = []
    for path in _own_manifests(new, language_name):
        if old.entries.get(path) == new.entries[path]:
            continue
        old_versions = declared_in(path, old.text(path))
        for name, version in declared_in(path, new.text(path)).items():
            if old_versions.get(name) != version:
                changes.append(PackageChange(name, version, old_versions.get(name), path))
    return changes


def declared_package_names(files: TreeFiles, language_name: str) -> set[str]:
    names: set[str] = set()
    for path in _own_manifests(files, language_name):
        names.update(declared_in(path, files.text(path)))
    return names


def declared_in(path: str, text: str | None) -> dict[str, str]:
    """Each package's version as written, by name. It is empty if the file does not parse: its own tool will say why."""
    manifest_format = _format_of(path)
    if not manifest_format or not text:
        return {}
    try:
        packages = manifest_format.read_dependencies(text)
        return {name: version for name, version in packages if "\0" not in name + version}
    except _PARSE_ERRORS:
        return {}


def install_inputs(path: str, files: TreeFiles) -> object:
    """What an install depends on in this manifest. A linter's settings, for example, are no reason to install again."""
    manifest_format = _format_of(path)
    if manifest_format and manifest_format.install_inputs:
        with suppress(*_PARSE_ERRORS):
            return manifest_format.install_inputs(files.text(path) or files.entries[path].hash)
    return files.entries[path].hash


def holds_settings(path: str) -> bool:
    """Whether it is a manifest that can hold both dependencies and the settings of runners and linters."""
    manifest_format = _format_of(path)
    return bool(manifest_format and manifest_format.copy_settings)


def differ_only_in_layout(path: str, before: str, after: str) -> bool:
    """Whether two texts of a manifest say the same. Some builds sort and indent their own."""
    parsers: dict[str, Callable[[str], object]]
    parsers = {".json": json.loads, ".toml": tomllib.loads, ".xml": _parse_unordered_xml}
    parse = parsers.get(PurePosixPath(path).suffix)
    if not parse:
        return False
    try:
        return parse(before) == parse(after)
    except _PARSE_ERRORS:
        return False


def with_settings_of(path: str, donor: str, manifest: str) -> str | None:
    """`manifest` with the runners' and linters' settings of `donor`. None if they are the same already."""
    manifest_format = _format_of(path)
    if not manifest_format or not manifest_format.copy_settings:
        raise KeyError(f"{path} holds no settings")
    keys = list(manifest_format.setting_keys)
    for runner in all_runners():
        keys += runner.manifest_keys.get(manifest_format.name, ())
    try:
        return manifest_format.copy_settings(donor, manifest, keys)
    except _PARSE_ERRORS:
        return donor or None  # The checks will say what is wrong with it.


def _parse_unordered_xml(text: str) -> str:
    def describe(element: ElementTree.Element) -> str:
        children = sorted(describe(child) for child in element)
        own_parts = (element.tag, sorted(element.items()), (element.text or "").strip())
        return f"{own_parts}({''.join(children)})"

    return describe(ElementTree.fromstring(text))


def _own_manifests(files: TreeFiles, language_name: str | None) -> list[str]:
    paths = match_globs(files.entries, manifest_globs(language_name))
    return [path for path in paths if not _FOREIGN_FOLDER.search(path)]


def _format_of(path: str) -> ManifestFormat | None:
    """The longest name is the most exact: `CMakeLists.txt` is no list of requirements."""
    name = PurePosixPath(path).name
    matching = []
    for language in all_languages():
        matching += [candidate for candidate in language.manifest_formats if fnmatchcase(name, candidate.name)]
    return max(matching, key=lambda candidate: len(candidate.name), default=None)
