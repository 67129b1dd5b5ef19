"""nox. The Python probe passes itself on to the runner that nox starts."""

from pawlwork.toolchains.profiles import RunnerProfile

PROFILE = RunnerProfile(name="nox", order=110, language="python", command=r"\bnox\b", config_files=r"(^|/)noxfile\.py$")
