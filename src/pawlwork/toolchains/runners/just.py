"""just. Results come from the runners that its recipes start."""

import re

from pawlwork.toolchains.commands import arguments_of
from pawlwork.toolchains.profiles import CommandRule, DeclaredScript, RunnerProfile, TaskFiles, TaskScript
from pawlwork.workspace.git.tree_files import TreeFiles

_FILES = ["justfile", "Justfile", ".justfile"]
_TEST_RECIPE = re.compile(r"^@?tests?(?: [^:\n]*)?:(?!=).*\n((?:[ \t]+.*\n?)+)", re.M)
_RECIPE = re.compile(r"^@?([\w-]+)(?: [^:\n]*)?:(?!=)(.*)\n((?:[ \t]+.*\n?|\n)*)", re.M)


def _task_scripts(script: str, folder: str, files: TreeFiles) -> list[TaskScript]:
    """A recipe's dependencies are written as one more call of just."""
    scripts = []
    for arguments in arguments_of("just", script):
        justfile = "\n".join(files.text(folder + name) or "" for name in _FILES)
        for name, dependencies, recipe in _RECIPE.findall(justfile):
            if name in arguments:
                scripts.append(TaskScript(f"just {dependencies.replace('&&', '')}\n{recipe}", folder))
    return scripts


def _declared_scripts(files: TreeFiles) -> list[DeclaredScript]:
    scripts = []
    for path in _FILES:
        for recipe in _TEST_RECIPE.findall(files.text(path) or ""):
            without_parameters = re.sub(r"\{\{.*?\}\}", "", recipe)
            scripts.append(DeclaredScript(re.sub(r"(?m)^[ \t]+[@-]*", "", without_parameters)))
    return scripts


PROFILE = RunnerProfile(
    name="just",
    language="make",
    checks=[CommandRule("just test", files=_FILES, containing=r"(?m)^@?test\b[^:\n]*:(?!=)")],
    task_files=TaskFiles(program="just", paths=r"(^|/)\.?[jJ]ustfile$"),
    task_scripts=_task_scripts,
    declared_scripts=_declared_scripts,
)
