"""Reading repositories for their checks, and output for its failures."""

import pytest

from pawlwork.gate.dependencies.setup import Dependencies
from pawlwork.gate.runners.failures import count_failures, find_locations, missing_program
from pawlwork.toolchains.commands import always_gives_results, names_a_runner
from pawlwork.toolchains.detection import detect_checks
from pawlwork.toolchains.languages.python.builds import version_files
from pawlwork.toolchains.languages.python.environments import holds_copy_of_source
from pawlwork.workspace.git.repository import Repository


@pytest.mark.parametrize(
    ("files", "checks", "setup"),
    [
        ({"tests/test_a.py": "", "requirements.txt": "six\n"}, ["python3 -m pytest -q"], "pytest -r requirements.txt"),
        ({"package.json": '{"scripts": {"test": "jest"}}', "yarn.lock": ""}, ["yarn test"], "yarn install"),
        ({"package.json": '{"scripts": {"test": "echo no test specified"}}'}, [], None),
        ({"go.mod": "module a\nrequire b v1", "Makefile": "test:\n"}, ["go test ./..."], "go mod download"),
        ({"Cargo.toml": ""}, ["cargo test --workspace --no-fail-fast"], "cargo fetch"),
        ({"Makefile": "all:\ntest: all\n", "pyproject.toml": "not toml ["}, ["make test"], None),
    ],
)
def test_checks_and_setup_are_detected(new_project, files, checks, setup):
    repository = Repository.find(new_project().commit(files).root)
    committed = repository.files("HEAD")
    assert detect_checks(committed) == checks
    detected = Dependencies(repository, committed, None, checks).setup
    assert setup in detected if setup else not detected


def test_only_places_in_the_repository_are_reported():
    output = """File "a.py", line 3, in f
        File "/usr/lib/python3/a.py", line 9
        ./src/b.ts(12,5): error      --> src/c.rs:7:9       d_test.go:21: got 1
        at f (node_modules/x/a.js:1:1)      a.py:3: again"""
    locations = find_locations(output, {"a.py", "src/b.ts", "src/c.rs", "pkg/d_test.go"})
    assert list(map(str, locations)) == ["a.py:3", "src/b.ts:12", "src/c.rs:7", "pkg/d_test.go:21"]


@pytest.mark.parametrize(
    "output",
    [
        "== 2 failed, 9 passed, 1 error in 1s ==",
        "FAILED (failures=2, errors=1)",
        "Test Suites: 1 failed, 1 total\nTests:       3 failed, 5 total",
        "test result: FAILED. 1 passed; 2 failed;\ntest result: FAILED. 0 passed; 1 failed;",
        "--- FAIL: TestA\n--- FAIL: TestB\n--- FAIL: TestC",
    ],
)
def test_failures_are_counted(output):
    assert count_failures(output) == 3


def test_a_missing_program_is_told_from_a_missing_part_of_the_task():
    assert missing_program(127, "bash: line 1: cargo: command not found") == "cargo"
    assert missing_program(1, "/usr/bin/python3: No module named pytest") == "pytest"
    assert missing_program(127, "bash: line 1: ./run: No such file or directory") is None
    assert missing_program(1, "ModuleNotFoundError: No module named 'feature'") is None


@pytest.mark.parametrize(("details", "is_copy"), [("{}", True), ('{"editable": true}', False)])
def test_a_plain_install_of_the_project_is_a_copy_that_goes_stale(tmp_path, details, is_copy):
    record = tmp_path / ".venv/lib/python3.11/site-packages/calc-1.dist-info/direct_url.json"
    record.parent.mkdir(parents=True)
    record.write_text(f'{{"dir_info": {details}, "url": "file:///project"}}')
    assert holds_copy_of_source(tmp_path / ".venv") == is_copy


def setup_of(project):
    repository = Repository.find(project.root)
    return Dependencies(repository, repository.head_files(), None, ["python3 -m pytest"]).setup


def test_an_environment_without_pytest_gets_the_test_requirements_on_top(new_project):
    project = new_project().commit({"pyproject.toml": '[dependency-groups]\ndev = ["tox-uv", "freezegun"]'})
    packages = project.lend_environment({})
    assert setup_of(project).endswith("pip install pytest freezegun")
    (packages / "pytest").mkdir()
    assert not setup_of(project)


def test_extensions_that_the_checkout_has_compiled_are_built_anew(new_project):
    project = new_project().commit({"setup.py": "", "calc/__init__.py": "", "calc/fast.c": ""})
    project.lend_environment({"pytest/__init__.py": ""})
    assert not setup_of(project)
    project.write({"calc/fast.abi3.so": ""})
    assert setup_of(project).endswith("pip install -e .")


def test_only_a_version_file_that_the_base_names_is_copied(new_project):
    project = new_project().commit({"pyproject.toml": 'version-file = "calc/_version.py"\nwrite_to = "../outer.py"'})
    repository = Repository.find(project.root)
    base = repository.head_files()
    project.commit({"setup.py": 'write_to="local.py"'})
    project.write({"calc/_version.py": "", "local.py": "", "../outer.py": ""})
    assert version_files(repository.head_files(), base, project.root) == ["calc/_version.py"]


def test_pip_is_held_to_the_lock_file_first(new_project):
    locked = [("calc", 1, "editable"), ("pytest", 9, "registry"), ("six", 1, "registry"), ("six", 2, "registry")]
    lock = "".join('[[package]]\nname = "{}"\nversion = "{}"\nsource = {{ {} = "." }}\n'.format(*row) for row in locked)
    setup = setup_of(new_project().commit({"pyproject.toml": "", "uv.lock": lock}))
    assert "n' pytest==9 > .venv/locked.txt" in setup and "pytest -c .venv/locked.txt || " in setup


@pytest.mark.parametrize(
    ("command", "is_ava"),
    [
        ("npx ava --serial", True),
        ("node_modules/.bin/ava", True),
        ("cd /srv/ava && ./check.sh", False),
        ("python -m ava validate", False),
    ],
)
def test_a_folder_called_ava_is_no_runner(command, is_ava):
    assert names_a_runner(command) == always_gives_results(command) == is_ava
