"""The journal in PostgreSQL, which many machines share."""

import os
import re
import secrets
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from importlib.resources import files
from pathlib import Path
from typing import Any, TypeVar

import psycopg
from psycopg.conninfo import conninfo_to_dict

from pawlwork.engine.locks import process_label
from pawlwork.engine.storage.database import JOURNAL_URL_VARIABLE, Database, Execute, LeaseLost, RunLocked
from pawlwork.errors import PawlError
from pawlwork.quantities import parse_duration
from pawlwork.text import one_line

T = TypeVar("T")
LEASE_VARIABLE = "PAWL_LEASE"
_FORMATS = (4, 5)  # Each is a file that brings the one before to it. The numbers are those of SQLite's formats.
_MIGRATION_LOCK = 0x7061776C
_SECONDS_FOR_A_RESTART = 10
# Stands for PAWL_HOME in all that is stored, so that every machine reads paths into its own.
_HOME = "[home:7061776c]/"
# A killed holder's connection ends at once. A paused or cut-off one stops renewing.
_IS_LIVE = "leases.until > clock_timestamp() AND EXISTS (SELECT FROM pg_stat_get_activity(leases.backend))"
_UNTIL = "clock_timestamp() + make_interval(secs => ?)"


def lease_seconds() -> float:
    """How long a silent process keeps a run."""
    with suppress(ValueError):
        if 2 <= (seconds := parse_duration(os.environ.get(LEASE_VARIABLE) or "30")) <= 3600:
            return seconds
    raise PawlError(f"Bad value for {LEASE_VARIABLE}: expected a duration from 2s to 1h.")


class PostgresDatabase(Database):
    def __init__(self, home: Path, url: str, is_checked: bool = False) -> None:
        parts = _parts_of(url)
        super().__init__(home, f"at {parts.get('host', 'PostgreSQL')}/{parts.get('dbname', '')}")
        self._url, self._home, self._lease = url, f"{home}/", lease_seconds()
        # Only where a path starts, or a home of /data would claim src/data/. In JSON that may be after an escape.
        own = re.escape(self._home)
        self._paths = re.compile(rf"{own}(?:(?<![\w.-]{own})|(?<=\\[nt]{own}))")
        self._options: dict[str, Any] = {
            "connect_timeout": 10,
            "tcp_user_timeout": 30_000,
            "keepalives_idle": 30,
        } | parts
        self._renewer: _Renewer | None = None
        with self.translate_errors():
            home.mkdir(parents=True, exist_ok=True, mode=0o700)
            self._connection = self._connect()
            if not is_checked:
                self._migrate()

    def _connect(self) -> "psycopg.Connection[Any]":
        connection = psycopg.connect(**self._options, autocommit=True, client_encoding="utf8")
        # A process that is paused within a transaction must not keep its successor waiting for a row.
        connection.execute(f"SET idle_in_transaction_session_timeout = {round(self._lease * 1000)}")
        return connection

    def _format(self) -> int:
        if not self.query("SELECT FROM pg_tables WHERE tablename = 'journal_format' AND schemaname = current_schema"):
            return 0
        return int(self.query("SELECT max(version) FROM journal_format")[0][0])

    def _migrate(self) -> None:
        self.require_supported_format(found := self._format(), _FORMATS[-1])
        for version in (each for each in _FORMATS if each > found):
            with self._connection.transaction():
                self._connection.execute("SELECT pg_advisory_xact_lock(%s)", [_MIGRATION_LOCK])
                if version > self._format():
                    self._connection.execute(files(__package__).joinpath(f"postgres-{version}.sql").read_bytes())

    @contextmanager
    def translate_errors(self) -> Iterator[None]:
        try:
            yield
        except (psycopg.Error, OSError) as error:
            cause = one_line(str(error).partition("\n")[0], 300).rstrip(".")
            raise LeaseLost(f"Cannot use the journal {self.location}: {cause}. Check {JOURNAL_URL_VARIABLE}.") from None

    def _execute(self, statement: str, values: Sequence[object]) -> list[Any]:
        stored = [self._paths.sub(_HOME, v).replace("\0", "\ufffd") if isinstance(v, str) else v for v in values]
        cursor = self._connection.execute(statement.replace("%", "%%").replace("?", "%s").encode(), stored)
        rows = cursor.fetchall() if cursor.description is not None else []
        return [tuple(v.replace(_HOME, self._home) if isinstance(v, str) else v for v in row) for row in rows]

    def query(self, statement: str, *values: object) -> list[Any]:
        if statement.startswith("SELECT") and not self._connection.closed:  # It saves two round trips.
            with suppress(psycopg.Error):
                return self._execute(statement, values)
        return super().query(statement, *values)

    def transact(self, work: Callable[[Execute], T]) -> T:
        """It waits for a server that restarts. A commit that got no answer may have held, so it is not made again."""
        deadline, is_committing = time.monotonic() + _SECONDS_FOR_A_RESTART, False
        with self.translate_errors():
            while True:
                try:
                    if self._connection.closed:
                        self._connection = self._connect()
                    with self._connection.transaction():
                        result, is_committing = work(self._execute), True
                    return result
                except psycopg.Error:
                    if is_committing or not self._connection.closed or time.monotonic() > deadline:
                        raise
                    time.sleep(0.2)

    @contextmanager
    def lock_run(self, run_id: str) -> Iterator[None]:
        with super().lock_run(run_id):
            token = secrets.token_hex(8)
            if not self.query(
                f"""INSERT INTO leases VALUES (?, ?, ?, pg_backend_pid(), {_UNTIL}) ON CONFLICT (run) DO UPDATE
                    SET token = excluded.token, holder = excluded.holder,
                        backend = excluded.backend, until = excluded.until
                    WHERE NOT ({_IS_LIVE}) RETURNING run""",
                *(run_id, token, process_label(), self._lease),
            ):
                raise RunLocked(run_id, self.holder(run_id))
            self._renewer = self._renewer or _Renewer(lambda: PostgresDatabase(self.home, self._url, True), self._lease)
            self._renewer.tokens.add(token)
            try:
                yield
            finally:
                self._renewer.tokens.discard(token)
                with suppress(LeaseLost):
                    self.query("DELETE FROM leases WHERE run = ? AND token = ?", run_id, token)

    def holder(self, run_id: str) -> str | None:
        return next(
            (row[0] for row in self.query(f"SELECT holder FROM leases WHERE run = ? AND {_IS_LIVE}", run_id)), None
        )

    def purge_deleted_rows(self) -> None:
        """The server's own vacuum and backups decide."""

    def close(self) -> None:
        if self._renewer:
            self._renewer.is_over.set()
        self._connection.close()


def _parts_of(url: str) -> dict[str, Any]:
    """The driver's own complaint would quote the password. One with a bare / would pass for the database's name."""
    with suppress(psycopg.Error, ValueError):
        if re.fullmatch(r"postgres(ql)?://([^/@]*@)?[^@?]*(\?.*)?", url):
            return conninfo_to_dict(url)
    raise PawlError(
        f"Bad value for {JOURNAL_URL_VARIABLE}: expected postgresql://USER:PASSWORD@HOST/DATABASE, percent-encoded."
    )


class _Renewer(threading.Thread):
    """In a thread of its own, since a holder may be busy, or wait for a person's shell."""

    def __init__(self, connect: Callable[[], PostgresDatabase], seconds: float) -> None:
        super().__init__(daemon=True)
        self.tokens, self.is_over = set[str](), threading.Event()
        self._connect, self._seconds = connect, seconds
        self.start()

    def run(self) -> None:
        database, statement = (
            None,
            f"UPDATE leases SET backend = pg_backend_pid(), until = {_UNTIL} WHERE token = ANY(?)",
        )
        while not self.is_over.wait(min(2, self._seconds / 4)):
            with suppress(PawlError):
                if tokens := list(self.tokens):
                    database = database or self._connect()
                    database.query(statement, self._seconds, tokens)
        if database:
            database.close()
