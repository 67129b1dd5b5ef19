"""Follows links from one page to all that lie under its path."""

import hashlib
import mimetypes
import re
from collections import Counter, deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from pathlib import PurePosixPath
from urllib.parse import unquote, urldefrag, urlsplit

from bs4 import Tag

from pawlwork.knowledge.ingest.readers.content import UnreadableInput, decode_text
from pawlwork.knowledge.ingest.readers.fetcher import Fetcher, LeadsElsewhere, host_of
from pawlwork.knowledge.ingest.readers.formats import OFFICE_SUFFIXES
from pawlwork.knowledge.ingest.readers.html_page import parse_html
from pawlwork.knowledge.ingest.readers.inputs import LoadedInput, resolve_url

_MAX_QUERIES_PER_PATH = 200  # A calendar or a search has links without end.
_MAX_PATH_PARTS = 15
_PAGE_SUFFIXES = (".html", ".htm", ".xhtml", ".pdf", *OFFICE_SUFFIXES.split())
_DOWNLOAD_SUFFIXES = (".md", ".rst", ".ipynb", ".yaml", ".yml", ".toml", ".whl", ".dmg", ".deb", ".rpm", ".msi", ".apk")
_KNOWN_TYPES = mimetypes.MimeTypes()
_INDEX_FILE = re.compile(r"(?<=/)index\.html?$")
_GENERATED_PAGE = re.compile(r"/(?:_modules/|(?:genindex|py-modindex|search|print)\.html$)")  # They repeat the others.
_TRACKING = re.compile(r"(?:^|&)(?:utm_\w+|highlight|ref|fbclid|gclid)=[^&]*")


class Crawler:
    def __init__(self, fetcher: Fetcher, start: LoadedInput, is_allowed: Callable[[str], bool]) -> None:
        self._fetcher = fetcher
        self._is_allowed = is_allowed
        self._start = start
        self._path = _INDEX_FILE.sub("", unquote(urlsplit(start.url).path or "/")).rstrip("/")
        self._queue: deque[str] = deque()
        self._met = {_identity_of(start.url)}
        self._digests: set[bytes] = set()
        self._queries: Counter[str] = Counter()
        self.not_indexable: list[str] = []
        self.has_cut_links = False

    def crawl(self, known_urls: Iterable[str]) -> Iterator[str]:
        """Yield the address of each page, also of one that fails. A page stays as long as the site serves it."""
        for url in known_urls:
            self._enqueue(url)
        if self._visit(self._start):
            yield self._start.url
        while self._queue:
            url = self._queue.popleft()
            try:
                page = self._fetcher.fetch(url, may_follow=self._is_wanted)
            except LeadsElsewhere:
                continue
            except UnreadableInput:
                yield url
                continue
            if page and page.suffix in _PAGE_SUFFIXES and self._visit(page):
                yield page.url

    def _visit(self, page: LoadedInput) -> bool:
        """Note its links, and return whether it is to be indexed."""
        digest = hashlib.sha256(page.data).digest()
        if digest in self._digests:
            return False
        self._digests.add(digest)
        if page.suffix != ".html":
            return True
        with suppress(UnreadableInput, RecursionError):  # It is reported when it is read.
            document = parse_html(decode_text(page.data))
            orders = " ".join(str(tag["content"]) for tag in document.select("meta[name=robots i][content]")).lower()
            if "nofollow" not in orders:
                for link in _links_in(document, page.url):
                    self._enqueue(link)
            if "noindex" in orders and page is not self._start:
                self.not_indexable.append(page.url)
                return False
            return not document.select_one("meta[http-equiv=refresh i][content*=url i]")
        return True

    def _enqueue(self, link: str) -> None:
        if host_of(link) != self._fetcher.host:
            return
        parts = urlsplit(urldefrag(link).url)
        url = parts._replace(query=_TRACKING.sub("", parts.query).lstrip("&")).geturl()
        if _identity_of(url) in self._met:
            return
        self._met.add(_identity_of(url))
        if not self._is_wanted(url):
            return
        self._queries[parts.path] += 1
        if self._queries[parts.path] > _MAX_QUERIES_PER_PATH or parts.path.count("/") > _MAX_PATH_PARTS:
            self.has_cut_links = True
        else:
            self._queue.append(url)

    def _is_wanted(self, url: str) -> bool:
        path = unquote(urlsplit(url).path)
        is_below = f"{path}/".startswith(f"{self._path}/") and ".." not in path.split("/")
        suffix = PurePosixPath(path).suffix.lower()
        is_a_download = suffix in _DOWNLOAD_SUFFIXES or any(_KNOWN_TYPES.guess_type(path))
        may_be_a_page = suffix in _PAGE_SUFFIXES or path.endswith("/") or not is_a_download
        return is_below and may_be_a_page and not _GENERATED_PAGE.search(path) and self._is_allowed(url)


def _identity_of(url: str) -> tuple[str, str]:
    parts = urlsplit(url)
    return _INDEX_FILE.sub("", unquote(parts.path) or "/"), parts.query


def _links_in(document: Tag, url: str) -> Iterator[str]:
    base = document.select_one("base[href]")
    base_url = resolve_url(str(base["href"]), url) if base else url
    for link in document.select(
        "a[href]:not([rel~=nofollow]), area[href], link[rel=next][href], frame[src], iframe[src]"
    ):
        yield resolve_url(str(link.get("href") or link.get("src")).strip(), base_url)
    for refresh in document.select("meta[http-equiv=refresh i][content]"):
        yield resolve_url(re.sub(r"(?i)^.*?url\s*=", "", str(refresh["content"])).strip("'\" "), base_url)
