"""Task. Results come from the runners that its tasks start."""

from pawlwork.toolchains.profiles import RunnerProfile, TaskFiles

PROFILE = RunnerProfile(name="task", task_files=TaskFiles(program="task", paths=r"(^|/)Taskfile\.ya?ml$"))
