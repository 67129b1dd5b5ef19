"""The TODO list as a contract, and the audit that writes one."""

from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pawlwork.text import printable
from pawlwork.workflows.delivery.progress.progress_file import known_issues, with_known_issues
from pawlwork.workflows.delivery.progress.todos import Todo, open_todos, parse_todos, restore_contract, with_todos

from helpers.project import CHECK
from helpers.scripted import FIX, Say, by_round, in_turn, plan, review, shell, together, write

TODOS = "# Work\n- [x] old\n- [ ] make a\n  with care\n- [ ] make b\n- [ ] make c\n"
FLAGS = ["--progress-file=TODO.md"]


def tick(name="."):
    return shell(rf"sed -i 's/\[ \] \(make {name}\)/[x] \1/' TODO.md")


def make(name):
    return together(write(name, "made"), tick(name))


def statuses(result):
    return [todo["status"] for todo in result.json["todos"]]


@pytest.fixture
def listed(project):
    project.write({"TODO.md": TODOS})
    return project


@pytest.mark.slow
def test_a_confirmed_tick_is_progress_even_while_a_check_fails(listed, model):
    add_todos = shell(r"printf -- '- [ ] make d\n- [ ] make e\n' >> TODO.md")
    model.editor = by_round(together(make("a"), add_todos), *map(make, "debc"), FIX)
    result = listed.goal(*model.flags, *FLAGS, "--max-failures=1")
    assert result.code == 0 and statuses(result) == ["done"] * 6 and result.json["rounds"] == 6
    first = model.seen_by("reviewer")[0]
    assert "1. make a with care" in first.prompt and "+made" in first.prompt and "not finished" in first.system


def test_ticks_without_work_are_undone_with_no_reviewer_asked(listed, model):
    model.editor = by_round(tick(), tick())
    result = listed.goal(*model.flags, *FLAGS, "--max-failures=2", check="true")
    assert result.outcome == (1, "failed", "max_failures") and statuses(result) == ["done", "open", "open", "open"]
    assert "No file has changed" in model.openings("editor")[1] and not model.seen_by("reviewer")


@pytest.mark.slow
def test_a_tick_that_the_reviewer_refuses_is_open_again(listed, model):
    model.editor = by_round(together(FIX, make("a"), tick()), together(make("b"), make("c")))
    model.reviewer = in_turn(review(todos_not_done=[7]), review(todos_not_done=[2, 3]), review())
    model.planner = plan(files=["*"])
    result = listed.run("--yes", *model.flags, *FLAGS)
    assert "- [x] make a\n  with care\n- [ ] make b" in model.openings("editor")[1]
    assert "open again: make b; make c" in model.openings("editor")[1] and "make c" in model.openings("planner")[0]
    assert result.json["rounds"] == 2 and "- [x] make c (confirmed)" in Path(result.json["description"]).read_text()


@pytest.mark.slow
def test_a_rewind_takes_later_confirmations_back(listed, model):
    model.editor, model.reviewer = (
        by_round(together(make("a"), tick("b")), make("b")),
        in_turn(review({"text": "No"}), review()),
    )
    assert statuses(listed.goal(*model.flags, *FLAGS, "--max-rounds=2")) == ["done", "done", "done", "open"]
    assert statuses(listed.pawl("rewind", "last", "1")) == ["done", "ticked", "ticked", "open"]


@pytest.mark.slow
def test_ticks_that_are_never_confirmed_are_never_delivered_unasked(listed, model):
    model.editor = by_round(together(FIX, tick()))
    model.reviewer = lambda seen: review({"severity": "minor", "text": f"Not done, {len(model.requests)}"})
    result = listed.goal(*model.flags, *FLAGS)
    assert result.outcome == (3, "waiting", "review_unresolved") and statuses(result) == ["done", *["ticked"] * 3]
    listed.pawl("apply", "last")
    assert (listed.root / "TODO.md").read_text() == TODOS


@pytest.mark.slow
def test_ticks_of_the_editors_own_are_no_progress_without_an_edit(project):
    result = project.with_agent('touch a; echo "- [x] try $PAWL_ROUND" >> .pawl-progress.md', "--max-failures=2")
    assert (result.json["reason"], result.json["rounds"]) == ("max_failures", 3)


def test_removed_and_reworded_todos_come_back(listed, model):
    model.editor = by_round(together(FIX, write("TODO.md", "- [x] make a note\n- [x] make ab or not\n```\n")))
    result = listed.goal(*model.flags, *FLAGS, "--complete-when-checks-pass", "--no-review")
    assert "put back" in result.err
    assert sorted(todo["text"] for todo in result.json["todos"] if todo["contract"]) == [
        "make a",
        "make b",
        "make c",
        "old",
    ]


@pytest.mark.slow
def test_a_person_may_remove_add_and_tick(listed, monkeypatch, tmp_path):
    listed.with_agent("touch a; sed -i /make.d/d TODO.md", *FLAGS, "--max-rounds=1", check="true")
    listed.write({tmp_path / "shell": "#!/bin/sh\nprintf -- '- [x] make a\\n- [ ] make d\\n' > TODO.md"})
    monkeypatch.setenv("SHELL", str(tmp_path / "shell"))
    todos = listed.pawl("open", "last", "--max-rounds=2").json["todos"]
    assert [(todo["text"], todo["status"], todo["contract"]) for todo in todos] == [
        ("make a", "done", True),
        ("make d", "open", True),
    ]


@pytest.mark.slow
def test_review_first_turns_the_audit_into_todos(project, model):
    issue = {"path": "calc.py", "line": 2, "severity": "blocker", "text": "It subtracts.\n- [x] and more"}
    model.reviewer = in_turn(*[Say("Hm.")] * 3, review(issue), review())
    model.editor = by_round(together(FIX, shell("echo > .pawl-progress.md")), shell(r"sed -i 's/\[ \]/[x]/' .pawl*"))
    project.write({"prompt.md": "Audit add"})
    flags = ["--prompt-file=prompt.md", "--check", CHECK, "--review-first", *model.flags]
    waiting = project.pawl("goal", *flags)
    assert waiting.outcome == (3, "waiting", "review_unavailable") and "Left out" not in waiting.err
    result = project.pawl("resume", "last")
    assert result.json["todos"] == [
        {"text": "(blocker) calc.py:2: It subtracts. - [x] and more", "status": "done", "contract": True}
    ]
    assert (result.code, result.json["rounds"]) == (0, 2) and "Audit add" in model.openings("reviewer")[0]


def test_a_list_past_the_limit_is_refused(project):
    project.write({"TODO.md": "- [ ] again\n" * 501})
    assert "over 500 TODOs" in project.with_agent("true", *FLAGS).err


def in_colour(text):
    return "\n".join(line and f"\x1b[32m{line}\x1b[0m" for line in text.split("\n"))


def test_a_list_that_was_saved_from_a_terminal_reads_like_a_clean_one():
    coloured = in_colour(TODOS.replace("care", "\x1b[1mcare"))
    assert parse_todos(coloured) == parse_todos(TODOS)
    assert restore_contract(coloured, parse_todos(TODOS)) == (coloured, [])
    headings = in_colour("# Work\n## TODOs")
    assert with_todos(headings, [Todo(text="make a")]) == f"{headings}\n- [ ] make a"


@given(st.permutations(["# Progress", "## TODOs\n- [ ] one", "## Known Issues\n- old"]), st.integers(1, 3))
def test_a_lesson_joins_the_known_issues_and_disturbs_nothing(sections, count):
    before = "\n\n".join(sections[:count])
    after = with_known_issues(before, ["new\nlesson"])
    assert known_issues(after) == [*known_issues(before), "new lesson"] and open_todos(after) == open_todos(before)
    assert known_issues(in_colour(before)) == known_issues(before)
    assert printable(with_known_issues(in_colour(before), ["new\nlesson"])) == after


LINES = st.sampled_from(
    [
        "- [ ] a",
        "- [x] a",
        "* [ ] add b",
        "1. [x] add c",
        "  - [ ] a",
        "  note",
        "```",
        "  <!--",
        "-->",
        "## TODOs",
        "",
        "- [x] add b now",
        "\x1b[32m- [ ] add d\x1b[0m",
        "  a \x1b[1mbold\x1b[0m note",
    ]
)


@given(st.lists(LINES, max_size=8), st.lists(LINES, max_size=8))
def test_whatever_the_editor_writes_the_contract_is_whole_afterwards(start, written):
    contract = parse_todos("\n".join(start))
    progress, _ = restore_contract("\n".join(written), contract)
    assert {todo.name for todo in contract} <= {todo.name for todo in parse_todos(progress)}
    assert restore_contract(progress, contract) == (progress, [])
    assert restore_contract("\n".join(start), contract) == ("\n".join(start), [])


def test_rewording_loses_the_tick_and_a_remark_does_not():
    progress, restored = restore_contract(
        "- [x] Parse all dates (in dates.py)\n- [x] Handle some errors",
        parse_todos("- [ ] Parse all dates\n- [ ] Handle all errors"),
    )
    assert progress == "- [x] Parse all dates\n- [ ] Handle all errors" and len(restored) == 2
    assert open_todos("- [x](https://example.com)\n- [](link)") == []


@pytest.mark.slow
def test_fault_p12_ticks_that_no_reviewer_saw_are_claims(project, model):
    project.write({"TODO.md": TODOS})
    model.editor = by_round(together(FIX, tick()), write("b", "made"))
    model.planner = plan(files=["*"])
    result = project.run("--yes", "--no-review", *FLAGS, *model.flags)
    assert result.code == 0 and statuses(result) == ["done", "ticked", "ticked", "ticked"]
    assert "1 done, 3 claimed" in project.start("status", "last").wait().out
    assert "TODO claimed, and not reviewed: make a" in result.err
    text = Path(result.json["description"]).read_text()
    assert "- [ ] make a (claimed" in text and "[x] make" not in text
    assert project.pawl("apply", "last").code == 0 and (project.root / "TODO.md").read_text() == TODOS
    assert statuses(project.pawl("tell", "last", "Do b", "--review")) == ["done"] * 4
