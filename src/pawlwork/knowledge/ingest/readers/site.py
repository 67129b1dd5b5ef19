"""The pages at an address: one page, or all that a sitemap lists."""

import re
import time
import zlib
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import partial
from html import unescape
from pathlib import PurePosixPath
from urllib.parse import urldefrag, urljoin, urlsplit

import httpx2

from pawlwork import __version__
from pawlwork.knowledge.ingest.readers.formats import READERS, UnreadableInput, as_declared
from pawlwork.knowledge.ingest.readers.inputs import IndexInput, LoadedInput, address_of, is_excluded
from pawlwork.knowledge.ingest.readers.records import RECORD_READERS
from pawlwork.text import one_line

MAX_PAGE_BYTES = 50_000_000
MAX_PAGES = 50_000
_MOST_SITEMAPS = 500
_MOST_REDIRECTS = 10
_LONGEST_SECONDS = 120
_PAUSES = (1, 4)
_GONE = (404, 410)
_NOT_OFFERED = (*_GONE, 401, 403)  # A site in a bucket answers 403 for a file that it lacks.
_SITEMAP = re.compile(rb"<(?:\w+:)?(urlset|sitemapindex)\b")
_PLACE = re.compile(r"<(?!image:|video:)(?:\w+:)?loc>\s*(?:<!\[CDATA\[)?([^<>\s]+?)(?:\]\]>)?\s*</")
_SUFFIXES = {
    "text/html": ".html",
    "application/xhtml+xml": ".html",
    "text/markdown": ".md",
    "application/pdf": ".pdf",
    "application/vnd.openxmlformats-officedocument.wordprocessingml.document": ".docx",
    "text/csv": ".csv",
}


def _host(url: str) -> str:
    with suppress(ValueError):
        parts = urlsplit(url)
        if parts.scheme in ("http", "https") and parts.hostname:
            return f"{parts.hostname.removeprefix('www.')}:{parts.port or ''}"
    return ""


class SiteReader:
    """Neither a sitemap nor a redirect leads to another host, so a site cannot have its reader fetch an intranet's."""

    def __init__(self, url: str) -> None:
        self._url, self._host = urldefrag(url).url, _host(url)
        self._client = httpx2.Client(timeout=30, headers={"User-Agent": f"pawlwork/{__version__}"})

    def close(self) -> None:
        self._client.close()

    def pages(self, exclude: Sequence[str]) -> list[IndexInput]:
        """A site's root stands for its sitemap, if it has one."""
        if not self._host or urlsplit(self._url).username:
            raise UnreadableInput("is no plain web address")
        if not (first := self._fetch(self._url)):
            raise UnreadableInput("is not there (404)")
        maps = [self._url] if _SITEMAP.search(first.data[:2000]) else self._sitemaps()
        if not maps:
            return [IndexInput(self._url, self._url, lambda: first, self._url)]
        urls = [url for url in dict.fromkeys(self._listed(maps)) if not is_excluded(urlsplit(url).path[1:], exclude)]
        if not 0 < len(urls) <= MAX_PAGES:
            raise UnreadableInput(
                f"has a sitemap with {len(urls):,} pages of its own host. It needs 1 to {MAX_PAGES:,}"
            )
        return [IndexInput(f"{self._url} {url}", url, partial(self._fetch, url), url) for url in urls]

    def _sitemaps(self) -> list[str]:
        if urlsplit(self._url).path.strip("/"):
            return []
        robots = self._fetch(urljoin(self._url, "/robots.txt"), _NOT_OFFERED)
        named = re.findall(r"(?im)^sitemap:\s*(\S+)", robots.data.decode(errors="replace")) if robots else []
        if named := [url for url in named if _host(url) == self._host]:
            return named
        found = self._fetch(usual := urljoin(self._url, "/sitemap.xml"), _NOT_OFFERED)
        return [usual] if found and _SITEMAP.search(found.data[:2000]) else []

    def _listed(self, maps: list[str]) -> Iterator[str]:
        """A part that cannot be read fails the whole, since its pages would otherwise be taken for deleted."""
        for url in maps:
            found = self._fetch(url)
            if not found or not (kind := _SITEMAP.search(found.data[:2000])) or len(maps) > _MOST_SITEMAPS:
                raise UnreadableInput(
                    f"has a sitemap that cannot be read ({one_line(url, 200)}), or over {_MOST_SITEMAPS}"
                )
            places = [address_of(unescape(each), url) for each in _PLACE.findall(found.data.decode(errors="replace"))]
            places = [urldefrag(place).url for place in places if _host(place) == self._host]
            if kind[1] == b"sitemapindex":
                maps += [place for place in places if place not in maps]
            else:
                yield from places

    def _fetch(self, url: str, absent: tuple[int, ...] = _GONE) -> LoadedInput | None:
        pauses = list(_PAUSES)
        for _ in range(_MOST_REDIRECTS + len(_PAUSES)):
            try:
                with self._client.stream("GET", url) as response:
                    if response.is_success:
                        return _loaded(response)
            except (httpx2.HTTPError, httpx2.InvalidURL, zlib.error) as error:
                raise UnreadableInput(
                    f"cannot be fetched ({one_line(str(error), 100) or type(error).__name__})"
                ) from None
            status, asked = response.status_code, response.headers.get("retry-after", "")
            if status in absent:
                return None
            if response.next_request:
                if _host(url := str(response.next_request.url)) != self._host:
                    raise UnreadableInput(
                        f"leads to another host ({one_line(url, 200)}). Add that address, if you mean it"
                    )
            elif status in (429, 502, 503, 504) and pauses:
                pause = pauses.pop(0)
                time.sleep(min(int(asked), 60) if asked.isdecimal() else pause)
            else:
                raise UnreadableInput(f"cannot be fetched (status {status})")
        raise UnreadableInput("redirects without end")


def _loaded(response: httpx2.Response) -> LoadedInput:
    data, deadline = bytearray(), time.monotonic() + _LONGEST_SECONDS
    for chunk in response.iter_bytes():
        data += chunk
        if len(data) > MAX_PAGE_BYTES or time.monotonic() > deadline:
            raise UnreadableInput(
                f"is over the limit of {MAX_PAGE_BYTES // 10**6} MB, or of {_LONGEST_SECONDS} seconds"
            )
    if data.startswith(b"\x1f\x8b"):  # A sitemap may be packed.
        data = bytearray(zlib.decompressobj(31).decompress(data, MAX_PAGE_BYTES))
    kind = response.headers.get("content-type", "").partition(";")[0].strip().lower()
    named = PurePosixPath(response.url.path).suffix.lower()
    if kind.startswith("text/") and response.charset_encoding:
        data = bytearray(as_declared(bytes(data), response.charset_encoding))
    return LoadedInput(
        bytes(data), _SUFFIXES.get(kind) or (named if named in READERS or named in RECORD_READERS else ".txt")
    )
