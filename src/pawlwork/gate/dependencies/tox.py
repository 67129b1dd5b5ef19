"""tox installs packages when it runs, and checks have no network. So set-up has it do that beforehand."""

import re
import shlex
from collections.abc import Iterator, Sequence
from itertools import takewhile

from pawlwork.gate.projects import in_folder
from pawlwork.toolchains.commands import working_folder
from pawlwork.workspace.git.repository import TreeFiles
from pawlwork.workspace.shell_words import simple_commands

_SETTINGS = ("tox.ini", "tox.toml", "pyproject.toml", "setup.cfg")


def setup_commands(checks: Sequence[str]) -> Iterator[str]:
    for check in checks:
        for words in simple_commands(check):
            if words[0].rpartition("/")[2] == "tox" or words[1:3] == ["-m", "tox"]:
                own = takewhile(lambda word: word != "--" and not re.match(r"\d?[<>]", word), words)
                yield in_folder(working_folder(check), shlex.join([*own, "--notest"]))


def variables(files: TreeFiles) -> dict[str, str]:
    """pip would download the build's tools again for each source distribution. tox builds a wheel with its own."""
    texts = [files.text(name) or "" for name in _SETTINGS if name in files.entries]
    if any(re.search(r"(?m)^(package|use_?develop) *=", text) for text in texts):
        return {}
    return {"TOX_OVERRIDE": "testenv.package=wheel;env_run_base.package=wheel;tool.tox.env_run_base.package=wheel"}
