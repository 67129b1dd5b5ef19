"""Takes the roles' models and prompts over from a repository's opencode.json."""

import json
import re
from pathlib import Path
from typing import Any

from pawlwork.errors import PawlError
from pawlwork.text import one_line, read_user_file

_FILES = ("opencode.json", "opencode.jsonc", ".opencode/opencode.json", ".opencode/opencode.jsonc")
_AGENT_NAMES = {"editor": r".*edit.*|.*coder|build", "reviewer": r".*review.*", "planner": r"plan|.*planner"}
_NOT_JSON = re.compile(r'("(?:[^"\\]|\\.)*")|//[^\n]*|/\*.*?\*/|,(?=(?:\s|//[^\n]*\n)*[}\]])', re.S)


def opencode_file(root: Path) -> Path | None:
    return next(filter(Path.is_file, (root / name for name in _FILES)), None)


def settings_from_opencode(file: Path, root: Path) -> tuple[dict[str, str], list[str]]:
    """The settings, and what could not be taken over. No key is read, since pawl.toml is committed."""
    try:
        table = json.loads(_NOT_JSON.sub(lambda match: match[1] or "", read_user_file(file)), strict=False)
        return _Reading(table, file.parent, root).settings()
    except (ValueError, AttributeError, TypeError, RecursionError) as error:
        raise PawlError(f"{file} is not as opencode writes it ({one_line(str(error), 120)}). Correct it.") from None


class _Reading:
    def __init__(self, table: dict[str, Any], folder: Path, root: Path) -> None:
        self._table, self._folder, self._root = table, folder, root
        self._found: dict[str, str] = {}
        self._left: list[str] = []

    def settings(self) -> tuple[dict[str, str], list[str]]:
        agents = {**self._table.get("mode", {}), **self._table.get("agent", {})}
        self._model("model", self._table.get("model"))
        for role, pattern in _AGENT_NAMES.items():
            names = [name for each in pattern.split("|") for name in agents if re.fullmatch(each, name, re.I)]
            agent = agents[role if role in agents else names[0]] if names else {}
            self._model(f"{role}_model", agent.get("model"))
            if prompt := re.sub(r"\{file:([^}]+)\}", self._included, agent.get("prompt") or "").strip():
                self._found[f"{role}_prompt"] = prompt
        if "model" not in self._found and "editor_model" in self._found:
            self._found["model"] = self._found["editor_model"]
        return self._found, self._left

    def _model(self, setting: str, written: str | None) -> None:
        if not written:
            return
        provider, _, name = written.partition("/")
        url = self._table.get("provider", {}).get(provider, {}).get("options", {}).get("baseURL")
        if not name or "{" in written + (url or "") or provider in ("opencode", "github-copilot"):
            self._left.append(f"{one_line(written)} can only be reached through opencode. Use --agent opencode.")
        elif url and (self._found.setdefault("base_url", url) != url):
            self._left.append(f"{one_line(written)} is at a second address, and Pawlwork takes one.")
        else:
            self._found[setting] = name if url else f"{provider}:{name}"

    def _included(self, match: re.Match[str]) -> str:
        file = (self._folder / match[1]).resolve()
        if not file.is_relative_to(self._root) or not file.is_file():
            self._left.append(f"{one_line(match[1])} is no file of the repository, so it is not in the prompt.")
            return ""
        return read_user_file(file).strip()
