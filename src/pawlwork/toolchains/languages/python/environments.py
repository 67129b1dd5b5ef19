"""Finds the user's Python environment, and reads what is installed in it."""

import os
import re
import shutil
from collections.abc import Iterator
from pathlib import Path

from pawlwork.toolchains.globs import match_globs
from pawlwork.workspace.filesystem import remove_path
from pawlwork.workspace.git.tree_files import TreeFiles

VIRTUAL_ENVIRONMENTS = (".venv", "venv", "env")


def checkout_environment(checkout: Path) -> Path | None:
    for name in VIRTUAL_ENVIRONMENTS:
        folder = checkout / name
        if (folder / "pyvenv.cfg").is_file() and (folder / "bin/python").exists():
            return folder
    return None


def active_environment() -> Path | None:
    """The environment of the Python on PATH, which Poetry, conda and the like keep outside the checkout."""
    python = shutil.which("python3")
    if not python:
        return None
    return Path(python).parent.parent


def package_folders(checkout: Path) -> list[Path]:
    """The folders that change when a package is installed, in the checkout or for any Python on PATH."""
    checkout_programs = [checkout / name / "bin" for name in VIRTUAL_ENVIRONMENTS]
    folders = list(checkout_programs)
    for programs in [*map(Path, os.get_exec_path()), *checkout_programs]:
        folders += programs.parent.glob("lib/python3*/site-packages")
    return folders


def installed_versions(environment: Path) -> Iterator[tuple[str, str]]:
    """Each package's name, as its `.dist-info` folder spells it, with its version."""
    for record in environment.glob("lib/*/site-packages/*.dist-info"):
        name, _, version = record.stem.partition("-")
        yield name, version


def has_module(environment: Path, name: str) -> bool:
    return any(environment.glob(f"lib/*/site-packages/{name}"))


def sees_system_packages(environment: Path) -> bool:
    settings = (environment / "pyvenv.cfg").read_text(errors="replace")
    return bool(re.search(r"system-site-packages *= *true", settings))


def holds_copy_of_source(environment: Path) -> bool:
    """Whether something was installed from a local folder and not as editable, as `pip install .` does."""
    for record in environment.glob("lib/*/site-packages/*.dist-info/direct_url.json"):
        if not record.is_file():
            continue
        text = record.read_text(errors="replace")
        if '"file:' in text and not re.search(r'"editable": ?true', text):
            return True
    return False


def link_environment(environment: Path, tree: Path) -> None:
    """This makes a folder of links, because a `.venv/` line in .gitignore would not cover a single link."""
    folder = tree / environment.name
    remove_path(folder)
    folder.mkdir()
    for child in environment.iterdir():
        if child.name != ".gitignore":
            (folder / child.name).symlink_to(child)


def import_folders(project: str, files: TreeFiles, checkout: Path, environment: Path | None) -> list[str]:
    """Folders of the tree that must come first, or an editable install would import the checkout's code.

    `files` are those of the project in the folder `project`.
    """
    folders = []
    if "pyproject.toml" in files.entries or "setup.py" in files.entries:
        if _has_src_layout(files):
            folders.append(f"{project}src")
        elif environment and holds_copy_of_source(environment):
            folders.append(project or ".")
    if environment:
        for folder in _editable_folders(environment):
            if folder.is_relative_to(checkout):
                folders.append(str(folder.relative_to(checkout)))
    return list(dict.fromkeys(folders))


def _has_src_layout(files: TreeFiles) -> bool:
    return "src/__init__.py" not in files.entries and bool(match_globs(files.entries, ["src/*.py"]))


def _editable_folders(environment: Path) -> Iterator[Path]:
    """The folders that editable installs import from. They are named in `.pth` files, or in setuptools' finders."""
    for path_file in environment.glob("lib/*/site-packages/*.pth"):
        yield from map(Path, path_file.read_text(errors="replace").splitlines())
    for finder in environment.glob("lib/*/site-packages/__editable__*.py"):
        mapping = "".join(re.findall(r"^MAPPING.*", finder.read_text(errors="replace"), re.M))
        for package in re.findall(r"'(/[^']+)'", mapping):
            yield Path(package).parent
