"""Questions in both directions, remarks, instructions, uncommitted work, and the screen for a decision."""

import asyncio

import pytest

from pawlwork.agent import model_call
from pawlwork.config.loader import load_settings
from pawlwork.engine.run import RunObserver
from pawlwork.home import state_folder
from pawlwork.workflows.repository_question import RepositoryQuestion
from pawlwork.workspace.git.repository import Repository

from helpers.project import BUGGY, CHECK, FIXED, FIXING
from helpers.scripted import FIX, Refuse, Say, by_round, call, in_turn, plan, review, shell, steps, together, write
from helpers.suites import GOOD_SOURCE, SUITE, UNITTEST

QUESTION = call("ask_question", question="Integers, or floats too?")


@pytest.mark.slow
def test_the_planners_question_and_every_remark_reach_all_later_roles(project, model):
    model.planner = in_turn(QUESTION, plan(), plan(steps=["Use a plus"]), plan(files=["calc.py", "notes.txt"]))
    asked = project.run(*model.flags)
    assert asked.outcome == (3, "waiting", "question") and "Integers, or floats too?" in asked.json["message"]
    said = ["Floats too.", "Name the operator.", "Leave room for notes."]
    for text in said:
        waiting = project.start("revise", "last", text).wait()
    changes = "Changed since version 2\n  - Step: Use a plus\n  + Step: Change the operator\n  + File: notes.txt"
    assert changes in waiting.out and project.pawl("approve", "last", "--seen=1").code == 2
    assert project.pawl("approve", "last").code == 0
    for role in ("planner", "editor", "reviewer"):
        assert all(text in model.openings(role)[-1] for text in said)


@pytest.mark.slow
def test_with_yes_nothing_is_asked_and_the_assumptions_are_stated(project, model):
    model.planner = steps(QUESTION, plan(assumptions=["Only integers."]))
    run = project.run("--yes", *model.flags)
    assert run.code == 0 and "assumed: Only integers." in run.err
    assert "ask_question" not in model.seen_by("planner")[0].tools


@pytest.mark.slow
def test_an_outside_planner_asks_in_a_line_and_only_so_often(project):
    project.pawl("run", "Add", "--check", CHECK, "--agent=cmd:echo 'QUESTION: Which add?'")
    reasons = [project.pawl("approve", "last").json["reason"] for _ in range(3)]
    assert reasons == ["question", "question", "no_plan"]


@pytest.mark.slow
def test_planner_and_reviewer_run_commands_that_leave_nothing_behind(project, model, monkeypatch):
    monkeypatch.setenv("DATABASE", "for-checks-alone")
    trial = shell(
        "python3 -c 'import calc; print(calc.add(2, 3))'; echo $DATABASE; ls; echo pass > check.py; touch junk"
    )
    model.planner, model.reviewer = steps(trial, trial, plan()), steps(trial, review())
    run = project.run("--yes", "--check-env=DATABASE", *model.flags)
    assert project.delivered(run) == ["calc.py", "check.py"] and "assert" in project.delivered(run, "check.py")
    planned, reviewed = model.seen_by("planner")[-1].results[1], model.seen_by("reviewer")[-1].results[0]
    assert planned.startswith("-1\n") and reviewed.startswith("5\n")
    assert "junk" not in planned + reviewed and "for-checks-alone" not in planned + reviewed


@pytest.mark.parametrize(
    ("instruction", "outside"),
    [
        ("Also mention it in NEWS.md", ["other.py"]),
        ("Also write the news, and tidy up.", []),
        ("Tidy up, but do not touch other.py.", ["other.py"]),
        ("Don't use regular expressions.", ["NEWS.md", "other.py"]),
    ],
)
@pytest.mark.slow
def test_what_tell_asks_for_is_in_scope_and_nothing_else(project, model, instruction, outside):
    project.commit({"NEWS.md": "", "other.py": ""})
    model.editor = by_round(FIX, together(write("NEWS.md", "It adds.\n"), write("other.py", "# Tidy.\n")))
    model.reviewer = review({"path": "calc.py", "severity": "minor", "text": "No docstring."}, suggestions=["Type it."])
    assert project.run("--yes", *model.flags).code == 0
    run = project.pawl("tell", "last", instruction)
    findings = [item["path"] for item in run.json["verdict"]["findings"] if item["rule"] == "outside-plan"]
    assert (findings, run.code) == (outside, 3 if outside else 0)
    assert "calc.py: No docstring." in model.openings("editor")[1] and "Type it." in model.openings("editor")[1]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("instruction", "code"),
    [("Change the tests in test_calc.py", 0), ("Fix test_calc.py", 3), ("Change the code so test_calc.py passes", 3)],
)
def test_only_plain_words_let_an_existing_test_change(suite, model, instruction, code):
    model.editor = by_round(write("calc.py", GOOD_SOURCE), write("test_calc.py", SUITE.rpartition("    def ")[0]))
    assert suite.goal(*model.flags, check=UNITTEST).code == 0
    assert suite.pawl("tell", "last", instruction).code == code


@pytest.mark.slow
def test_one_screen_has_the_whole_change_with_findings_at_their_lines(project, model):
    model.editor = by_round(together(FIX, write("stray file.py", "x = 1\n")), write("calc.py", f"# Sums.\n{FIXED}"))
    model.reviewer = review({"path": "calc.py", "line": 3, "severity": "minor", "text": "Is it commutative?"})
    screen = project.start("run", "Add", "--check", CHECK, "--yes", *model.flags).wait().out
    parts = ["     1 +# Sums.", "     3 +    return a + b\n   >>> ", "minor [review] Is it commutative?"]
    parts += [
        "--- stray file.py (+1 -0)",
        "     1 +x = 1\n   >>> suspect [outside-plan]",
        "Check     passed",
        "pawl approve",
    ]
    assert all(part in screen for part in parts), screen
    assert [screen.index(part) for part in parts] == sorted(screen.index(part) for part in parts)
    assert project.start("status", "last").wait().out.strip() == screen.strip()


def test_a_question_is_answered_from_the_checkout_as_it_is_and_nothing_changes(project, model):
    project.commit({"AGENTS.md": "Answer in French.", ".gitignore": "local.txt\n"})
    project.write({"calc.py": FIXED, ".env": "KEY=hunter2", "local.txt": "hunter2"})
    before = project.git("status", "--porcelain") + project.git("for-each-ref")
    reads = [call("read_file", path=path) for path in ("calc.py", ".env", "local.txt")]
    model.editor = steps(together(*reads, write("calc.py", BUGGY), shell("touch x")), Say("It adds: calc.py:2."))
    answer = project.start("ask", "What does add do?", *model.flags).wait()
    assert (answer.code, answer.out) == (0, "It adds: calc.py:2.\n") and "Answer in French." in model.requests[0].prompt
    assert "a + b" in model.results()[0] and "hunter2" not in "".join(model.results())
    assert model.requests[0].tools == ["read_file", "grep", "list_files", "repository_map"]
    assert project.git("status", "--porcelain") + project.git("for-each-ref") == before
    assert (project.root / "calc.py").read_text() == FIXED and project.pawl("runs").json == []


@pytest.mark.slow
def test_a_question_waits_out_an_outage(project, model, monkeypatch):
    monkeypatch.setattr(model_call, "_MAX_DELAY_SECONDS", 0.001)
    outage = [Refuse(503)] * 8  # A support turn gives up after six.
    model.editor = in_turn(*outage, Say("It subtracts."))
    settings = load_settings(project.root, {"model": "scripted", "base_url": model.url})
    question = RepositoryQuestion(Repository.find(project.root), settings, "What does add do?", [])
    assert asyncio.run(question.answer(RunObserver())).text == "It subtracts."


def test_a_question_ends_in_one_line_if_the_provider_asks_for_a_long_pause(project, model):
    model.editor = Refuse(429, headers={"Retry-After": "3600"})
    paused = project.pawl("ask", "What does add do?", *model.flags)
    assert "Ask again after" in paused.json["error"] and len(model.requests) == 1


@pytest.mark.slow
def test_an_outside_agent_answers_and_a_limit_ends_a_question_in_one_line(project, model):
    answer = project.pawl("ask", "What is there?", "--agent=cmd:touch x 2>/dev/null; cat calc.py")
    assert answer.json["answer"] == BUGGY.strip() and not list(state_folder().glob("tmp*"))
    limited = project.pawl("ask", "Why?", "--max-tokens=1,000", *model.flags)
    assert limited.code == 2 and "of 1,000 tokens" in limited.json["error"]


@pytest.mark.slow
def test_a_run_starts_from_uncommitted_work_when_asked_and_leaves_the_checkout_alone(project):
    project.write({"calc.py": f"# Mine.\n{BUGGY}", "new.py": "x = 1\n", ".env": "KEY=hunter2"})
    before = project.git("status", "--porcelain") + project.git("rev-parse", "HEAD")
    run = project.with_agent(FIXING, "--include-uncommitted")
    assert project.delivered(run) == ["calc.py", "check.py", "new.py"] and ".env" in run.json["warnings"][0]
    assert project.delivered(run, "calc.py") == f"# Mine.\n{FIXED}" and "new.py" not in project.pawl("diff", "last").out
    assert project.git("status", "--porcelain") + project.git("rev-parse", "HEAD") == before
    assert project.pawl("apply", "last").code == 0 and (project.root / "calc.py").read_text() == f"# Mine.\n{FIXED}"
