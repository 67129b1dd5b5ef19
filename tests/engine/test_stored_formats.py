import sqlite3
from contextlib import closing
from pathlib import Path

from pawlwork.engine.engine import Engine
from pawlwork.engine.journal import Journal
from pawlwork.engine.run import RunObserver
from pawlwork.home import state_folder
from pawlwork.workflows.catalogue import WORKFLOWS

from helpers.project import FIXED


async def test_a_journal_in_format_1_opens_rebuilds_and_resumes(project, model):
    script = Path(__file__).with_name("format-1.sql").read_text()
    base = project.git("rev-parse", "HEAD").strip()
    for name, value in {"HOME": state_folder(), "CHECKOUT": project.root, "BASE": base, "URL": model.url}.items():
        script = script.replace(f"@{name}@", str(value))
    state_folder().mkdir()
    with closing(sqlite3.connect(state_folder() / "journal.sqlite3")) as database:
        database.executescript(script)

    stored = project.pawl("status", "last")
    assert stored.outcome == (0, "failed", "max_rounds") and len(stored.json["plans"]) == 2
    with closing(Journal(state_folder())) as journal:
        rebuilt = await Engine(journal, WORKFLOWS, RunObserver()).rebuild(stored.json["id"])
        assert rebuilt.model_dump() == (await journal.state(rebuilt.id, type(rebuilt))).model_dump()
    assert project.delivered(project.pawl("resume", "last", "--max-rounds=3"), "calc.py") == FIXED
