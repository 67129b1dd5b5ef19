"""Whole runs on real package managers, runners and Helm. The model is scripted."""

import hashlib
import json
import subprocess
from pathlib import Path

import pytest

from helpers.scripted import by_round, call, plan, review, shell, together, write
from helpers.suites import rules

pytestmark = [pytest.mark.real, pytest.mark.timeout(600)]


def install(*packages, **options):
    return call("install_dependencies", packages=packages, **options)


def files(contents):
    return together(*(write(path, text) for path, text in contents.items()))


def fingerprint(folder):
    paths = sorted(path for path in folder.rglob("*") if path.is_file())
    return hashlib.sha256(b"".join(bytes(path) + path.read_bytes() for path in paths)).hexdigest()


SERVICE = {
    ".gitignore": ".venv/\n",
    "pyproject.toml": '[project]\nname = "greeter"\nversion = "0.1.0"\n\n[tool.ruff]\nline-length = 150\n',
    "src/greeter/__init__.py": """from bottle import Bottle

app = Bottle()


@app.get("/healthz")
def health():
    return {"status": "ok"}


@app.get("/hello/<name>")
def hello(name):
    return {"greeting": f"Hello, {name}!"}
""",
    "tests/test_app.py": """from greeter import health, hello


def test_health():
    assert health() == {"status": "ok"}


def test_hello():
    assert hello("Ada") == {"greeting": "Hello, Ada!"}
""",
    "scripts/serve.sh": "#!/bin/sh\nexec python3 -m bottle greeter:app\n",
    "chart/Chart.yaml": "apiVersion: v2\nname: greeter\nversion: 0.1.0\n",
    "chart/values.yaml": "port: 8080\n",
    "chart/templates/service.yaml": "apiVersion: v1\nkind: Service\nmetadata:\n  name: greeter\n"
    "spec:\n  ports:\n    - port: {{ .Values.service.port }}\n",
}


def test_from_an_empty_repository_to_a_service_with_a_chart(new_project, model):
    project, greets = new_project(), "python3 -c 'import greeter; assert greeter.hello(1)'"
    criteria = [{"text": "It greets", "check": greets}]
    model.planner = plan(files=list(SERVICE), criteria=criteria, setup="pip install ruff", checks=["ruff check ."])
    first = together(files(SERVICE), install("bottle"), shell("python3 -m pytest -q"))
    model.editor = by_round(first, write("chart/values.yaml", "service:\n  port: 8080\n"))
    result = project.pawl("run", "Build a greeting service with a start script and a Helm chart", "--yes", *model.flags)

    assert project.delivered(result) == sorted(SERVICE) and "bottle>=" in project.delivered(result, "pyproject.toml")
    assert "2 passed" in model.seen_by("editor")[1].results[-1]
    stopped, passed = (
        {c["command"]: c["passed"] for c in e["verdict"]["checks"]} for e in project.events("delivery.judged")
    )
    others = ["ruff check .", greets, "python3 -m pytest -q", "sh -n scripts/serve.sh"]
    assert stopped == dict.fromkeys(others, True) | {"helm lint chart": False, "helm template chart": False}
    assert passed == dict.fromkeys(stopped, True) and len(result.json["verdict"]["tests"]["added"]) == 2
    assert project.pawl("apply", "last").json["changed"] == sorted(SERVICE)


BOTH = {
    ".gitignore": "node_modules\n.venv\n",
    "package.json": '{"scripts": {"test": "node --test"}, "dependencies": {"is-number": "7.0.0"}}',
    "wait.js": "require('is-number');\nexports.wait = (text) => 0;\n",
    "wait.test.js": "require('node:test')('ms', () => require('assert').equal(require('./wait').wait('2s'), 2000));\n",
    "requirements.txt": "# What the tests need\npytest\n",
    "words.py": "def plural(word):\n    return word\n",
    "test_words.py": "from words import plural\n\n\ndef test_plural():\n    assert plural('octopus') == 'octopi'\n",
}
WITH_PACKAGES = {
    "wait.js": "require('is-number');\nexports.wait = require('ms');\n",
    "words.py": "from inflection import pluralize\n\n\ndef plural(word):\n    return pluralize(word)\n",
}


def test_packages_are_added_and_the_users_own_are_untouched(new_project, model):
    project = new_project()
    project.write(BOTH)
    for command in ("npm install", "python3 -m venv .venv", ".venv/bin/pip install -q pytest"):
        subprocess.run(command.split(), cwd=project.root, check=True)
    before = fingerprint(project.commit({}).root / ".venv"), fingerprint(project.root / "node_modules")
    model.planner = plan(files=["*"], criteria=[{"text": "Plurals", "check": ".venv/bin/pytest -q"}])
    mistakes = install("ms"), install("--global", language="node"), install("inflection==0.0.999")
    # The editor then spoils its own copies, which the gate must not be using.
    spoil = shell("npm test && pytest -q && rm -r node_modules/ms .venv/lib/*/site-packages/inflection")
    model.editor = by_round(
        together(*mistakes, install("ms@2.1.3"), install("inflection", language="python"), files(WITH_PACKAGES), spoil)
    )
    result = project.pawl("run", "Use libraries", "--yes", "--require=green", *model.flags)

    assert result.code == 0 and result.json["rounds"] == 1, result.err
    unclear, flag, absent, *_, spoiled = model.results()
    assert "which `language`" in unclear and "not a package name" in flag and "files are as they were" in absent
    assert spoiled.endswith("[exit status 0]") and len(result.json["verdict"]["tests"]["fixed"]) == 2
    assert project.delivered(result, "requirements.txt").startswith(BOTH["requirements.txt"] + "inflection==")
    assert "node_modules/ms" in project.delivered(result, "package-lock.json")
    listed = Path(result.json["description"]).read_text().partition("### New dependencies")[2]
    assert "`ms ^2.1.3` in `package.json`" in listed and "in `requirements.txt`" in listed
    assert before == (fingerprint(project.root / ".venv"), fingerprint(project.root / "node_modules"))


def test_a_manifest_edited_by_hand_gets_its_lock_file_and_a_false_package_is_noticed(new_project):
    project = new_project()
    project.write({name: text for name, text in BOTH.items() if ".py" not in name and ".txt" not in name})
    subprocess.run(["npm", "install", "--package-lock-only"], cwd=project.root, check=True)
    agent = """sed -i 's/"is-number"/"ms": "2.1.3", &/' package.json; echo "exports.wait = require('ms')" > wait.js"""
    result = project.commit({}).with_agent(agent, check="npm test")
    assert "node_modules/ms" in project.delivered(result, "package-lock.json")
    project.git("merge", result.json["branch"])
    project.write({"requirements.txt": "inflection==0.0.999\n", "a.py": ""})
    assert "setup-broken" in rules(project.pawl("verify", "--check=npm test").json)


@pytest.mark.parametrize(
    ("manifest", "text", "package", "lock"),
    [
        ("go.mod", "module a\n\ngo 1.21\n", "github.com/google/uuid@v1.6.0", "go.sum"),
        ("Cargo.toml", '[package]\nname = "a"\nversion = "0.1.0"\nedition = "2021"\n', "itoa", "Cargo.lock"),
    ],
    ids=["go", "rust"],
)
def test_a_new_project_in_a_compiled_language(new_project, model, manifest, text, package, lock):
    source = {
        "go.mod": {
            "a_test.go": 'package a\nimport ("testing"; "github.com/google/uuid")\n'
            'func TestA(t *testing.T) { if uuid.NewString() == "" { t.Fatal() } }\n'
        },
        "Cargo.toml": {"src/lib.rs": '#[test]\nfn a() { assert_eq!(itoa::Buffer::new().format(1), "1"); }\n'},
    }[manifest]
    project = new_project()
    model.editor = by_round(together(files({manifest: text, **source}), install(package), shell("cargo build; go vet")))
    result = project.pawl("goal", "Start a library", *model.flags)
    assert project.delivered(result) == sorted([manifest, lock, *source]) and result.json["rounds"] == 1
    assert [added["name"] for added in result.json["verdict"]["dependencies"]] == [package.partition("@")[0]]


CART_TEST = """import { expect, test } from "vitest";
import { label } from "./cart.js";

test("labels a price", () => expect(label(5)).toBe("5"));
test("labels are text", () => expect(typeof label(1)).toBe("string"));
"""
VITEST = {
    ".gitignore": "node_modules\n",
    "package.json": json.dumps(
        {"type": "module", "scripts": {"test": "vitest run"}, "devDependencies": {"vitest": "^3"}}
    ),
    "vitest.config.js": "export default { test: {} };\n",
    "cart.js": "export const label = (price) => `${price}`;\n",
    "cart.test.js": CART_TEST,
}
TODOS = ["Run tests in a DOM", "Add badge()", "Show two decimals", "Add total()", "Add isEmpty()", "Write a README"]


def tick(number):
    return shell(rf"sed -i '{number}s/\[ \]/[x]/' TODO.md")


def with_test(name, code, expectation):
    test = f'import {{ expect, test }} from "vitest";\nimport {{ {name} }} from "./{name}.js";\n'
    test += f'test("{name}", () => {expectation});\n'
    return files({f"{name}.js": f"export const {name} = {code};\n", f"{name}.test.js": test})


def test_six_todos_in_a_vitest_project(new_project, model):
    project = new_project()
    project.write(VITEST)
    subprocess.run(["npm", "install"], cwd=project.root, check=True)
    project.commit({}).write({"TODO.md": "".join(f"- [ ] {todo}\n" for todo in TODOS)})
    goal = ["goal", "Do the TODOs", "--progress-file=TODO.md", *model.flags]

    model.editor = by_round(tick(""), together(write("notes.md", "All done.\n"), tick("")))
    model.reviewer = review(todos_not_done=[1, 2, 3, 4, 5, 6])
    idle = project.pawl(*goal, "--max-failures=2")
    assert idle.outcome == (1, "failed", "max_failures") and {todo["status"] for todo in idle.json["todos"]} == {"open"}

    work = [
        together(
            install("happy-dom", dev=True),
            write("vitest.config.js", 'export default { test: { environment: "happy-dom" } };\n'),
        ),
        with_test("badge", '() => document.createElement("b")', 'expect(badge().tagName).toBe("B")'),
        together(
            write("cart.js", "export const label = (price) => price.toFixed(2);\n"),
            call("request_change", what='Expect "5.00" in cart.test.js', reason="The TODO asks for two decimals."),
            write("cart.test.js", CART_TEST.replace('"5"', '"5.00"')),
        ),
        with_test("total", "(prices) => prices.reduce((a, b) => a + b, 0)", "expect(total([1, 2])).toBe(3)"),
        with_test("isEmpty", "(cart) => !cart.length", "expect(isEmpty([])).toBe(true)"),
        write("README.md", "# Cart\n"),
    ]
    model.editor = by_round(*(together(edit, tick(number)) for number, edit in enumerate(work, 1)))
    model.reviewer = review()
    waiting = project.pawl(*goal, "--max-failures=1")
    assert waiting.outcome == (3, "waiting", "suspect") and waiting.json["rounds"] == 6, waiting.err
    alarms = [rules(event["verdict"]) for event in project.events("delivery.judged")]
    assert alarms == [[], [], *[["test-weakened"]] * 4]
    assert '"5.00"' in project.delivered(project.pawl("approve", "last"), "cart.test.js")
    assert len(project.events("run.paused")) == 1
    project.pawl("apply", "last")
    assert (project.root / "TODO.md").read_text().count("[x]") == 6
