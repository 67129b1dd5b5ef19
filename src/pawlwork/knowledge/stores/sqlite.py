"""The embedded store: one SQLite file for each index. A document's text, terms and vectors change in one transaction.

FTS5 keeps the postings, and `ranking.Ranker` scores them: FTS5's own BM25 looks up each row that matches.
"""

import json
import secrets
import sqlite3
import threading
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from pawlwork.errors import PawlError
from pawlwork.knowledge.documents import FacetFilter
from pawlwork.knowledge.stores.sqlite_ranker import POSITION_BITS, Ranker
from pawlwork.knowledge.stores.store import Candidate, DocumentStamp, IndexEntry, Manifest, StoredDocument
from pawlwork.models.embedding.embedder import Vectors

_SCHEMA = (
    "CREATE TABLE IF NOT EXISTS about (key TEXT PRIMARY KEY, value TEXT NOT NULL)",
    # A number is never used twice, so a reader can tell what it has loaded already.
    """CREATE TABLE IF NOT EXISTS documents (number INTEGER PRIMARY KEY AUTOINCREMENT, id TEXT NOT NULL UNIQUE,
       origin TEXT NOT NULL, fingerprint TEXT NOT NULL, lengths BLOB NOT NULL)""",
    "CREATE TABLE IF NOT EXISTS bodies (number INTEGER PRIMARY KEY REFERENCES documents ON DELETE CASCADE, body TEXT)",
    "CREATE TABLE IF NOT EXISTS vectors (number INTEGER PRIMARY KEY REFERENCES documents ON DELETE CASCADE, rows BLOB)",
    """CREATE TABLE IF NOT EXISTS facets (facet TEXT, number INTEGER REFERENCES documents ON DELETE CASCADE,
       PRIMARY KEY (facet, number)) WITHOUT ROWID""",
    "CREATE INDEX IF NOT EXISTS facets_by_document ON facets (number)",
    """CREATE VIRTUAL TABLE IF NOT EXISTS chunks USING fts5(terms, columnsize=0, tokenize="ascii tokenchars '+#.'")""",
    "CREATE VIRTUAL TABLE IF NOT EXISTS postings USING fts5vocab(chunks, instance)",
)
_PARTS_OF_A_DOCUMENT = {"documents", "bodies", "vectors", "facets", "chunks"}
_AMONG = "IN (SELECT value FROM json_each(?))"


class SqliteStore:
    def __init__(self, file: Path) -> None:
        self._file, self.location = file, str(file)
        self._lock, self._ranker = threading.RLock(), Ranker()
        self._open: tuple[int, sqlite3.Connection] | None = None

    def _connection(self) -> sqlite3.Connection:
        """The file may have been deleted and made again under a server that has it open."""
        inode = self._file.stat().st_ino
        if not self._open or self._open[0] != inode:
            self.close()
            database = sqlite3.connect(self._file, timeout=60, isolation_level=None, check_same_thread=False)
            self._open, self._ranker = (inode, database), Ranker()
            for setting in ("foreign_keys = ON", "synchronous = NORMAL", "cache_size = -32000", "secure_delete = ON"):
                database.execute(f"PRAGMA {setting}")
        return self._open[1]

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            with self._lock:
                yield
        except sqlite3.Error as error:
            is_passing = any(word in str(error) for word in ("locked", "full", "readonly", "unable to open"))
            mending = "Run `pawl kb init`" if "no such table" in str(error) else "Delete the file"
            advice = "Mend that, and try again." if is_passing else f"{mending}, and add the documents again."
            raise PawlError(f"The index {self._file} cannot be used ({error}). {advice}") from None

    @contextmanager
    def _transaction(self, writes: bool = False) -> Iterator[sqlite3.Connection]:
        with self._explained(), self._connection() as database:
            database.execute("BEGIN IMMEDIATE" if writes else "BEGIN")
            yield database
            if writes:
                database.execute("REPLACE INTO about VALUES ('generation', ?)", [secrets.token_hex(8)])

    def create(self) -> None:
        self._file.parent.mkdir(parents=True, exist_ok=True, mode=0o700)
        if not self._file.exists():
            self.close()
            self._file.touch(0o600)
        self.manifest()  # A newer format is refused untouched.
        with self._explained():
            self._connection().executescript("PRAGMA page_size = 16384; PRAGMA journal_mode = WAL")
        with self._transaction(writes=True) as database:
            before = {name for (name,) in database.execute("SELECT name FROM sqlite_master")}
            for statement in _SCHEMA:
                database.execute(statement)
            if before and not before >= _PARTS_OF_A_DOCUMENT:  # What is left of each would pass for unchanged.
                for table in _PARTS_OF_A_DOCUMENT:
                    database.execute(f"DELETE FROM {table}")
            database.execute("INSERT OR IGNORE INTO about VALUES ('manifest', ?)", [Manifest().model_dump_json()])

    def manifest(self) -> Manifest | None:
        if not self._file.exists():
            return None
        with self._transaction() as database:
            if not database.execute("SELECT 1 FROM sqlite_master WHERE name = 'about'").fetchone():
                return None
            row = database.execute("SELECT value FROM about WHERE key = 'manifest'").fetchone()
        return Manifest.read(json.loads(row[0]), self.location) if row else None

    def generation(self) -> str:
        """It changes with every write."""
        with self._transaction() as database:
            return str(database.execute("SELECT value FROM about WHERE key = 'generation'").fetchone()[0])

    def save_manifest(self, manifest: Manifest) -> None:
        with self._transaction(writes=True) as database:
            database.execute("REPLACE INTO about VALUES ('manifest', ?)", [manifest.model_dump_json()])

    def replace(self, entries: Sequence[IndexEntry]) -> None:
        with self._transaction(writes=True) as database:
            for entry in entries:
                _remove(database, entry.stored.document.id)
                _insert(database, entry)

    def delete(self, ids: Collection[str]) -> None:
        with self._transaction(writes=True) as database:
            for each in ids:
                _remove(database, each)

    def drop(self) -> None:
        """The file stays, since another process may have it open."""
        if self.manifest():
            with self._transaction(writes=True) as database:
                for table in ("documents", "chunks", "about"):
                    database.execute(f"DELETE FROM {table}")
            with self._explained():
                self._connection().executescript("VACUUM; PRAGMA wal_checkpoint(TRUNCATE)")

    def compact(self) -> None:
        """FTS5 merges its segments as it goes. The log still holds what was deleted."""
        with self._explained():
            self._connection().execute("PRAGMA wal_checkpoint(TRUNCATE)")

    def stamps(self) -> dict[str, DocumentStamp]:
        with self._transaction() as database:
            return {
                row[0]: DocumentStamp(*row[1:])
                for row in database.execute("SELECT id, origin, fingerprint FROM documents")
            }

    def documents(self, ids: Collection[str]) -> dict[str, StoredDocument]:
        query = f"SELECT id, body FROM documents JOIN bodies USING (number) WHERE id {_AMONG}"
        with self._transaction() as database:
            rows = database.execute(query, [json.dumps(list(ids))]).fetchall()
        return {name: StoredDocument.from_json(json.loads(body)) for name, body in rows}

    def vectors(self, ids: Collection[str]) -> dict[str, Vectors]:
        query = (
            f"SELECT body, rows FROM documents JOIN bodies USING (number) JOIN vectors USING (number) WHERE id {_AMONG}"
        )
        found: dict[str, Vectors] = {}
        with self._transaction() as database:
            for body, rows in database.execute(query, [json.dumps(list(ids))]):
                digests = [chunk.digest for chunk in StoredDocument.from_json(json.loads(body)).chunks]
                found |= zip(digests, np.frombuffer(rows, "<f4").reshape(len(digests), -1), strict=True)
        return found

    def keyword_search(self, terms: Collection[str], where: FacetFilter, k: int) -> list[Candidate]:
        with self._transaction() as database:
            return self._ranker.by_keyword(database, terms, where, k)

    def vector_search(self, vector: Vectors, where: FacetFilter, k: int) -> list[Candidate]:
        with self._transaction() as database:
            return self._ranker.by_vector(database, vector, where, k)

    def count(self, where: FacetFilter) -> int:
        with self._transaction() as database:
            return self._ranker.count(database, where)

    def health(self) -> dict[str, Any]:
        size = self._file.stat().st_size if self._file.exists() else 0
        return {"status": "green", "kind": "sqlite", "version": sqlite3.sqlite_version, "bytes": size}

    def close(self) -> None:
        with self._lock:
            if self._open:
                self._open[1].close()
            self._open = None


def _remove(database: sqlite3.Connection, name: str) -> None:
    if row := database.execute("SELECT number FROM documents WHERE id = ?", [name]).fetchone():
        first, beyond = row[0] << POSITION_BITS, (row[0] + 1) << POSITION_BITS
        database.execute("DELETE FROM chunks WHERE rowid >= ? AND rowid < ?", [first, beyond])
        database.execute("DELETE FROM documents WHERE number = ?", row)


def _insert(database: sqlite3.Connection, entry: IndexEntry) -> None:
    document, lengths = entry.stored.document, np.array([len(terms) for terms in entry.terms], "<i4")
    row = [document.id, document.origin, document.fingerprint, lengths.tobytes()]
    number = database.execute("INSERT INTO documents VALUES (NULL, ?, ?, ?, ?)", row).lastrowid
    assert number
    database.execute(
        "INSERT INTO bodies VALUES (?, ?)", [number, json.dumps(entry.stored.as_json(), ensure_ascii=False)]
    )
    database.execute("INSERT INTO vectors VALUES (?, ?)", [number, entry.vectors.astype("<f4").tobytes()])
    database.executemany("INSERT OR IGNORE INTO facets VALUES (?, ?)", [(each, number) for each in entry.facets])
    chunks = enumerate(map(" ".join, entry.terms), number << POSITION_BITS)
    database.executemany("INSERT INTO chunks (rowid, terms) VALUES (?, ?)", chunks)
