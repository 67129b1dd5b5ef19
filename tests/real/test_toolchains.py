"""A typical repository of each language, with a real dependency and no settings at all."""

import subprocess

import pytest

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
CASES = {
    "python": (PYTHON, "src/calc/__init__.py", "tests/test_calc.py:5"),
    "node": (NODE, "calc.js", "calc.test.js:1"),
    "go": (GO, "calc.go", "calc_test.go:5"),
    "rust": (RUST, "src/lib.rs", "src/lib.rs:4"),
}


@pytest.mark.parametrize(
    ("sandbox", "language"),
    [*(("bubblewrap", language) for language in CASES), ("landlock", "node"), ("landlock", "rust")],
    indirect=["sandbox"],
)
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
    assert result.err.count("setting up dependencies") == 2  # For the base, and once for both candidates.
    assert project.git("diff", "--name-only", "main", result.json["branch"]) == f"{source}\n"
    assert project.git("status", "--porcelain", "--ignored") == ""
