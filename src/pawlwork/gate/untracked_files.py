"""The untracked files in the user's checkout, apart from packages, caches and editors' files."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

from pawlwork.toolchains.detection import third_party_paths
from pawlwork.workspace.git.repository import Repository

_CLUTTER = re.compile(
    r"(^|/)(\.(idea|vscode|claude|codex|cursor|gradle|tox|nox|hypothesis|nyc_output|cache|\w+_cache|eggs|venv|direnv)"
    r"|venv|node_modules|__pycache__|target|htmlcov|coverage|\.DS_Store|[^/]*\.egg-info)(/|$)"
    r"|(^|/)(\.coverage[^/]*|coverage\.\w+|\.aider[^/]*|\.eslintcache)$|\.(pyc|log|sw[op]|orig|rej|tsbuildinfo)$|~$"
)
_BUILD_OUTPUT = re.compile(r"(^|/)(dist|build|_build|lib|out|bin|\.next)$|\.(so|node|a|o|jar|wasm)$")


def ignored_paths(repository: Repository) -> list[str]:
    """A folder that is ignored as a whole stands for all files in it."""
    paths = repository.checkout.records("ls-files", "--others", "--ignored", "--exclude-standard", "--directory")
    return _without_clutter(paths)


def uncommitted_paths(repository: Repository) -> list[str]:
    """The paths that git neither tracks nor ignores."""
    paths = repository.checkout.records("ls-files", "--others", "--exclude-standard", "--directory")
    return _without_clutter(paths)


def is_build_output(path: str) -> bool:
    return bool(_BUILD_OUTPUT.search(path))


def files_under(root: Path, path: str) -> Iterator[str]:
    """The regular files at `path` or below it. A link to a folder inside it is not followed."""
    if (root / path).is_file():
        yield path
    for folder, subfolders, names in os.walk(root / path):
        subfolders[:] = [name for name in subfolders if name != ".git" and not _CLUTTER.search(name)]
        for name in names:
            file = Path(folder, name)
            if file.is_file() and not _CLUTTER.search(name):
                yield str(file.relative_to(root))


def _without_clutter(listed: list[str]) -> list[str]:
    paths = [path.rstrip("/") for path in listed if not _CLUTTER.search(path)]
    unwanted = set(third_party_paths(paths))
    # git also lists a folder in which all files happen to be ignored, and then those files.
    for path in listed:
        unwanted.update(map(str, Path(path).parents))
    return [path for path in paths if path not in unwanted]
