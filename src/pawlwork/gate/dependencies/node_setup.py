"""Tells whether a Node project can borrow the checkout's packages."""

import shlex
from pathlib import Path

from pawlwork.gate.dependencies.manifest_diff import declared_in
from pawlwork.text import decode_with_lf
from pawlwork.toolchains.detection import language_named, match_globs
from pawlwork.workspace.git.repository import TreeFiles

_SAME_INSTALL = 5  # Seconds. npm writes the lock file after its record.


def module_folders(checkout: Path, files: TreeFiles) -> list[str]:
    folders = {str(Path(path).parent / "node_modules") for path in match_globs(files.entries, ["*package.json"])}
    present = [path for path in sorted(folders | {"node_modules"}) if (checkout / path).is_dir()]
    return [path for path in present if not match_globs(files.entries, [f"{path}/*"])]


def top_up(install: str, checkout: Path, files: TreeFiles, base: TreeFiles) -> str:
    """The command that brings a copy of the checkout's packages in line with this tree."""
    if _serves(checkout, files, base):
        return ""
    # `npm ci` would start by deleting the borrowed packages, which may be all that can be had.
    steps = [install.replace("npm ci", "npm install")] if install else []
    before = declared_in("package.json", base.text("package.json"))
    dropped = sorted(before.keys() - declared_in("package.json", files.text("package.json")).keys())
    if dropped:  # Without a lock file, npm leaves them there.
        steps.insert(0, shlex.join(["rm", "-rf", *(f"node_modules/{name}" for name in dropped)]))
    return " && ".join(steps)


def _serves(checkout: Path, files: TreeFiles, base: TreeFiles) -> bool:
    """Whether the checkout asks for what this tree does, and has installed it."""
    wanted = declared_in("package.json", files.text("package.json"))
    installed = [(checkout / "node_modules" / name).exists() for name in wanted]
    manifests = match_globs(files.entries, language_named("node").manifests)
    for path in (path for path in manifests if files.entries[path] != base.entries.get(path)):
        ours = _demands(path, files.text(path))
        # That a package of this name is there says nothing of its version, nor that one which was dropped is gone.
        if not declared_in(path, base.text(path)).items() <= declared_in(path, files.text(path)).items():
            return False
        if not path.endswith("package.json") and not _is_installed_since(checkout, path):
            return False
        if ours != _demands(path, base.text(path)) and (
            ours != _demands(path, _text(checkout / path)) or not all(installed)
        ):
            return False
    asked = declared_in("package.json", _text(checkout / "package.json"))
    # With none of them there, the folder was made by some other means, which are best left alone.
    return not any(installed) or (all(installed) and wanted.items() <= asked.items())


def _is_installed_since(checkout: Path, lock: str) -> bool:
    """Each manager leaves a record in node_modules as the last step of an install."""
    modules = (checkout / lock).parent / "node_modules"
    records = [modules / name for name in (".package-lock.json", ".modules.yaml", ".yarn-integrity", ".yarn-state.yml")]
    times = [record.stat().st_mtime for record in records if record.is_file()]
    return (checkout / lock).is_file() and max(times, default=0) >= (checkout / lock).stat().st_mtime - _SAME_INSTALL


def _demands(path: str, text: str | None) -> object:
    """A lock file that is too large to read is unlike any other."""
    return declared_in(path, text) if path.endswith("package.json") else text or object()


def _text(file: Path) -> str | None:
    return decode_with_lf(file.read_bytes()) if file.is_file() else None
