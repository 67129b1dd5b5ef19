"""tox. It installs packages when it runs, and checks have no network, so set-up has it do that beforehand.

The Python probe passes itself on to the runner that tox starts.
"""

import configparser
import re
import shlex
import tomllib
from collections import Counter
from collections.abc import Sequence
from itertools import takewhile
from typing import Any

from pawlwork.toolchains.commands import arguments_of, in_folder, working_folder
from pawlwork.toolchains.detection import files_in
from pawlwork.toolchains.profiles import DeclaredScript, RunnerProfile, TaskScript
from pawlwork.toolchains.tables import table_at
from pawlwork.workspace.git.tree_files import TreeFiles
from pawlwork.workspace.shell_words import simple_commands

_SETTINGS_FILES = ("tox.ini", "tox.toml", "pyproject.toml", "setup.cfg")
_PACKAGE_SETTING = re.compile(r"^(package|use_?develop) *=", re.M)
_CONDITION = re.compile(r"(?P<factors>[\w!.,{}-]+(?<!\{posargs)(?<!\{env)): +(?P<line>.+)")
_DEFAULT_VALUE = re.compile(r"\{(?:posargs|env:\w+):([^{}]*)\}")
_OLD_NAMES = {"set_env": "setenv", "change_dir": "changedir"}
_REDIRECTION = re.compile(r"\d?[<>]")


def _setup_commands(checks: Sequence[str]) -> list[str]:
    commands = []
    for check in checks:
        for words in simple_commands(check):
            if words[0].rpartition("/")[2] == "tox" or words[1:3] == ["-m", "tox"]:
                command = shlex.join([*takewhile(_is_for_tox, words), "--notest"])
                commands.append(in_folder(working_folder(check), command))
    return commands


def _is_for_tox(word: str) -> bool:
    return word != "--" and not _REDIRECTION.match(word)


def _setup_variables(files: TreeFiles) -> dict[str, str]:
    """pip would download the build's tools again for each source distribution. tox builds a wheel with its own."""
    for name in _SETTINGS_FILES:
        if name in files.entries and _PACKAGE_SETTING.search(files.text(name) or ""):
            return {}
    return {"TOX_OVERRIDE": "testenv.package=wheel;env_run_base.package=wheel;tool.tox.env_run_base.package=wheel"}


def _task_scripts(script: str, folder: str, files: TreeFiles) -> list[TaskScript]:
    project = files_in(files, folder) if arguments_of("tox", script) else None
    if not project:
        return []
    return [TaskScript(declared.text, folder) for declared in _declared_scripts(project)]


def _declared_scripts(files: TreeFiles) -> list[DeclaredScript]:
    """The default environment, written as the script that tox would run."""
    settings = _toml_settings(files) or _ini_settings(files)
    install = ["pip", "install"]
    for requirement in _for_any_python(settings.get("deps", [])):
        file = re.fullmatch(r"-r *(?:\{\w+\}/)?(.+)", requirement)
        install += ["-r", file[1]] if file else [requirement]
    for extra in _for_any_python(settings.get("extras", [])):
        install.append(f".[{extra}]")
    for group in _for_any_python(settings.get("dependency_groups", [])):
        install += ["--group", group]

    variables = {}
    for assignment in _for_any_python(settings.get("setenv", [])):
        name, _, value = assignment.partition("=")
        variables[name.strip()] = value.strip()
    commands = [_DEFAULT_VALUE.sub(r"\1", command) for command in _for_any_python(settings.get("commands", []))]
    if not commands or settings.get("changedir"):
        return []
    return [DeclaredScript("\n".join([shlex.join(install), *commands]), variables)]


def _for_any_python(lines: list[str]) -> list[str]:
    """The lines of a plain `tox -e py`. A package that several environments pin differently is kept by its name."""
    kept = []
    conditional_names = []
    for line in lines:
        condition = _CONDITION.match(line)
        if not condition:
            kept.append(line)
        elif condition["factors"].startswith("!"):
            kept.append(condition["line"])
        elif re.match(r"[\w.-]+([<>=~].*)?$", condition["line"]):
            name = re.split(r"[<>=~]", condition["line"])[0]
            conditional_names += [name] * (2 if "," in condition["factors"] else 1)
    return [*kept, *(name for name, count in Counter(conditional_names).items() if count > 1)]


def _ini_settings(files: TreeFiles) -> dict[str, list[str]]:
    legacy = _toml_table(files, "pyproject.toml", "tool", "tox").get("legacy_tox_ini", "")
    parser = configparser.ConfigParser(interpolation=None, strict=False, inline_comment_prefixes=["#"])
    try:
        parser.read_string(files.text("tox.ini") or str(legacy))
    except configparser.Error:
        return {}
    settings = {}
    for name, value in parser["testenv"].items() if parser.has_section("testenv") else []:
        lines = value.replace("\\\n", " ").splitlines()
        settings[_OLD_NAMES.get(name, name)] = [line.strip() for line in lines if line.strip()]
    return settings


def _toml_settings(files: TreeFiles) -> dict[str, list[str]]:
    table = _toml_table(files, "tox.toml", "env_run_base")
    table = table or _toml_table(files, "pyproject.toml", "tool", "tox", "env_run_base")
    settings = {}
    for name, value in table.items():
        if isinstance(value, dict):
            lines = [f"{key}={item}" for key, item in value.items()]
        else:
            lines = [_as_line(item) for item in (value if isinstance(value, list) else [value])]
        settings[_OLD_NAMES.get(name, name)] = lines
    return settings


def _as_line(item: object) -> str:
    """A command is a list of words, with a table where the user's arguments go."""
    if isinstance(item, list):
        return shlex.join(word for word in item if isinstance(word, str))
    return str(item)


def _toml_table(files: TreeFiles, path: str, *keys: str) -> dict[str, Any]:
    try:
        return table_at(tomllib.loads(files.text(path) or ""), *keys)
    except tomllib.TOMLDecodeError:
        return {}


PROFILE = RunnerProfile(
    name="tox",
    order=100,
    language="python",
    command=r"\btox\b",
    config_files=r"(^|/)tox\.(ini|toml)$",
    manifest_keys={"pyproject.toml": ["tool.tox"]},
    task_scripts=_task_scripts,
    declared_scripts=_declared_scripts,
    setup_commands=_setup_commands,
    setup_variables=_setup_variables,
)
