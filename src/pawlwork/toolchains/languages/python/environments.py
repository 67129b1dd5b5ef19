"""Finds a Python project's dependencies: in the checkout's environment, on PATH, or by installing them."""

import re
import shlex
import shutil
import tomllib
from collections import Counter
from collections.abc import Iterable, Sequence
from importlib.resources import files as package_files
from pathlib import Path
from typing import Any

from pawlwork.gate.dependencies.manifest_diff import changed_dependencies, table_at
from pawlwork.toolchains.detection import match_globs
from pawlwork.workspace.filesystem import remove_path
from pawlwork.workspace.git.repository import TreeFiles
from pawlwork.workspace.shell_words import simple_commands

VIRTUAL_ENVIRONMENTS = (".venv", "venv", "env")
TEST_GROUP = re.compile(r"(unit-?)?test(s|ing)?|dev(elop(ment)?)?")
TEST_REQUIREMENT_FILES = ["requirements[-_/]dev.txt", "requirements[-_/]test*.txt"]
TEST_REQUIREMENT_FILES += ["dev[-_]requirements.txt", "test[-_]requirements.txt", "tests/requirements.txt"]
# Lists of test requirements often name these too. Lacking one is no reason to install everything anew.
_SIDE_TOOL = re.compile(
    r"black|build|coverage|flake8.*|isort|mypy|nox|pre-commit|py(lint|right)|ruff|sphinx.*|tox.*|twine|types-.*|wheel",
    re.I,
)
# Both tools write these lines so. Parsing a lock file as TOML can take a second.
_LOCKED = re.compile(r'^\[\[package]]\nname = "([\w.-]+)"\nversion = "([\w.!+-]+)"\n(?!source = \{ (?!registry))', re.M)
_MOST_LOCK_BYTES = 20_000_000
_MOST_PINS = 1000  # They are part of a command line.
_ALL_INSTALLED = """import sys, importlib.metadata as m
lacking = [name for name in sys.argv[1:] if not list(m.distributions(name=name))]
sys.exit(sys.executable + " lacks " + ", ".join(lacking) if lacking else 0)"""


def checkout_environment(checkout: Path) -> Path | None:
    folders = (checkout / name for name in VIRTUAL_ENVIRONMENTS)
    return next((path for path in folders if (path / "pyvenv.cfg").is_file() and (path / "bin/python").exists()), None)


def active_environment() -> Path | None:
    """That of the Python on PATH, which Poetry, conda and the like keep outside the checkout."""
    python = shutil.which("python3")
    return Path(python).parent.parent if python else None


def link_environment(environment: Path, tree: Path) -> None:
    """A folder of links rather than one link, which a `.venv/` line in .gitignore would not cover."""
    folder = tree / environment.name
    remove_path(folder)
    folder.mkdir()
    for child in environment.iterdir():
        if child.name != ".gitignore":
            (folder / child.name).symlink_to(child)


def import_folders(files: TreeFiles, checkout: Path, environment: Path | None) -> list[str]:
    """Folders of the tree that must come first, or an editable install would import the checkout's code."""
    is_packaged = any(name in files.entries for name in ("pyproject.toml", "setup.py"))
    has_src_layout = match_globs(files.entries, ["src/*.py"]) and "src/__init__.py" not in files.entries
    folders = ["src"] if is_packaged and has_src_layout else []
    if is_packaged and environment and holds_copy_of_source(environment.parent, [environment.name]):
        folders = folders or ["."]
    pointers = [*environment.glob("lib/*/site-packages/*.pth")] if environment else []
    for line in (line for pointer in pointers for line in pointer.read_text(errors="replace").splitlines()):
        if Path(line).is_relative_to(checkout):
            folders.append(str(Path(line).relative_to(checkout)))
    for finder in environment.glob("lib/*/site-packages/__editable__*.py") if environment else []:
        mapping = "".join(re.findall(r"^MAPPING.*", finder.read_text(errors="replace"), re.M))
        packages = [Path(path) for path in re.findall(r"'(/[^']+)'", mapping)]
        folders += [str(path.parent.relative_to(checkout)) for path in packages if checkout in path.parents]
    return list(dict.fromkeys(folders))


def additions(files: TreeFiles, base: TreeFiles) -> list[str]:
    """The requirements that the base lacks, as pip takes them. It cannot read Poetry's versions."""
    news = changed_dependencies(base, files, "python")
    return list(
        dict.fromkeys(each.name + each.version * bool(re.match(r"[\[=<>!;@(]|~=", each.version)) for each in news)
    )


def relocked(environment: Path, files: TreeFiles, base: TreeFiles) -> list[str]:
    """Packages of the environment that the change locks at another version, as pip takes them."""
    if all(files.entries.get(name) == base.entries.get(name) for name in ("uv.lock", "poetry.lock")):
        return []
    records = environment.glob("lib/*/site-packages/*.dist-info")
    installed = dict(record.stem.lower().partition("-")[::2] for record in records)
    changed = []
    for pin in sorted(set(_locked_versions(files)) - set(_locked_versions(base))):
        name, _, version = pin.partition("==")
        if installed.get(re.sub(r"[-.]", "_", name.lower()), version) != version:
            changed.append(pin)
    return changed


def lacking_test_tools(environment: Path, files: TreeFiles, checks: Sequence[str]) -> list[str]:
    """pip's arguments for an environment without pytest, such as a bare `pip install -e .` makes."""
    programs = [words for check in checks for words in simple_commands(check) if not words[0].startswith("/")]
    if not any(map(_needs_pytest, programs)) or any(environment.glob("lib/*/site-packages/pytest")):
        return []
    if re.search(r"system-site-packages *= *true", (environment / "pyvenv.cfg").read_text(errors="replace")):
        return []  # It may well have pytest, and installing would then only cost time.
    project = _pyproject(files)
    wanted = [*_test_groups(project), *(str(each) for extra in _test_extras(project).values() for each in extra)]
    wanted = [each for each in wanted if not _SIDE_TOOL.fullmatch("".join(_names([each])))]
    lists = [word for path in match_globs(files.entries, TEST_REQUIREMENT_FILES) for word in ("-r", path)]
    return [*dict.fromkeys(["pytest", *wanted]), *lists]


def layering_script(python: str, folder: str, added: Sequence[str], files: TreeFiles) -> str:
    """Makes an environment in the tree on top of another, which stays as it is."""
    program = package_files(__package__).joinpath("layer_environment.py").read_text(encoding="utf-8")
    layer = shlex.join([python, "-c", program, folder])
    return f"{layer} && {_pip_install(folder, added, files)}" if added else layer


def _pip_install(folder: str, arguments: Sequence[str], files: TreeFiles) -> str:
    """At the lock file's versions if they can be had: it may be out of date, or made for another Python."""
    install = shlex.join([f"{folder}/bin/python", "-m", "pip", "install", *arguments])
    if not (pins := _locked_versions(files)):
        return install
    listing = shlex.join(["printf", r"%s\n", *pins])
    return f"{{ {listing} > {folder}/locked.txt && {install} -c {folder}/locked.txt || {install}; }}"


def _locked_versions(files: TreeFiles) -> list[str]:
    """Not of a package that is locked at several versions."""
    text = files.text("uv.lock", _MOST_LOCK_BYTES) or files.text("poetry.lock", _MOST_LOCK_BYTES) or ""
    locked = _LOCKED.findall(text)
    counts = Counter(name for name, _ in locked)
    return [f"{name}=={version}" for name, version in locked if counts[name] == 1][:_MOST_PINS]


def install_script(
    files: TreeFiles, base: TreeFiles, checks: Sequence[str], must_be_writable: bool, must_build: bool
) -> str:
    """Makes `.venv` in the tree, unless the Python on PATH has all that the project names, and that is not new."""
    programs = [words for check in checks for words in simple_commands(check)]
    if any(re.search(r"^/.*/(python[\d.]*|pytest)$", words[0]) for words in programs):
        return ""  # The user chose an environment.
    project, added = _pyproject(files), additions(files, base)
    extras = _test_extras(project)
    tools = [*_test_groups(project), *(["pytest"] if any(map(_needs_pytest, programs)) else [])]
    requirement_files = match_globs(files.entries, ["requirements.txt", *TEST_REQUIREMENT_FILES])
    listed = [line for path in requirement_files for line in (files.text(path) or "").splitlines()]
    declared = [*table_at(project, "project").get("dependencies", []), *(r for each in extras.values() for r in each)]
    declared += [name for name in table_at(project, "tool", "poetry", "dependencies") if name != "python"]
    opaque = must_build or any(
        re.search(r"install_requires", files.text(path) or "") for path in ("setup.py", "setup.cfg")
    )
    names = [name for name in _names([*declared, *tools, *listed]) if name not in _names(added)]
    names = [name for name in names if not _SIDE_TOOL.fullmatch(name) or name in " ".join(checks)]
    is_for_uv = any(words[:2] == ["uv", "run"] for words in programs)  # It looks for nothing but `.venv`.
    needs_its_own = bool(added) or must_be_writable or is_for_uv
    if not names and not opaque and not needs_its_own:
        return ""
    lines, has_the_rest = [], shlex.join(["python3", "-c", _ALL_INSTALLED, *names])
    # One that an earlier set-up made has it all too, and the project's build may write files that this tree lacks.
    has_the_rest = f"[ ! -e .venv/pyvenv.cfg ] && {has_the_rest}"
    if not opaque and not needs_its_own:
        lines.append(f"{has_the_rest} && exit")
    # A new project must not lean on what happens to be there.
    elif not opaque and not is_for_uv and match_globs(base.entries, ["*.py"]):
        lines.append(f"if {has_the_rest}; then {layering_script('python3', '.venv', added, files)}; exit; fi")
    lines += ["echo making .venv", "python3 -m venv .venv || exit"]
    wanted = [*tools, *added, *(word for path in requirement_files for word in ("-r", path))]
    if "project" in project or "build-system" in project or "setup.py" in files.entries:
        # An application has a [project] table too, and often cannot be built. The last line serves it.
        itself = f".[{','.join(extras)}]" if extras else "."
        lines.append(f"{_pip_install('.venv', [*wanted, '-e', itself], files)} && exit")
    wanted += map(str, declared)
    return "\n".join([*lines, _pip_install(".venv", wanted, files) if wanted else "true"])


def is_needed_by(checks: Sequence[str]) -> bool:
    return any(_needs_pytest(words) for check in checks for words in simple_commands(check))


def holds_copy_of_source(tree: Path, folders: Iterable[str]) -> bool:
    """Whether something was installed from a local folder and not as editable, as `pip install .` does."""
    for folder in folders:
        for record in (tree / folder).glob("lib/*/site-packages/*.dist-info/direct_url.json"):
            text = record.read_text(errors="replace") if record.is_file() else ""
            if '"file:' in text and not re.search(r'"editable": ?true', text):
                return True
    return False


def _needs_pytest(words: Sequence[str]) -> bool:
    return list(words[1:3]) == ["-m", "pytest"] or (words[0] == "pytest" and not shutil.which("pytest"))


def _pyproject(files: TreeFiles) -> dict[str, Any]:
    try:
        return tomllib.loads(files.text("pyproject.toml") or "")
    except tomllib.TOMLDecodeError:
        return {}  # The checks will show the error better than we can.


def _test_extras(project: dict[str, Any]) -> dict[str, Any]:
    return {k: v for k, v in table_at(project, "project", "optional-dependencies").items() if TEST_GROUP.fullmatch(k)}


def _test_groups(project: dict[str, Any]) -> Iterable[str]:
    for name, group in table_at(project, "dependency-groups").items():
        if TEST_GROUP.fullmatch(name) and isinstance(group, list):
            yield from (requirement for requirement in group if isinstance(requirement, str))
    for name in filter(TEST_GROUP.fullmatch, table_at(project, "tool", "poetry", "group")):
        yield from table_at(project, "tool", "poetry", "group", name, "dependencies")


def _names(requirements: Iterable[object]) -> list[str]:
    """Those with a marker are left out: they may rightly be absent."""
    matches = (re.match(r"\s*([A-Za-z0-9][\w.-]*)[^;]*$", str(requirement)) for requirement in requirements)
    return list(dict.fromkeys(match[1] for match in matches if match))
