"""The interface of the journal's database. SQLite and PostgreSQL take the same statements, with ? for each value."""

import os
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import Any, TypeVar

from pawlwork.engine.locks import lock_holder, try_lock
from pawlwork.errors import PawlError
from pawlwork.home import run_folder

JOURNAL_FILE = "journal.sqlite3"
JOURNAL_URL_VARIABLE = "PAWL_JOURNAL_URL"

ResultT = TypeVar("ResultT")
# Executes one statement inside a transaction, and returns its rows.
Execute = Callable[[str, Sequence[object]], list[Any]]


class LeaseLost(PawlError):
    """This process may no longer write to the run: another process holds it, or the journal is unreachable."""


class RunLocked(LeaseLost):
    def __init__(self, run_id: str, holder: str | None) -> None:
        super().__init__(
            f"Run {run_id} is held by {holder or 'another process'}. Wait for it, or end it with `pawl stop {run_id}`."
        )


def is_journal_shared() -> bool:
    """Whether the journal is in PostgreSQL, where other machines use it too."""
    return bool(os.environ.get(JOURNAL_URL_VARIABLE))


def lease_file(home: Path, run_id: str) -> Path:
    return run_folder(home, run_id) / "lease"


class Database(ABC):
    def __init__(self, home: Path, location: str) -> None:
        self.home = home
        self.location = location  # For messages, after the words "the journal".

    @abstractmethod
    def transact(self, work: Callable[[Execute], ResultT]) -> ResultT:
        """Run `work` in one transaction. It may be called again if the connection is lost."""

    @abstractmethod
    def translate_errors(self) -> AbstractContextManager[None]:
        """Turn the driver's errors into messages for the user."""

    @abstractmethod
    def purge_deleted_rows(self) -> None:
        """Remove deleted rows from the write-ahead log, if the database allows that."""

    @abstractmethod
    def close(self) -> None: ...

    def query(self, statement: str, *values: object) -> list[Any]:
        """Execute one statement in a transaction of its own."""
        return self.transact(lambda execute: execute(statement, values))

    @contextmanager
    def lock_run(self, run_id: str) -> Iterator[None]:
        """Keep other processes away from the run, and from its folder on this machine."""
        with self.translate_errors():
            lock = try_lock(lease_file(self.home, run_id))
        if not lock:
            raise RunLocked(run_id, self.holder(run_id))
        with lock:
            yield

    def holder(self, run_id: str) -> str | None:
        """The label of the process that has locked the run, if any."""
        return lock_holder(lease_file(self.home, run_id))

    def require_supported_format(self, version: int, latest: int) -> None:
        if version > latest:
            raise PawlError(
                f"The journal {self.location} has format {version}, from a newer Pawlwork. Upgrade to open it."
            )
