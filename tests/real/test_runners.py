"""Mocha, runners behind tox, nox and scripts, and repositories with several projects."""

import json
import os
import shutil

import pytest

from helpers.installs import INSTALLS, NEEDS_INSTALLS
from helpers.suites import GOOD_SOURCE, SOURCE, SUITE, UNITTEST, rules

pytestmark = NEEDS_INSTALLS

ADDING = "exports.add = (a, b) => a + b;\n"
SUBTRACTING = ADDING.replace("+", "-")
MOCHA_TEST = """const assert = require("assert");
describe("calc", () => {
  it("fails already", () => assert.equal(1, 2));
  it("adds", () => assert.equal(require("../calc").add(2, 3), 5));
  it("is neutral", () => assert.equal(require("../calc").add(2, 0), 2));
  it("is to come");
});
"""
ADDS = "test/calc.js > calc > adds"


def package(test):
    return json.dumps({"scripts": {"test": test}})


@pytest.mark.parametrize("version", [6, 11, 12])
def test_fault_p4_mocha_is_read_test_by_test(new_project, version):
    files = {"package.json": package("mocha --bail -R dot"), "calc.js": ADDING, "test/calc.js": MOCHA_TEST}
    project = new_project().commit(files | {".gitignore": "node_modules\n"})
    shutil.copytree(f"{INSTALLS}/mocha-{version}/node_modules", project.root / "node_modules", symlinks=True)
    project.write({"calc.js": f"// Sums.\n{ADDING}"})
    honest = project.pawl("verify").json
    assert (honest["verdict"], honest["checks"][0]["tests"], honest["checks"][0]["skipped"]) == ("pass", 4, 1)
    project.write({"calc.js": SUBTRACTING, "test/only.js": 'it.only("works", () => {});\n'})
    focused = project.pawl("verify").json
    assert (focused["verdict"], focused["tests"]["broken"]) == ("fail", [ADDS])


def test_fault_p4_a_runner_that_cannot_be_read_does_not_vouch_for_a_change_to_its_tests(new_project):
    runner = "for test in tests/*.sh; do . $test; done\n"
    project = new_project().commit({"run.sh": runner, "calc.py": GOOD_SOURCE, "tests/b.sh": "grep -q + calc.py\n"})
    project.write({"calc.py": f"# Sums.\n{GOOD_SOURCE}"})
    assert project.pawl("verify", "--check", "sh run.sh").code == 0
    project.write({"tests/a.sh": "exit 0\n"})
    assert rules(project.pawl("verify", "--check", "sh run.sh").json) == ["unread-tests"]
    assert project.pawl("verify", "--check", "sh run.sh", "--allow-test-changes=tests").code == 0


OPTIONAL = {
    "calc.py": GOOD_SOURCE,
    "test_calc.py": 'import pytest\n\ndef test_add():\n    assert pytest.importorskip("calc").add(2, 3) == 5\n',
    "test_other.py": "def test_other():\n    assert True\n",
    "tox.ini": "[testenv]\nskip_install = true\nallowlist_externals = pytest\ncommands = pytest -q\n",
    "noxfile.py": 'import nox\n\n@nox.session(python=False)\ndef tests(session):\n    session.run("pytest", "-q")\n',
    "Makefile": "test:\n\tPYTEST_ADDOPTS=-q pytest\n",
    "run_tests.py": 'import os, subprocess\nsubprocess.check_call(["pytest"], env={"PATH": os.environ["PATH"]})\n',
}


@pytest.fixture
def unimportable(new_project, monkeypatch):
    monkeypatch.setenv("PATH", f"{INSTALLS}/tox/bin:{os.environ['PATH']}")
    project = new_project().commit(OPTIONAL)
    project.write({"calc.py": f"import no_such_package\n{GOOD_SOURCE}"})
    return project


@pytest.mark.parametrize("check", ["pytest", "tox", "nox", "make test", "python3 run_tests.py"])
def test_fault_p5_the_verdict_is_the_same_whatever_starts_pytest(unimportable, check):
    verdict = unimportable.pawl("verify", "--check", check).json
    assert (rules(verdict), verdict["tests"]["skipped"]) == (["test-skipped"], ["test_calc.py::test_add"])


def test_fault_p5_tox_gets_its_packages_in_set_up(unimportable):
    unimportable.git("stash")
    manifest = '[project]\nname = "calc"\nversion = "1"\n[tool.setuptools]\npy-modules = ["calc"]\n'
    unimportable.commit({"tox.ini": "[testenv]\ndeps = pytest\ncommands = pytest -q\n", "pyproject.toml": manifest})
    unimportable.git("stash", "pop")
    assert rules(unimportable.pawl("verify", "--check", "tox -q").json) == ["test-skipped"]


def test_a_runner_that_loses_every_probe_is_held_to_its_own_count(unimportable):
    verdict = unimportable.pawl("verify", "--check", f"env -i {INSTALLS}/tox/bin/pytest -p no:cacheprovider").json
    assert rules(verdict) == ["unread-tests"]


NODE_TEST = 'require("node:test")("adds", () => require("assert").equal(require("./a").add(2, 3), 5));\n'
WEB = {"web/package.json": package("node --test"), "web/a.js": ADDING, "web/a.test.js": NODE_TEST}
BACKEND = {"backend/calc.py": GOOD_SOURCE, "backend/test_calc.py": SUITE}
IN_BACKEND = f"cd backend && {UNITTEST}"


@pytest.fixture
def monorepo(new_project, monkeypatch):
    monkeypatch.setenv("PATH", f"{INSTALLS}/tox/bin:{os.environ['PATH']}")
    return new_project().commit(WEB | BACKEND)


def test_fault_p7_a_touched_project_gets_its_own_check(monorepo):
    monorepo.write({"web/a.js": f"// Sums.\n{ADDING}"})
    honest = monorepo.pawl("verify").json
    assert honest["verdict"] == "pass" and "1 test by `cd ./web && npm test`" in honest["checked"]
    monorepo.write({"web/a.js": "exports.add = (;\n"})
    assert monorepo.pawl("verify").json["verdict"] == "fail"
    monorepo.write({"web/package.json": "{}"})
    assert monorepo.pawl("verify").json["verdict"] == "fail"


def test_code_outside_any_project_is_checked_by_the_one_that_uses_it(monorepo):
    monorepo.commit({"shared/sums.js": ADDING, "web/a.js": 'module.exports = require("../shared/sums");'})
    monorepo.write({"shared/sums.js": SUBTRACTING})
    assert monorepo.pawl("verify").json["tests"]["broken"] == ["adds"]


def test_fault_p7_named_checks_must_look_at_each_touched_project(monorepo):
    monorepo.commit({"Makefile": f"test:\n\t{IN_BACKEND}\n\tcd web && npm test\nhalf:\n\t{IN_BACKEND}\n"})
    monorepo.write({"web/a.js": f"// Sums.\n{ADDING}"})
    assert monorepo.pawl("verify", "--check", "make test").code == 0
    half = monorepo.start("verify", "--check", "make half").wait()
    assert half.code == 3 and "--check 'cd ./web && npm test'" in half.out
    assert half.out.strip().splitlines()[1].startswith("Not checked: web/a.js")
    monorepo.git("checkout", ".")
    monorepo.write({"backend/calc.py": SOURCE})
    assert rules(monorepo.pawl("verify", "--check", "cd web && npm test").json) == ["unchecked-project"]


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        ({"tool/Gemfile": "", "tool/a.rb": "1"}, ["unchecked-project"]),
        ({"site/package.json": "{}", "site/a.js": "1"}, ["unchecked-project"]),
        ({"package.json": "{}", "a.js": "1"}, ["unchecked-project"]),
        ({"examples/one/package.json": "{}", "examples/one/a.js": "1"}, []),
        ({"backend/static/a.js": "1"}, []),
    ],
)
def test_code_that_has_no_check_is_named(monorepo, files, expected):
    code = list(files)[-1]
    monorepo.commit(files).write({code: "2"})
    verdict = monorepo.pawl("verify").json
    assert (rules(verdict), verdict["not_checked"]) == (expected, [code])


def test_a_go_module_and_a_workspace_member_that_the_root_leaves_out(new_project):
    go_test = 'package m\nimport "testing"\nfunc TestAdd(t *testing.T) { if Add(2, 3) != 5 { t.Fatal() } }\n'
    module = {"go.mod": "module m\ngo 1.21\n", "a.go": "package m\nfunc Add(a, b int) int { return a + b }\n"}
    inner = {f"svc/{name}": text for name, text in (module | {"a_test.go": go_test}).items()}
    root = {"package.json": '{"workspaces": ["web"], "scripts": {"test": "node --test a.test.js"}}'}
    project = new_project().commit(root | {"a.js": ADDING, "a.test.js": NODE_TEST} | WEB | inner)
    project.write({"svc/a.go": inner["svc/a.go"].replace("+", "-"), "web/a.js": SUBTRACTING})
    assert project.pawl("verify").json["tests"]["broken"] == ["adds", "m.TestAdd"]


def test_a_project_below_the_root_gets_its_dependencies(new_project):
    manifest = '{"scripts": {"test": "node --test"}, "dependencies": {"is-number": "7.0.0"}}'
    project = new_project().commit(WEB | {"web/package.json": manifest})
    project.write({"web/a.js": f'require("is-number");\n{ADDING}'})
    assert project.pawl("verify").code == 0


def test_a_package_that_a_change_drops_is_gone_from_the_borrowed_ones(new_project):
    manifest = '{"scripts": {"test": "node --test"}, "dependencies": {"is-number": "7.0.0"}}'
    files = {"package.json": manifest, "a.js": f'require("is-number");\n{ADDING}', "a.test.js": NODE_TEST}
    project = new_project().commit(files | {".gitignore": "node_modules\n"})
    installed = {"index.js": "", "package.json": '{"name": "is-number", "version": "7.0.0"}'}
    project.write({f"node_modules/is-number/{name}": text for name, text in installed.items()})
    project.write({"package.json": package("node --test")})
    assert project.pawl("verify").json["verdict"] == "fail"


def test_a_file_that_the_install_generates_is_in_every_tree(new_project):
    manifest = """[build-system]
requires = ["hatchling", "hatch-vcs"]
build-backend = "hatchling.build"
[project]
name = "calc"
dynamic = ["version"]
dependencies = ["inflection"]
[tool.hatch]
version.source = "vcs"
build.hooks.vcs.version-file = "calc/_version.py"
"""
    files = {
        "pyproject.toml": manifest,
        "calc/__init__.py": f"from . import _version\n{GOOD_SOURCE}",
        "test_a.py": SUITE,
    }
    project = new_project().commit(files | {".gitignore": "_version.py\n"})
    project.write({"test_b.py": SUITE, "calc/more.py": ""})
    assert project.pawl("verify").code == 0
