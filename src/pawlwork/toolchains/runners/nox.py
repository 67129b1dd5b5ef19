"""nox. The Python probe passes itself on to the runner that nox starts."""

import ast
import re
import shlex

from pawlwork.toolchains.commands import arguments_of
from pawlwork.toolchains.detection import files_in
from pawlwork.toolchains.profiles import DeclaredScript, RunnerProfile, TaskScript
from pawlwork.workspace.git.tree_files import TreeFiles

_TEST_SESSION = re.compile(r"(unit_?)?tests?|unit|pytest")


def _task_scripts(script: str, folder: str, files: TreeFiles) -> list[TaskScript]:
    project = files_in(files, folder) if arguments_of("nox", script) else None
    if not project:
        return []
    return [TaskScript(declared.text, folder) for declared in _declared_scripts(project)]


def _declared_scripts(files: TreeFiles) -> list[DeclaredScript]:
    """The test sessions, written as scripts. The file is parsed, and never run."""
    try:
        module = ast.parse(files.text("noxfile.py") or "")
    except (SyntaxError, ValueError, RecursionError):
        return []
    scripts = []
    for function in module.body:
        if isinstance(function, ast.FunctionDef) and _TEST_SESSION.fullmatch(function.name):
            calls = [node for node in ast.walk(function) if isinstance(node, ast.Call)]
            scripts.append(DeclaredScript("\n".join(map(_as_command, calls))))
    return scripts


def _as_command(call: ast.Call) -> str:
    method = call.func.attr if isinstance(call.func, ast.Attribute) else ""
    words = [str(argument.value) for argument in call.args if isinstance(argument, ast.Constant)]
    if method == "install":
        return shlex.join(["pip", "install", *words])
    if method in ("run", "run_install", "run_always"):
        return shlex.join(words)
    return ""


PROFILE = RunnerProfile(
    name="nox",
    order=110,
    language="python",
    command=r"\bnox\b",
    config_files=r"(^|/)noxfile\.py$",
    task_scripts=_task_scripts,
    declared_scripts=_declared_scripts,
)
