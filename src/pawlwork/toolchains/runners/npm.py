"""The scripts in `package.json`. Results come from the runners that they start."""

import json
import re
from collections.abc import Callable, Sequence

from pawlwork.toolchains.profiles import CommandRule, RunnerProfile
from pawlwork.workspace.git.repository import TreeFiles

_SCRIPTS_TABLE = re.compile(r'"scripts"\s*:\s*\{.*?"\s*\}', re.S)


def _called_script(words: Sequence[str], folder: str, files: TreeFiles) -> str | None:
    if words[0] not in ("npm", "pnpm", "yarn"):
        return None
    try:
        name = words[2] if words[1] == "run" else words[1]
        manifest = json.loads(files.text(f"{folder}package.json") or "")
        return str(manifest["scripts"][name])
    except (ValueError, LookupError, TypeError):
        return None


def _task_scripts(commands: str, read_file: Callable[[str], str]) -> list[str]:
    if not re.search(r"\b(npm|pnpm|yarn|bun)\b", commands):
        return []
    return _SCRIPTS_TABLE.findall(read_file("package.json"))


PROFILE = RunnerProfile(
    name="npm",
    order=150,
    language="node",
    checks=[
        CommandRule("npm test", files=["package.json"], containing=r'"test"\s*:', lacking="no test specified"),
        CommandRule("npm run build", files=["package.json"], containing=r'"build"\s*:'),
    ],
    command=r"\bnpm test\b",
    called_script=_called_script,
    task_scripts=_task_scripts,
)
