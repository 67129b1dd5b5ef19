"""tox. It installs packages when it runs, and checks have no network, so set-up has it do that beforehand.

The Python probe passes itself on to the runner that tox starts.
"""

import re
import shlex
from collections.abc import Sequence
from itertools import takewhile

from pawlwork.toolchains.commands import in_folder, working_folder
from pawlwork.toolchains.profiles import RunnerProfile
from pawlwork.workspace.git.repository import TreeFiles
from pawlwork.workspace.shell_words import simple_commands

_SETTINGS_FILES = ("tox.ini", "tox.toml", "pyproject.toml", "setup.cfg")
_PACKAGE_SETTING = re.compile(r"^(package|use_?develop) *=", re.M)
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


PROFILE = RunnerProfile(
    name="tox",
    order=100,
    language="python",
    command=r"\btox\b",
    config_files=r"(^|/)tox\.ini$",
    manifest_keys={"pyproject.toml": ["tool.tox"]},
    setup_commands=_setup_commands,
    setup_variables=_setup_variables,
)
