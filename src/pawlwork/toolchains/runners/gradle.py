"""Gradle. It writes JUnit XML into the tree without being asked."""

from pawlwork.toolchains.profiles import RunnerProfile, TaskFiles

PROFILE = RunnerProfile(
    name="gradle",
    order=130,
    language="gradle",
    command=r"\bgradlew?\b",
    task_files=TaskFiles(program="gradlew?", paths=r"(^|/)(gradlew|(build|settings)\.gradle(\.kts)?)$"),
    left_junit_reports=lambda output, cache: "BUILD " in output,
)
