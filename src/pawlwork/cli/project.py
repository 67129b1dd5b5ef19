"""`pawl init`."""

import os
from argparse import Namespace
from importlib.resources import files as package_files
from pathlib import Path

from pawlwork.cli.report import DONE, show
from pawlwork.config.loader import PROJECT_FILE, load_settings, toml_value
from pawlwork.config.opencode import find_opencode_file, settings_from_opencode
from pawlwork.config.settings import SETTINGS_FORMAT, Settings
from pawlwork.errors import PawlError
from pawlwork.toolchains.detection import detect_checks, detect_linters
from pawlwork.workspace.git.repository import Repository

# opencode reads this folder too.
_SKILL = ".claude/skills/loop/SKILL.md"


def init(arguments: Namespace) -> int:
    repository = Repository.find(Path.cwd())
    root, checks = repository.root, detect_checks(files := repository.head_files())
    path, skill = root / PROJECT_FILE, root / _SKILL
    taken, remarks = ({}, []) if os.path.lexists(path) else _from_opencode(root)
    written, line = _write_unless_there(path, _settings_file(checks, taken))
    lines = [line, *remarks, *(f"Detected check: {check}" for check in checks)]
    lines += (
        []
        if checks
        else ["No check was found in the committed files. Add one to `checks`, or let a plan propose them."]
    )
    if written and (linters := detect_linters(files)):
        lines.append(f"Linters run only if you add them to `checks`: {', '.join(map(toml_value, linters))}")
    if arguments.skill:
        lines.append(_write_unless_there(skill, _packaged("skill/SKILL.md"))[1])
    lines.append('Next: `pawl doctor`, then `pawl run "PROMPT"`.')
    result = {"path": str(path), "written": written, "checks": checks, "from_opencode": list(taken)}
    show(result | {"skill": str(skill) if arguments.skill else None}, "\n".join(lines), arguments.json)
    return DONE


def _write_unless_there(path: Path, text: str) -> tuple[bool, str]:
    if os.path.lexists(path):
        return False, f"{path} exists, and was left as it is."
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text, encoding="utf-8", errors="replace")
    return True, f"Wrote {path}."


def _from_opencode(root: Path) -> tuple[dict[str, str], list[str]]:
    if not (file := find_opencode_file(root)):
        return {}, []
    try:
        taken, left = settings_from_opencode(file, root)
        load_settings(root, {}, _settings_file([], taken))
    except PawlError as error:
        return {}, [f"Nothing was taken from {file.name}. {error}"]
    if taken.keys() & {"model", "planner_model", "reviewer_model"}:
        left.append("These models need keys of their own. Remove them to let `--agent opencode` plan and review.")
    return taken, [f"Taken from {file.name}: {', '.join(taken) or 'nothing'}.", *left]


def _settings_file(checks: list[str], taken: dict[str, str]) -> str:
    lines = "".join(f"{name} = {toml_value(value)}\n" for name, value in taken.items())
    return _packaged("pawl.template.toml").format(
        format=SETTINGS_FORMAT,
        checks=toml_value(checks),
        defaults=Settings(),
        taken=lines and f"\n# From opencode's settings.\n{lines}",
    )


def _packaged(name: str) -> str:
    return package_files(__package__).joinpath(name).read_text(encoding="utf-8")
