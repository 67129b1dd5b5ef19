"""The default store: one SQLite file for each index. A document's text, terms and vectors change in one transaction.

FTS5 keeps the postings, but `SqliteRanker` scores them, because FTS5's own BM25 looks up every row that matches.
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
from pawlwork.knowledge.stores.sqlite_ranker import POSITION_BITS, SqliteRanker
from pawlwork.knowledge.stores.store import Candidate, DocumentStamp, IndexEntry, Manifest, StoredDocument
from pawlwork.models.embedding.embedder import Vectors

_SCHEMA = (
    "CREATE TABLE IF NOT EXISTS about (key TEXT PRIMARY KEY, value TEXT NOT NULL)",
    # A number is never used twice, so a reader can tell which documents it has already loaded.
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
_DOCUMENT_TABLES = {"documents", "bodies", "vectors", "facets", "chunks"}
_PRAGMAS = ("foreign_keys = ON", "synchronous = NORMAL", "cache_size = -32000", "secure_delete = ON")
_ID_IN_JSON_LIST = "id IN (SELECT value FROM json_each(?))"
# With these errors the file itself is sound.
_ENVIRONMENT_ERRORS = ("SQLITE_BUSY", "SQLITE_LOCKED", "SQLITE_FULL", "SQLITE_READONLY", "SQLITE_CANTOPEN")


class SqliteStore:
    is_remote = False

    def __init__(self, file: Path) -> None:
        self.location = str(file)
        self._file = file
        self._lock = threading.RLock()
        self._ranker = SqliteRanker()
        self._database: sqlite3.Connection | None = None
        self._inode = 0

    def close(self) -> None:
        with self._lock:
            if self._database:
                self._database.close()
            self._database = None

    def create(self) -> None:
        self._file.parent.mkdir(parents=True, exist_ok=True, mode=0o700)
        if not self._file.exists():
            self.close()
            self._file.touch(0o600)
        self.manifest()  # It raises for a newer format, before anything is changed.
        with self._locked():
            self._connection().executescript("PRAGMA page_size = 16384; PRAGMA journal_mode = WAL")
        with self._transaction(writes=True) as database:
            existing_tables = {name for (name,) in database.execute("SELECT name FROM sqlite_master")}
            for statement in _SCHEMA:
                database.execute(statement)
            if existing_tables and not existing_tables.issuperset(_DOCUMENT_TABLES):
                # A table was lost. What is left of each document would otherwise be taken for unchanged.
                for table in _DOCUMENT_TABLES:
                    database.execute(f"DELETE FROM {table}")
            database.execute("INSERT OR IGNORE INTO about VALUES ('manifest', ?)", [Manifest().model_dump_json()])

    def manifest(self) -> Manifest | None:
        if not self._file.exists():
            return None
        with self._transaction() as database:
            if not database.execute("SELECT 1 FROM sqlite_master WHERE name = 'about'").fetchone():
                return None
            row = database.execute("SELECT value FROM about WHERE key = 'manifest'").fetchone()
        if not row:
            return None
        return Manifest.parse(json.loads(row[0]), self.location)

    def generation(self) -> str:
        """Return a value that changes with every write."""
        with self._transaction() as database:
            return str(database.execute("SELECT value FROM about WHERE key = 'generation'").fetchone()[0])

    def save_manifest(self, manifest: Manifest) -> None:
        with self._transaction(writes=True) as database:
            database.execute("REPLACE INTO about VALUES ('manifest', ?)", [manifest.model_dump_json()])

    def replace(self, entries: Sequence[IndexEntry]) -> None:
        with self._transaction(writes=True) as database:
            for entry in entries:
                _delete_document(database, entry.stored.document.id)
                _insert_document(database, entry)

    def delete(self, ids: Collection[str]) -> None:
        with self._transaction(writes=True) as database:
            for document_id in ids:
                _delete_document(database, document_id)

    def clear(self) -> None:
        self.drop()
        self.create()

    def drop(self) -> None:
        """The file stays, since another process may have it open."""
        if not self.manifest():
            return
        with self._transaction(writes=True) as database:
            for table in ("documents", "chunks", "about"):
                database.execute(f"DELETE FROM {table}")
        with self._locked():
            self._connection().executescript("VACUUM; PRAGMA wal_checkpoint(TRUNCATE)")

    def compact(self) -> None:
        """FTS5 merges its segments by itself. This only empties the write-ahead log, which holds deleted text."""
        with self._locked():
            self._connection().execute("PRAGMA wal_checkpoint(TRUNCATE)")

    def stamps(self) -> dict[str, DocumentStamp]:
        with self._transaction() as database:
            rows = database.execute("SELECT id, origin, fingerprint FROM documents")
            return {document_id: DocumentStamp(origin, fingerprint) for document_id, origin, fingerprint in rows}

    def documents(self, ids: Collection[str]) -> dict[str, StoredDocument]:
        query = f"SELECT id, body FROM documents JOIN bodies USING (number) WHERE {_ID_IN_JSON_LIST}"
        with self._transaction() as database:
            rows = database.execute(query, [json.dumps(list(ids))]).fetchall()
        return {document_id: StoredDocument.from_json(json.loads(body)) for document_id, body in rows}

    def vectors(self, ids: Collection[str]) -> dict[str, Vectors]:
        query = f"""SELECT body, rows FROM documents JOIN bodies USING (number) JOIN vectors USING (number)
                    WHERE {_ID_IN_JSON_LIST}"""
        vectors: dict[str, Vectors] = {}
        with self._transaction() as database:
            for body, packed in database.execute(query, [json.dumps(list(ids))]):
                digests = [chunk.digest for chunk in StoredDocument.from_json(json.loads(body)).chunks]
                matrix = np.frombuffer(packed, "<f4").reshape(len(digests), -1)
                vectors.update(zip(digests, matrix, strict=True))
        return vectors

    def keyword_search(self, terms: Collection[str], where: FacetFilter, k: int) -> list[Candidate]:
        with self._transaction() as database:
            return self._ranker.keyword_search(database, terms, where, k)

    def vector_search(self, vector: Vectors, where: FacetFilter, k: int) -> list[Candidate]:
        with self._transaction() as database:
            return self._ranker.vector_search(database, vector, where, k)

    def count(self, where: FacetFilter) -> int:
        with self._transaction() as database:
            return self._ranker.count(database, where)

    def health(self) -> dict[str, Any]:
        size = self._file.stat().st_size if self._file.exists() else 0
        return {"status": "green", "kind": "sqlite", "version": sqlite3.sqlite_version, "bytes": size}

    def _connection(self) -> sqlite3.Connection:
        """Connect again if the file was deleted and created anew while a server had it open."""
        inode = self._file.stat().st_ino
        if self._database and inode == self._inode:
            return self._database
        self.close()
        self._database = sqlite3.connect(self._file, timeout=60, isolation_level=None, check_same_thread=False)
        self._inode = inode
        self._ranker = SqliteRanker()
        for pragma in _PRAGMAS:
            self._database.execute(f"PRAGMA {pragma}")
        return self._database

    @contextmanager
    def _locked(self) -> Iterator[None]:
        """Hold the lock on the connection, and turn SQLite's errors into messages for the user."""
        try:
            with self._lock:
                yield
        except sqlite3.Error as error:
            raise PawlError(f"The index {self._file} cannot be used ({error}). {_advice_for(error)}") from None

    @contextmanager
    def _transaction(self, writes: bool = False) -> Iterator[sqlite3.Connection]:
        with self._locked(), self._connection() as database:
            database.execute("BEGIN IMMEDIATE" if writes else "BEGIN")
            yield database
            if writes:
                database.execute("REPLACE INTO about VALUES ('generation', ?)", [secrets.token_hex(8)])


def _advice_for(error: sqlite3.Error) -> str:
    error_name = getattr(error, "sqlite_errorname", "")  # Errors that Python raises by itself have none.
    if error_name.startswith(_ENVIRONMENT_ERRORS):
        return "Fix that, and try again."
    if "no such table" in str(error):  # SQLite has no error code for this.
        return "Run `pawl kb init`, and add the documents again."
    return "Delete the file, and add the documents again."


def _delete_document(database: sqlite3.Connection, document_id: str) -> None:
    row = database.execute("SELECT number FROM documents WHERE id = ?", [document_id]).fetchone()
    if not row:
        return
    (number,) = row
    row_id_range = [number << POSITION_BITS, (number + 1) << POSITION_BITS]
    database.execute("DELETE FROM chunks WHERE rowid >= ? AND rowid < ?", row_id_range)
    database.execute("DELETE FROM documents WHERE number = ?", [number])


def _insert_document(database: sqlite3.Connection, entry: IndexEntry) -> None:
    document = entry.stored.document
    chunk_lengths = np.array([len(terms) for terms in entry.terms], "<i4")
    row = [document.id, document.origin, document.fingerprint, chunk_lengths.tobytes()]
    number = database.execute("INSERT INTO documents VALUES (NULL, ?, ?, ?, ?)", row).lastrowid
    assert number

    body = json.dumps(entry.stored.as_json(), ensure_ascii=False)
    database.execute("INSERT INTO bodies VALUES (?, ?)", [number, body])
    database.execute("INSERT INTO vectors VALUES (?, ?)", [number, entry.vectors.astype("<f4").tobytes()])
    database.executemany("INSERT OR IGNORE INTO facets VALUES (?, ?)", [(facet, number) for facet in entry.facets])
    chunk_texts = [" ".join(terms) for terms in entry.terms]
    first_row_id = number << POSITION_BITS
    database.executemany("INSERT INTO chunks (rowid, terms) VALUES (?, ?)", enumerate(chunk_texts, first_row_id))
