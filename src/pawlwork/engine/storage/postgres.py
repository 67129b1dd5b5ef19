"""Stores the journal in PostgreSQL, where many machines can share it."""

import os
import re
import secrets
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from importlib.resources import files
from pathlib import Path
from typing import Any

import psycopg
from psycopg.conninfo import conninfo_to_dict

from pawlwork.engine.locks import process_label
from pawlwork.engine.storage.database import JOURNAL_URL_VARIABLE, Database, Execute, LeaseLost, ResultT, RunLocked
from pawlwork.errors import PawlError
from pawlwork.quantities import parse_duration
from pawlwork.text import one_line

LEASE_VARIABLE = "PAWL_LEASE"

# `postgres-N.sql` migrates the previous format to format N. The numbers match those of SQLite's formats.
_FORMATS = (4, 5, 6)
_MIGRATION_LOCK_ID = 0x7061776C
_CONNECTION_DEFAULTS = {"connect_timeout": 10, "tcp_user_timeout": 30_000, "keepalives_idle": 30}
_RECONNECT_SECONDS = 10  # Long enough for the server to restart.
# Replaces PAWL_HOME in everything that is stored, so that each machine reads back paths in its own home.
_HOME_PLACEHOLDER = "[home:7061776c]/"

# The connection of a killed holder closes at once. A paused or disconnected holder stops renewing its lease.
_LEASE_IS_LIVE = "leases.until > clock_timestamp() AND EXISTS (SELECT FROM pg_stat_get_activity(leases.backend))"
_LEASE_EXPIRY = "clock_timestamp() + make_interval(secs => ?)"
_TAKE_LEASE = f"""
    INSERT INTO leases VALUES (?, ?, ?, pg_backend_pid(), {_LEASE_EXPIRY})
    ON CONFLICT (run) DO UPDATE
    SET token = excluded.token, holder = excluded.holder, backend = excluded.backend, until = excluded.until
    WHERE NOT ({_LEASE_IS_LIVE}) RETURNING run"""
_RENEW_LEASES = f"UPDATE leases SET backend = pg_backend_pid(), until = {_LEASE_EXPIRY} WHERE token = ANY(?)"


def lease_seconds() -> float:
    """How long a process keeps a run after it stops renewing its lease."""
    with suppress(ValueError):
        seconds = parse_duration(os.environ.get(LEASE_VARIABLE) or "30")
        if 2 <= seconds <= 3600:
            return seconds
    raise PawlError(f"Bad value for {LEASE_VARIABLE}: expected a duration from 2s to 1h.")


class PostgresDatabase(Database):
    def __init__(self, home: Path, url: str, migrate: bool = True) -> None:
        url_options = _parse_url(url)
        super().__init__(home, f"at {url_options.get('host', 'PostgreSQL')}/{url_options.get('dbname', '')}")
        self._url = url
        self._options: dict[str, Any] = _CONNECTION_DEFAULTS | url_options
        self._home_prefix = f"{home}/"
        self._home_pattern = _path_prefix_pattern(self._home_prefix)
        self._lease_seconds = lease_seconds()
        self._renewer: _LeaseRenewer | None = None
        with self.translate_errors():
            home.mkdir(parents=True, exist_ok=True, mode=0o700)
            self._connection = self._connect()
            if migrate:
                self._migrate()

    def query(self, statement: str, *values: object) -> list[Any]:
        # A read needs no transaction, which saves two round trips. If it fails, the normal path handles the error.
        if statement.startswith("SELECT") and not self._connection.closed:
            with suppress(psycopg.Error):
                return self._execute(statement, values)
        return super().query(statement, *values)

    def transact(self, work: Callable[[Execute], ResultT]) -> ResultT:
        """Reconnect and retry while the server restarts. An unanswered commit may have succeeded, so it is final."""
        # `pawl status` only reads, and starts faster without this import.
        from tenacity import Retrying, retry_if_exception, stop_after_delay, wait_fixed

        is_committing = False

        def attempt() -> ResultT:
            nonlocal is_committing
            if self._connection.closed:
                self._connection = self._connect()
            with self._connection.transaction():
                result = work(self._execute)
                is_committing = True
            return result

        def can_retry(error: BaseException) -> bool:
            return isinstance(error, psycopg.Error) and self._connection.closed and not is_committing

        retrying = Retrying(
            retry=retry_if_exception(can_retry),
            stop=stop_after_delay(_RECONNECT_SECONDS),
            wait=wait_fixed(0.2),
            reraise=True,
        )
        with self.translate_errors():
            return retrying(attempt)

    @contextmanager
    def lock_run(self, run_id: str) -> Iterator[None]:
        """Besides the lock file, take a lease in the database, which expires unless it is renewed."""
        with super().lock_run(run_id):
            token = secrets.token_hex(8)
            if not self.query(_TAKE_LEASE, run_id, token, process_label(), self._lease_seconds):
                raise RunLocked(run_id, self.holder(run_id))
            if not self._renewer:
                self._renewer = _LeaseRenewer(self._open_another_connection, self._lease_seconds)
                self._renewer.start()
            self._renewer.tokens.add(token)
            try:
                yield
            finally:
                self._renewer.tokens.discard(token)
                with suppress(LeaseLost):
                    self.query("DELETE FROM leases WHERE run = ? AND token = ?", run_id, token)

    def holder(self, run_id: str) -> str | None:
        rows = self.query(f"SELECT holder FROM leases WHERE run = ? AND {_LEASE_IS_LIVE}", run_id)
        return rows[0][0] if rows else None

    @contextmanager
    def translate_errors(self) -> Iterator[None]:
        try:
            yield
        except (psycopg.Error, OSError) as error:
            first_line = str(error).partition("\n")[0]
            cause = one_line(first_line, 300).rstrip(".")
            raise LeaseLost(f"Cannot use the journal {self.location}: {cause}. Check {JOURNAL_URL_VARIABLE}.") from None

    def purge_deleted_rows(self) -> None:
        """That is up to the server's own vacuuming and backups."""

    def close(self) -> None:
        if self._renewer:
            self._renewer.should_stop.set()
        self._connection.close()

    def _connect(self) -> "psycopg.Connection[Any]":
        connection = psycopg.connect(**self._options, autocommit=True, client_encoding="utf8")
        # A process that is paused inside a transaction must not keep the run's next holder waiting for a row lock.
        connection.execute(f"SET idle_in_transaction_session_timeout = {round(self._lease_seconds * 1000)}")
        return connection

    def _open_another_connection(self) -> "PostgresDatabase":
        return PostgresDatabase(self.home, self._url, migrate=False)

    def _execute(self, statement: str, values: Sequence[object]) -> list[Any]:
        psycopg_statement = statement.replace("%", "%%").replace("?", "%s")
        cursor = self._connection.execute(psycopg_statement.encode(), [self._to_stored(value) for value in values])
        if cursor.description is None:
            return []
        return [tuple(map(self._from_stored, row)) for row in cursor.fetchall()]

    def _to_stored(self, value: object) -> object:
        if not isinstance(value, str):
            return value
        # A text column cannot hold NUL.
        return self._home_pattern.sub(_HOME_PLACEHOLDER, value).replace("\0", "\ufffd")

    def _from_stored(self, value: object) -> object:
        if not isinstance(value, str):
            return value
        return value.replace(_HOME_PLACEHOLDER, self._home_prefix)

    def _migrate(self) -> None:
        current_version = self._format_version()
        self.require_supported_format(current_version, _FORMATS[-1])
        for version in _FORMATS:
            if version <= current_version:
                continue
            with self._connection.transaction():
                self._connection.execute("SELECT pg_advisory_xact_lock(%s)", [_MIGRATION_LOCK_ID])
                if version > self._format_version():  # Another process may have migrated while this one waited.
                    script = files(__package__).joinpath(f"postgres-{version}.sql")
                    self._connection.execute(script.read_bytes())

    def _format_version(self) -> int:
        if not self.query("SELECT FROM pg_tables WHERE tablename = 'journal_format' AND schemaname = current_schema"):
            return 0
        return int(self.query("SELECT max(version) FROM journal_format")[0][0])


class _LeaseRenewer(threading.Thread):
    """Renews leases from its own thread, because the holder may be busy or waiting for a user's shell."""

    def __init__(self, connect: Callable[[], PostgresDatabase], seconds: float) -> None:
        super().__init__(daemon=True)
        self.tokens: set[str] = set()
        self.should_stop = threading.Event()
        self._connect = connect
        self._seconds = seconds

    def run(self) -> None:
        database = None
        interval = min(2, self._seconds / 4)
        while not self.should_stop.wait(interval):
            tokens = list(self.tokens)
            if not tokens:
                continue
            with suppress(PawlError):
                if not database:
                    database = self._connect()
                database.query(_RENEW_LEASES, self._seconds, tokens)
        if database:
            database.close()


def _parse_url(url: str) -> dict[str, Any]:
    """The driver's own error is not shown, because it would quote the password."""
    # The pattern rejects a password with an unescaped /, which the driver would take for the database's name.
    if re.fullmatch(r"postgres(ql)?://([^/@]*@)?[^@?]*(\?.*)?", url):
        with suppress(psycopg.Error, ValueError):
            return conninfo_to_dict(url)
    raise PawlError(
        f"Bad value for {JOURNAL_URL_VARIABLE}: expected postgresql://USER:PASSWORD@HOST/DATABASE, percent-encoded."
    )


def _path_prefix_pattern(prefix: str) -> re.Pattern[str]:
    """Match the prefix only at the start of a path, so that /data/ does not match in src/data/.

    In JSON, a path can also start right after the escape for a newline or a tab.
    """
    escaped = re.escape(prefix)
    return re.compile(rf"{escaped}(?:(?<![\w.-]{escaped})|(?<=\\[nt]{escaped}))")
