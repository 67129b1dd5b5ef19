"""Which folders of a repository are Python projects of their own, and which of them need each other."""

import re

from pawlwork.toolchains.detection import files_in, may_hold_a_project
from pawlwork.toolchains.globs import match_globs
from pawlwork.toolchains.languages.python.requirements import Pyproject, normalize_name
from pawlwork.toolchains.manifests import declared_in
from pawlwork.toolchains.workspaces import folders_above
from pawlwork.workspace.git.tree_files import TreeFiles

PACKAGE_MARKERS = ["pyproject.toml", "setup.py"]
MARKERS = [*PACKAGE_MARKERS, "requirements.txt"]
TEST_FILES = ["test_*.py", "*/test_*.py", "*_test.py", "tests.py", "*/tests.py"]
_FILES_THAT_NAME_MEMBERS = ("pyproject.toml", "pytest.ini", "setup.cfg", "requirements.txt", "requirements-dev.txt")


def test_files_in(folder: str, files: TreeFiles) -> list[str]:
    escaped = folder.replace("[", "[[]")
    return match_globs(files.entries, [escaped + glob for glob in TEST_FILES])


def is_only_a_list_of_tools(folder: str, files: TreeFiles) -> bool:
    """Folders of scripts and docs have a requirements.txt too. With no tests beside it, it marks no project."""
    if any(folder + marker in files.entries for marker in PACKAGE_MARKERS):
        return False
    return not test_files_in(folder, files)


def is_workspace_member(folder: str, files: TreeFiles) -> bool:
    """Whether a project above it has a uv workspace or names its folder, or it imports the root's code."""
    for above in folders_above(folder):
        path = re.escape(folder.removeprefix(above).rstrip("/"))
        names_it = re.compile(
            rf"\[tool\.uv\.workspace|^(-e +|(testpaths|pythonpath)\b.*|.*\bpath *= *.)(\./)?{path}\b", re.M
        )
        if any(names_it.search(files.text(above + name) or "") for name in _FILES_THAT_NAME_MEMBERS):
            return True
    return bool(folder) and _imports_from_the_root(folder, files)


def _imports_from_the_root(folder: str, files: TreeFiles) -> bool:
    """Then its tests only work when they are run from the root."""
    modules = _top_level_modules("", files) - _top_level_modules(folder, files) - {"tests", "test", "setup", "conftest"}
    modules -= set(_declared_names(folder, files))
    if not modules or normalize_name(package_name("", files)) in _declared_names(folder, files):
        return False
    pattern = rf"^\s*(from|import) +({'|'.join(sorted(modules))})\b"
    return bool(files.git("grep", "-lIE", pattern, files.tree, "--", f"{folder}*.py", ok=(0, 1)))


def _top_level_modules(folder: str, files: TreeFiles) -> set[str]:
    module = re.compile(rf"{re.escape(folder)}(?:src/)?(\w+)(?:/__init__)?\.py", re.ASCII)
    return {match[1] for match in map(module.fullmatch, files.entries) if match}


def separate_projects(folder: str, files: TreeFiles) -> list[str]:
    """The folders below this one that have their own dependencies and tests."""
    separate = []
    for inner in _folders_with(MARKERS, files):
        is_below = inner != folder and inner.startswith(folder)
        if is_below and test_files_in(inner, files) and not is_workspace_member(inner, files):
            separate.append(inner)
    return separate


def separately_tested(folder: str, files: TreeFiles) -> list[str]:
    """The members of a uv workspace share an environment, but their tests' modules often have the same names."""
    pyproject = files.text(f"{folder}pyproject.toml") or ""
    if "[tool.uv.workspace" not in pyproject or "testpaths" in pyproject:
        return separate_projects(folder, files)
    members = [inner for inner in _folders_with(PACKAGE_MARKERS, files) if inner != folder and inner.startswith(folder)]
    return [member for member in members if test_files_in(member, files)]


def package_name(folder: str, files: TreeFiles) -> str:
    project_files = files_in(files, folder)
    if not project_files:
        return ""
    legacy_text = f"{project_files.text('setup.cfg') or ''}\n{project_files.text('setup.py') or ''}"
    legacy_name = re.search(r"""\bname\s*=\s*["']?([\w.-]+)""", legacy_text)
    return Pyproject(project_files).name or (legacy_name[1] if legacy_name else "")


def local_dependencies(folder: str, files: TreeFiles) -> dict[str, str]:
    """The folders of the repository's own packages that this project needs, directly or not, by their names."""
    others = [other for other in _folders_with(PACKAGE_MARKERS, files) if other != folder]
    folders_by_name = {normalize_name(package_name(other, files)): other for other in others}
    needed: dict[str, str] = {}
    pending = [folder] if others else []
    while pending:
        for name in _declared_names(pending.pop(), files):
            if name in folders_by_name and name not in needed:
                needed[name] = folders_by_name[name]
                pending.append(needed[name])
    return needed


def _declared_names(folder: str, files: TreeFiles) -> list[str]:
    names: list[str] = []
    for name in [*MARKERS, "setup.cfg"]:
        names += map(normalize_name, declared_in(name, files.text(folder + name)))
    return names


def _folders_with(markers: list[str], files: TreeFiles) -> list[str]:
    globs = [*markers, *(f"*/{marker}" for marker in markers)]
    folders = {path[: path.rfind("/") + 1] for path in match_globs(files.entries, globs)}
    return sorted(filter(may_hold_a_project, folders))
