"""Loads the settings from four sources. Flags beat environment variables, then pawl.toml, then the user's file."""

import difflib
import os
import re
import tomllib
from collections.abc import Iterable, Mapping
from pathlib import Path

from pydantic import ValidationError

from pawlwork.config.settings import SETTINGS_FORMAT, Settings
from pawlwork.errors import PawlError
from pawlwork.home import PROJECT_FILE, user_settings_file
from pawlwork.text import one_line, read_user_file

# When `base_url` is set, any other text before a colon is part of the model's name, as in `qwen3:8b`.
NAMED_PROVIDERS = ("anthropic", "openai", "deepseek", "ollama", "local")

_TABLE_NAMES = ("planner", "editor", "reviewer", "deploy", "kb", "support", "sdk", "watch")
_NOT_FOR_PROJECT_FILE = ("deploy", "create_repo", "mcp_servers")
_MODEL_SETTINGS = ("model", "editor_model", "planner_model", "reviewer_model")
_ENDPOINT_SETTINGS = ("base_url", "input_price", "output_price", "context_window")
_VARIABLES_THAT_ARE_NOT_SETTINGS = {
    "PAWL_HOME",
    "PAWL_API_KEY",
    "PAWL_ROUND",
    "PAWL_ROLE",
    "PAWL_EMBEDDER_KEY",
    "PAWL_MCP_TOKEN",
    "PAWL_SERVER_KEY",
    "PAWL_OPERATOR_KEY",
    "PAWL_HANDOVER_WEBHOOK",
    "PAWL_WEB_TOKEN",
    "PAWL_JOURNAL_URL",
    "PAWL_LEASE",
    "PAWL_RUN",
    "PAWL_COMMIT",
    "PAWL_DEBUG",
}
# These flags are repeated for each value, so their names are singular.
_SINGULAR_FLAG_NAMES = {
    "checks": "check",
    "hidden_checks": "hidden_check",
    "check_files": "check_file",
    "check_ports": "check_port",
    "mcp_servers": "mcp",
    "trusted_users": "trusted_user",
    "support_origins": "origin",
}

SettingValues = dict[str, object]


def load_settings(
    checkout: Path | None,
    flags: Mapping[str, object],
    project_text: str | None = None,
    overrides: SettingValues | None = None,
) -> Settings:
    """`project_text` replaces the content of the checkout's file. `overrides` beat the files, but not the variables."""
    values = _read_file(user_settings_file())
    project_values: SettingValues = {}
    if checkout:
        project_values = _read_file(checkout / PROJECT_FILE, project_text)
    _check_project_values(project_values)
    for layer in (project_values, overrides or {}, _read_variables(), _read_flags(flags)):
        values = _overlay(values, layer)
    return Settings.model_validate(values)


def with_flags(settings: Settings, flags: Mapping[str, object]) -> Settings:
    values = settings.model_dump(exclude_unset=True)
    return Settings.model_validate(_overlay(values, _read_flags(flags)))


def find_settings_folder() -> Path | None:
    """The nearest folder with a pawl.toml, up to a checkout's root. For commands that need no repository."""
    for folder in (Path.cwd(), *Path.cwd().parents):
        if (folder / PROJECT_FILE).is_file():
            return folder
        if (folder / ".git").exists():
            break
    return None


def _check_project_values(values: SettingValues) -> None:
    if "hidden_checks" in values:
        raise PawlError(
            f"The agent can read {PROJECT_FILE}. Move hidden_checks to {user_settings_file()}, or to a flag."
        )
    for name in _NOT_FOR_PROJECT_FILE:
        if name in values:
            flag = _flag_name(name)
            raise PawlError(f"A repository's {PROJECT_FILE} cannot set {name}. Remove the line, and pass {flag}.")


def _overlay(lower: SettingValues, upper: SettingValues) -> SettingValues:
    """An address, with its prices and context window, belongs to the model that it was given with."""
    if lower.get("base_url") and _switches_provider(lower, upper):
        lower = lower | dict.fromkeys(_ENDPOINT_SETTINGS)
    return lower | upper


def _switches_provider(lower: SettingValues, upper: SettingValues) -> bool:
    provider, colon, _ = str(upper.get("model")).partition(":")
    if not colon or provider not in NAMED_PROVIDERS:
        return False
    for name in _MODEL_SETTINGS:
        earlier_model = lower.get(name)
        if earlier_model:
            return not str(earlier_model).startswith(f"{provider}:")
    return False


def _read_flags(flags: Mapping[str, object]) -> SettingValues:
    for name in flags:
        if name not in Settings.model_fields:
            raise PawlError(f"{one_line(name)} is not a setting. docs/settings.md lists them.")
    labels = {name: _flag_name(name) for name in flags}
    return _validate(flags, labels)


def _flag_name(setting: str) -> str:
    name = _SINGULAR_FLAG_NAMES.get(setting, setting)
    name = re.sub("^(kb|support|sdk|watch)_", "", name)
    return "--" + name.replace("_", "-")


def _read_variables() -> SettingValues:
    setting_names = {f"PAWL_{name.upper()}": name for name in Settings.model_fields}
    for variable in os.environ.keys() - setting_names.keys() - _VARIABLES_THAT_ARE_NOT_SETTINGS:
        if not variable.startswith("PAWL_"):
            continue
        suggestion = _closest_match(variable, setting_names, cutoff=0.85)
        if suggestion:
            raise PawlError(f"{variable} is not a setting. Did you mean {suggestion}?")

    values = {}
    labels = {}
    for variable, name in setting_names.items():
        if os.environ.get(variable):
            values[name] = os.environ[variable]
            labels[name] = variable
    return _validate(values, labels)


def _read_file(path: Path, text: str | None = None) -> SettingValues:
    if text is None:
        if not path.exists():
            return {}
        text = read_user_file(path)
    try:
        table = tomllib.loads(text)
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise PawlError(f"{path} is not valid TOML: {one_line(str(error), 200)}. Correct that line.") from None
    file_format = table.pop("format", SETTINGS_FORMAT)
    if str(file_format) != str(SETTINGS_FORMAT):
        raise PawlError(f"{path} is not in settings format {SETTINGS_FORMAT}. Upgrade Pawlwork to read it.")
    return settings_in_table(table, path)


def settings_in_table(table: SettingValues, path: Path) -> SettingValues:
    """Validate a TOML table of settings. `path` names its file in error messages."""
    values = _flatten(table)
    for name in values:
        if name not in Settings.model_fields:
            suggestion = _closest_match(name, Settings.model_fields, cutoff=0.6)
            advice = f"Did you mean {suggestion}?" if suggestion else "docs/settings.md lists them."
            raise PawlError(f"{one_line(name)} in {path} is not a setting. {advice}")
    if values.get("sandbox") == "none":
        raise PawlError(f"{path} cannot turn the sandbox off. Remove the line and pass --sandbox none.")
    labels = {name: f"{name} in {path}" for name in values}
    return _validate(values, labels)


def _flatten(table: SettingValues) -> SettingValues:
    """`model` under `[reviewer]` becomes `reviewer_model`, and `max-rounds` becomes `max_rounds`."""
    flat: SettingValues = {}
    for name, value in table.items():
        if name in _TABLE_NAMES and isinstance(value, dict):
            for key, inner_value in value.items():
                flat[f"{name}_{key}"] = inner_value
        else:
            flat[name] = value
    return {name.replace("-", "_"): value for name, value in flat.items()}


def _validate(values: Mapping[str, object], labels: Mapping[str, str]) -> SettingValues:
    """`labels` gives each setting's name as the user wrote it, for the error message."""
    try:
        return Settings.model_validate(values).model_dump(exclude_unset=True)
    except ValidationError as error:
        problem = error.errors()[0]
        name = str(problem["loc"][0])
        cause = problem["msg"].removeprefix("Value error, ").replace("Input should be", "it should be")
        value = repr(problem["input"])
        may_be_secret = "://" in value or name.endswith(("_url", "_env")) or name in ("kb_store", "mcp_servers")
        if may_be_secret:
            raise PawlError(f"Bad value for {labels[name]}: {cause}.") from None
        raise PawlError(f"Bad value {one_line(value, 60)} for {labels[name]}: {cause}.") from None


def _closest_match(name: str, known_names: Iterable[str], cutoff: float) -> str | None:
    matches = difflib.get_close_matches(name, list(known_names), 1, cutoff)
    return matches[0] if matches else None
