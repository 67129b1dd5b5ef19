"""What runs look up, and what they leave for later ones."""

import pytest

from helpers.project import BUGGY, CHECK_SCRIPT
from helpers.scripted import FIX, Say, by_round, call, steps, write

CAUSE = "Root cause: the operator is a minus."


def repair_in_the_second_round(project, model, *flags):
    model.editor, model.reflector = by_round(write("notes.txt", "Thinking."), FIX), Say(CAUSE)
    assert project.delivered(project.goal(*model.flags, "--no-review", *flags))
    model.requests.clear()


@pytest.mark.slow
def test_a_repair_is_recalled_for_a_similar_failure_in_that_repository_alone(project, new_project, model):
    repair_in_the_second_round(project, model)
    (kept,) = project.pawl("kb", "corrections").json
    assert "2 + 3 gave -1" in kept["failure"] and kept["cause"] == CAUSE and "+    return a + b" in kept["fix"]

    project.commit({"calc.py": BUGGY.replace("a - b", "a - b - 7")})
    other = new_project("other").commit({"calc.py": BUGGY, "check.py": CHECK_SCRIPT})
    model.editor = Say("No idea.")
    for repository in (project, other):
        repository.goal(*model.flags, "--max-rounds=1")
    assert [CAUSE in prompt for prompt in model.openings("editor")] == [True, False]
    assert ["search_knowledge" in seen.tools for seen in model.seen_by("editor")] == [True, False]

    assert project.pawl("kb", "forget", kept["id"]).code == 0 and project.pawl("kb", "corrections").json == []


@pytest.mark.slow
def test_another_failure_recalls_nothing_and_a_failed_run_teaches_nothing(project, model):
    repair_in_the_second_round(project, model, "--no-learn")
    assert project.pawl("kb", "corrections").json == []
    repair_in_the_second_round(project, model)
    project.commit({"check.py": "import a_package_that_is_absent"})
    assert project.goal(*model.flags, "--max-rounds=2").code == 1
    assert CAUSE not in model.openings("editor")[0] and len(project.pawl("kb", "corrections").json) == 1


@pytest.mark.slow
def test_a_hidden_check_leaves_no_correction(project, model):
    hidden = "--hidden-check=grep -q 'a + b' calc.py || { echo 'AssertionError: the secret'; false; }"
    assert project.delivered(project.goal(*model.flags, "--no-review", hidden, check="true"))
    assert project.pawl("kb", "corrections").json == []


@pytest.mark.slow
def test_the_planner_and_the_editor_can_search_the_index(project, model, embedder, tmp_path):
    (tmp_path / "rules.md").write_text("# Arithmetic\nSums use the plus sign.")
    project.pawl("kb", "add", tmp_path / "rules.md")
    model.editor = steps(call("search_knowledge", query="sums"), FIX)
    assert project.delivered(project.run(*model.flags, "--yes"))
    assert "Arithmetic (rules.md)" in model.results()[0] and "plus sign" in model.results()[0]
    assert ["search_knowledge" in model.seen_by(role)[0].tools for role in ("planner", "reviewer")] == [True, False]
