"""Makes a large journal out of one run on a scripted model."""

import asyncio
import sqlite3
from contextlib import closing, contextmanager
from datetime import UTC, datetime, timedelta

from pawlwork.engine.events import BudgetCharged
from pawlwork.engine.journal import Journal
from pawlwork.home import state_folder
from pawlwork.workflows import catalogue as _every_event  # noqa: F401


@contextmanager
def open_journal():
    with closing(sqlite3.connect(state_folder() / "journal.sqlite3")) as database, database:
        yield database


def copy_name(number):
    return f"{number:08x}"


def copy_run(database, run, replacements):
    """Makes one copy for each dict of texts to replace, four minutes apart. The last is the newest."""
    tables = {"runs": "id", "events": "run", "blobs": "run", "digests": "run"}
    rows = {}
    for table, key in tables.items():
        rows[table] = database.execute(f"SELECT * FROM {table} WHERE {key} = ?", [run]).fetchall()
    [created_at] = database.execute("SELECT created_at FROM runs WHERE id = ?", [run]).fetchone()
    for number, texts in enumerate(replacements):
        age = timedelta(minutes=4 * (len(replacements) - number))
        texts = texts | {run: copy_name(number), created_at: (datetime.now(UTC) - age).isoformat()}
        for table in tables:
            for row in rows[table]:
                values = [_replace(value, texts) for value in row]
                database.execute(f"INSERT INTO {table} VALUES ({', '.join('?' * len(row))})", values)


def _replace(value, texts):
    if isinstance(value, str):
        for old, new in texts.items():
            value = value.replace(old, new)
    return value


def forget_digests():
    """An earlier release cached none as its runs ended."""
    with open_journal() as database:
        database.execute("DELETE FROM digests")


def lengthen(database, run, length):
    """The editor's first step is made again and again."""
    with closing(Journal(state_folder())) as journal:
        events = asyncio.run(journal.events(run))
    opened = next(n for n, event in enumerate(events) if getattr(event, "role", "") == "editor")
    end = next(
        n
        for n, event in enumerate(events)
        if n > opened + 1 and isinstance(event, BudgetCharged) and event.reserve.requests
    )
    step = events[opened + 1 : end]
    events[end:end] = step * ((length - len(events)) // len(step) + 1)
    for table in ("events", "blobs"):
        database.execute(f"DELETE FROM {table} WHERE run = ?", [run])
    rows = [(run, number, event.tag, event.model_dump_json()) for number, event in enumerate(events)]
    database.executemany("INSERT INTO events VALUES (?, ?, ?, ?)", rows)
