"""pre-commit, husky and lefthook, installed as their users install them."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from helpers.installs import INSTALLS, NEEDS_INSTALLS
from helpers.project import FIXED, FIXING
from helpers.suites import GOOD_SOURCE, SUITE, UNITTEST, WEAKENED

pytestmark = NEEDS_INSTALLS

PRE_COMMIT = f"{INSTALLS}/hooks/bin/pre-commit"
CONFIG = ".pre-commit-config.yaml"
HOOK_PACKAGE = {
    ".pre-commit-hooks.yaml": "- {id: no-todo, name: no-todo, entry: no-todo, language: python}\n",
    "setup.py": "from setuptools import setup\n"
    "setup(name='no_todo', py_modules=['no_todo'], entry_points={'console_scripts': ['no-todo = no_todo:main']})\n",
    "no_todo.py": "import sys\ndef main():\n"
    "    return int(any('TO' 'DO' in open(path).read() for path in sys.argv[1:]))\n",
}
WITH_A_TODO = f"{FIXING} && echo '# TODO' >> calc.py"


def run_in(project, command):
    subprocess.run(command, shell=True, cwd=project.root, check=True, capture_output=True)


def hook_result(result):
    return next(check for check in result.json["verdict"]["checks"] if check["kind"] == "hook")


@pytest.mark.parametrize("is_cached", [True, False], ids=["the user's cache", "a new install"])
def test_fault_r5_the_hooks_of_pre_commit_get_their_environments(project, new_project, sandbox, is_cached):
    hooks = new_project("hooks").commit(HOOK_PACKAGE)
    revision = hooks.git("rev-parse", "HEAD").strip()
    project.commit({CONFIG: f"repos:\n- repo: {hooks.root}\n  rev: '{revision}'\n  hooks: [{{id: no-todo}}]\n"})
    run_in(project, f"{PRE_COMMIT} install {'--install-hooks' if is_cached else ''}")
    if is_cached:
        shutil.rmtree(hooks.root)
    assert not hook_result(project.with_agent(WITH_A_TODO, "--max-rounds=1"))["passed"]
    assert project.delivered(project.with_agent(FIXING), "calc.py") == FIXED


@pytest.mark.parametrize(
    ("repository", "words"),
    [
        ("repo: /no/such/hooks\n  rev: v1\n  hooks: [{id: a}]", "could not be installed"),
        ("repo: local\n  hooks: [{id: a, name: a, entry: no-such-linter, language: system}]", "needs no-such-linter"),
    ],
)
def test_fault_r5_a_hook_that_cannot_work_is_known_before_any_model_call(project, model, repository, words):
    project.commit({CONFIG: f"repos:\n- {repository}\n"})
    run_in(project, f"{PRE_COMMIT} install")
    stopped = project.goal(*model.flags)
    assert stopped.code == 2 and words in stopped.err and "--no-commit-hooks" in stopped.err and not model.requests

    skipped = project.pawl("resume", "last", "--no-commit-hooks")
    assert project.delivered(skipped, "calc.py") == FIXED and "hook was skipped" in " ".join(skipped.json["warnings"])


def test_fault_r5_hooks_that_are_configured_and_not_installed_are_said_to_be_left_out(project):
    project.commit({CONFIG: "repos: []\n"})
    assert "`pre-commit install`" in " ".join(project.with_agent(FIXING).json["warnings"])


HUSKY = {".husky/pre-commit": "npx lint-staged\n", ".lintstagedrc": '{"*.py": "sh no-todo.sh"}'}
LEFTHOOK = {"lefthook.yml": "pre-commit:\n  commands:\n    no-todo:\n      run: sh no-todo.sh {staged_files}\n"}


@pytest.mark.parametrize(
    ("files", "packages", "install"),
    [(HUSKY, {"husky": "9", "lint-staged": "15"}, "npx husky"), (LEFTHOOK, {"lefthook": "1"}, "npx lefthook install")],
    ids=["husky", "lefthook"],
)
def test_hooks_from_npm_work_in_the_sandbox(project, files, packages, install):
    manifest = json.dumps({"devDependencies": packages})
    project.commit(
        files | {"package.json": manifest, "no-todo.sh": '! grep "TO[D]O" "$@"\n', ".gitignore": "node_modules\n"}
    )
    run_in(project, f"npm install --no-package-lock && {install}")
    rejected = hook_result(project.with_agent(WITH_A_TODO, "--max-rounds=1"))
    assert not rejected["passed"] and "# TODO" in rejected["output"]
    assert project.delivered(project.with_agent(FIXING), "calc.py") == FIXED


def test_the_definition_for_pre_commit_stops_a_push_of_a_weakened_test(suite, new_project, tmp_path):
    definition = (Path(__file__).parents[2] / ".pre-commit-hooks.yaml").read_text()
    source = new_project("definition").commit({".pre-commit-hooks.yaml": definition})
    # With `system`, the installed command runs, which saves installing Pawlwork once more.
    hook = {"id": "pawl-verify", "language": "system", "args": ["--check", UNITTEST]}
    entry = {"repo": str(source.root), "rev": source.git("rev-parse", "HEAD").strip(), "hooks": [hook]}
    suite.commit({CONFIG: json.dumps({"repos": [entry]})})
    run_in(suite, f"git init -q --bare {tmp_path}/remote && git remote add origin {tmp_path}/remote")
    run_in(suite, f"git push -q origin main && {PRE_COMMIT} install -t pre-push && git switch -qc work")

    def push():
        search = {"PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"}
        command = ["git", "push", "origin", "work"]
        return subprocess.run(command, cwd=suite.root, env=os.environ | search, capture_output=True, text=True)

    suite.commit({"test_calc.py": WEAKENED})
    refused = push()
    assert refused.returncode and "test-weakened" in refused.stdout
    suite.commit({"test_calc.py": SUITE, "calc.py": GOOD_SOURCE})
    assert push().returncode == 0
