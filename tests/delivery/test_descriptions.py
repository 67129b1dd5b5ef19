"""From the editor's account of its change to the commit's message and the pull request's text."""

import shlex
from pathlib import Path

import pytest

from pawlwork.workflows.commit_style import as_conventional, read_commit_style
from pawlwork.workflows.delivery.rounds.description_parser import parse_free_text, parse_labelled
from pawlwork.workspace.git.repository import Repository

from helpers.project import CHECK, FIXING
from helpers.scripted import FIX, by_round, call, plan, steps, together, write

CAVEAT = "Floats are not tested."
TEMPLATE = "## What and why\n<!-- Say it. -->\n\n## Testing\n\n## Checklist\n- [ ] Tests pass\n- [ ] Docs\n"
NEEDS_TICKET = '#!/bin/sh\ngrep -q "^CALC-[0-9]" "$1" || { echo "Start with the ticket, CALC-N"; exit 1; }\n'


def describe(title="Return the sum from add", summary="It subtracted.\n\nNow it adds.", caveats=(CAVEAT,), **more):
    return call("describe_change", title=title, summary=summary, caveats=caveats, **more)


def message_of(project, run):
    return project.git("log", "-1", "--format=%B", run.json["commit"])


def saying(text):
    return f"{FIXING}; printf %s {shlex.quote(text)}"


@pytest.mark.slow
def test_the_editors_account_is_the_commit_and_fills_the_template_with_caveats_first(project, model, forge):
    hosted = project.commit({".github/pull_request_template.md": TEMPLATE}).host_on(forge)
    model.planner = plan(summary="The first plan.", assumptions=["Only numbers are added."])
    model.editor = steps(together(FIX, describe(checked=["Tests pass"])))
    run = project.run("--yes", *model.flags)
    assert message_of(project, run).startswith(
        f"Return the sum from add\n\nIt subtracted.\n\nNow it adds.\n\nCaveats:\n- {CAVEAT}"
    )
    assert "Say it." in model.openings("editor")[0] and CAVEAT in model.openings("reviewer")[0]
    assert f"Caveat    {CAVEAT}" in project.start("status", "last").wait().out

    [pull] = hosted.pulls()
    visible = pull["body"].partition("<details>")[0]
    parts = [CAVEAT, "Only numbers are added.", "## Not verified", "## What and why\n\nIt subtracted.\n\nNow it adds."]
    parts += [f"## Testing\n\n- `{CHECK}` passed", "- [x] Tests pass\n- [ ] Docs", "## Checks"]
    assert pull["title"].endswith("Return the sum from add")
    assert [visible.index(part) for part in parts] == sorted(visible.index(part) for part in parts)
    assert "The first plan." not in visible and len(visible) < 2000


@pytest.mark.slow
def test_a_description_follows_the_final_diff_through_later_rounds_and_rewinds(project, model, github):
    hosted = project.host_on(github)
    second = together(write("notes.txt", "x"), describe("Add, with notes", "It adds, and has notes.", []))
    model.editor = by_round(together(FIX, describe()), second, write("more.txt", "x"))
    project.goal("--pr", *model.flags)
    run = project.pawl("tell", "last", "Keep notes")
    assert CAVEAT in model.openings("editor")[1] and message_of(project, run).startswith("Add, with notes\n")
    [pull] = hosted.pulls()
    assert pull["title"] == "Add, with notes" and CAVEAT not in pull["body"] and "later edits" not in pull["body"]

    hosted.update(1, title="A person's title")
    run = project.pawl("tell", "last", "Write more. Thank you.")
    assert message_of(project, run).startswith("Write more\n")
    assert "written before later edits to `more.txt`" in hosted.pulls()[0]["body"]
    assert project.pawl("rewind", "last", "1").json["change"]["caveats"] == [CAVEAT]
    project.pawl("resume", "last")
    assert hosted.pulls()[0]["title"] == "A person's title" and CAVEAT in hosted.pulls()[0]["body"]


@pytest.mark.slow
def test_an_outside_agents_description_serves_and_the_title_is_made_conventional(project):
    for subject in ("feat(calc): add add", "docs: explain it"):
        project.git("commit", "--allow-empty", "-qm", subject)
    message = f"Reading calc.py\nTitle: Correct the sign in add\nSummary: It subtracted before.\nCaveats: {CAVEAT}\n"
    run = project.with_agent(saying(message), "--pr")
    assert message_of(project, run).startswith("fix: correct the sign in add\n\nIt subtracted before.\n")
    assert CAVEAT in Path(run.json["description"]).read_text().partition("It subtracted")[0]


@pytest.mark.slow
def test_a_commands_log_describes_nothing(project):
    run = project.with_agent(
        saying("Loading the tools\n\n[1/2] opened calc.py for writing\nWarning: no cache\n"), "--pr"
    )
    texts = message_of(project, run) + Path(run.json["description"]).read_text()
    assert texts.startswith("Make add add\n")
    assert [part for part in ("Loading", "opened calc.py", "no cache") if part in texts] == []


@pytest.mark.parametrize(
    "log",
    ["Title: Add\n[2/2] wrote calc.py", "Title: Add\nSummary:\n" + "[2/2] wrote calc.py\n" * 300],
    ids=["unlabelled", "long"],
)
def test_a_log_that_follows_a_title_is_no_summary(log):
    description = parse_labelled(log, [], may_be_a_log=True)
    assert (description.title, description.summary) == ("Add", "")


@pytest.mark.slow
def test_the_editor_hears_at_once_what_the_commit_msg_hook_refuses(project, model):
    project.write({".git/hooks/commit-msg": f'{NEEDS_TICKET}echo "Change-Id: I123" >> "$1"\n'})
    model.editor = steps(together(FIX, describe()), describe("CALC-7 Return the sum"))
    run = project.goal(*model.flags)
    assert "Start with the ticket" in model.results()[1] and run.json["rounds"] == 1
    assert message_of(project, run).startswith("CALC-7 Return") and "Change-Id: I123" in message_of(project, run)


@pytest.mark.slow
def test_a_message_that_the_hook_refuses_is_never_committed(project):
    project.write({".git/hooks/commit-msg": NEEDS_TICKET})
    learning = f"{FIXING}; grep -q 'Start with the ticket' && echo 'Title: CALC-1 Add'; true"
    assert message_of(project, project.with_agent(learning)).startswith("CALC-1 Add\n")

    refused = project.with_agent(FIXING)
    assert refused.outcome == (1, "failed", "commit_message") and refused.json["commit"] is None
    assert project.pawl("resume", "last", "--no-commit-hooks").code == 0

    project.write({".git/hooks/commit-msg": '#!/bin/sh\ngrep -Eq "^(fix|feat): " "$1"\n'})
    run = project.with_agent(FIXING, "--pr")
    assert Path(run.json["description"]).read_text().startswith("# fix: make add add\n") and run.json["rounds"] == 1
    project.write({".git/hooks/commit-msg": '#!/bin/sh\nno-such-linter "$1"\n'})
    missing = project.with_agent(FIXING)
    assert missing.code == 2 and "needs no-such-linter" in missing.err and not missing.json["rounds"]


@pytest.mark.slow
def test_a_remote_on_no_forge_gets_the_branch_and_its_moved_base_is_checked(project, new_project, tmp_path):
    project.git("clone", "-q", "--bare", ".", tmp_path / "bare.git")
    project.git("remote", "add", "origin", tmp_path / "bare.git")
    colleague = new_project("colleague")
    colleague.git("pull", "-q", tmp_path / "bare.git", "main")
    colleague.commit({"theirs": ""}).git("push", "-q", tmp_path / "bare.git", "main")
    run = project.with_agent(FIXING, "--pr")
    assert "theirs" in project.delivered(run) and "It is pushed" in run.json["message"]
    assert project.git("ls-remote", "origin", run.json["branch"]).startswith(run.json["commit"])


@pytest.mark.parametrize(
    ("title", "expected"),
    [
        ("Add a --json flag", "feat: add a --json flag"),
        ("Fix URL parsing", "fix: URL parsing"),
        ("Fix: the sign", "fix: the sign"),
        ("perf(core)!: go faster", "perf(core)!: go faster"),
        ("parseURL takes a base", "chore: parseURL takes a base"),
    ],
)
def test_a_title_is_made_conventional(title, expected):
    assert as_conventional(title, "chore") == expected


def test_a_bots_commits_set_no_style_and_a_linters_settings_do(project):
    def is_conventional():
        repository = Repository.find(project.root)
        return read_commit_style(repository, repository.head()).is_conventional

    for number in range(3):
        project.git("commit", "--allow-empty", "-qm", f"build(deps): bump x to {number}")
    assert not is_conventional()
    project.commit({".commitlintrc.json": '{"extends": ["@commitlint/config-conventional"]}'})
    assert is_conventional()


def test_a_last_message_is_read_in_the_form_asked_for_and_in_none():
    message = (
        "All done.\n\n**Title:** `fix: add`\n\n## Summary\nIt adds.\n\nCaveats:\n- One.\n- None\n\n## Rollout\nNow.\n"
    )
    labelled = parse_labelled(f"{message}- [x] Tests pass\nREQUEST CHANGE: a BECAUSE b", ["Rollout"])
    assert tuple(labelled.model_dump().values()) == (
        "fix: add",
        "It adds.",
        ["One."],
        {"Rollout": "Now."},
        ["Tests pass"],
    )
    assert parse_labelled("I changed the title: it was wrong.", []) is None

    free = parse_free_text("I changed add so that it returns the sum. One caveat: floats are untested.")
    assert (free.title, free.summary) == ("", "I changed add so that it returns the sum.")
    assert free.caveats == ["floats are untested."]
    assert not parse_free_text("Done.").summary and not parse_free_text("a line of a log\n" * 500).summary
