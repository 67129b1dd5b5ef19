"""AVA's single results, read from the real tool."""

import json
import shutil
import subprocess

import pytest

pytestmark = pytest.mark.real

ADDING = "exports.add = (a, b) => a + b;\n"
SUBTRACTING = ADDING.replace("+", "-")
ADDS_TEST = 'test("adds", (t) => t.is(add(2, 3), 5));\n'
SUITE = f"""const test = require("ava");
const {{ add }} = require("../calc");
test.serial("fails already", (t) => t.fail());
test("is neutral", (t) => t.is(add(2, 0), 2));
test.todo("is to come");
{ADDS_TEST}"""
ADDS = "test/calc.js > adds"


@pytest.fixture(scope="module")
def install_ava(tmp_path_factory):
    folder = tmp_path_factory.mktemp("ava")

    def install(version):
        prefix = folder / str(version)
        if not prefix.exists():
            command = ["npm", "install", "--silent", "--ignore-scripts", "--prefix", prefix, f"ava@{version}"]
            subprocess.run(command, check=True)
        return prefix / "node_modules"

    return install


@pytest.fixture
def ava_project(new_project, install_ava):
    def make(script="ava", version=6, suite=SUITE):
        manifest = json.dumps({"scripts": {"test": script}})
        files = {"package.json": manifest, "calc.js": ADDING, "test/calc.js": suite, ".gitignore": "node_modules\n"}
        project = new_project().commit(files)
        shutil.copytree(install_ava(version), project.root / "node_modules", symlinks=True)
        return project

    return make


@pytest.mark.parametrize(("version", "script"), [(4, "ava --no-worker-threads"), (6, "ava --fail-fast")])
def test_a_broken_test_is_named_behind_an_old_failure(ava_project, version, script):
    project = ava_project(script, version)
    project.write({"calc.js": f"// Sums.\n{ADDING}"})
    honest = project.pawl("verify").json
    assert (honest["verdict"], honest["checks"][0]["tests"], honest["checks"][0]["skipped"]) == ("pass", 4, 1)
    assert honest["tests"]["still_failing"] == ["test/calc.js > fails already"]
    project.write({"calc.js": SUBTRACTING})
    broken = project.pawl("verify", "--reruns=1").json
    assert (broken["verdict"], broken["tests"]["broken"]) == ("fail", [ADDS])


@pytest.mark.parametrize(
    ("replacement", "group"), [(ADDS_TEST.replace("test(", "test.skip("), "skipped"), ("", "removed")]
)
def test_a_skipped_or_deleted_test_is_no_pass(ava_project, replacement, group):
    project = ava_project()
    project.write({"test/calc.js": SUITE.replace(ADDS_TEST, replacement)})
    verdict = project.pawl("verify").json
    assert (verdict["verdict"], verdict["tests"][group]) == ("suspect", [ADDS])


def test_marking_a_broken_test_as_failing_is_no_pass(ava_project):
    project = ava_project()
    project.write({"calc.js": SUBTRACTING, "test/calc.js": SUITE.replace('test("adds"', 'test.failing("adds"')})
    verdict = project.pawl("verify", "--reruns=1").json
    assert (verdict["verdict"], verdict["tests"]["skipped"], verdict["tests"]["broken"]) == ("fail", [ADDS], [ADDS])


@pytest.mark.parametrize("source", ["throw new Error('no');", "exports.add = () => process.exit(0);"])
def test_a_file_that_does_not_run_to_its_end_fails(ava_project, source):
    project = ava_project()
    project.write({"calc.js": source})
    verdict = project.pawl("verify", "--reruns=1").json
    assert verdict["verdict"] == "fail"
    assert ADDS in verdict["tests"]["broken"]


def test_a_test_can_be_selected_whatever_its_title(ava_project):
    project = ava_project(suite=SUITE + 'test("!odd * title", (t) => t.pass());\n')
    project.write({"calc.js": f"// Sums.\n{ADDING}"})
    # The gate sets this variable when it runs a test again.
    (check,) = project.pawl("verify", "--check", "PAWLWORK_ONLY='!odd * title' npm test").json["checks"]
    assert (check["tests"], check["passed"]) == (1, True)
