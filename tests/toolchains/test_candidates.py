"""What a project says about how it is tested, and the commands and installs that follow from it."""

import json
import re
import shutil
import subprocess

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pawlwork.gate.changes.change import Change
from pawlwork.gate.check_detection import affected_projects
from pawlwork.gate.dependencies.setup import Dependencies
from pawlwork.gate.dependents import find_dependents
from pawlwork.gate.projects import SourceProject
from pawlwork.toolchains.commands import usual_spelling
from pawlwork.toolchains.detection import detect_checks, root_candidates
from pawlwork.toolchains.discovery import language_named
from pawlwork.toolchains.manifests import with_settings_of
from pawlwork.workspace.git.repository import Repository
from pawlwork.workspace.shell_words import split_chain

PYTEST = "python3 -m pytest -q"
CLASS_TEST = {"tests/test_a.py": "import unittest\n"}


def package(**fields):
    return json.dumps(fields)


def workflow(*steps, job="test", env=""):
    return f"jobs:\n  {job}:\n    env: {{{env}}}\n    steps:\n" + "".join(f"      - run: {step}\n" for step in steps)


@pytest.fixture
def repository(tmp_path):
    subprocess.run(["git", "init", "-q", "--template=", tmp_path / "repository"], check=True)
    return Repository.find(tmp_path / "repository")


@pytest.fixture
def tree(repository):
    def make(files):
        entries = {path: repository.store_blob(text.encode(), "100644") for path, text in files.items()}
        return repository.files(repository.edit_tree(repository.empty_tree(), entries))

    return make


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        ({"runtests.py": ""}, ["python3 runtests.py", PYTEST]),
        (
            {"tox.ini": "[testenv]\ncommands = coverage run -m unittest discover {posargs:tests}\n"},
            ["python3 -m unittest discover tests", PYTEST],
        ),
        (
            {"tox.ini": "[testenv]\nsetenv =\n  DJANGO_SETTINGS_MODULE=t.s\ncommands = django-admin test\n"},
            ["DJANGO_SETTINGS_MODULE=t.s python3 -m django test", PYTEST],
        ),
        (
            {"pyproject.toml": '[tool.tox.env_run_base]\ncommands = [["python", "-m", "unittest", {replace = "x"}]]'},
            ["python3 -m unittest", PYTEST],
        ),
        (
            {"noxfile.py": "def tests(session):\n    session.run('pytest', '--doctest-modules', *session.posargs)\n"},
            [f"{PYTEST} --doctest-modules", PYTEST],
        ),
        (
            {".github/workflows/ci.yml": workflow("uv run --with pytest pytest --cov a -m 'not slow' tests")},
            [PYTEST, f"{PYTEST} -m 'not slow' tests"],
        ),
        ({".github/workflows/ci.yml": workflow("pytest tests/speed", job="benchmark")}, [PYTEST]),
        ({".github/workflows/ci.yml": "jobs: [\n"}, [PYTEST]),
        ({".gitlab-ci.yml": "unit:\n  script:\n    - python -Im unittest\n"}, ["python3 -m unittest", PYTEST]),
        ({"justfile": "test *args:\n    @python -m unittest {{args}}\n"}, ["python3 -m unittest", PYTEST, "just test"]),
        (
            {"Makefile": "test:\n\t$(PYTHON) -m unittest\n", "tests/test_b.py": "def test_plain():\n    pass\n"},
            [PYTEST, "python3 -m unittest", "make test"],
        ),
        (
            {".github/workflows/ci.yml": workflow("pytest --doctest-modules calc.py")},
            [PYTEST, f"{PYTEST} --doctest-modules calc.py"],
        ),
        (
            {".github/workflows/ci.yml": workflow("python -m unittest discover -s tests/unit")},
            [PYTEST, "python3 -m unittest discover -s tests/unit"],
        ),
        (
            {"manage.py": "DJANGO_SETTINGS_MODULE", "scripts/test_slug.py": "def test_slug():\n    pass\n"},
            ["python3 manage.py test", PYTEST],
        ),
        ({"core.py": "", "worker/requirements.txt": "", "worker/test_w.py": "import core\n"}, [PYTEST]),
        (
            {"pyproject.toml": "[tool.uv.workspace]", "lib/pyproject.toml": "", "lib/tests/test_a.py": ""},
            [f"{PYTEST} --ignore=lib"],
        ),
        ({"api/pyproject.toml": "", "api/test_api.py": ""}, [f"{PYTEST} --ignore=api"]),
    ],
)
def test_a_python_project_says_how_it_is_tested(tree, files, expected):
    assert root_candidates(tree(CLASS_TEST | files)) == {"python": expected}


def test_a_few_python_scripts_neither_displace_the_projects_tests_nor_count_as_tests(tree):
    in_c = {"Makefile": "test:\n\t./check\n", "add.c": "", "tools/test_gen.py": "def test_gen():\n    pass\n"}
    assert detect_checks(tree(in_c)) == [PYTEST, "make test"]
    in_node = {"package.json": package(scripts={"test": "ava"}), "scripts/test_connection.py": "print(1)\n"}
    assert detect_checks(tree(in_node)) == ["npm test"]


TOX = """[testenv]
extras = cli
deps =
    freezegun
    -r{toxinidir}/ci.txt
    dj42: Django~=4.2
    dj52: Django~=5.2
    main: https://example.com/main.zip
    !minimal: pytz
commands = pytest
"""


def test_what_tox_installs_for_the_tests_is_installed(tree, repository):
    pyproject = '[project]\nname = "a"\n[project.optional-dependencies]\ncli = ["click"]\ndocs = ["sphinx"]\n'
    files = tree(CLASS_TEST | {"tox.ini": TOX, "ci.txt": "", "pyproject.toml": pyproject})
    setup = Dependencies(repository, files, None, [PYTEST]).setup
    assert "pip install pytest freezegun pytz Django -r ci.txt -e '.[cli]'" in setup


@pytest.mark.parametrize(
    ("files", "check", "tools"),
    [
        ({}, "npm test", []),
        ({"pnpm-lock.yaml": "lockfileVersion: '6.0'\n"}, "pnpm test", ["pnpm 8"]),
        ({"yarn.lock": "# yarn lockfile v1\n"}, "yarn test", ["yarn 1"]),
        ({"yarn.lock": "__metadata:\n  version: 8\n"}, "yarn test", ["yarn 4"]),
        ({"bun.lock": ""}, "bun run test", ["bun"]),
        (
            {"package.json": package(scripts={"test": "x"}, packageManager="pnpm@9.1.0+sha1.ab")},
            "pnpm test",
            ["pnpm 9.1.0"],
        ),
        ({"package.json": package(scripts={"test": "x"}, packageManager="pnpm@https://example.com/p")}, "npm test", []),
    ],
)
def test_a_node_project_gets_its_own_manager(tree, repository, monkeypatch, tmp_path, files, check, tools):
    programs = tmp_path / "programs"  # The machine has no manager of its own.
    programs.mkdir()
    (programs / "git").symlink_to(shutil.which("git"))
    monkeypatch.setenv("PATH", str(programs))
    committed = tree({"package.json": package(scripts={"test": "x"})} | files)
    assert detect_checks(committed) == [check]
    assert list(map(str, Dependencies(repository, committed, None, [check]).tools)) == tools


def test_a_test_script_with_other_steps_has_its_runner_as_the_next_guess(tree):
    scripts = {"test": "xo && ava", "posttest": "npm audit", "build": "tsc"}
    candidates = root_candidates(tree({"package.json": package(scripts=scripts)}))
    assert candidates == {"node": ["npm test", "npx ava", "npm run build && npm test"]}


def test_dependents_are_followed_by_name_and_no_further(tree):
    needs = {"core": [], "ui": ["@x/core"], "website": ["@x/ui"], "other": ["@x/core-js"]}
    files = {}
    for name, packages in needs.items():
        files[f"{name}/package.json"] = package(name=f"@x/{name}", dependencies=dict.fromkeys(packages, "*"))
    dependents = find_dependents([SourceProject("core/", "node")], tree(files), tree(files))
    assert [project.folder for project in dependents] == ["ui/", "website/"]


@pytest.mark.parametrize(
    ("path", "code", "changed", "is_affected"),
    [
        ("a.js", "", "client/prompts/system.md", True),
        ("a.js", "", "client/README.md", False),
        ("a.js", "", "client/docs/usage.md", False),
        ("a.js", "read('README.md')", "client/README.md", True),
        ("a.js", "read('README.md')", "README.md", False),
        ("a.js", "read(shared, 'system.md')", "shared/system.md", True),
        ("a.js", "", "shared/system.md", False),
        ("a.js", "require('../server/money')", "server/rates.js", True),
        ("src/a.js", "require('../server/money')", "server/rates.js", False),
        ("tsconfig.json", '{"paths": {"@server/*": ["../server/*"]}}', "server/rates.js", True),
        ("test/a.js", "read('../api/schema.json')", "api/schema.json", True),
        ("a.js", "read('../api/schema.json')", "api/views.py", False),
        ("a.js", "list('../api/forms')", "api/forms/login.html", True),
    ],
)
def test_a_project_is_checked_if_it_may_read_a_changed_file(tree, repository, path, code, changed, is_affected):
    files = {"server/package.json": "{}", "client/package.json": "{}", "api/pyproject.toml": "", f"client/{path}": code}
    head = tree(files | {changed: "Changed", "other/go.mod": "module other"})
    change = Change(repository, tree(files | {changed: ""}).tree, head.tree)
    assert (SourceProject("client/", "node") in affected_projects(change)) == is_affected


def test_a_switch_for_tests_that_a_macro_declares_is_turned_on(new_project):
    text = 'option(NO_TESTS "" OFF)\nmy_option(BUILD_TESTING OFF)\nif (BUILD_TESTING)\n  include(CTest)\nendif()\n'
    project = new_project().commit({"CMakeLists.txt": text})
    commands = list(language_named("cmake").candidate_checks("", Repository.find(project.root).head_files()))
    assert [re.findall(r"-D\S+", command) for command in commands] == [["-DBUILD_TESTING=ON"]]


def test_how_ctest_judges_an_old_test_is_restored_and_all_else_is_kept():
    old = "add_test(NAME sums COMMAND sums)\n"
    new = (
        "add_library(more more.c)\nadd_test(NAME sums COMMAND true)\nset_tests_properties(sums PROPERTIES WILL_FAIL 1)"
    )
    assert with_settings_of("CMakeLists.txt", old, new) == f"add_library(more more.c)\n{old}"
    assert with_settings_of("CMakeLists.txt", old, f"{old}add_test(NAME more COMMAND more)\n") is None


@pytest.mark.parametrize(
    ("first", "second", "are_one"),
    [
        ("python -m pytest", "python3 -m pytest -q", True),
        ("pytest tests -q", "python3 -m pytest tests", True),
        ("npm run test", "npm test", True),
        ("npm run test:unit", "npm test", False),
        ("pytest tests/a", "pytest tests/b", False),
        ("/opt/a/bin/python -m pytest", "python3 -m pytest", False),
        ("python3.12 -m pytest", "python3 -m pytest", False),
    ],
)
def test_two_spellings_of_a_check_are_one(first, second, are_one):
    assert (usual_spelling(first) == usual_spelling(second)) == are_one


STEPS = ["a", "b 'x && y'", 'c "q; r"', "d 2>&1", "(e && f)", "g $(h; i)", "j | k", r"l \&\& m"]


@given(st.lists(st.sampled_from(STEPS), min_size=1, max_size=5), st.sampled_from(["", " || n", "; n", " &", " # n"]))
def test_only_a_plain_chain_is_split_and_nothing_of_it_is_lost(steps, ending):
    script = " && ".join(steps) + ending
    assert split_chain(script) == ([script] if ending else steps)


def test_a_pom_with_the_bases_settings_keeps_its_version_and_leaves_a_plugins_dependencies_in_place():
    def pom(version, skip):
        plugin = f"<plugin><dependencies>x</dependencies><configuration>{skip}</configuration></plugin>"
        people = "<developers><properties>y</properties></developers>"
        return f"<project><!-- <build> --><version>{version}</version>{people}<build>{plugin}</build></project>"

    assert with_settings_of("pom.xml", pom(1, "no"), pom(2, "yes")).replace("\n", "") == pom(2, "no")
    assert with_settings_of("pom.xml", pom(1, "no"), pom(2, "no")) is None
