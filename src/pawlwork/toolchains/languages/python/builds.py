"""What an editable install leaves among a project's sources. git ignores it, so a clean tree lacks it."""

import posixpath
import re
from pathlib import Path

from pawlwork.toolchains.detection import match_globs
from pawlwork.workspace.filesystem import is_inside
from pawlwork.workspace.git.repository import TreeFiles

# The settings of setuptools-scm, hatch-vcs and pdm-backend.
_VERSION_FILE = re.compile(r"""\b(?:version[-_]file|write_to)["']?\s*[=:]\s*["']([\w./-]+\.py)["']""")
_NATIVE_SOURCES = ["*.c", "*.cc", "*.cpp", "*.pyx", "*.rs"]


def version_files(files: TreeFiles, base: TreeFiles, checkout: Path) -> list[str]:
    """The base must name them too, or a change could ask for any of the user's ignored files."""
    named = _named_version_files(files)
    if named and base.tree != files.tree:
        agreed = _named_version_files(base)
        named = [path for path in named if path in agreed]
    generated = [path for path in named if path not in files.entries and path not in base.entries]
    return [path for path in generated if is_inside(checkout / path, checkout) and (checkout / path).is_file()]


def _named_version_files(files: TreeFiles) -> list[str]:
    texts = (files.text(manifest) or "" for manifest in ("pyproject.toml", "setup.py"))
    paths = (posixpath.normpath(path) for text in texts for path in _VERSION_FILE.findall(text))
    return [path for path in dict.fromkeys(paths) if not path.startswith(("/", "../"))]


def has_extensions(files: TreeFiles, checkout: Path) -> bool:
    """Whether the user has compiled some in place. Theirs are not copied, since a change to the source must count."""
    if not match_globs(files.entries, ["pyproject.toml", "setup.py"]):
        return False
    packages = (Path(path).parent for path in files.entries if path.endswith("/__init__.py"))
    built = (folder / file.name for folder in packages for file in (checkout / folder).glob("*.so"))
    return any(str(path) not in files.entries for path in built) and bool(match_globs(files.entries, _NATIVE_SOURCES))
