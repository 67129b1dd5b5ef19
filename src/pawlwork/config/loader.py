"""Reads settings from their four sources: flags, variables, the repository's file, the user's file."""

import difflib
import json
import os
import re
import shutil
import tomllib
from collections.abc import Iterable, Mapping
from pathlib import Path

from pydantic import TypeAdapter, ValidationError

from pawlwork.config.settings import SETTINGS_FORMAT, Dollars, Seconds, Settings
from pawlwork.errors import PawlError
from pawlwork.home import user_settings_file
from pawlwork.text import one_line, read_user_file

PROJECT_FILE = "pawl.toml"
# Beside an address, any other text before a colon is part of the model's name, as in `qwen3:8b`.
NAMED_PROVIDERS = ("anthropic", "openai", "deepseek", "ollama", "local")
_OTHER_VARIABLES = {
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
}
_SINGULAR = {
    "checks": "check",
    "hidden_checks": "hidden_check",
    "check_files": "check_file",
    "check_ports": "check_port",
    "support_origins": "origin",
}

SettingValues = dict[str, object]


def find_settings_folder() -> Path | None:
    """For what needs no repository: the nearest folder with settings, up to a checkout's root."""
    for folder in (Path.cwd(), *Path.cwd().parents):
        if (folder / PROJECT_FILE).is_file():
            return folder
        if (folder / ".git").exists():
            break
    return None


def load_settings(
    checkout: Path | None,
    flags: Mapping[str, object],
    project_text: str | None = None,
    overrides: SettingValues | None = None,
) -> Settings:
    """`project_text` stands in for what the checkout's file holds. `overrides` lies between that and the variables."""
    values = _from_file(user_settings_file())
    project = _from_file(checkout / PROJECT_FILE, project_text) if checkout else {}
    if "hidden_checks" in project:
        raise PawlError(
            f"The agent can read {PROJECT_FILE}. Move hidden_checks to {user_settings_file()}, or to a flag."
        )
    for name in project.keys() & {"deploy", "create_repo"}:
        flag = "--" + name.replace("_", "-")
        raise PawlError(f"A repository's {PROJECT_FILE} cannot set {name}. Remove the line, and pass {flag}.")
    for layer in (project, overrides or {}, _from_variables(), _from_flags(flags)):
        values = _overlay(values, layer)
    return Settings.model_validate(values)


def _from_flags(flags: Mapping[str, object]) -> SettingValues:
    for name in flags.keys() - Settings.model_fields.keys():
        raise PawlError(f"{one_line(name)} is not a setting. docs/settings.md lists them.")
    words = {name: re.sub("^(kb|support|sdk)_", "", _SINGULAR.get(name, name)) for name in flags}
    return _validated(flags, {name: "--" + word.replace("_", "-") for name, word in words.items()})


def with_flags(settings: Settings, flags: Mapping[str, object]) -> Settings:
    return Settings.model_validate(_overlay(settings.model_dump(exclude_unset=True), _from_flags(flags)))


def parse_count_flag(flag: str, value: int, most: int) -> int:
    if not 0 < value <= most:
        raise PawlError(f"Bad value {value} for {flag}: it should be from 1 to {most:,}.")
    return value


def parse_money_flag(flag: str, text: str) -> float:
    try:
        return TypeAdapter[float](Dollars).validate_python(text)
    except ValidationError:
        raise PawlError(f"Bad value '{one_line(text, 60)}' for {flag}: expected dollars, such as 25.") from None


def parse_duration_flag(flag: str, text: str) -> float:
    """For one that is no setting."""
    try:
        return TypeAdapter[float](Seconds).validate_python(text)
    except ValidationError:
        expected = "expected a duration such as 30m, of a year at most"
        raise PawlError(f"Bad value '{one_line(text, 60)}' for {flag}: {expected}.") from None


def save_user_setting(setting: str, value: str) -> Path:
    """Set it in the user's file, whose comments and other settings stay."""
    import tomlkit

    path = user_settings_file()
    document = tomlkit.parse(read_user_file(path) if path.exists() else f"format = {SETTINGS_FORMAT}\n")
    document[setting] = value
    target = path.resolve()  # It may be a link into the user's dotfiles.
    target.parent.mkdir(parents=True, exist_ok=True)
    draft = target.with_name(f"{target.name}.{os.getpid()}.new")
    draft.write_text(tomlkit.dumps(document), encoding="utf-8")
    if target.exists():
        shutil.copymode(target, draft)
    draft.replace(target)
    return path


def toml_value(value: object) -> str:
    # JSON's strings, numbers and lists are valid TOML.
    return json.dumps(value, ensure_ascii=False).replace("\x7f", "\\u007f")


def _overlay(below: SettingValues, above: SettingValues) -> SettingValues:
    """An address belongs to the model that it was given with, and so do the prices and the window beside it."""
    provider, colon, _ = str(above.get("model")).partition(":")
    earlier = next(filter(None, map(below.get, ("model", "editor_model", "planner_model", "reviewer_model"))), None)
    is_another_provider = (
        colon and provider in NAMED_PROVIDERS and earlier and not str(earlier).startswith(f"{provider}:")
    )
    if is_another_provider and below.get("base_url"):
        below = below | dict.fromkeys(("base_url", "input_price", "output_price", "context_window"))
    return below | above


def _from_variables() -> SettingValues:
    known = {f"PAWL_{name.upper()}": name for name in Settings.model_fields}
    for variable in os.environ.keys() - known.keys() - _OTHER_VARIABLES:
        if variable.startswith("PAWL_") and (meant := _nearest(variable, known, 0.85)):
            raise PawlError(f"{variable} is not a setting. Did you mean {meant}?")
    present = {variable: name for variable, name in known.items() if os.environ.get(variable)}
    values = {name: os.environ[variable] for variable, name in present.items()}
    return _validated(values, {name: variable for variable, name in present.items()})


def _from_file(path: Path, text: str | None = None) -> SettingValues:
    if text is None and not path.exists():
        return {}
    try:
        table = tomllib.loads(read_user_file(path) if text is None else text)
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise PawlError(f"{path} is not valid TOML: {one_line(str(error), 200)}. Correct that line.") from None
    if str(table.pop("format", SETTINGS_FORMAT)) != str(SETTINGS_FORMAT):
        raise PawlError(f"{path} is not in settings format {SETTINGS_FORMAT}. Upgrade Pawlwork to read it.")
    return settings_in_table(table, path)


def settings_in_table(table: SettingValues, path: Path) -> SettingValues:
    values = _flattened(table)
    for name in values.keys() - Settings.model_fields.keys():
        meant = _nearest(name, Settings.model_fields, 0.6)
        advice = f"Did you mean {meant}?" if meant else "docs/settings.md lists them."
        raise PawlError(f"{one_line(name)} in {path} is not a setting. {advice}")
    if values.get("sandbox") == "none":
        raise PawlError(f"{path} cannot turn the sandbox off. Remove the line and pass --sandbox none.")
    return _validated(values, {name: f"{name} in {path}" for name in values})


def _flattened(table: SettingValues) -> SettingValues:
    """`model` under `[reviewer]` is `reviewer_model`, and `max-rounds` is `max_rounds`."""
    flat: SettingValues = {}
    for name, value in table.items():
        if name in ("planner", "editor", "reviewer", "deploy", "kb", "support", "sdk") and isinstance(value, dict):
            flat |= {f"{name}_{key}": item for key, item in value.items()}
        else:
            flat[name] = value
    return {name.replace("-", "_"): value for name, value in flat.items()}


def _validated(values: Mapping[str, object], spelling: Mapping[str, str]) -> SettingValues:
    try:
        return Settings.model_validate(values).model_dump(exclude_unset=True)
    except ValidationError as error:
        problem = error.errors()[0]
        name = str(problem["loc"][0])
        cause = problem["msg"].removeprefix("Value error, ").replace("Input should be", "it should be")
        value = repr(problem["input"])
        may_be_secret = "://" in value or name.endswith(("_url", "_env")) or name == "kb_store"
        shown = "" if may_be_secret else f" {one_line(value, 60)}"
        raise PawlError(f"Bad value{shown} for {spelling[name]}: {cause}.") from None


def _nearest(name: str, known: Iterable[str], cutoff: float) -> str | None:
    return next(iter(difflib.get_close_matches(name, list(known), 1, cutoff)), None)
