"""Imports the roles' models and prompts from a repository's opencode.json."""

import re
from pathlib import Path
from typing import Any

from pawlwork.errors import PawlError
from pawlwork.jsonc import parse_jsonc
from pawlwork.text import one_line, read_user_file

_FILE_NAMES = ("opencode.json", "opencode.jsonc", ".opencode/opencode.json", ".opencode/opencode.jsonc")
# The words that mark each role's agent, best first. Its name may have other words too, as in `code-reviewer`.
_AGENT_KEYWORDS = {
    "editor": ("editor", "edit", "coder", "build"),
    "reviewer": ("reviewer", "review"),
    "planner": ("planner", "plan"),
}
# When `base_url` is set, any other provider's name would be sent to that address as part of the model's name.
_PROVIDERS_WITH_OWN_URL = ("anthropic:", "openai:", "deepseek:", "ollama:")
_OPENCODE_ONLY_PROVIDERS = ("opencode", "github-copilot")
_DEFAULT_URL = re.compile(r"https://api\.(anthropic|openai|deepseek)\.com(/v1)?/?")
_OTHER_PROTOCOL = re.compile(r"anthropic|google|bedrock|azure")
_FILE_REFERENCE = re.compile(r"\{file:([^}]+)\}")


def find_opencode_file(root: Path) -> Path | None:
    for name in _FILE_NAMES:
        if (root / name).is_file():
            return root / name
    return None


def settings_from_opencode(file: Path, root: Path) -> tuple[dict[str, str], list[str]]:
    """The settings, and notes on what could not be imported. No API key is read, since pawl.toml is committed."""
    try:
        importer = _OpencodeImporter(parse_jsonc(read_user_file(file)), file.parent, root)
        importer.import_settings()
    except (ValueError, AttributeError, TypeError, RecursionError) as error:
        raise PawlError(f"{file} is not as opencode writes it ({one_line(str(error), 120)}). Correct it.") from None
    return importer.settings, importer.notes


def _find_agent(keywords: tuple[str, ...], agents: dict[str, Any]) -> Any:
    """The enabled agent with the best keyword in its name. Among several, the shortest name wins."""
    enabled = {name.lower(): agent for name, agent in agents.items() if not agent.get("disable")}
    for keyword in keywords:
        for name in sorted(enabled, key=len):
            if keyword in re.split(r"[\W_]+", name):
                return enabled[name]
    return {}


class _OpencodeImporter:
    def __init__(self, config: dict[str, Any], config_folder: Path, root: Path) -> None:
        self._config = config
        self._config_folder = config_folder
        self._root = root
        self._hosted_settings: list[str] = []  # The settings whose model is at its provider's default address.
        self.settings: dict[str, str] = {}
        self.notes: list[str] = []

    def import_settings(self) -> None:
        agents = {**self._config.get("mode", {}), **self._config.get("agent", {})}
        self._import_model("model", self._config.get("model"))
        for role, keywords in _AGENT_KEYWORDS.items():
            agent = _find_agent(keywords, agents)
            self._import_model(f"{role}_model", agent.get("model"))
            prompt = _FILE_REFERENCE.sub(self._read_referenced_file, agent.get("prompt") or "").strip()
            if prompt:
                self.settings[f"{role}_prompt"] = prompt
        if "base_url" in self.settings:
            self._drop_models_that_clash_with_base_url()
        if "model" not in self.settings and "editor_model" in self.settings:
            self.settings["model"] = self.settings["editor_model"]

    def _import_model(self, setting: str, model: str | None) -> None:
        if not model:
            return
        provider, _, name = model.partition("/")
        provider_config = self._config.get("provider", {}).get(provider, {})
        name = provider_config.get("models", {}).get(name, {}).get("id") or name
        url = provider_config.get("options", {}).get("baseURL") or ""
        default_url = _DEFAULT_URL.fullmatch(url)
        if default_url and default_url[1] == provider:
            url = ""
        uses_other_protocol = url and _OTHER_PROTOCOL.search(provider_config.get("npm") or provider)
        has_substitution = "{" in model + url

        if not name or has_substitution or provider in _OPENCODE_ONLY_PROVIDERS or uses_other_protocol:
            self.notes.append(f"{one_line(model)} can only be reached through opencode. Use --agent opencode.")
        elif not url:
            self.settings[setting] = f"{provider}:{name}"
            self._hosted_settings.append(setting)
        elif "?" in url or "@" in url:
            self.notes.append(f"The address of {one_line(model)} may hold a key. Set `base_url` yourself.")
        elif self.settings.get("base_url", url) != url:
            self.notes.append(f"{one_line(model)} is at a second address, and Pawlwork takes one.")
        else:
            self.settings["base_url"] = url
            self.settings[setting] = name

    def _drop_models_that_clash_with_base_url(self) -> None:
        for setting in self._hosted_settings:
            if not self.settings[setting].startswith(_PROVIDERS_WITH_OWN_URL):
                model = self.settings.pop(setting)
                self.notes.append(f"{one_line(model)} cannot be used beside `base_url`.")

    def _read_referenced_file(self, reference: re.Match[str]) -> str:
        file = (self._config_folder / reference[1]).resolve()
        if not file.is_relative_to(self._root) or not file.is_file():
            self.notes.append(f"{one_line(reference[1])} is no file of the repository, so it is not in the prompt.")
            return ""
        return read_user_file(file).strip()
