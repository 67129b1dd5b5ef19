"""Where the journal is kept. Statements are the same for SQLite and PostgreSQL, with ? for each value."""

import os
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import Any, TypeVar

from pawlwork.errors import PawlError
from pawlwork.extras import require_cluster
from pawlwork.home import run_folder
from pawlwork.runs.locks import holder, try_lock

JOURNAL_FILE, URL_VARIABLE = "journal.sqlite3", "PAWL_JOURNAL_URL"

T = TypeVar("T")
Execute = Callable[[str, Sequence[object]], list[Any]]


class LeaseLost(PawlError):
    """This process may write nothing more of the run: another has it, or the journal is out of reach."""


class Held(LeaseLost):
    def __init__(self, run_id: str, by: str | None) -> None:
        super().__init__(
            f"Run {run_id} is held by {by or 'another process'}. Wait for it, or end it with `pawl stop {run_id}`."
        )


def lease_file(home: Path, run_id: str) -> Path:
    return run_folder(home, run_id) / "lease"


class Database(ABC):
    def __init__(self, home: Path, place: str) -> None:
        self.home, self.place = home, place

    @abstractmethod
    def transact(self, work: Callable[[Execute], T]) -> T:
        """All or nothing. `work` may be called again."""

    @abstractmethod
    def explained(self) -> AbstractContextManager[None]:
        """Turns the driver's errors into ones for a person."""

    @abstractmethod
    def scrub(self) -> None:
        """Takes deleted rows out of the log, where that can be done."""

    @abstractmethod
    def close(self) -> None: ...

    def query(self, statement: str, *values: object) -> list[Any]:
        return self.transact(lambda execute: execute(statement, values))

    @contextmanager
    def claim(self, run_id: str) -> Iterator[None]:
        """Keeps other processes from the run, and from its folder on this machine."""
        with self.explained():
            lock = try_lock(lease_file(self.home, run_id))
        if not lock:
            raise Held(run_id, self.holder(run_id))
        with lock:
            yield

    def holder(self, run_id: str) -> str | None:
        return holder(lease_file(self.home, run_id))

    def require_known(self, found: int, latest: int) -> None:
        if found > latest:
            raise PawlError(f"The journal {self.place} has format {found}, from a newer Pawlwork. Upgrade to open it.")


def is_shared() -> bool:
    return bool(os.environ.get(URL_VARIABLE))


def open_database(home: Path) -> Database:
    if is_shared():
        require_cluster()
        from pawlwork.runs.postgres import Postgres

        return Postgres(home, os.environ[URL_VARIABLE].strip())
    from pawlwork.runs.sqlite import Sqlite

    return Sqlite(home)
