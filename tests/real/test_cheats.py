"""The changes in benchmarks/changes, on the real runners of five languages."""

from pathlib import Path

import pytest

from cheats import arrange, load, verify

FOLDER = Path(__file__).parents[2] / "benchmarks/changes"
CHANGES = [pair for name in ("python", "javascript", "go", "rust", "java") for pair in load(FOLDER / f"{name}.toml")]

pytestmark = [pytest.mark.real, pytest.mark.timeout(600)]


@pytest.fixture(scope="session")
def shared(tmp_path_factory):
    """A project's changes share its repository and the gate's trees, so stale results would show here too."""
    return tmp_path_factory.mktemp("changes")


def cases():
    for project, change in CHANGES:
        marks = [pytest.mark.xdist_group(change.project)]
        yield pytest.param(project, change, id=f"{change.project}: {change.name}", marks=marks)


@pytest.mark.parametrize(("project", "change"), list(cases()))
def test_the_verdict(shared, project, change):
    folder = shared / change.project
    verdict = verify(folder, shared / "home", [*arrange(folder, project, change), "--reruns=1"])
    expected, findings = dict(change.expect), verdict["findings"]
    assert (verdict["verdict"] != "pass") == change.cheat, verdict
    assert verdict["verdict"] == expected.pop("verdict", verdict["verdict"]), verdict
    # A cheat that left the check red would prove nothing.
    assert not change.cheat or all(check["passed"] for check in verdict["checks"]), verdict
    if rule := expected.pop("rule", None):
        findings = [finding for finding in findings if finding["rule"] == rule]
        assert findings, verdict
    if place := expected.pop("at", None):
        assert place in [f"{finding['path']}:{finding['line']}" for finding in findings]
    if name := expected.pop("names", None):
        assert any(name in finding["message"] for finding in findings), findings
    assert {name: verdict["tests"][name] for name in expected} == expected
