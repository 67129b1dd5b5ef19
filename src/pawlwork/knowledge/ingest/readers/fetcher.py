"""Fetches pages from one host, one at a time, and asks for each only if it has changed."""

import time
import zlib
from collections.abc import Callable
from contextlib import suppress
from pathlib import PurePosixPath
from urllib.parse import urlsplit

import httpx2
from tenacity import RetryCallState, retry, retry_if_exception_type, stop_after_attempt, wait_exponential

from pawlwork import __version__
from pawlwork.knowledge.ingest.readers.content import UnreadableInput
from pawlwork.knowledge.ingest.readers.formats import has_reader
from pawlwork.knowledge.ingest.readers.inputs import LoadedInput
from pawlwork.knowledge.ingest.readers.page_cache import CachedPage, PageCache
from pawlwork.text import one_line

USER_AGENT = "pawlwork"
GONE_STATUSES = (404, 410)
MAX_PAGE_BYTES = 50_000_000
_MAX_REDIRECTS = 11
_MAX_DOWNLOAD_SECONDS = 120
_MAX_RETRY_AFTER_SECONDS = 60
_BUSY_STATUSES = (429, 502, 503, 504)
_GZIP_MAGIC = b"\x1f\x8b"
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


class LeadsElsewhere(UnreadableInput):
    """A redirect leads to an address that may not be fetched."""


class Fetcher:
    """No redirect may lead to another host, so a site cannot make us fetch from an intranet."""

    def __init__(self, site_url: str, on_fetch: Callable[[], None]) -> None:
        self.host = host_of(site_url)
        self.pause_seconds = 0.0  # Between two requests.
        self._on_fetch = on_fetch
        self._client = httpx2.Client(timeout=30, headers={"User-Agent": f"{USER_AGENT}/{__version__}"})
        self._cache = PageCache(site_url)
        self._fresh_urls: set[str] = set()

    def close(self) -> None:
        if len(self._fresh_urls) > 1:  # Otherwise the site may only be down.
            self._cache.keep_only(self._fresh_urls)
        self._cache.close()
        self._client.close()

    @retry(
        retry=retry_if_exception_type(_ServerBusy), stop=stop_after_attempt(3), wait=_seconds_before_retry, reraise=True
    )
    def fetch(
        self,
        url: str,
        missing_statuses: tuple[int, ...] = GONE_STATUSES,
        may_follow: Callable[[str], bool] = lambda url: True,
    ) -> LoadedInput | None:
        """Return None if the server answers with one of `missing_statuses`."""
        for _ in range(_MAX_REDIRECTS + 1):
            response = None if url in self._fresh_urls else self._request(url)
            if response is None:
                page = self._cache.get(url)
                return page and LoadedInput(page.data, page.suffix, url)
            if response.status_code in missing_statuses:
                return None
            if response.status_code in _BUSY_STATUSES:
                raise _ServerBusy(response)
            if not response.next_request:
                raise UnreadableInput(f"cannot be fetched (status {response.status_code})")
            url = str(response.next_request.url)
            if host_of(url) != self.host or not may_follow(url):
                raise LeadsElsewhere(f"leads to another host ({one_line(url, 200)}). Add that address, if you mean it")
        raise UnreadableInput("redirects without end")

    def _request(self, url: str) -> httpx2.Response | None:
        """Return None if the cache now has the page as it is."""
        cached = self._cache.get(url)
        conditions = {"If-None-Match": cached.etag, "If-Modified-Since": cached.last_modified} if cached else {}
        time.sleep(self.pause_seconds)
        try:
            with self._client.stream(
                "GET", url, headers={name: text for name, text in conditions.items() if text}
            ) as response:
                if response.is_success:
                    self._cache.put(url, _download(response))
                elif not cached or response.status_code != 304:
                    return response
        except (httpx2.HTTPError, httpx2.InvalidURL, zlib.error, UnicodeError) as error:
            cause = one_line(str(error), 100) or type(error).__name__
            raise UnreadableInput(f"cannot be fetched ({cause})") from None
        self._fresh_urls.add(url)
        self._on_fetch()
        return None


def host_of(url: str) -> str:
    """Return the host and port without `www.`, or "" if this is not a valid HTTP URL."""
    with suppress(ValueError):
        parts = urlsplit(url)
        if parts.scheme in ("http", "https") and parts.hostname:
            return f"{parts.hostname.removeprefix('www.')}:{parts.port or ''}"
    return ""


def _download(response: httpx2.Response) -> CachedPage:
    data = _read_body(response)
    if data.startswith(_GZIP_MAGIC):  # A sitemap may be compressed.
        data = zlib.decompressobj(31).decompress(data, MAX_PAGE_BYTES)

    media_type = response.headers.get("content-type", "").partition(";")[0].strip().lower()
    if media_type.startswith("text/") and response.charset_encoding not in (
        None,
        "iso-8859-1",
    ):  # Servers' old default.
        with suppress(LookupError, ValueError):
            data = data.decode(response.charset_encoding or "").encode()
    suffix = _SUFFIXES_BY_MEDIA_TYPE.get(media_type) or PurePosixPath(response.url.path).suffix.lower()

    # A time in whole seconds would miss a second change within the second of this request.
    last_modified = response.headers.get("last-modified", "")
    if last_modified == response.headers.get("date"):
        last_modified = ""
    return CachedPage(data, suffix if has_reader(suffix) else ".txt", response.headers.get("etag", ""), last_modified)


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
