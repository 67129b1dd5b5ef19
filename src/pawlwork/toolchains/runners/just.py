"""just. Results come from the runners that its recipes start."""

from pawlwork.toolchains.profiles import RunnerProfile, TaskFiles

PROFILE = RunnerProfile(name="just", task_files=TaskFiles(program="just", paths=r"(^|/)\.?[jJ]ustfile$"))
