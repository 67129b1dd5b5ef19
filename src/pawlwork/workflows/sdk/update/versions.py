"""Finds an SDK's version in its files, and steps it."""

import re
from collections.abc import Iterator, Mapping
from typing import Literal, NamedTuple

VersionStep = Literal["major", "minor", "patch"]

_NUMBER = r"(?P<version>\d+\.\d+\.\d+)"
_QUOTED = rf"""["']v?{_NUMBER}["']"""
_IN_TOML_TABLE = rf"(?m)^\[(?:project|package|tool\.poetry)\]\s*\n(?:(?!\[).*\n)*?version *= *{_QUOTED}"
# Where a version is stated, by paths in the SDK's folder. The first place that exists leads.
_PLACES = {
    r"pyproject\.toml|Cargo\.toml": _IN_TOML_TABLE,
    r"package\.json": rf'(?m)^(?:\t| {{2}}| {{4}})"version": *{_QUOTED}',
    r"pom\.xml": rf"(?s)\A(?:.*?</parent>|(?!.*<parent>))(?:(?!<dependenc|<build>).)*?<version>{_NUMBER}</version>",
    r"build\.gradle(\.kts)?|setup\.py": rf"(?m)^\s*version *=? *{_QUOTED}",
    r"gradle\.properties|setup\.cfg": rf"(?m)^version *= *{_NUMBER}\s*$",
    r"CMakeLists\.txt": rf"project\([^()]*\bVERSION +{_NUMBER}[\s)]",
    r"(src/)?\w+/(_?version|__init__)\.py": rf"(?m)^(?:__version__|VERSION)(?:: str)? *= *{_QUOTED}",
    r"\w+\.go|lib/[\w/]*version\.rb": rf"(?m)^\s*(?:const )?(?:[Vv]ersion|VERSION) *= *{_QUOTED}",
}
_PACKAGE_NAME = re.compile(r"""(?m)^\s*"?name"? *[:=] *["']([^"']+)""")
# A lock file repeats the version under the package's own name.
_LOCK_FILES = {
    "package-lock.json": "package.json",
    "Cargo.lock": "Cargo.toml",
    "uv.lock": "pyproject.toml",
}


class _Mention(NamedTuple):
    path: str
    match: re.Match[str]


def may_hold_version(path: str) -> bool:
    return path in _LOCK_FILES or any(re.fullmatch(pattern, path) for pattern in _PLACES)


def current_version(texts: Mapping[str, str]) -> str:
    """It is empty if no file states one of three numbers, as where git's tags hold it."""
    return next((mention.match["version"] for mention in _mentions(texts)), "")


def next_version(version: str, step: VersionStep) -> str:
    """Before 1.0, the minor number stands for breaking changes."""
    major, minor, patch = map(int, version.split("."))
    if step == "major" and major:
        return f"{major + 1}.0.0"
    if step != "patch":
        return f"{major}.{minor + 1}.0"
    return f"{major}.{minor}.{patch + 1}"


def with_version(texts: Mapping[str, str], old: str, new: str) -> dict[str, str]:
    """Returns the files that change."""
    edited: dict[str, str] = {}
    mentions = [*_mentions(texts), *_mentions_in_lock_files(texts)]
    for path, match in sorted(mentions, key=lambda mention: -mention.match.start("version")):
        if match["version"] == old:
            text = edited.get(path, texts[path])
            edited[path] = text[: match.start("version")] + new + text[match.end("version") :]
    return edited


def _mentions(texts: Mapping[str, str]) -> Iterator[_Mention]:
    for path_pattern, pattern in _PLACES.items():
        for path in sorted(texts):
            match = re.fullmatch(path_pattern, path) and re.search(pattern, texts[path])
            if match:
                yield _Mention(path, match)


def _mentions_in_lock_files(texts: Mapping[str, str]) -> Iterator[_Mention]:
    for lock_file, manifest in _LOCK_FILES.items():
        name = _PACKAGE_NAME.search(texts.get(manifest, ""))
        if name and lock_file in texts:
            entry = rf'name"? *[:=] *"{re.escape(name[1])}",?\s*"?version"? *[:=] *"{_NUMBER}"'
            yield from (_Mention(lock_file, match) for match in re.finditer(entry, texts[lock_file]))
