"""Where the journal is kept. Statements are the same for SQLite and PostgreSQL, with ? for each value."""

import os
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import Any, TypeVar

from pawlwork.engine.locks import lock_holder, try_lock
from pawlwork.errors import PawlError
from pawlwork.extras import require_cluster_extra
from pawlwork.home import run_folder

JOURNAL_FILE, JOURNAL_URL_VARIABLE = "journal.sqlite3", "PAWL_JOURNAL_URL"

T = TypeVar("T")
Execute = Callable[[str, Sequence[object]], list[Any]]


class LeaseLost(PawlError):
    """This process may write nothing more of the run: another has it, or the journal is out of reach."""


class RunLocked(LeaseLost):
    def __init__(self, run_id: str, by: str | None) -> None:
        super().__init__(
            f"Run {run_id} is held by {by or 'another process'}. Wait for it, or end it with `pawl stop {run_id}`."
        )


def lease_file(home: Path, run_id: str) -> Path:
    return run_folder(home, run_id) / "lease"


class Database(ABC):
    def __init__(self, home: Path, place: str) -> None:
        self.home, self.location = home, place

    @abstractmethod
    def transact(self, work: Callable[[Execute], T]) -> T:
        """All or nothing. `work` may be called again."""

    @abstractmethod
    def translate_errors(self) -> AbstractContextManager[None]:
        """Turns the driver's errors into ones for a person."""

    @abstractmethod
    def purge_deleted_rows(self) -> None:
        """Takes deleted rows out of the log, where that can be done."""

    @abstractmethod
    def close(self) -> None: ...

    def query(self, statement: str, *values: object) -> list[Any]:
        return self.transact(lambda execute: execute(statement, values))

    @contextmanager
    def lock_run(self, run_id: str) -> Iterator[None]:
        """Keeps other processes from the run, and from its folder on this machine."""
        with self.translate_errors():
            lock = try_lock(lease_file(self.home, run_id))
        if not lock:
            raise RunLocked(run_id, self.holder(run_id))
        with lock:
            yield

    def holder(self, run_id: str) -> str | None:
        return lock_holder(lease_file(self.home, run_id))

    def require_supported_format(self, found: int, latest: int) -> None:
        if found > latest:
            raise PawlError(
                f"The journal {self.location} has format {found}, from a newer Pawlwork. Upgrade to open it."
            )


def is_journal_shared() -> bool:
    return bool(os.environ.get(JOURNAL_URL_VARIABLE))


def open_database(home: Path) -> Database:
    if is_journal_shared():
        require_cluster_extra()
        from pawlwork.engine.storage.postgres import PostgresDatabase

        return PostgresDatabase(home, os.environ[JOURNAL_URL_VARIABLE].strip())
    from pawlwork.engine.storage.sqlite import SqliteDatabase

    return SqliteDatabase(home)
