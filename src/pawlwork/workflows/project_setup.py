"""`pawl init`: writes a project's settings file and the `loop` skill. A file that exists is never changed."""

import os
from importlib.resources import files as package_files
from pathlib import Path
from typing import NamedTuple

from pawlwork.config.loader import load_settings
from pawlwork.config.opencode import find_opencode_file, settings_from_opencode
from pawlwork.config.settings import SETTINGS_FORMAT, Settings
from pawlwork.config.writer import toml_value
from pawlwork.errors import PawlError
from pawlwork.home import PROJECT_FILE
from pawlwork.toolchains.detection import detect_checks, detect_linters
from pawlwork.workspace.git.repository import Repository

_SKILL_PATH = ".claude/skills/loop/SKILL.md"  # opencode reads this folder too.


class SetupFile(NamedTuple):
    path: Path
    is_new: bool


class OpencodeImport(NamedTuple):
    settings: dict[str, str]
    remarks: list[str]


class ProjectSetup(NamedTuple):
    file: SetupFile
    checks: list[str]
    linters: list[str]  # They are only suggested, and only when the file is new.
    opencode: OpencodeImport


def write_project_settings(repository: Repository) -> ProjectSetup:
    files = repository.head_files()
    checks = detect_checks(files)
    path = repository.root / PROJECT_FILE
    if os.path.lexists(path):
        return ProjectSetup(SetupFile(path, is_new=False), checks, [], OpencodeImport({}, []))
    opencode = _import_from_opencode(repository.root)
    file = _write_if_absent(path, _settings_text(checks, opencode.settings))
    return ProjectSetup(file, checks, detect_linters(files), opencode)


def install_loop_skill(repository: Repository) -> SetupFile:
    skill = package_files("pawlwork").joinpath("plugin/skills/loop/SKILL.md")
    return _write_if_absent(repository.root / _SKILL_PATH, skill.read_text(encoding="utf-8"))


def _import_from_opencode(root: Path) -> OpencodeImport:
    file = find_opencode_file(root)
    if not file:
        return OpencodeImport({}, [])
    try:
        settings, remarks = settings_from_opencode(file, root)
        load_settings(root, {}, _settings_text([], settings))  # Raises if the result would not be valid.
    except PawlError as error:
        return OpencodeImport({}, [f"Nothing was taken from {file.name}. {error}"])
    remarks = [f"Taken from {file.name}: {', '.join(settings) or 'nothing'}.", *remarks]
    if settings.keys() & {"model", "planner_model", "reviewer_model"}:
        remarks.append("These models need keys of their own. Remove them to let `--agent opencode` plan and review.")
    return OpencodeImport(settings, remarks)


def _settings_text(checks: list[str], from_opencode: dict[str, str]) -> str:
    imported = ""
    if from_opencode:
        imported = "\n# From opencode's settings.\n"
        for name, value in from_opencode.items():
            imported += f"{name} = {toml_value(value)}\n"
    template = _read_template("pawl.template.toml")
    return template.format(format=SETTINGS_FORMAT, checks=toml_value(checks), defaults=Settings(), taken=imported)


def _write_if_absent(path: Path, text: str) -> SetupFile:
    if os.path.lexists(path):
        return SetupFile(path, is_new=False)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text, encoding="utf-8", errors="replace")
    return SetupFile(path, is_new=True)


def _read_template(name: str) -> str:
    return package_files(__package__).joinpath("project_templates", name).read_text(encoding="utf-8")
