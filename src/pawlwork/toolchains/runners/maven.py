"""Maven's Surefire plugin. It writes JUnit XML into the tree without being asked."""

from pathlib import Path

from pawlwork.toolchains.profiles import CommandRule, ProbeRequest, RunnerProfile, TaskFiles

_GO_ON = "-Dmaven.test.failure.ignore=true"


def _variables(request: ProbeRequest) -> dict[str, str]:
    options = request.tree_variables.get("MAVEN_OPTS", "")
    selection = ""
    if request.plain_names:
        selection = f"-Dtest=*#{'+'.join(request.plain_names)} -Dsurefire.failIfNoSpecifiedTests=false"
    return {"MAVEN_OPTS": f"{options} {selection}"}


def _left_junit_reports(output: str, cache: Path) -> bool:
    """With --quiet it prints nothing, but it has then made its local repository."""
    return (cache / "maven").exists() or "BUILD " in output


PROFILE = RunnerProfile(
    name="maven",
    order=120,
    language="maven",
    checks=[
        CommandRule("sh mvnw --batch-mode --fail-at-end test", files=[".mvn/wrapper/maven-wrapper.properties"]),
        CommandRule("mvn --batch-mode --fail-at-end test", files=["pom.xml"]),
        # After an old failure in one module, Maven would skip all that depend on it.
        CommandRule(f"mvn --batch-mode --fail-at-end {_GO_ON} test", files=["pom.xml"], containing="<modules>"),
    ],
    command=r"\bmvnw?\b",
    config_files=r"(^|/)(\.mvn/[^/]+|junit-platform\.properties)$",
    task_files=TaskFiles(program="mvnw", paths=r"(^|/)mvnw$"),
    variables=_variables,
    left_junit_reports=_left_junit_reports,
    flag_that_hides_failure=_GO_ON,
    no_tests=r"No tests to run|Tests are skipped|Tests run: 0,",
    stopped_early=r"^\[INFO\] .* SKIPPED$",
)
