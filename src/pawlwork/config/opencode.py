"""Takes the roles' models and prompts over from a repository's opencode.json."""

import json
import re
from pathlib import Path
from typing import Any

from pawlwork.errors import PawlError
from pawlwork.text import one_line, read_user_file

_FILES = ("opencode.json", "opencode.jsonc", ".opencode/opencode.json", ".opencode/opencode.jsonc")
# Each role's names, best first. A name may have other words before and after, as in `code-reviewer`.
_AGENT_NAMES = {
    "editor": ("editor", "edit", "coder", "build"),
    "reviewer": ("reviewer", "review"),
    "planner": ("planner", "plan"),
}
# Beside `base_url`, any other provider's name would be sent to that address as part of the model's.
_KEEP_THEIR_ADDRESS = ("anthropic:", "openai:", "deepseek:", "ollama:")
_OWN_ADDRESS = r"https://api\.(anthropic|openai|deepseek)\.com(/v1)?/?"
_NOT_JSON = re.compile(r'("(?:[^"\\]|\\.)*")|//[^\n]*|/\*.*?\*/|,(?=(?:\s|//[^\n]*\n)*[}\]])', re.S)


def find_opencode_file(root: Path) -> Path | None:
    return next(filter(Path.is_file, (root / name for name in _FILES)), None)


def settings_from_opencode(file: Path, root: Path) -> tuple[dict[str, str], list[str]]:
    """The settings, and what could not be taken over. No key is read, since pawl.toml is committed."""
    try:
        table = json.loads(_NOT_JSON.sub(lambda match: match[1] or "", read_user_file(file)), strict=False)
        return _Reading(table, file.parent, root).settings()
    except (ValueError, AttributeError, TypeError, RecursionError) as error:
        raise PawlError(f"{file} is not as opencode writes it ({one_line(str(error), 120)}). Correct it.") from None


def _agent_called(words: tuple[str, ...], agents: dict[str, Any]) -> Any:
    enabled = {name.lower(): agent for name, agent in agents.items() if not agent.get("disable")}
    names = [name for word in words for name in sorted(enabled, key=len) if word in re.split(r"[\W_]+", name)]
    return enabled[names[0]] if names else {}


class _Reading:
    def __init__(self, table: dict[str, Any], folder: Path, root: Path) -> None:
        self._table, self._folder, self._root = table, folder, root
        self._found: dict[str, str] = {}
        self._left: list[str] = []
        self._hosted: list[str] = []

    def settings(self) -> tuple[dict[str, str], list[str]]:
        agents = {**self._table.get("mode", {}), **self._table.get("agent", {})}
        self._model("model", self._table.get("model"))
        for role, words in _AGENT_NAMES.items():
            agent = _agent_called(words, agents)
            self._model(f"{role}_model", agent.get("model"))
            if prompt := re.sub(r"\{file:([^}]+)\}", self._included, agent.get("prompt") or "").strip():
                self._found[f"{role}_prompt"] = prompt
        for setting in self._hosted if "base_url" in self._found else []:
            if not self._found[setting].startswith(_KEEP_THEIR_ADDRESS):
                self._left.append(f"{one_line(self._found.pop(setting))} cannot be used beside `base_url`.")
        if "model" not in self._found and "editor_model" in self._found:
            self._found["model"] = self._found["editor_model"]
        return self._found, self._left

    def _model(self, setting: str, written: str | None) -> None:
        if not written:
            return
        provider, _, name = written.partition("/")
        described = self._table.get("provider", {}).get(provider, {})
        name = described.get("models", {}).get(name, {}).get("id") or name
        url = described.get("options", {}).get("baseURL") or ""
        url = "" if (own := re.fullmatch(_OWN_ADDRESS, url)) and own[1] == provider else url
        package = described.get("npm") or provider
        speaks_otherwise = url and re.search(r"anthropic|google|bedrock|azure", package)
        if not name or "{" in written + url or provider in ("opencode", "github-copilot") or speaks_otherwise:
            self._left.append(f"{one_line(written)} can only be reached through opencode. Use --agent opencode.")
        elif re.search(r"[?@]", url):
            self._left.append(f"The address of {one_line(written)} may hold a key. Set `base_url` yourself.")
        elif url and (self._found.setdefault("base_url", url) != url):
            self._left.append(f"{one_line(written)} is at a second address, and Pawlwork takes one.")
        else:
            self._found[setting] = name if url else f"{provider}:{name}"
            self._hosted += [] if url else [setting]

    def _included(self, match: re.Match[str]) -> str:
        file = (self._folder / match[1]).resolve()
        if not file.is_relative_to(self._root) or not file.is_file():
            self._left.append(f"{one_line(match[1])} is no file of the repository, so it is not in the prompt.")
            return ""
        return read_user_file(file).strip()
