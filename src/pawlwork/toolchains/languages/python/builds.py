"""What an editable install leaves among a project's sources. git ignores those files, so a clean tree lacks them."""

import posixpath
import re
from pathlib import Path

from pawlwork.toolchains.globs import match_globs
from pawlwork.workspace.filesystem import is_inside
from pawlwork.workspace.git.tree_files import TreeFiles

_BUILD_MANIFESTS = ("pyproject.toml", "setup.py")
# The settings of setuptools-scm, hatch-vcs and pdm-backend.
_VERSION_FILE = re.compile(r"""\b(?:version[-_]file|write_to)["']?\s*[=:]\s*["']([\w./-]+\.py)["']""")
_NATIVE_SOURCES = ["*.c", "*.cc", "*.cpp", "*.pyx", "*.rs"]


def version_files(files: TreeFiles, base: TreeFiles, checkout: Path) -> list[str]:
    """The generated version files that the checkout has.

    The base must name them too, or a change could ask for any of the user's ignored files.
    """
    named = named_version_files(files)
    if named and base.tree != files.tree:
        named_by_base = named_version_files(base)
        named = [path for path in named if path in named_by_base]
    generated = []
    for path in named:
        if path in files.entries or path in base.entries:
            continue
        if is_inside(checkout / path, checkout) and (checkout / path).is_file():
            generated.append(path)
    return generated


def named_version_files(files: TreeFiles) -> list[str]:
    paths = []
    for manifest in _BUILD_MANIFESTS:
        for written in _VERSION_FILE.findall(files.text(manifest) or ""):
            path = posixpath.normpath(written)
            if path not in paths and not path.startswith(("/", "../")):
                paths.append(path)
    return paths


def has_extensions(files: TreeFiles, checkout: Path) -> bool:
    """Whether the user has compiled extension modules in place.

    Those are built anew and never copied, since a change to their source must take effect.
    """
    if not match_globs(files.entries, _BUILD_MANIFESTS):
        return False
    return _has_untracked_library(files, checkout) and bool(match_globs(files.entries, _NATIVE_SOURCES))


def _has_untracked_library(files: TreeFiles, checkout: Path) -> bool:
    for path in files.entries:
        if not path.endswith("/__init__.py"):
            continue
        package = Path(path).parent
        for library in (checkout / package).glob("*.so"):
            if str(package / library.name) not in files.entries:
                return True
    return False
