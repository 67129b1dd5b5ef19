"""Calls to a forge's REST API: retries, rate limits, paging, conditional requests and downloads."""

import asyncio
import ssl
import time
from collections.abc import AsyncGenerator, Collection, Iterator, Mapping
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from functools import cache
from typing import Any, NamedTuple

import httpx2

from pawlwork import __version__
from pawlwork.errors import PawlError, TryLater, Unavailable
from pawlwork.text import one_line

MAX_PAGES = 100
_PAUSES = (0.5, 2, 8)
_LONGEST_SLEEP = 10
_LONGEST_LIMIT = 2 * 3600
_UNNAMED_LIMIT = 60  # What GitHub asks for when a limit names no time.
_LOG_TAIL_BYTES = 2_000_000
_MOST_LOG_BYTES = 500_000_000


class ForgeRefusal(PawlError):
    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status


class ForgeResponse(NamedTuple):
    value: Any
    headers: Mapping[str, str]
    next_page: str | None = None


@cache
def _trust() -> ssl.SSLContext:
    return httpx2.create_ssl_context()


def _client(timeout: float = 60) -> httpx2.AsyncClient:
    """It drops the token on a redirect to another origin, such as the store that holds a job's log."""
    agent = {"User-Agent": f"pawlwork/{__version__}"}
    return httpx2.AsyncClient(verify=_trust(), timeout=timeout, follow_redirects=True, headers=agent)


@contextmanager
def _reaching(url: str) -> Iterator[None]:
    try:
        yield
    except (httpx2.HTTPError, httpx2.InvalidURL) as error:
        cause = one_line(str(error), 200) or type(error).__name__
        raise Unavailable(f"{url.split('/')[2]} cannot be reached ({cause}).") from None


def _reply(response: httpx2.Response) -> ForgeResponse:
    try:
        value = response.json()
    except ValueError:
        value = None
    return ForgeResponse(value, response.headers, response.links.get("next", {}).get("url"))


async def get_anonymously(url: str) -> ForgeResponse:
    with _reaching(url):
        async with _client(timeout=10) as client:
            return _reply(await client.get(url))


async def download_log(url: str, headers: Mapping[str, str] | None = None) -> str:
    """The end of a log, however long it is. Nothing for an error or a web page."""
    tail = b""
    with _reaching(url):
        async with _client() as client, client.stream("GET", url, headers=headers) as response:
            if not response.is_success or "html" in response.headers.get("content-type", ""):
                return ""
            async for chunk in response.aiter_bytes():
                tail = (tail + chunk)[-_LOG_TAIL_BYTES:]
                if response.num_bytes_downloaded > _MOST_LOG_BYTES:
                    break
    return tail.decode("utf-8-sig", "replace")


class ForgeClient:
    def __init__(self, root: str, token: str, token_source: str, headers: Mapping[str, str]) -> None:
        self.root, self.token, self._token_source = root, token, token_source
        self.headers = {**headers, "Authorization": f"Bearer {token}"}
        self._host = httpx2.URL(root).netloc.decode()
        self._seen: dict[str, ForgeResponse] = {}  # An answer of "not modified" costs none of the rate limit.

    async def get(self, path: str, absent: Collection[int] = (), **query: str | int) -> Any:
        """None if the status is one of `absent`."""
        try:
            return (await self._call("GET", httpx2.URL(self.root + path, params=query))).value
        except ForgeRefusal as refusal:
            if refusal.status not in absent:
                raise
        return None

    async def send(self, method: str, path: str, **body: object) -> Any:
        return (await self._call(method, httpx2.URL(self.root + path), body)).value

    async def pages(self, path: str, key: str | None, query: Mapping[str, str | int]) -> AsyncGenerator[list[Any]]:
        url = httpx2.URL(self.root + path, params=query)
        seen = 0
        for number in range(1, MAX_PAGES + 1):
            reply = await self._call("GET", url)
            yield (page := ((reply.value or {}).get(key) if key else reply.value) or [])
            seen += len(page)
            if reply.next_page:
                # Behind a proxy a server may call itself by another name, to which the token must not go.
                linked = url.join(reply.next_page)
                url = linked if str(linked).startswith(f"{self.root}/") else url.copy_with(query=linked.query)
            elif page and seen < int(reply.headers.get("x-total-count", 0)):  # Some of Gitea's lists have no link.
                url = url.copy_set_param("page", number + 1)
            else:
                return
        raise PawlError(f"{self._host} has over {MAX_PAGES} pages of {path}, which is the limit.")

    async def _call(self, method: str, url: httpx2.URL, body: object = None) -> ForgeResponse:
        """A POST that failed may have taken effect, so only its caller can tell whether to repeat it."""
        pauses = list(_PAUSES)
        while True:
            try:
                response = await self._request(method, url, body)
            except Unavailable:
                if method == "POST" or not pauses:
                    raise
                await asyncio.sleep(pauses.pop(0))
                continue
            if (seconds := _rate_limit(response)) is None:
                return self._read(method, url, response)
            if seconds > _LONGEST_SLEEP or not pauses:
                until = datetime.now(UTC) + timedelta(seconds=max(seconds, _LONGEST_SLEEP))
                raise TryLater(until, f"The rate limit of {self._host} lasts until {until.astimezone():%H:%M:%S}.")
            await asyncio.sleep(max(seconds, pauses.pop(0)))

    async def _request(self, method: str, url: httpx2.URL, body: object) -> httpx2.Response:
        known = self._seen.get(str(url)) if method == "GET" else None
        condition = {"If-None-Match": known.headers["etag"]} if known else {}
        with _reaching(str(url)):
            async with _client() as client:
                response = await client.request(method, url, json=body, headers=self.headers | condition)
        if response.is_server_error:
            raise Unavailable(f"{self._host} answers with status {response.status_code}.")
        return response

    def _read(self, method: str, url: httpx2.URL, response: httpx2.Response) -> ForgeResponse:
        if response.status_code == 304 and str(url) in self._seen:
            return self._seen[str(url)]
        reply = _reply(response)
        if not response.is_success:
            raise self._refusal(f"{method} {url.path}", response.status_code, reply)
        if reply.value is None and response.content.strip() not in (b"", b"null"):
            raise Unavailable(f"{self._host} answered {url.path} with something other than JSON.")
        if method == "GET" and "etag" in reply.headers:
            self._seen[str(url)] = reply
        return reply

    def _refusal(self, call: str, status: int, reply: ForgeResponse) -> ForgeRefusal:
        said = one_line(_complaint(reply.value).replace(self.token, "[secret]"), 300).rstrip(".")
        message = f"{self._host} refused {call} ({status}{said and ': '}{said})."
        if status == 401:
            message += f" Renew the token in {self._token_source}."
        elif status in (403, 404):
            message += f" Check the permissions of the token in {self._token_source}."
        return ForgeRefusal(status, message)


def _complaint(value: object) -> str:
    if not isinstance(value, dict):
        return ""
    details = [
        each.get("message") or f"{each.get('field')} is {each.get('code')}" if isinstance(each, dict) else each
        for each in value.get("errors") or []
    ]
    return "; ".join(map(str, filter(None, [value.get("message"), *details])))


def _rate_limit(response: httpx2.Response) -> float | None:
    """The seconds to wait, if that is why the call was refused."""
    headers = response.headers
    if response.status_code not in (403, 429):
        return None
    if headers.get("retry-after", "").isdecimal():
        return min(int(headers["retry-after"]), _LONGEST_LIMIT)
    if headers.get("x-ratelimit-remaining") == "0" and headers.get("x-ratelimit-reset", "").isdecimal():
        return min(max(int(headers["x-ratelimit-reset"]) - time.time(), 0) + 1, _LONGEST_LIMIT)
    return _UNNAMED_LIMIT if response.status_code == 429 or "rate limit" in response.text.lower() else None
