"""The scripts in `package.json`. Results come from the runners that they start."""

import re
from collections.abc import Callable

from pawlwork.toolchains.languages.node.scripts import called_scripts
from pawlwork.toolchains.profiles import RunnerProfile, Shim

# One package's old failure would otherwise hide the tests of the packages after it. Packages that run side by
# side get a prefix on each line of their output, which could then not be read.
_PNPM_SHIM = """
case " $* " in
*" -r "*test* | *" --recursive "*test* | *" --filter"*test* | *" test "*"-r "*)
    set -- --no-bail --workspace-concurrency=1 "$@" ;;
esac
"""
_SCRIPTS_TABLE = re.compile(r'"scripts"\s*:\s*\{.*?"\s*\}', re.S)


def _task_scripts(commands: str, read_file: Callable[[str], str]) -> list[str]:
    if not re.search(r"\b(npm|pnpm|yarn|bun)\b", commands):
        return []
    return _SCRIPTS_TABLE.findall(read_file("package.json"))


PROFILE = RunnerProfile(
    name="npm",
    order=150,
    language="node",
    command=r"\b(p?npm|yarn) test\b",
    spellings={r"\b(p?npm|yarn) (?:run(?:-script)? test|t)(?![\w:-])": r"\1 test"},
    shim=Shim("pnpm", _PNPM_SHIM),
    stopped_early=r"ERR_PNPM_RECURSIVE_RUN_FIRST_FAIL|run failed: command +exited|^lerna ERR! .* exited",
    called_scripts=called_scripts,
    task_scripts=_task_scripts,
    error_line=r"^npm (error|ERR!) (40\d \w|notarget No|network request|ERESOLVE |git error|ssh: |fatal: )",
)
