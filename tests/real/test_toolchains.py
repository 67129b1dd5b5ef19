"""A typical repository of each language, with a real dependency and no settings at all."""

import shutil
import subprocess
from pathlib import Path

import pytest

from cheats import load

pytestmark = [pytest.mark.real, pytest.mark.timeout(600)]

PYTHON = {
    "pyproject.toml": '[project]\nname = "calc"\nversion = "1"\ndependencies = ["inflection"]\n',
    "src/calc/__init__.py": "import inflection\n\n\ndef add(a, b):\n    return a - b\n",
    "tests/test_calc.py": "from calc import add\n\n\ndef test_add():\n    assert add(2, 3) == 5\n",
}
NODE = {
    "package.json": '{"scripts": {"test": "node --test"}, "dependencies": {"is-number": "7.0.0"}}',
    "calc.js": "require('is-number');\nexports.add = (a, b) => a - b;\n",
    "calc.test.js": "require('node:test')('adds', () => require('assert').equal(require('./calc').add(2, 3), 5));\n",
}
GO = {
    "go.mod": "module calc\n\ngo 1.21\n\nrequire github.com/google/uuid v1.6.0\n",
    "calc.go": 'package calc\n\nimport _ "github.com/google/uuid"\n\nfunc Add(a, b int) int { return a - b }\n',
    "calc_test.go": 'package calc\n\nimport "testing"\n\n'
    "func TestAdd(t *testing.T) { if Add(2, 3) != 5 { t.Fatal() } }\n",
}
RUST = {
    "Cargo.toml": '[package]\nname = "calc"\nversion = "0.1.0"\nedition = "2021"\n[dependencies]\nitoa = "1"\n',
    "src/lib.rs": "pub use itoa;\npub fn add(a: i32, b: i32) -> i32 { a - b }\n"
    "#[test]\nfn adds() { assert_eq!(add(2, 3), 5); }\n",
}
MAVEN = load(Path(__file__).parents[2] / "benchmarks/changes/java.toml")[0][0].files | {
    "src/main/java/Fees.java": "class Fees { static int add(int a, int b) { return a - b; } }\n",
    "src/test/java/FeesTest.java": "import org.junit.jupiter.api.*;\n"
    "class FeesTest { @Test void adds() { Assertions.assertEquals(5, Fees.add(2, 3)); } }\n",
    ".gitignore": "",
}
CASES = {
    "maven": (MAVEN, "src/main/java/Fees.java", "src/test/java/FeesTest.java:2"),
    "python": (PYTHON, "src/calc/__init__.py", "tests/test_calc.py:5"),
    "node": (NODE, "calc.js", "calc.test.js:1"),
    "go": (GO, "calc.go", "calc_test.go:5"),
    "rust": (RUST, "src/lib.rs", "src/lib.rs:4"),
}


@pytest.mark.parametrize(
    ("sandbox", "language"),
    [
        *(("bubblewrap", language) for language in ("python", "node", "rust", "maven", "go")),
        *(("landlock", language) for language in ("node", "rust")),
    ],
    indirect=["sandbox"],
)
@pytest.mark.cold_go
def test_it_works_with_no_settings(new_project, sandbox, language):
    files, source, failing_place = CASES[language]
    project = new_project()
    project.write(files)
    if language == "go":
        subprocess.run(["go", "mod", "tidy", "-modcacherw"], cwd=project.root, check=True)
    project.commit({})
    # The first round changes nothing, so the second shows that the gate's warm cache does not go stale.
    agent = f"cmd:grep -q 'at .*{failing_place}' && [ $PAWL_ROUND = 2 ] && sed -i 's/a - b/a + b/' {source}"
    result = project.pawl("goal", "Make add add", "--agent", agent, "--no-review", "--max-rounds=2")
    assert result.code == 0 and result.json["rounds"] == 2, result.err
    setups = [note for note in project.events("run.noted") if note["text"].startswith("setting up dependencies")]
    assert len(setups) == 1  # Both candidates start from the base's.
    assert project.git("diff", "--name-only", "main", result.json["branch"]) == f"{source}\n"
    assert project.git("status", "--porcelain", "--ignored") == ""
    assert len(result.json["verdict"]["tests"]["fixed"]) == 1


def test_borrowed_packages_are_topped_up_for_a_new_dependency(new_project):
    project = new_project().commit(NODE | {".gitignore": "node_modules\n"})
    subprocess.run(["npm", "install", "--no-package-lock"], cwd=project.root, check=True)
    manifest = NODE["package.json"].replace('"is-number"', '"ms": "2.1.3", "is-number"')
    project.write({"package.json": manifest, "calc.js": "require('ms');\nexports.add = (a, b) => a + b;\n"})
    result = project.pawl("verify")
    assert (result.code, result.json["tests"]["fixed"]) == (0, ["adds"])
    assert not (project.root / "node_modules/ms").exists()


def test_a_chart_is_linted_and_rendered_by_helm(new_project):
    chart = {"Chart.yaml": "apiVersion: v2\nname: web\nversion: 1.0.0\n", "values.yaml": "port: 80\n"}
    template = "apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: web\ndata:\n  port: '{{ .Values.port }}'\n"
    project = new_project().commit({f"deploy/web/{name}": text for name, text in chart.items()})
    project.write({"deploy/web/templates/map.yaml": template})
    result = project.pawl("verify")
    assert result.code == 0, result.out
    assert [check["command"] for check in result.json["checks"]] == ["helm lint deploy/web", "helm template deploy/web"]
    project.write({"deploy/web/templates/map.yaml": template.replace(".Values.port", ".Values.absent.port")})
    result = project.pawl("verify")
    assert result.code == 1 and not any(check["passed"] for check in result.json["checks"])


def test_the_chart_of_the_skaffold_example_passes_helm(new_project):
    project = new_project()
    shutil.copytree(Path(__file__).parents[2] / "examples/skaffold-helm", project.root, dirs_exist_ok=True)
    project.commit({}).write({"chart/values.yaml": "image: hello:2\n"})
    passed = {check["command"] for check in project.pawl("verify").json["checks"] if check["passed"]}
    assert passed >= {"python3 -m py_compile server.py", "helm lint chart", "helm template chart"}
