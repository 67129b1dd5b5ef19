"""Opens the journal's SQLite file and brings it to the current format."""

import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from pawlwork.errors import PawlError
from pawlwork.runs.locks import exclusive

JOURNAL_FILE = "journal.sqlite3"

# The format version is the number of migrations applied. Released entries never change.
_MIGRATIONS = (
    """
    CREATE TABLE runs (
        id TEXT PRIMARY KEY,
        parent TEXT REFERENCES runs ON DELETE CASCADE,
        lease INTEGER NOT NULL DEFAULT 0,
        stop_requested INTEGER NOT NULL DEFAULT 0,
        summary TEXT NOT NULL,
        state TEXT NOT NULL
    );
    CREATE TABLE events (
        run TEXT NOT NULL REFERENCES runs ON DELETE CASCADE,
        position INTEGER NOT NULL,
        tag TEXT NOT NULL,
        payload TEXT,
        PRIMARY KEY (run, position)
    ) WITHOUT ROWID;
    CREATE TABLE blobs (
        run TEXT NOT NULL REFERENCES runs ON DELETE CASCADE,
        position INTEGER NOT NULL,
        payload TEXT NOT NULL,
        PRIMARY KEY (run, position)
    );
    """,
    """
    CREATE TABLE inbox (
        run TEXT NOT NULL REFERENCES runs ON DELETE CASCADE,
        position INTEGER NOT NULL,
        text TEXT NOT NULL,
        PRIMARY KEY (run, position)
    );
    """,
    "CREATE TABLE days (day TEXT PRIMARY KEY, support_cost REAL NOT NULL);",
)


@contextmanager
def explained(home: Path) -> Iterator[None]:
    try:
        yield
    except (sqlite3.Error, OSError) as error:
        raise PawlError(
            f"Cannot use the journal in {home}: {error}. Check the folder and the disk, or set PAWL_HOME."
        ) from None


def connect(home: Path) -> sqlite3.Connection:
    with explained(home):
        home.mkdir(parents=True, exist_ok=True, mode=0o700)
        connection = sqlite3.connect(home / JOURNAL_FILE, timeout=30, isolation_level="IMMEDIATE")
        connection.execute("PRAGMA foreign_keys = ON")
        connection.execute("PRAGMA synchronous = FULL")
        connection.execute("PRAGMA secure_delete = ON")
        # Switching to WAL ignores the busy timeout, so first users take turns.
        with exclusive(home / "journal.lock"):
            _migrate(connection, home)
        return connection


def _migrate(connection: sqlite3.Connection, home: Path) -> None:
    (found,) = connection.execute("PRAGMA user_version").fetchone()
    if found > len(_MIGRATIONS):
        raise PawlError(f"The journal in {home} has format {found}, from a newer Pawlwork. Upgrade to open it.")
    if found == 0:
        connection.execute("PRAGMA journal_mode = WAL")
    for version, script in enumerate(_MIGRATIONS[found:], start=found + 1):
        connection.executescript(f"BEGIN; {script} PRAGMA user_version = {version}; COMMIT;")
