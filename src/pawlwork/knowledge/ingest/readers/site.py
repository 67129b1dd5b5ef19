"""Lists and fetches the pages at a URL: that one page, or all the pages in a sitemap."""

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
from tenacity import RetryCallState, retry, retry_if_exception_type, stop_after_attempt, wait_exponential

from pawlwork import __version__
from pawlwork.knowledge.ingest.readers.formats import UnreadableInput, recode_to_utf8
from pawlwork.knowledge.ingest.readers.inputs import IndexInput, LoadedInput, has_reader, is_excluded, resolve_url
from pawlwork.text import one_line

MAX_PAGE_BYTES = 50_000_000
MAX_PAGES = 50_000
_MAX_SITEMAPS = 500
_MAX_REDIRECTS = 11
_MAX_DOWNLOAD_SECONDS = 120
_MAX_RETRY_AFTER_SECONDS = 60
_BUSY_STATUSES = (429, 502, 503, 504)
_GONE_STATUSES = (404, 410)
# For files that a site need not have. A site in a bucket answers 403 for a file that does not exist.
_NOT_OFFERED_STATUSES = (*_GONE_STATUSES, 401, 403)
_GZIP_MAGIC = b"\x1f\x8b"
_SITEMAP_ROOT = re.compile(rb"<(?:\w+:)?(urlset|sitemapindex)\b")
_SITEMAP_LOCATION = re.compile(r"<(?!image:|video:)(?:\w+:)?loc>\s*(?:<!\[CDATA\[)?([^<>\s]+?)(?:\]\]>)?\s*</")
_SUFFIXES_BY_MEDIA_TYPE = {
    "text/html": ".html",
    "application/xhtml+xml": ".html",
    "text/markdown": ".md",
    "application/pdf": ".pdf",
    "application/vnd.openxmlformats-officedocument.wordprocessingml.document": ".docx",
    "text/csv": ".csv",
}


class _ServerBusy(UnreadableInput):
    def __init__(self, response: httpx2.Response) -> None:
        super().__init__(f"cannot be fetched (status {response.status_code})")
        self.retry_after = response.headers.get("retry-after", "")


def _seconds_before_retry(state: RetryCallState) -> float:
    error = state.outcome.exception() if state.outcome else None
    if isinstance(error, _ServerBusy) and error.retry_after.isdecimal():
        return min(int(error.retry_after), _MAX_RETRY_AFTER_SECONDS)
    return wait_exponential(exp_base=4)(state)


class SiteReader:
    """Neither a sitemap nor a redirect may lead to another host, so a site cannot make us fetch from an intranet."""

    def __init__(self, url: str) -> None:
        self._url = urldefrag(url).url
        self._host = _host_of(url)
        self._client = httpx2.Client(timeout=30, headers={"User-Agent": f"pawlwork/{__version__}"})

    def close(self) -> None:
        self._client.close()

    def list_pages(self, exclude: Sequence[str]) -> list[IndexInput]:
        """Return at least one page. The root of a site stands for its sitemap, if it has one."""
        if not self._host or urlsplit(self._url).username:
            raise UnreadableInput("is not a plain web address")
        first_page = self._fetch(self._url)
        if not first_page:
            raise UnreadableInput("is not there (404)")
        sitemaps = [self._url] if _sitemap_kind(first_page) else self._find_sitemaps()
        if not sitemaps:
            return [IndexInput(self._url, self._url, lambda: first_page, self._url)]

        pages = []
        for url in dict.fromkeys(self._urls_in_sitemaps(sitemaps)):
            if not is_excluded(urlsplit(url).path[1:], exclude):
                pages.append(IndexInput(f"{self._url} {url}", url, partial(self._fetch, url), url))
        if not 0 < len(pages) <= MAX_PAGES:
            raise UnreadableInput(
                f"has a sitemap with {len(pages):,} pages of its own host. It needs 1 to {MAX_PAGES:,}"
            )
        return pages

    def is_from_sitemap(self, origin: str) -> bool:
        """The origin of a page in this site's sitemap is the site's URL, a space, and the page's URL."""
        return origin.startswith(f"{self._url} ")

    def _find_sitemaps(self) -> list[str]:
        is_site_root = not urlsplit(self._url).path.strip("/")
        if not is_site_root:
            return []
        robots = self._fetch(urljoin(self._url, "/robots.txt"), _NOT_OFFERED_STATUSES)
        if robots:
            announced = re.findall(r"(?im)^sitemap:\s*(\S+)", robots.data.decode(errors="replace"))
            on_this_host = [url for url in announced if _host_of(url) == self._host]
            if on_this_host:
                return on_this_host
        usual_url = urljoin(self._url, "/sitemap.xml")
        sitemap = self._fetch(usual_url, _NOT_OFFERED_STATUSES)
        if sitemap and _sitemap_kind(sitemap):
            return [usual_url]
        return []

    def _urls_in_sitemaps(self, sitemap_urls: list[str]) -> Iterator[str]:
        """One unreadable sitemap fails the whole site, since its pages would otherwise be taken for deleted."""
        queue = list(sitemap_urls)
        for sitemap_url in queue:  # A sitemap index appends to the queue.
            sitemap = self._fetch(sitemap_url)
            if not sitemap or not _sitemap_kind(sitemap) or len(queue) > _MAX_SITEMAPS:
                raise UnreadableInput(
                    f"has a sitemap that cannot be read ({one_line(sitemap_url, 200)}), or over {_MAX_SITEMAPS}"
                )
            urls = []
            for location in _SITEMAP_LOCATION.findall(sitemap.data.decode(errors="replace")):
                url = resolve_url(unescape(location), sitemap_url)
                if _host_of(url) == self._host:
                    urls.append(urldefrag(url).url)
            if _sitemap_kind(sitemap) == b"sitemapindex":
                queue += [url for url in urls if url not in queue]
            else:
                yield from urls

    @retry(
        retry=retry_if_exception_type(_ServerBusy), stop=stop_after_attempt(3), wait=_seconds_before_retry, reraise=True
    )
    def _fetch(self, url: str, missing_statuses: tuple[int, ...] = _GONE_STATUSES) -> LoadedInput | None:
        """Return None if the server answers with one of `missing_statuses`."""
        for _ in range(_MAX_REDIRECTS + 1):
            try:
                with self._client.stream("GET", url) as response:
                    if response.is_success:
                        return _download(response)
            except (httpx2.HTTPError, httpx2.InvalidURL, zlib.error) as error:
                cause = one_line(str(error), 100) or type(error).__name__
                raise UnreadableInput(f"cannot be fetched ({cause})") from None

            if response.status_code in missing_statuses:
                return None
            if response.status_code in _BUSY_STATUSES:
                raise _ServerBusy(response)
            if not response.next_request:
                raise UnreadableInput(f"cannot be fetched (status {response.status_code})")
            url = str(response.next_request.url)
            if _host_of(url) != self._host:
                raise UnreadableInput(f"leads to another host ({one_line(url, 200)}). Add that address, if you mean it")
        raise UnreadableInput("redirects without end")


def _host_of(url: str) -> str:
    """Return the host and port without `www.`, or "" if this is not a valid HTTP URL."""
    with suppress(ValueError):
        parts = urlsplit(url)
        if parts.scheme in ("http", "https") and parts.hostname:
            return f"{parts.hostname.removeprefix('www.')}:{parts.port or ''}"
    return ""


def _sitemap_kind(page: LoadedInput) -> bytes | None:
    """Return the name of the root element if the page is a sitemap or a sitemap index."""
    match = _SITEMAP_ROOT.search(page.data[:2000])
    return match[1] if match else None


def _download(response: httpx2.Response) -> LoadedInput:
    data = _read_body(response)
    if data.startswith(_GZIP_MAGIC):  # A sitemap may be compressed.
        data = zlib.decompressobj(31).decompress(data, MAX_PAGE_BYTES)

    media_type = response.headers.get("content-type", "").partition(";")[0].strip().lower()
    if media_type.startswith("text/") and response.charset_encoding:
        data = recode_to_utf8(data, response.charset_encoding)

    suffix = _SUFFIXES_BY_MEDIA_TYPE.get(media_type) or PurePosixPath(response.url.path).suffix.lower()
    return LoadedInput(data, suffix if has_reader(suffix) else ".txt")


def _read_body(response: httpx2.Response) -> bytes:
    body = bytearray()
    deadline = time.monotonic() + _MAX_DOWNLOAD_SECONDS
    for part in response.iter_bytes():
        body += part
        if len(body) > MAX_PAGE_BYTES or time.monotonic() > deadline:
            raise UnreadableInput(
                f"is over the limit of {MAX_PAGE_BYTES // 10**6} MB, or of {_MAX_DOWNLOAD_SECONDS} seconds"
            )
    return bytes(body)
