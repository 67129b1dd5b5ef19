"""What the user's checkout holds beside its tracked files, apart from packages, caches and an editor's litter."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

from pawlwork.toolchains.detection import third_party_paths
from pawlwork.workspace.git.repository import Repository

_LITTER = re.compile(
    r"(^|/)(\.(idea|vscode|claude|codex|cursor|gradle|tox|nox|hypothesis|nyc_output|cache|\w+_cache|eggs|venv|direnv)"
    r"|venv|node_modules|__pycache__|target|htmlcov|coverage|\.DS_Store|[^/]*\.egg-info)(/|$)"
    r"|(^|/)(\.coverage[^/]*|coverage\.\w+|\.aider[^/]*|\.eslintcache)$|\.(pyc|log|sw[op]|orig|rej|tsbuildinfo)$|~$"
)
_BUILD_OUTPUT = re.compile(r"(^|/)(dist|build|_build|lib|out|bin|\.next)$|\.(so|node|a|o|jar|wasm)$")


def ignored_paths(repository: Repository) -> list[str]:
    """A folder that is ignored whole stands for all in it."""
    paths = repository.checkout.records("ls-files", "--others", "--ignored", "--exclude-standard", "--directory")
    return _without_litter(paths)


def uncommitted_paths(repository: Repository) -> list[str]:
    """Those that git neither tracks nor ignores."""
    paths = repository.checkout.records("ls-files", "--others", "--exclude-standard", "--directory")
    return _without_litter(paths)


def is_build_output(path: str) -> bool:
    return bool(_BUILD_OUTPUT.search(path))


def files_under(root: Path, path: str) -> Iterator[str]:
    """The plain files at `path` or below it. No link to a folder inside it is followed."""
    if (root / path).is_file():
        yield path
    for folder, inner, names in os.walk(root / path):
        inner[:] = [name for name in inner if name != ".git" and not _LITTER.search(name)]
        for name in names:
            file = Path(folder, name)
            if file.is_file() and not _LITTER.search(name):
                yield str(file.relative_to(root))


def _without_litter(listed: list[str]) -> list[str]:
    """git also lists a folder in which all files happen to be ignored, and then those files."""
    parents = {str(parent) for path in listed for parent in Path(path).parents}
    paths = [path.rstrip("/") for path in listed if not _LITTER.search(path)]
    unwanted = parents.union(third_party_paths(paths))
    return [path for path in paths if path not in unwanted]
