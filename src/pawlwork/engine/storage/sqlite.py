"""Stores the journal in a SQLite file. This is the default."""

import sqlite3
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from pawlwork.engine.locks import exclusive_lock
from pawlwork.engine.storage.database import JOURNAL_FILE, Database, Execute, ResultT
from pawlwork.errors import PawlError, describe_error

# The format version is the number of migrations that have been applied. Never change one that has been released.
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
    """
    ALTER TABLE runs ADD COLUMN workflow TEXT;
    ALTER TABLE runs ADD COLUMN status TEXT;
    ALTER TABLE runs ADD COLUMN created_at TEXT;
    ALTER TABLE runs ADD COLUMN title TEXT;
    ALTER TABLE runs ADD COLUMN checkout TEXT;
    ALTER TABLE runs ADD COLUMN customer TEXT;
    ALTER TABLE runs ADD COLUMN gap_in TEXT;
    ALTER TABLE runs ADD COLUMN eval_report TEXT;
    UPDATE runs SET
        workflow = json_extract(summary, '$.workflow'),
        status = json_extract(summary, '$.status'),
        created_at = json_extract(summary, '$.created_at'),
        title = json_extract(summary, '$.title'),
        checkout = json_extract(summary, '$.checkout'),
        customer = json_extract(summary, '$.customer'),
        gap_in = CASE WHEN json_extract(summary, '$.outcome') = 'unanswered' OR json_extract(summary, '$.vote') = 'down'
            THEN json_extract(summary, '$.index') END;
    CREATE INDEX runs_listed ON runs (parent, eval_report, created_at, workflow, status, title, checkout, id);
    CREATE INDEX runs_of_customers ON runs (customer) WHERE customer IS NOT NULL;
    CREATE INDEX runs_with_gaps ON runs (gap_in, created_at) WHERE gap_in IS NOT NULL;
    CREATE TABLE digests (run TEXT PRIMARY KEY REFERENCES runs ON DELETE CASCADE, length INTEGER, digest TEXT);
    CREATE TABLE exports (run TEXT PRIMARY KEY REFERENCES runs ON DELETE CASCADE, length INTEGER NOT NULL);
    """,
    """
    ALTER TABLE runs ADD COLUMN project TEXT;
    CREATE INDEX runs_of_projects ON runs (project, created_at);
    """,
    """
    CREATE TABLE watched (repository TEXT, key TEXT, value TEXT NOT NULL, PRIMARY KEY (repository, key));
    CREATE TABLE daily_budgets (
        name TEXT PRIMARY KEY, max_cost REAL, max_tokens INTEGER, day TEXT, cost REAL NOT NULL, tokens INTEGER NOT NULL
    );
    CREATE TABLE open_turns (run TEXT PRIMARY KEY, customer TEXT NOT NULL, expires_at REAL NOT NULL);
    """,
)


class SqliteDatabase(Database):
    def __init__(self, home: Path) -> None:
        super().__init__(home, f"in {home}")
        with self.translate_errors():
            home.mkdir(parents=True, exist_ok=True, mode=0o700)
            self._connection = sqlite3.connect(home / JOURNAL_FILE, timeout=30, isolation_level="IMMEDIATE")
            for pragma in ("foreign_keys = ON", "synchronous = FULL", "secure_delete = ON"):
                self._connection.execute(f"PRAGMA {pragma}")
            # Switching to WAL ignores the busy timeout, so processes that create the journal must take turns.
            with exclusive_lock(home / "journal.lock"):
                self._migrate()

    def transact(self, work: Callable[[Execute], ResultT]) -> ResultT:
        with self.translate_errors(), self._connection:
            return work(self._execute)

    @contextmanager
    def translate_errors(self) -> Iterator[None]:
        try:
            yield
        except (sqlite3.Error, OSError) as error:
            raise PawlError(f"Cannot use the journal {self.location}: {_explain_error(error)}") from None

    def purge_deleted_rows(self) -> None:
        self.query("PRAGMA wal_checkpoint(TRUNCATE)")

    def close(self) -> None:
        self._connection.close()

    def _execute(self, statement: str, values: Sequence[object]) -> list[Any]:
        return self._connection.execute(statement, values).fetchall()

    def _migrate(self) -> None:
        (current_version,) = self._connection.execute("PRAGMA user_version").fetchone()
        self.require_supported_format(current_version, len(_MIGRATIONS))
        if current_version == 0:
            self._connection.execute("PRAGMA journal_mode = WAL")
        for version, script in enumerate(_MIGRATIONS[current_version:], start=current_version + 1):
            self._connection.executescript(f"BEGIN; {script} PRAGMA user_version = {version}; COMMIT;")


def _explain_error(error: sqlite3.Error | OSError) -> str:
    """The cause, and what the user can do about it."""
    if isinstance(error, OSError):
        return describe_error(error)
    match getattr(error, "sqlite_errorname", None):
        case "SQLITE_FULL":
            return "the disk is full. Free some space."
        case "SQLITE_CORRUPT" | "SQLITE_NOTADB":
            return f"{JOURNAL_FILE} is damaged. Restore it, or move it aside. Branches and snapshots stay in git."
    return f"{error}. Check that the folder can be written and the disk has room, or set PAWL_HOME."
