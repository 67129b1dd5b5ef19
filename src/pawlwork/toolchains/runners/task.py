"""Task. Results come from the runners that its tasks start."""

import re

from pawlwork.toolchains.commands import arguments_of
from pawlwork.toolchains.profiles import RunnerProfile, TaskFiles, TaskScript
from pawlwork.workspace.git.tree_files import TreeFiles

_FILES = ("Taskfile.yml", "Taskfile.yaml")
_TASK = re.compile(r"^( +)([\w:-]+):((?: .*)?\n(?:\1 .*\n?|\n)*)", re.M)
_CALL_OF_A_TASK = re.compile(r"\b(?:task|deps):")


def _task_scripts(script: str, folder: str, files: TreeFiles) -> list[TaskScript]:
    scripts = []
    for arguments in arguments_of("task", script):
        taskfile = "\n".join(files.text(folder + name) or "" for name in _FILES)
        for _, name, definition in _TASK.findall(taskfile):
            if name in [word.strip("[]") for word in arguments]:
                scripts.append(TaskScript(_CALL_OF_A_TASK.sub("task", definition), folder))
    return scripts


PROFILE = RunnerProfile(
    name="task",
    task_files=TaskFiles(program="task", paths=r"(^|/)Taskfile\.ya?ml$"),
    task_scripts=_task_scripts,
)
