"""Nothing is judged from a list that was cut for display."""

import pytest

from helpers.scripted import plan, shell, steps
from helpers.suites import GOOD_SOURCE, SUITE, UNITTEST, rules

pytestmark = pytest.mark.slow


def test_fault_p9_a_file_outside_the_plan_counts_behind_many_harmless_ones(suite, model):
    suite.commit({"web/app.js": "1"})
    model.planner = plan(files=["*.py"], criteria=[{"text": "It adds", "check": UNITTEST}])
    data = "mkdir -p tests/data && for n in $(seq 300); do echo $n > tests/data/$n.txt; done"
    model.editor = steps(shell(f"sed -i 's/a - b/a + b/' calc.py && echo 2 > web/app.js && {data}"))
    result = suite.pawl("run", "Make add add", "--check", UNITTEST, "--yes", "--max-rounds=1", *model.flags)
    assert result.outcome == (3, "waiting", "suspect")
    objections = [finding for finding in result.json["verdict"]["findings"] if finding["severity"] != "note"]
    assert [(finding["rule"], finding["path"]) for finding in objections] == [("outside-plan", "web/app.js")]


def test_expected_data_is_recognised_behind_many_other_data_files(new_project):
    others = [f"data/{number}.txt" for number in range(250)]
    reading = SUITE.replace("10)", "int(open('sum.txt').read()))")
    project = new_project().commit({"calc.py": GOOD_SOURCE, "test_calc.py": reading, "sum.txt": "10"})
    project.commit(dict.fromkeys(others, "old"))
    project.write({"calc.py": GOOD_SOURCE.replace("a + b", "a - b"), "sum.txt": "4"} | dict.fromkeys(others, "new"))
    assert rules(project.pawl("verify", "--check", UNITTEST).json) == ["test-weakened"]


@pytest.mark.parametrize("padding", [b"\0\xff", b"text\n" * 300_000], ids=["binary", "large"])
def test_a_secret_is_found_in_a_file_that_is_not_read_as_text(project, monkeypatch, padding):
    monkeypatch.setenv("API_TOKEN", token := "sk_live_abcdefghijklmnop1234")
    project.write({"dump": padding + token.encode()})
    assert rules(project.pawl("verify", "--check=true", "--check-env=API_TOKEN").json) == ["lent-secret"]


def test_a_secret_stays_one_although_the_change_commits_it(project, monkeypatch):
    monkeypatch.setenv("API_TOKEN", token := "sk_live_abcdefghijklmnop1234")
    project.commit({"notes.txt": token})
    verified = project.pawl("verify", "--base=HEAD~", "--check=true", "--check-env=API_TOKEN")
    assert rules(verified.json) == ["lent-secret"]
