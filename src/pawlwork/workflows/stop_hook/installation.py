"""Adds the hook to an agent's settings in the repository, or takes it out. All else in the file is kept."""

import json
import re
import shlex
import shutil
import sys
from importlib.resources import files as package_files
from pathlib import Path
from typing import Any, NamedTuple

from pawlwork.errors import PawlError
from pawlwork.text import decode_with_lf
from pawlwork.workspace.filesystem import write_atomically

_SECONDS = 1800  # A first verdict installs the project's dependencies.
_SHORT_COMMAND = ["pawl", "hook"]
_OWN_COMMAND = re.compile(r"\bpawl(work)?['\"]? hook$")


class HookedAgent(NamedTuple):
    settings_file: str
    events: tuple[str, ...]  # There are none if the file is a plugin of our own.
    timeout: int  # In the agent's own unit.
    next_step: str


AGENTS = {
    "claude": HookedAgent(
        ".claude/settings.json", ("SessionStart", "UserPromptSubmit", "Stop"), _SECONDS, "Start Claude Code again."
    ),
    "codex": HookedAgent(
        ".codex/hooks.json", ("SessionStart", "UserPromptSubmit", "Stop"), _SECONDS, "Trust it in Codex, with /hooks."
    ),
    "gemini": HookedAgent(
        ".gemini/settings.json",
        ("SessionStart", "BeforeAgent", "AfterAgent"),
        _SECONDS * 1000,
        "Start Gemini CLI again.",
    ),
    "opencode": HookedAgent(".opencode/plugins/pawlwork.js", (), 0, "Start opencode again."),
}


def install_hook(root: Path, agent: HookedAgent) -> bool:
    """Returns whether the file changed."""
    if not agent.events:
        return _write_opencode_plugin(root / agent.settings_file)
    settings = _read(root / agent.settings_file)
    missing = []
    for event in agent.events:
        groups = settings.setdefault("hooks", {}).setdefault(event, [])
        if not any(_is_ours(hook) for group in groups for hook in group["hooks"]):
            missing.append(groups)
    for groups in missing:
        groups.append({"hooks": [{"type": "command", "command": shlex.join(_command()), "timeout": agent.timeout}]})
    if missing:
        _write(root / agent.settings_file, settings)
    return bool(missing)


def remove_hook(root: Path, agent: HookedAgent) -> bool:
    """Returns whether the file changed."""
    if not agent.events:
        return _remove_file(root / agent.settings_file)
    settings = _read(root / agent.settings_file)
    events = settings.get("hooks", {})
    has_changed = False
    for event, groups in list(events.items()):
        for group in list(groups) if event in agent.events else []:
            if not any(map(_is_ours, group["hooks"])):
                continue
            has_changed = True
            group["hooks"] = [hook for hook in group["hooks"] if not _is_ours(hook)]
            if not group["hooks"]:
                groups.remove(group)
            if not groups:
                del events[event]
    if has_changed:
        if not events:
            del settings["hooks"]
        _write(root / agent.settings_file, settings)
    return has_changed


def _write_opencode_plugin(path: Path) -> bool:
    source = package_files("pawlwork").joinpath("plugin/opencode/pawlwork.js").read_text(encoding="utf-8")
    plugin = source.replace(json.dumps(_SHORT_COMMAND), json.dumps(_command())).encode()
    if path.is_file() and path.read_bytes() == plugin:
        return False
    path.parent.mkdir(parents=True, exist_ok=True)
    write_atomically(path, plugin, path.parent)
    return True


def _remove_file(path: Path) -> bool:
    did_exist = path.is_file()
    path.unlink(missing_ok=True)
    return did_exist


def _command() -> list[str]:
    """The short form also works for everyone else who has the file."""
    if shutil.which("pawl"):
        return _SHORT_COMMAND
    # -P keeps a folder of the project from standing in for one of Pawlwork's modules.
    return [sys.executable, "-P", "-m", "pawlwork", "hook"]


def _is_ours(hook: object) -> bool:
    return isinstance(hook, dict) and bool(_OWN_COMMAND.search(str(hook.get("command"))))


def _read(path: Path) -> dict[str, Any]:
    text = (decode_with_lf(path.read_bytes()) or "") if path.exists() else ""
    try:
        settings = json.loads(text.strip() or "{}")
    except ValueError as error:
        raise PawlError(f"{path} is not plain JSON ({error}). Correct it, or add the hook by hand.") from None
    if not _has_usual_form(settings):
        raise PawlError(f"`hooks` in {path} does not have the form that the agent reads. Correct it, and try again.")
    return dict(settings)


def _has_usual_form(settings: object) -> bool:
    events = settings.get("hooks", {}) if isinstance(settings, dict) else None
    if not isinstance(events, dict):
        return False
    for event in {event for agent in AGENTS.values() for event in agent.events}:
        groups = events.get(event, [])
        if not isinstance(groups, list):
            return False
        if not all(isinstance(group, dict) and isinstance(group.get("hooks"), list) for group in groups):
            return False
    return True


def _write(path: Path, settings: dict[str, Any]) -> None:
    target = path.resolve()  # Settings are often a link into a folder of dotfiles.
    target.parent.mkdir(parents=True, exist_ok=True)
    text = json.dumps(settings, indent=2, ensure_ascii=False)
    write_atomically(target, f"{text}\n".encode(), target.parent)
