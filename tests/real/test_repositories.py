"""Repositories as people have them, each with its own package manager, in a fresh clone with no settings."""

import json
import os
import re
import subprocess
from pathlib import Path

import pytest

from pawlwork.home import state_folder

from cheats import load
from helpers.installs import INSTALLS, NEEDS_INSTALLS
from helpers.project import BUGGY, FIXED
from helpers.suites import rules

pytestmark = [*NEEDS_INSTALLS, pytest.mark.timeout(600)]

PYTHON_TEST = "from calc import add\n\n\ndef test_add():\n    assert add(2, 3) == 5\n"
NEW_PYTHON_TEST = PYTHON_TEST + "\n\ndef test_zero():\n    assert add(0, 0) == 0\n"
ADDING = "exports.add = (a, b) => a + b;\n"
SUBTRACTING = ADDING.replace("+", "-")


def node_test(module="./calc"):
    return f'require("node:test")("adds", () => require("assert").equal(require("{module}").add(2, 3), 5));\n'


def package(**fields):
    return json.dumps(fields, indent=2) + "\n"


def prepare(project, command):
    """What the project's author ran. Only its lock files are committed."""
    subprocess.run(command, shell=True, cwd=project.root, check=True, stdout=subprocess.DEVNULL)
    project.commit({".gitignore": "node_modules\n.venv\n.yarn\n.pnp.*\n"})
    project.git("clean", "-ffdx")


def installs_in(result):
    return result.err.count("setting up dependencies")


def setup_log(result):
    return Path(re.search(r"setting up dependencies; see (\S+)", result.err)[1]).read_text()


# Python


def test_uv_builds_an_extension_for_the_change_as_it_did_for_the_base(new_project):
    pyproject = '[build-system]\nrequires = ["setuptools"]\n[project]\nname = "calc"\nversion = "1"\n'
    setup = (
        "from setuptools import Extension, setup\nsetup(py_modules=[], ext_modules=[Extension('fast', ['fast.c'])])\n"
    )
    test = "import ctypes, glob\n\ndef test_add():\n    assert ctypes.CDLL(glob.glob('./fast*.so')[0]).add(2, 3) == 5\n"
    source = "int add(int a, int b) { return a + b; }\n"
    project = new_project().commit(
        {"pyproject.toml": pyproject, "setup.py": setup, "fast.c": source, "test_add.py": test}
    )
    prepare(project, f"{INSTALLS}/uv/bin/uv lock")
    project.write({"fast.c": source.replace("a + b", "b + a")})
    assert project.pawl("verify").json["verdict"] == "pass"


def test_fault_r1_a_version_file_that_the_install_generates_is_in_every_tree(new_project):
    pyproject = """[build-system]
requires = ["hatchling", "hatch-vcs"]
build-backend = "hatchling.build"
[project]
name = "calc"
dynamic = ["version"]
[tool.hatch]
version.source = "vcs"
build.hooks.vcs.version-file = "src/calc/_version.py"
"""
    source = f"from ._version import version\n{FIXED}"
    files = {"pyproject.toml": pyproject, "src/calc/__init__.py": source, "tests/test_calc.py": PYTHON_TEST}
    project = new_project().commit(files | {".gitignore": "_version.py\n"})
    project.write({"src/calc/__init__.py": f"# Sums.\n{source}", "tests/test_calc.py": NEW_PYTHON_TEST})
    result = project.pawl("verify")
    assert (result.code, result.json["checks"][0]["tests"], installs_in(result)) == (0, 2, 1)


def test_fault_r2_a_django_library_is_tested_by_its_own_script(new_project):
    script = "import os, sys\nfrom django.core.management import execute_from_command_line as run\n"
    script += "os.environ['DJANGO_SETTINGS_MODULE'] = 'tests.settings'\nrun([sys.argv[0], 'test'])\n"
    test = "from django.contrib.auth.models import User\nfrom django.test import SimpleTestCase\nfrom calc import add\n"
    test += "class T(SimpleTestCase):\n    def test_add(self):\n        self.assertEqual(add(2, 3), 5)\n"
    settings = "SECRET_KEY = 'x'\nINSTALLED_APPS = ['django.contrib.auth', 'django.contrib.contenttypes']\n"
    files = {"runtests.py": script, "tests/settings.py": settings, "tests/__init__.py": "", "tests/test_calc.py": test}
    project = new_project().commit(files | {"calc.py": FIXED, "requirements.txt": "django\n"})
    project.write({"calc.py": BUGGY})
    verdict = project.pawl("verify").json
    assert verdict["checks"][0]["command"] == "python3 runtests.py"
    assert verdict["tests"]["broken"] == ["tests.test_calc.T.test_add"]


LOCKED_TEST = "import six\n" + PYTHON_TEST + "    assert six.__version__ == '1.15.0'\n"
UV_PROJECT = '[project]\nname = "calc"\nversion = "1"\nrequires-python = ">=3.11"\ndependencies = ["six{}"]\n'
UV_PROJECT += '[dependency-groups]\ntest = ["pytest"]\n'
POETRY_PROJECT = '[tool.poetry]\npackage-mode = false\n[tool.poetry.dependencies]\npython = "^3.11"\nsix = "{}"\n'
POETRY_PROJECT += '[tool.poetry.group.test.dependencies]\npytest = "*"\n'
UV = f"{INSTALLS}/uv/bin/uv"


@pytest.mark.parametrize(
    ("manifest", "lock", "sign"),
    [
        (UV_PROJECT, f"{UV} lock -q", "+ six==1.15.0"),
        (POETRY_PROJECT, f"{UV} tool run -q poetry lock", "Installing six"),
    ],
    ids=["uv", "poetry"],
)
def test_faults_r3_r8_the_projects_own_manager_installs_its_lock_file_once(new_project, manifest, lock, sign):
    project = new_project()
    project.write({"pyproject.toml": manifest.format("==1.15.0"), "calc.py": FIXED, "test_calc.py": LOCKED_TEST})
    prepare(project, lock)
    edited_test = LOCKED_TEST.replace("add(2, 3)", "add(3, 2)")
    with_linter = manifest.format("==1.15.0") + "[tool.ruff]\nline-length = 100\n"
    project.write({"calc.py": f"# Sums.\n{FIXED}", "test_calc.py": edited_test, "pyproject.toml": with_linter})
    first = project.pawl("verify")
    assert (first.code, installs_in(first)) == (0, 1) and sign in setup_log(first) and "pip" not in setup_log(first)
    project.write({"calc.py": BUGGY})
    second = project.pawl("verify")
    assert (second.code, installs_in(second)) == (1, 0)


def test_fault_r4_each_python_project_is_installed_with_the_others_that_it_needs(new_project):
    manifest = '[project]\nname = "{}"\nversion = "1"\ndependencies = {}\n[tool.setuptools]\npy-modules = ["{}"]\n'
    files = {
        "libs/calc/pyproject.toml": manifest.format("calc", [], "calc"),
        "libs/calc/calc.py": FIXED,
        "libs/calc/test_calc.py": PYTHON_TEST.replace("(2, 3) == 5", "(2, 0) == 2"),
        "shop/pyproject.toml": manifest.format("shop", ["calc", "inflection"], "shop"),
        "shop/shop.py": "import inflection\nfrom calc import add\n",
        "shop/test_shop.py": PYTHON_TEST.replace("calc", "shop"),
        "other/requirements.txt": "no-such-package-anywhere\n",
        "other/test_other.py": "def test_other():\n    pass\n",
    }
    project = new_project().commit(files)
    project.write({"libs/calc/calc.py": BUGGY})
    verdict = project.pawl("verify").json
    assert [check["command"].split()[1] for check in verdict["checks"]] == ["./libs/calc", "./shop"]
    assert (verdict["verdict"], verdict["tests"]["broken"]) == ("fail", ["test_shop.py::test_add"])


# JavaScript


@pytest.mark.parametrize("manager", ["pnpm@9.15.0", "yarn@1.22.22", "yarn@4.5.0", "npm@10.8.0"])
def test_faults_r4_r12_a_workspace_is_checked_where_a_change_reaches_with_its_pinned_manager(new_project, manager):
    version = "workspace:*" if manager.startswith(("pnpm", "yarn@4")) else "*"
    needs = {"calc": version, "ms": "2"}
    test = {"test": "node --test"}
    files = {
        "package.json": package(private=True, packageManager=manager, workspaces=["packages/*"]),
        "packages/calc/package.json": package(name="calc", version="1.0.0", main="calc.js", scripts=test),
        "packages/calc/calc.js": ADDING,
        "packages/calc/calc.test.js": node_test().replace("(2, 3), 5", "(2, 0), 2").replace("adds", "is neutral"),
        "packages/shop/package.json": package(name="shop", version="1.0.0", scripts=test, dependencies=needs),
        "packages/shop/shop.test.js": 'require("ms");\n' + node_test("calc"),
        "packages/other/package.json": package(name="other", scripts={"test": "exit 1"}),
    }
    if manager.startswith("pnpm"):
        files["pnpm-workspace.yaml"] = "packages: [packages/*]\n"
    project = new_project().commit(files)
    project.write({"packages/calc/calc.js": SUBTRACTING})
    verdict = project.pawl("verify").json
    name = manager.partition("@")[0]
    assert [check["command"] for check in verdict["checks"]] == [
        f"cd ./packages/{folder} && {name} test" for folder in ("calc", "shop")
    ]
    assert (verdict["verdict"], verdict["tests"]["broken"]) == ("fail", ["adds"])


def test_fault_r8_a_run_fetches_pnpm_once_and_writes_its_lock_file(new_project):
    manifest = package(packageManager="pnpm@9.15.0", scripts={"test": "node --test"}, dependencies={"ms": "2"})
    project = new_project()
    project.write({"package.json": manifest, "calc.js": SUBTRACTING, "calc.test.js": node_test()})
    prepare(project, "npx -y pnpm@9.15.0 install --lockfile-only")
    agent = """cmd:sed -i 's/"ms": "2"/"ms": "2", "is-number": "7"/' package.json; sed -i 's/a - b/a + b/' calc.js"""
    result = project.pawl("goal", "Make add add", "--agent", agent, "--no-review")
    assert "is-number@7" in project.delivered(result, "pnpm-lock.yaml")
    assert len(list(state_folder().rglob("fetch-pnpm.log"))) == 1


def test_bun_is_fetched_and_read_test_by_test(new_project):
    test = 'import { describe, expect, test } from "bun:test";\nimport { add } from "./calc";\n'
    test += 'describe("calc", () => {\n  test("adds", () => expect(add(2, 3)).toBe(5));\n'
    test += '  test.skip("later", () => {});\n});\n'
    files = {"package.json": package(packageManager="bun@1.2.20"), "calc.js": ADDING, "calc.test.js": test}
    project = new_project().commit(files)
    project.write({"calc.js": SUBTRACTING})
    verdict = project.pawl("verify").json
    assert (verdict["checks"][0]["tests"], verdict["tests"]["broken"]) == (2, ["calc.test.js > calc > adds"])


def test_the_node_that_a_project_pins_is_the_one_that_runs(new_project):
    test = 'require("node:test")("runs on 22", () => require("assert").match(process.version, /^v22/));\n'
    project = new_project().commit({"package.json": package(scripts={"test": "node --test"}), ".nvmrc": "22\n"})
    project.commit({"node.test.js": test}).write({"calc.js": ADDING})
    assert project.pawl("verify", "--require=green").code == 0


@pytest.fixture
def formatted(new_project):
    scripts = {"lint": "prettier --check calc.js", "test": "npm run lint && vitest run"}
    manifest = package(scripts=scripts, devDependencies={"prettier": "3", "vitest": "3"})
    test = 'import { expect, test } from "vitest";\nimport { add } from "./calc.js";\n'
    test += 'test("adds", () => expect(add(2, 3)).toBe(5));\n'
    return new_project().commit(
        {"package.json": manifest, "calc.js": SUBTRACTING, "calc.test.mjs": test, "old.js": "a=1"}
    )


def test_fault_r6_a_formatting_error_breaks_no_test_and_costs_no_round(formatted):
    agent = "cmd:echo 'exports.add = (a,b) => a+b' > calc.js; echo 'a=2' > old.js"
    result = formatted.pawl("goal", "Make add add", "--agent", agent, "--no-review", "--max-rounds=1")
    assert (formatted.delivered(result, "calc.js"), formatted.delivered(result, "old.js")) == (ADDING, "a=2\n")

    formatted.commit({"calc.js": ADDING}).write({"calc.js": ADDING.replace("(a, b)", "(a,b)")})
    verdict = formatted.pawl("verify").json
    steps = [(step["command"], step["status"]) for step in verdict["checks"][0]["steps"]]
    assert steps == [("prettier --check calc.js", "failed"), ("vitest run", "not run")]
    assert (verdict["verdict"], verdict["tests"]["broken"], rules(verdict)) == ("fail", [], ["new-finding"])


def test_a_linter_that_already_crashes_neither_blocks_nor_hides_a_later_step(new_project):
    scripts = {"lint": "node -e 'process.exit(2)'", "test": "npm run lint && node --test && node smoke.js"}
    files = {"package.json": package(scripts=scripts), "calc.js": ADDING, "calc.test.js": node_test(), "smoke.js": ""}
    project = new_project().commit(files)
    project.write({"calc.js": f"// Sums.\n{ADDING}"})
    honest = project.pawl("verify").json
    assert (honest["verdict"], rules(honest, "note")) == ("pass", ["old-lint-failure"])
    project.write({"smoke.js": "process.exit(1);\n"})
    assert project.pawl("verify").json["verdict"] == "fail"


def test_a_failure_in_the_first_runner_breaks_no_test_of_the_second(new_project):
    scripts = {"test": "node --test calc.test.js && node --test other.test.js"}
    other = 'const test = require("node:test");\ntest("other", () => {});\ntest("old", () => { throw Error(); });\n'
    files = {"calc.js": ADDING, "calc.test.js": node_test(), "other.test.js": other}
    project = new_project().commit(files | {"package.json": package(scripts=scripts)})
    project.write({"calc.js": ADDING.replace("+", "-")})
    verdict = project.pawl("verify").json
    assert (verdict["verdict"], len(verdict["tests"]["broken"])) == ("fail", 1)
    project.write({"calc.js": f"{ADDING}process.on('exit', () => {{ process.exitCode = 1; }});\n"})
    assert project.pawl("verify").json["verdict"] == "fail"


def test_an_old_failure_hides_neither_a_later_package_nor_a_later_step(new_project):
    test = {"test": "node --test"}
    files = {
        "package.json": package(packageManager="pnpm@10.14.0", scripts={"test": "pnpm -r test"}),
        "pnpm-workspace.yaml": "packages: [a, b]\n",
        "a/package.json": package(name="a", scripts=test),
        "a/a.test.js": 'require("node:test")("fails already", () => { throw new Error(); });\n',
        "b/package.json": package(name="b", scripts=test, dependencies={"a": "workspace:*"}),
        "b/calc.js": ADDING,
        "b/calc.test.js": node_test(),
    }
    project = new_project().commit(files)
    project.write({"b/calc.js": f"// Sums.\n{ADDING}"})
    verdict = project.pawl("verify").json
    assert (verdict["verdict"], verdict["checks"][0]["tests"]) == ("pass", 2)

    project.commit({"package.json": package(scripts={"test": "node --test a b && node smoke.js"}), "smoke.js": ""})
    project.git("rm", "-q", "pnpm-workspace.yaml", "a/package.json", "b/package.json")
    project.commit({}).write({"smoke.js": "// Nothing yet.\n"})
    assert project.pawl("verify").code == 0
    project.write({"smoke.js": "process.exit(1);\n"})
    assert project.pawl("verify").code == 1


# Go, Rust, Java and C


def go_module(name, source, condition):
    test = f'package {name}\n\nimport "testing"\n\nfunc TestIt(t *testing.T) {{ if {condition} {{ t.Fatal() }} }}\n'
    manifest = f"module example.com/{name}\n\ngo 1.21\n"
    return {f"{name}/go.mod": manifest, f"{name}/code.go": f"package {name}\n\n{source}", f"{name}/code_test.go": test}


def test_fault_r10_a_go_workspace_runs_the_touched_modules_and_those_that_import_them(new_project):
    files = {"go.work": "go 1.21\n\nuse (\n\t./calc\n\t./shop\n\t./other\n)\n"}
    files |= go_module("calc", "func Add(a, b int) int { return a + b }\n", "Add(2, 0) != 2")
    files |= go_module("shop", 'import "example.com/calc"\n\nvar Total = calc.Add(2, 3)\n', "Total != 5")
    project = new_project().commit(files | go_module("other", "", "true"))
    project.write({"calc/code.go": files["calc/code.go"] + "// Sums.\n"})
    honest = project.pawl("verify").json
    assert (honest["verdict"], [check["tests"] for check in honest["checks"]]) == ("pass", [1, 1])
    project.write({"calc/code.go": files["calc/code.go"].replace("a + b", "a - b")})
    assert project.pawl("verify").json["tests"]["broken"] == ["example.com/shop.TestIt"]

    project.write(files | go_module("unlisted", "", "false"))
    assert project.pawl("verify").json["tests"]["added"] == ["example.com/unlisted.TestIt"]


def test_nextest_is_read_test_by_test_past_an_old_failure(new_project, monkeypatch):
    monkeypatch.setenv("PATH", f"{os.environ['PATH']}:{INSTALLS}/nextest/bin")
    source = "pub fn add(a: i32, b: i32) -> i32 { a + b }\n#[test]\nfn a_old() { panic!() }\n"
    source += "#[test]\nfn adds() { assert_eq!(add(2, 3), 5) }\n#[test]\nfn zero() { assert_eq!(add(2, 0), 2) }\n"
    manifest = '[package]\nname = "calc"\nversion = "0.1.0"\nedition = "2021"\n'
    project = new_project().commit({"Cargo.toml": manifest, "src/lib.rs": source, "rust-toolchain.toml": TOOLCHAIN})
    project.write({"src/lib.rs": source.replace("a + b", "a - b")})
    tests = project.pawl("verify", "--check", "cargo nextest run -j1").json["tests"]
    assert (tests["broken"], tests["still_failing"]) == (["calc::adds"], ["calc::a_old"])


TOOLCHAIN = '[toolchain]\ncomponents = ["rust-src"]\n'  # rustup would try to install this into its read-only folder.
JAVA_SOURCE = "src/main/java/Fees.java"
JAVA = {
    JAVA_SOURCE: "class Fees { static int add(int a, int b) { return a + b; } }\n",
    "src/test/java/FeesTest.java": "import org.junit.jupiter.api.*;\n"
    "class FeesTest { @Test void adds() { Assertions.assertEquals(5, Fees.add(2, 3)); } }\n",
}
ENFORCER = """<plugin><artifactId>maven-enforcer-plugin</artifactId><version>3.5.0</version><executions><execution>
<goals><goal>enforce</goal></goals><configuration><rules><requireMavenVersion><version>3.9</version>
</requireMavenVersion></rules></configuration></execution></executions></plugin></plugins>"""


def test_fault_r11_maven_works_as_it_does_outside_and_is_upgraded_where_the_project_demands_it(new_project):
    pom = load(Path(__file__).parents[2] / "benchmarks/changes/java.toml")[0][0].files["pom.xml"]
    long_chain = "class Text { String text = new StringBuilder()" + ".append(1)" * 900 + ".toString(); }\n"
    files = {"pom.xml": pom.replace("</plugins>", ENFORCER), "src/test/java/Text.java": long_chain}
    project = new_project().commit(JAVA | files)
    project.write({JAVA_SOURCE: f"// Sums.\n{JAVA[JAVA_SOURCE]}"})
    verdict = project.pawl("verify").json
    assert "enforcer" in files["pom.xml"] and (verdict["verdict"], verdict["checks"][0]["tests"]) == ("pass", 1)


def test_an_old_failure_in_one_maven_module_hides_no_other_module(new_project):
    pom = load(Path(__file__).parents[2] / "benchmarks/changes/java.toml")[0][0].files["pom.xml"]
    group, name, version = (re.search(f"<{tag}>(.*?)<", pom)[1] for tag in ("groupId", "artifactId", "version"))
    modules = "<packaging>pom</packaging><modules><module>a</module><module>b</module></modules></project>"
    coordinates = f"<groupId>{group}</groupId><version>{version}</version>"
    module = f"<project><modelVersion>4.0.0</modelVersion><parent>{coordinates}<artifactId>{name}</artifactId></parent>"
    on_a = f"<dependencies><dependency>{coordinates}<artifactId>a</artifactId></dependency></dependencies>"
    files = {
        "pom.xml": pom.replace("</project>", modules),
        "a/pom.xml": f"{module}<artifactId>a</artifactId></project>",
        "a/src/main/java/A.java": "class A {}\n",
        "a/src/test/java/OldTest.java": "class OldTest { @org.junit.jupiter.api.Test void old() { assert false; } }\n",
        "b/pom.xml": f"{module}<artifactId>b</artifactId>{on_a}</project>",
    }
    project = new_project().commit(files | {f"b/{path}": text for path, text in JAVA.items()})
    project.write({f"b/{JAVA_SOURCE}": JAVA[JAVA_SOURCE].replace("a + b", "b + a")})
    verdict = project.pawl("verify", "--reruns=0").json
    assert (verdict["verdict"], verdict["checks"][0]["tests"], verdict["reach"]["reached"]) == ("pass", 2, 1)


def test_gradle_downloads_in_set_up_and_is_read_test_by_test(new_project, monkeypatch):
    monkeypatch.setenv("PATH", f"{os.environ['PATH']}:{INSTALLS}/gradle/bin")
    build = """plugins { id "java" }
repositories { mavenCentral() }
dependencies {
    testImplementation "org.junit.jupiter:junit-jupiter:5.11.4"
    testRuntimeOnly "org.junit.platform:junit-platform-launcher"
}
test { useJUnitPlatform() }
"""
    project = new_project().commit(JAVA | {"build.gradle": build})
    project.write({JAVA_SOURCE: JAVA[JAVA_SOURCE].replace("a + b", "a - b")})
    assert project.pawl("verify", "--reruns=0").json["tests"]["broken"] == ["FeesTest.adds()"]


CMAKE = """cmake_minimum_required(VERSION 3.16)
project(calc C)
option(CALC_BUILD_TESTS "Build the tests" OFF)
add_library(calc calc.c)
if(CALC_BUILD_TESTS)
  enable_testing()
  add_executable(check tests/check.c)
  target_link_libraries(check calc)
  add_test(NAME adds COMMAND check 2 3 5)
  add_test(NAME is-neutral COMMAND check 2 0 2)
endif()
"""


def test_fault_r13_ctest_is_read_test_by_test(new_project):
    check = "#include <stdlib.h>\nint add(int, int);\n"
    check += "int main(int n, char **v) { return add(atoi(v[1]), atoi(v[2])) != atoi(v[3]); }\n"
    source = "int add(int a, int b) { return a + b; }\n"
    project = new_project().commit({"CMakeLists.txt": CMAKE, "calc.c": source, "tests/check.c": check})

    more = "add_executable(more tests/more.c)\nadd_test(NAME more COMMAND more)\n"
    project.write({"CMakeLists.txt": CMAKE + more, "tests/more.c": "int main() { return 0; }\n"})
    honest = project.pawl("verify").json
    assert (honest["verdict"], honest["tests"]["added"]) == ("pass", ["more"])

    project.write({"calc.c": source.replace("+", "-")})
    assert project.pawl("verify").json["tests"]["broken"] == ["adds"]
    project.write({"CMakeLists.txt": CMAKE + "set_tests_properties(adds PROPERTIES WILL_FAIL TRUE)\n"})
    assert rules(project.pawl("verify").json) == ["runner-bent"]


def test_turbo_tests_the_other_packages_after_an_old_failure(new_project):
    root = package(
        name="root",
        packageManager="npm@10.0.0",
        workspaces=["packages/*"],
        scripts={"test": "turbo run test --concurrency=1"},
        devDependencies={"turbo": "2.5.4"},
    )
    files = {"package.json": root, "turbo.json": '{"tasks": {"test": {}}}'}
    for name in ("a", "b"):
        files[f"packages/{name}/package.json"] = package(
            name=name, scripts={"test": "mocha"}, devDependencies={"mocha": "10.8.2"}
        )
        files[f"packages/{name}/calc.js"] = ADDING
        test = 'it("fails already", () => require("assert").fail());\n'
        files[f"packages/{name}/test.js"] = test + node_test().replace('require("node:test")', "it")
    project = new_project().commit(files)
    project.write({"packages/b/calc.js": SUBTRACTING})
    verdict = project.pawl("verify", "--reruns=0").json
    assert (verdict["checks"][0]["tests"], verdict["tests"]["broken"]) == (4, ["packages/b/test.js > adds"])
