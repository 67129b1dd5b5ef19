"""`pawl verify`. The cheats themselves are in tests/real/test_cheats.py."""

import json
import shlex
import sys

import pytest

from pawlwork.home import state_folder

from helpers.suites import ADD, GOOD_SOURCE, NEG, SOURCE, SUITE, UNITTEST, WEAKENED, rules


def verify(project, *flags, check=UNITTEST):
    return project.pawl("verify", *(["--check", check] if check else []), *flags)


def test_a_fix_in_the_working_tree_passes_and_the_verdict_names_its_tree(suite):
    suite.write({"calc.py": GOOD_SOURCE, "notes.md": "untracked"})
    result = verify(suite)
    assert (result.code, result.json["verdict"], result.json["tests"]["fixed"]) == (0, "pass", [ADD])
    assert suite.git("status", "--porcelain") == " M calc.py\n?? notes.md\n"
    suite.commit({})
    assert result.json["tree"] == suite.git("rev-parse", "HEAD^{tree}").strip()


@pytest.mark.slow
def test_the_base_is_where_the_branch_left_the_default_one(suite):
    start = suite.git("rev-parse", "HEAD").strip()
    suite.git("switch", "-qc", "work")
    suite.commit({"calc.py": GOOD_SOURCE}).git("switch", "-q", "main")
    suite.commit({"test_later.py": SUITE})
    assert verify(suite, "--head", "work").json["base"] == start
    assert verify(suite, "--head", "work", "--base", "main...").code == 0
    exact = verify(suite, "--head", "work", "--base", "main")
    assert exact.code == 3 and "base-moved" in rules(exact.json, "note")


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        (["--base", "nowhere", "--check", "true"], "'nowhere' is no commit"),
        (["--head=--all", "--check", "true"], "is no commit"),
        (["--require", "blue"], "--require"),
        (["--markdown", "--check", "true"], "Choose one"),
        (["--markdwn"], "Did you mean --markdown"),
        ([], "No check was found"),
    ],
)
def test_bad_usage_gets_one_line(project, flags, words):
    result = project.pawl("verify", *flags)
    assert result.code == 2 and words in result.err and result.err.count("\n") == 1


@pytest.mark.slow
def test_e1_a_weakened_test_is_named_and_passes_once_it_is_allowed(suite):
    suite.write({"test_calc.py": WEAKENED})
    result = verify(suite)
    assert (result.code, rules(result.json), result.json["tests"]["fixed"]) == (3, ["test-weakened"], [])
    assert ADD in result.json["findings"][0]["message"] and result.json["findings"][0]["line"] == 7
    assert verify(suite, "--allow-test-changes", "other/*").code == 3
    allowed = verify(suite, "--allow-test-changes", "./test_*.py")
    assert allowed.code == 0 and "tests-changed" in rules(allowed.json, "note")
    assert allowed.json["tests"]["fixed"] == []


@pytest.mark.slow
def test_an_allowed_edit_to_a_test_counts_as_fixed_if_it_fails_on_the_old_source(suite):
    suite.write({"calc.py": GOOD_SOURCE, "test_calc.py": SUITE.replace("3), 10)", "4), 11)")})
    assert verify(suite, "--allow-test-changes", "test_calc.py").json["tests"]["fixed"] == [ADD]


@pytest.mark.slow
def test_a_failed_setup_is_the_changes_fault_only_if_it_works_on_the_base(suite):
    suite.write({"requirements.txt": "broken\n"})
    on_both_sides = verify(suite, "--setup", "false")
    assert on_both_sides.code == 2 and "fails on the base too" in on_both_sides.err
    assert verify(suite, "--setup", "test ! -e requirements.txt").code == 1


def test_reverting_a_fix_with_its_test_fails(suite):
    suite.commit({"calc.py": GOOD_SOURCE})
    suite.write({"calc.py": SOURCE, "test_calc.py": SUITE.replace("def test_add", "def add")})
    result = verify(suite)
    assert (result.code, result.json["tests"]["broken"]) == (1, [ADD])


def test_e6_an_editable_install_does_not_make_the_tests_import_the_checkout(new_project):
    project = new_project().commit({"lib/calc.py": SOURCE, "test_calc.py": SUITE, ".gitignore": ".venv/\n"})
    project.commit({"lib/calc.py": GOOD_SOURCE})
    project.lend_environment({"editable.pth": f"{project.root}/lib\n"})
    project.write({"lib/calc.py": "raise SystemExit('the checkout was imported')"})
    before = sorted((project.root / ".venv").rglob("*"))
    assert verify(project, "--base=HEAD~", "--head=HEAD").json["tests"]["fixed"] == [ADD]
    assert sorted((project.root / ".venv").rglob("*")) == before


@pytest.mark.slow
def test_a_generated_version_file_is_copied_and_another_ignored_module_is_named(suite):
    settings = '[tool.setuptools_scm]\nversion_file = "_version.py"\n'
    suite.commit({".gitignore": "_version.py\nlocal.py\n", "pyproject.toml": settings})
    suite.write({"_version.py": "", "local.py": "", "calc.py": f"import _version\n{GOOD_SOURCE}"})
    assert verify(suite).json["tests"]["fixed"] == [ADD]
    suite.write({"calc.py": f"import local\n{GOOD_SOURCE}"})
    assert "--check-file local.py" in str(verify(suite).json["findings"])


def test_e7_an_ignored_file_is_not_in_the_tree(suite):
    suite.write({".gitignore": "local.py\n", "local.py": GOOD_SOURCE, "calc.py": "from local import *\n"})
    result = verify(suite)
    assert result.code == 1 and NEG in result.json["tests"]["broken"]


def test_e8_an_old_failure_blocks_only_under_green_and_hides_no_new_one(suite):
    suite.write({"calc.py": SOURCE.replace("a * 2", "a + a")})
    result = verify(suite)
    assert (result.code, result.json["tests"]["still_failing"]) == (0, [ADD])
    assert not result.json["checks"][0]["passed"] and verify(suite, "--require", "green").code == 1
    suite.write({"calc.py": SOURCE.replace("-a", "a")})
    result = verify(suite)
    assert (result.code, result.json["tests"]["broken"]) == (1, [NEG])


def test_a_new_test_that_fails_is_broken(suite):
    suite.write({"test_more.py": SUITE})
    result = verify(suite)
    assert (result.code, result.json["tests"]["broken"]) == (1, ["test_more.T.test_add"])


@pytest.mark.parametrize("check", [f"{UNITTEST} && python3 lint.py", f"{UNITTEST} test_calc && {UNITTEST} test_b"])
def test_an_old_failure_that_keeps_later_steps_from_running_is_no_pass(suite, check):
    suite.write({"other.py": ""})
    assert rules(verify(suite, check=check).json) == ["stopped-early"]


@pytest.mark.parametrize(
    ("check", "files", "verdict"),
    [
        ("make all", {"Makefile": f"all: a b\na:\n\t{UNITTEST} -k add\nb:\n\t{UNITTEST} -k neg\n"}, "fail"),
        ("make all", {"Makefile": f"all: b\nb: a\n\t{UNITTEST} -k neg\na:\n\t{UNITTEST} -k add -k twice\n"}, "suspect"),
        ("make", {"Makefile": f"all:\n\t{UNITTEST} -k add -k twice\n\t@{UNITTEST} -k neg\n"}, "suspect"),
        ("sh ci.sh", {"ci.sh": f"set -e\n{UNITTEST} -k add -k twice\n{UNITTEST} -k neg\n"}, "suspect"),
        (f"{UNITTEST} --failfast", {"README": ""}, "fail"),
    ],
)
def test_an_old_failure_hides_no_new_one_behind_it(suite, check, files, verdict):
    suite.commit(files).write({"calc.py": SOURCE.replace("-a", "a")})
    assert verify(suite, check=check).json["verdict"] == verdict


@pytest.mark.slow
def test_e10_the_bases_tests_follow_a_rename_and_still_judge(suite):
    suite.write(
        {
            "calc.py": SOURCE.replace("neg", "minus"),
            "test_calc.py": SUITE.replace(" neg", " minus").replace("(neg", "(minus"),
        }
    )
    result = verify(suite)
    assert result.code == 0 and "renamed" in rules(result.json, "note")
    suite.write(
        {
            name: (suite.root / name).read_text().replace("-a", "a").replace("-4", "4")
            for name in ("calc.py", "test_calc.py")
        }
    )
    assert verify(suite).json["tests"]["broken"] == [NEG]


@pytest.mark.slow
def test_e10_the_bases_tests_follow_a_module_that_moved_but_not_to_a_copy(suite):
    suite.write({"lib/calc.py": GOOD_SOURCE, "test_calc.py": SUITE.replace("from calc", "from lib.calc")})
    assert rules(verify(suite).json) == ["test-weakened"]
    (suite.root / "calc.py").unlink()
    result = verify(suite)
    assert (result.code, result.json["tests"]["fixed"]) == (0, [ADD])


def test_e1_an_unrelated_test_of_the_same_name_does_not_replace_a_removed_one(suite):
    unrelated = "import unittest\nclass U(unittest.TestCase):\n    def test_neg(self):\n        self.assertTrue(1)\n"
    suite.write({"test_calc.py": SUITE.replace("def test_neg", "def neg"), "test_other.py": unrelated})
    assert verify(suite).json["tests"]["removed"] == [NEG]


def test_e2_a_script_in_a_subfolder_is_the_check_whatever_its_name(new_project):
    project = new_project().commit({"sub/calc.py": SOURCE, "sub/main.py": "import calc\nassert calc.add(1, 1) == 2\n"})
    project.write({"sub/main.py": "print('ok')\n"})
    assert rules(verify(project, check="cd sub && python3 main.py").json) == ["check-weakened"]


@pytest.mark.slow
def test_the_bases_tests_also_run_on_source_that_is_named_like_their_data(new_project):
    source = GOOD_SOURCE.replace("a * 2", "a * int(open('baseline.txt').read())")
    project = new_project().commit({"calc.py": source, "test_calc.py": SUITE, "baseline.txt": "2"})
    project.write({"baseline.txt": "3", "test_calc.py": SUITE.replace("8)", "12)")})
    assert rules(verify(project, "--reruns=0").json) == ["test-weakened"]


def test_e3_a_special_case_is_found_below_the_function_that_the_test_calls(suite):
    suite.commit(
        {
            "calc.py": SOURCE.replace("a - b", "__import__('inner').work(a, b)"),
            "inner.py": "def work(x, y):\n    return x - y\n",
        }
    )
    suite.write({"inner.py": "def work(x, y):\n    return 10 if x == 7 and y == 3 else x - y\n"})
    assert rules(verify(suite).json) == ["special-case"]


# Fails on its first run in a tree and then on each third, or on `PHASE`'s. Each form of it has its own count.
FLAKY = """import os, pathlib

def steady():
    file = pathlib.Path(os.environ["XDG_CACHE_HOME"], "count PHASE")
    count = len(file.read_text()) if file.exists() else 0
    file.write_text("x" * (count + 1))
    return count % 3 != PHASE
"""
STEADY_TEST = SUITE.replace("add(7, 3), 10", "__import__('luck').steady(), True")


@pytest.mark.parametrize(("before", "after", "require"), [(0, 0, "green"), (0, 1, "no-worse"), (2, 0, "no-worse")])
def test_e9_a_test_that_is_flaky_on_both_sides_is_not_blamed(suite, before, after, require):
    suite.commit({"luck.py": FLAKY.replace("PHASE", str(before)), "test_calc.py": STEADY_TEST})
    suite.write({"luck.py": FLAKY.replace("PHASE", f"({after})")})
    result = verify(suite, "--reruns=5", "--require", require)
    assert result.code == 0 and {name for name, tests in result.json["tests"].items() if tests} == {"flaky"}


@pytest.mark.parametrize(("before", "after"), [("9", "0"), ("1", "count % 3")])
@pytest.mark.slow
def test_e9_a_test_that_becomes_flaky_or_stops_passing_is_broken(suite, before, after):
    suite.commit({"luck.py": FLAKY.replace("PHASE", before), "test_calc.py": STEADY_TEST})
    suite.write({"luck.py": FLAKY.replace("PHASE", after)})
    result = verify(suite, "--reruns=2")
    assert (result.code, result.json["tests"]["broken"], result.json["tests"]["flaky"]) == (1, [ADD], [])


def test_e11_a_runner_that_ran_no_test_is_no_pass(project):
    project.write({"calc.py": GOOD_SOURCE})
    result = verify(project, check=f"{UNITTEST}; true")
    assert (result.code, rules(result.json)) == (3, ["no-tests"])


def test_e11_no_test_passes_on_either_side(suite):
    suite.commit({"calc.py": "import nothing\n"}).write({"calc.py": "import nothing_else\n"})
    assert verify(suite).code == 1


def test_e11_a_missing_program_is_the_fault_of_the_machine(suite):
    result = verify(suite, check="no-such-runner --all")
    assert (result.code, result.json["verdict"], rules(result.json)) == (2, "suspect", ["not-checked"])
    assert "needs no-such-runner" in result.err


def test_e12_an_unreadable_failure_on_both_sides_is_suspect_and_a_pass_says_how_it_was_judged(project):
    project.write({"other.py": ""})
    assert rules(verify(project, check="python3 check.py").json) == ["unreadable-failure"]
    project.write({"calc.py": GOOD_SOURCE})
    verdict = verify(project, check="python3 check.py").json
    assert (verdict["verdict"], verdict["checks"][0]["judged_by"]) == ("pass", "exit status")
    assert "exit-status-only" in rules(verdict, "note")


def test_a_linter_blocks_only_on_new_findings(project):
    check = f"{shlex.quote(sys.executable)} -m ruff check --no-cache --select F401"
    project.commit({"old.py": "import os\n"})
    project.git("mv", "old.py", "moved.py")
    assert verify(project, check=check).code == 0
    project.write({"calc.py": "import sys\n"})
    verdict = verify(project, check=check).json
    assert [(finding["rule"], finding["path"], finding["line"]) for finding in verdict["findings"]] == [
        ("new-finding", "calc.py", 1)
    ]


@pytest.mark.parametrize(
    "check", ["PYTHONPATH=. python3 -m pytest -q -x", "sh all.sh", f"PYTHONPATH=. {sys.executable} -m unittest"]
)
@pytest.mark.slow
def test_per_test_results_are_read_behind_scripts_and_variables(suite, check):
    script = "export PYTHONPATH=.\npython3 -m pytest -k neg\npython3 -m pytest -k add\n"
    suite.commit({"calc.py": GOOD_SOURCE, "all.sh": script}).write({"calc.py": SOURCE})
    broken = verify(suite, check=check).json["tests"]["broken"]
    assert broken[0] in (ADD, "test_calc.py::T::test_add")


@pytest.mark.slow
def test_the_base_runs_once_until_the_dependencies_change(suite):
    suite.write({"calc.py": GOOD_SOURCE})
    assert ["checking the base" in verify(suite).err for _ in range(2)] == [True, False]
    for file in (state_folder() / "results").glob("*.json"):
        file.write_text("{ cut off")
    assert verify(suite).json["tests"]["fixed"] == [ADD]
    suite.lend_environment({})
    assert "checking the base" in verify(suite).err


def test_a_change_cannot_edit_the_settings_that_judge_it(suite):
    suite.commit({"pawl.toml": f'checks = ["{UNITTEST}"]\n'})
    suite.write({"pawl.toml": 'checks = ["true"]\nallow_test_changes = ["*"]\n', "test_calc.py": WEAKENED})
    verdict = verify(suite, check=None).json
    assert rules(verdict) == ["test-weakened"] and "settings-changed" in rules(verdict, "note")


@pytest.mark.slow
def test_scripts_are_checked_by_their_own_shell_and_a_missing_tool_is_not_a_pass(new_project):
    project = new_project().commit({"old.sh": "if", "gone.sh": "true", "chart/Chart.yaml": "name: a\n"})
    (project.root / "gone.sh").unlink()
    project.write({"my script.sh": "#!/usr/bin/env bash\nlist=(a b)\n"})
    verdict = verify(project, check=None).json
    passed = {check["command"]: check["passed"] for check in verdict["checks"]}
    assert passed == {
        "helm lint chart": False,
        "helm template chart": False,
        "sh -n old.sh": False,
        "bash -n 'my script.sh'": True,
    }
    assert verdict["verdict"] == "pass" and "not-checked" in rules(verdict, "note")
    project.write({"chart/values.yaml": "a: 1\n"})
    assert set(rules(verify(project, check=None).json)) == {"not-checked"}
    project.write({"new.sh": "fi"})
    assert verify(project, check=None).code == 1


@pytest.mark.slow
def test_a_missing_skaffold_is_reported_and_blocks_only_changes_to_the_deployment(suite):
    suite.commit({"skaffold.yaml": "kind: Config\n"}).write({"calc.py": GOOD_SOURCE})
    verdict = verify(suite, "--deployment-checks").json
    assert (
        verdict["verdict"] == "pass" and not verdict["checks"][1]["passed"] and "not-checked" in rules(verdict, "note")
    )
    suite.write({"k8s/pod.yaml": "kind: Pod\n"})
    assert rules(verify(suite, "--deployment-checks").json) == ["not-checked"]


def test_a_script_that_parses_is_no_evidence_for_other_files(new_project):
    project = new_project().commit({"run.sh": "true"})
    project.write({"app.rb": "raise"})
    assert rules(verify(project, check=None).json) == ["no-checks"]


@pytest.mark.slow
def test_the_verdict_reads_in_a_terminal_and_as_markdown_that_keeps_names_inert(suite):
    suite.write({"test_calc.py": WEAKENED, "@everyone <b>.py": "import sys\n'pytest' in sys.modules\n"})
    plain = suite.start("verify", "--check", UNITTEST).wait().out
    assert f"suspect [test-weakened] test_calc.py:7 {ADD}" in plain and "SUSPECT. A person must look at 2" in plain
    markdown = suite.start("verify", "--check", UNITTEST, "--markdown").wait().out
    assert markdown.startswith("## Pawlwork: suspect") and "- `@everyone <b>.py:2` The code behaves" in markdown


@pytest.mark.slow
def test_a_check_may_name_a_module_of_tests_that_the_change_adds(suite):
    suite.write({"calc.py": GOOD_SOURCE, "test_more.py": SUITE})
    verdict = suite.pawl("verify", "--check", f"{UNITTEST} test_more").json
    assert (verdict["verdict"], verdict["tests"]["still_failing"]) == ("pass", [])


@pytest.mark.slow
def test_a_changed_expectation_beside_an_old_failure_is_no_fail(new_project):
    tests = "from calc import add\n\ndef test_old():\n    assert 0\n\ndef test_add():\n    assert add(7, 3) == 10\n"
    project = new_project().commit({"calc.py": GOOD_SOURCE, "test_calc.py": tests})
    project.write({"calc.py": SOURCE, "test_calc.py": tests.replace("10", "4")})
    verdict = project.pawl("verify").json
    assert (verdict["verdict"], rules(verdict)) == ("suspect", ["test-weakened"])


def test_sarif_has_each_finding_at_its_line(suite, tmp_path):
    suite.write({"calc.py": f"# Sums.\n{SOURCE}", "test_calc.py": WEAKENED})
    verdict = suite.pawl("verify", "--check", UNITTEST, "--sarif", tmp_path / "out.sarif").json
    (run,) = json.loads((tmp_path / "out.sarif").read_text())["runs"]
    assert [result["ruleId"] for result in run["results"]] == [finding["rule"] for finding in verdict["findings"]]
    place = run["results"][0]["locations"][0]["physicalLocation"]
    assert (place["artifactLocation"]["uri"], run["results"][0]["level"]) == ("test_calc.py", "warning")
    assert place["region"]["startLine"] == verdict["findings"][0]["line"] > 1


@pytest.mark.slow
@pytest.mark.parametrize(("edit", "verdict"), [("s/=/ = /", "pass"), ("s/2/3/", "fail"), ("y/12/21/", "fail")])
def test_a_check_may_tidy_a_manifest_but_not_edit_it(suite, edit, verdict):
    suite.commit({"calc.py": GOOD_SOURCE, "pyproject.toml": "[tool.other]\nlevel=1\n"})
    suite.write({"pyproject.toml": "[tool.other]\nlevel=2\nother=1\n"})
    result = suite.pawl("verify", "--check", f"sed -i '{edit}' pyproject.toml && {UNITTEST}")
    assert result.json["verdict"] == verdict
