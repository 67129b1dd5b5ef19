"""Keeps a site's pages as they were last fetched, so that only those that changed are fetched again."""

import sqlite3
import zlib
from collections.abc import Collection
from typing import NamedTuple

from pawlwork.home import state_folder
from pawlwork.knowledge.documents import digest_of


class CachedPage(NamedTuple):
    data: bytes
    suffix: str
    etag: str
    last_modified: str


class PageCache:
    def __init__(self, site_url: str) -> None:
        folder = state_folder() / "sites"
        folder.mkdir(parents=True, exist_ok=True)
        self._database = sqlite3.connect(folder / f"{digest_of(site_url)}.sqlite3", timeout=60, isolation_level=None)
        self._database.execute("PRAGMA journal_mode = WAL")
        self._database.execute("PRAGMA synchronous = NORMAL")
        self._database.execute("CREATE TABLE IF NOT EXISTS pages (url PRIMARY KEY, data, suffix, etag, last_modified)")

    def close(self) -> None:
        self._database.close()

    def get(self, url: str) -> CachedPage | None:
        row = self._database.execute("SELECT * FROM pages WHERE url = ?", [url]).fetchone()
        return CachedPage(zlib.decompress(row[1]), *row[2:]) if row else None

    def put(self, url: str, page: CachedPage) -> None:
        self._database.execute("REPLACE INTO pages VALUES (?, ?, ?, ?, ?)", [url, zlib.compress(page.data), *page[1:]])

    def keep_only(self, urls: Collection[str]) -> None:
        gone = [row for row in self._database.execute("SELECT url FROM pages") if row[0] not in urls]
        self._database.executemany("DELETE FROM pages WHERE url = ?", gone)
