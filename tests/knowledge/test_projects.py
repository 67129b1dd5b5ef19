"""Whose documents a command or a run sees."""

import asyncio
import hashlib
import json
import os
import shutil
import sqlite3
import sys
from contextlib import closing
from pathlib import Path

import pytest
from mcp import ClientSession, StdioServerParameters, stdio_client

from pawlwork.config.groups.knowledge import SourceSetting
from pawlwork.config.loader import load_settings
from pawlwork.config.settings import Settings
from pawlwork.home import index_file
from pawlwork.knowledge.base import KnowledgeBase
from pawlwork.knowledge.ingest.indexer import Indexer
from pawlwork.workflows.knowledge.project_scope import project_scope_metadata
from pawlwork.workflows.skills import Skill

from helpers.project import BUGGY, CHECK_SCRIPT
from helpers.scripted import FIX, Say, by_round, call, steps, write

pytestmark = pytest.mark.slow

SECRET = "# Margins\nThe zebra margin is secret."


@pytest.fixture
def calculator(new_project, embedder):
    def make(name):
        return new_project(name).commit({"calc.py": BUGGY, "check.py": CHECK_SCRIPT})

    return make


def search_ids(project, *flags, cwd=None):
    result = project.pawl("kb", "search", "zebra", "--mode=keyword", *flags, cwd=cwd)
    assert result.code == 0 or "There is no index" in result.err, result.err
    return sorted(hit["id"] for hit in result.json) if result.code == 0 else []


def shown_to_a_run(project, model, *flags):
    model.requests.clear()
    model.editor = steps(call("search_knowledge", query="zebra"), FIX)
    assert project.delivered(project.goal(*model.flags, "--no-review", "--no-learn", *flags))
    return str([seen.body for seen in model.requests])


def move(project, path):
    project.root = project.root.rename(path)


def served_from(folder, **arguments):
    async def search():
        command = ["-m", "pawlwork", "mcp", "--read-only"]
        server = StdioServerParameters(command=sys.executable, args=command, env=dict(os.environ), cwd=folder)
        async with stdio_client(server) as streams, ClientSession(*streams) as session:
            await session.initialize()
            return (await session.call_tool("hybrid_search", {"query": "zebra", **arguments})).content[0].text

    return asyncio.run(search())


def test_fault_l5_a_run_sees_its_own_projects_index_and_another_only_by_name(calculator, model, monkeypatch, tmp_path):
    first, second = calculator("first"), calculator("second")
    first.commit({"docs/margins.md": SECRET}).pawl("kb", "add", "docs")
    assert "is secret" not in shown_to_a_run(second, model)

    move(first, tmp_path / "moved")
    first.git("worktree", "add", "-q", tmp_path / "linked")
    assert "is secret" in shown_to_a_run(first, model)
    assert search_ids(first, cwd=tmp_path / "linked/docs") == ["docs/margins.md"]

    monkeypatch.setenv("PAWL_KB_INDEX", first.pawl("kb", "health").json["index"])
    assert "is secret" in shown_to_a_run(second, model)


def test_no_command_serves_another_projects_documents(calculator, model):
    first, second = calculator("first"), calculator("second")
    first.commit({"docs/a.md": SECRET}).pawl("kb", "add", "docs")
    assert search_ids(second) == []
    second.commit({"docs/a.md": "The zebra is striped."}).pawl("kb", "add", "docs")
    model.editor = steps(call("search", query="zebra"), Say("It is striped."))
    for command in (["support", "ask"], ["kb", "ask"]):
        assert second.pawl(*command, "Zebra?", *model.flags).code == 0
    shown = str([seen.body for seen in model.requests]) + served_from(second.root)
    assert "is striped" in shown and "is secret" not in shown
    assert "another project's" in served_from(second.root, index=first.pawl("kb", "health").json["index"])


def test_outside_a_checkout_the_only_project_is_served_until_something_is_added_there(calculator, model, tmp_path):
    first, outside = calculator("first"), tmp_path / "user"
    first.commit({"docs/a.md": SECRET}).pawl("kb", "add", "docs")
    assert "is secret" in served_from(outside)

    second = calculator("second")
    second.commit({"docs/b.md": "Zebra."}).pawl("kb", "add", "docs")
    assert second.pawl("kb", "health").json["index"] in first.pawl("kb", "search", "zebra", cwd=outside).err

    (outside / "diary.md").write_text("My zebra diary.")
    first.pawl("kb", "add", "diary.md", cwd=outside)
    assert search_ids(first, cwd=tmp_path) == search_ids(first, "--index=default") == ["diary.md"]
    third = calculator("third")
    assert search_ids(third) == [] and "diary" not in shown_to_a_run(third, model)


@pytest.fixture
def earlier(calculator, tmp_path, embedder):
    """`default` as it was before projects had indexes: the docs of two of them, and a file from outside both."""
    embedder.dimension = 8
    index_file("default").parent.mkdir(parents=True)
    script = Path(__file__).with_name("shared-default.sql").read_text().replace("/ROOT", str(tmp_path))
    with closing(sqlite3.connect(index_file("default"))) as database:
        database.executescript(script)
    pages = json.loads(Path(__file__).with_name("shared-default.json").read_text())
    return [calculator(name).commit(pages[name]) for name in ("first", "second")]


OF_THE_FIRST = ["docs/a.md", "docs/b.md", "docs/comment.md", "docs/draft.md", "handbook.md"]


@pytest.mark.parametrize("since", ["nothing", "moved", "copied"])
def test_what_was_stored_in_default_is_found_by_its_project_and_by_no_other_run(
    earlier, calculator, model, tmp_path, monkeypatch, since
):
    first, second = earlier
    shutil.copytree(tmp_path / "state", tmp_path / "state-copy")
    monkeypatch.setenv("PAWL_HOME", str(tmp_path / "state-copy"))
    if since == "moved":
        move(first, tmp_path / "moved")
    elif since == "copied":
        first.root = shutil.copytree(first.root, tmp_path / "copied")

    assert search_ids(first) == OF_THE_FIRST
    shown = shown_to_a_run(first, model)
    assert "is secret" in shown and "is striped" not in shown
    shown = shown_to_a_run(second, model)
    assert "is striped" in shown and "is secret" not in shown and "handbook" not in shown
    assert "zebra margin" not in shown_to_a_run(calculator("third"), model)


@pytest.mark.parametrize("is_moved", [False, True])
def test_adding_again_takes_over_what_was_stored_and_purges_what_is_not_published(earlier, tmp_path, is_moved):
    first, second = earlier
    if is_moved:
        move(first, tmp_path / "moved")
    (first.root / "docs/b.md").unlink()
    first.write({"docs/new.md": "A new zebra."})
    report = first.pawl("kb", "add", "docs").json
    assert [report[name] for name in ("added", "updated", "unchanged", "removed")] == [1, 1, 1, 2]

    assert search_ids(first) == ["docs/a.md", "docs/comment.md", "docs/new.md", "handbook.md"]
    assert search_ids(second) == ["handbook.md", "second/docs/a.md"]
    assert "is secret" in served_from(tmp_path / "user")
    assert b"STAFF50" not in index_file("default").read_bytes()
    assert first.pawl("kb", "reembed").json["documents"] == 4 and len(search_ids(first)) == 4
    assert search_ids(second) == ["handbook.md", "second/docs/a.md"]


@pytest.mark.parametrize("kind", ["copy", "worktree"])
def test_adding_from_a_second_checkout_doubles_nothing_that_was_stored(earlier, tmp_path, kind):
    first, other = earlier[0], tmp_path / "other"
    if kind == "copy":
        shutil.copytree(first.root, other)
    else:
        first.git("worktree", "add", "-q", other)
    assert first.pawl("kb", "add", "docs", cwd=other).json["added"] == 0
    assert search_ids(first, cwd=other) == ["docs/a.md", "docs/b.md", "docs/comment.md", "handbook.md"]
    assert "docs/a.md" in search_ids(first)


@pytest.mark.parametrize("is_named_by_path", [False, True])
def test_corrections_move_with_their_project(calculator, model, tmp_path, is_named_by_path):
    project, other = calculator("first"), calculator("second")
    model.editor = by_round(write("notes.txt", "Thinking."), FIX)
    model.reflector = Say("It is a minus.")
    assert project.delivered(project.goal(*model.flags, "--no-review"))
    if is_named_by_path:
        (file,) = (tmp_path / "state/corrections").glob("*.sqlite3")
        file.rename(file.with_stem(hashlib.sha256(bytes(project.root / ".git")).hexdigest()[:16]))
    move(project, tmp_path / "moved")
    assert other.pawl("kb", "corrections").json == []
    (kept,) = project.pawl("kb", "corrections").json
    assert project.pawl("kb", "forget", kept["id"]).code == 0 and project.pawl("kb", "corrections").json == []


def test_an_accepted_note_goes_to_the_runs_of_its_project_alone(calculator, model, tmp_path):
    first, second = calculator("first"), calculator("second")
    Skill("signs", "Signs", "Mind the secret sign.").write(tmp_path / "state/skills-proposed")
    Skill("manners", "Manners", "Be brief everywhere.").write(tmp_path / "state/skills")
    assert len(first.pawl("learn", "--accept", "signs").json["accepted"]) == 2
    assert "secret sign" in shown_to_a_run(first, model)
    shown = shown_to_a_run(second, model)
    assert "brief everywhere" in shown and "secret sign" not in shown


def test_a_customers_notes_and_turns_belong_to_one_project(calculator, model):
    first, second = calculator("first"), calculator("second")
    model.editor = steps(call("remember", note="Has a zebra."), Say("Noted."))
    for project in (first, second):
        project.commit({"docs/a.md": "Hello."}).pawl("kb", "add", "docs")
    first.pawl("support", "ask", "Hi", "--memory", '--account={"id": "a"}', *model.flags)
    assert second.pawl("support", "memory", "a").json == []
    assert second.pawl("support", "forget", "a").json == {"turns": 0, "notes": 0}
    assert first.pawl("support", "forget", "a").json == {"turns": 1, "notes": 1}


def test_a_run_gets_nothing_that_another_projects_sdk_runs_indexed(calculator, model):
    first, second = calculator("first"), calculator("second")
    first.commit({"rules/margins.md": SECRET})
    source = SourceSetting(path=str(first.root / "rules"), defaults=project_scope_metadata([first.root], Settings()))
    with closing(KnowledgeBase(load_settings(None, {"kb_index": "sdk"}))) as base:
        Indexer(base).add_all([source])
    first.write({"pawl.toml": '[kb]\nindex = "sdk"\n'})
    second.write({"pawl.toml": '[kb]\nindex = "sdk"\n'})
    assert "is secret" in shown_to_a_run(first, model) and "is secret" not in shown_to_a_run(second, model)
