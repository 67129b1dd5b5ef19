"""Calls a forge's REST API, with retries, rate limits, paging, conditional requests and downloads."""

import ssl
import time
from collections import OrderedDict
from collections.abc import AsyncGenerator, Collection, Iterator, Mapping
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from functools import cache, partial
from typing import Any, NamedTuple

import httpx2
from tenacity import AsyncRetrying, RetryCallState, retry_if_exception, stop_after_attempt, wait_exponential

from pawlwork import __version__
from pawlwork.errors import PawlError, TryLater, Unavailable
from pawlwork.forge.site import ForgeToken
from pawlwork.text import one_line

_MAX_PAGES = 100
_MAX_CACHED_RESPONSES = 4000
_MAX_ATTEMPTS = 4
_BACKOFF = wait_exponential(multiplier=0.5, exp_base=4)  # 0.5, 2 and 8 seconds.
_MAX_RETRY_WAIT_SECONDS = 10  # For a longer rate limit, the whole run sleeps.
_MAX_RATE_LIMIT_SECONDS = 2 * 3600
_DEFAULT_RATE_LIMIT_SECONDS = 60  # What GitHub asks for when a rate limit names no time.
_LOG_TAIL_BYTES = 2_000_000
_MAX_LOG_BYTES = 500_000_000


class ForgeRefusal(PawlError):
    """The forge answered with a client error."""

    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status


class _RateLimited(Exception):
    def __init__(self, seconds: float) -> None:
        super().__init__()
        self.seconds = seconds


class ForgeResponse(NamedTuple):
    value: Any  # The parsed JSON, or None.
    headers: Mapping[str, str]
    next_page: str | None = None


# Responses with an ETag, by token and URL. An answer of "not modified" does not count against GitHub's rate limit.
_cache: OrderedDict[tuple[str, str], ForgeResponse] = OrderedDict()


class ForgeClient:
    def __init__(self, root: str, token: ForgeToken, headers: Mapping[str, str]) -> None:
        self.root = root
        self.token = token.value
        self.headers = {**headers, "Authorization": f"Bearer {token.value}"}
        self._token_source = token.source
        self._host = httpx2.URL(root).netloc.decode()

    async def get(self, path: str, absent: Collection[int] = (), **query: str | int) -> Any:
        """Returns None if the status is one of `absent`."""
        try:
            response = await self._call("GET", httpx2.URL(self.root + path, params=query))
        except ForgeRefusal as refusal:
            if refusal.status in absent:
                return None
            raise
        return response.value

    async def send(self, method: str, path: str, /, **body: object) -> Any:
        response = await self._call(method, httpx2.URL(self.root + path), body)
        return response.value

    async def pages(self, path: str, key: str | None, query: Mapping[str, str | int]) -> AsyncGenerator[list[Any]]:
        """The pages of a list. `key` names the list where the response is an object."""
        url = httpx2.URL(self.root + path, params=query)
        item_count = 0
        for page_number in range(1, _MAX_PAGES + 1):
            response = await self._call("GET", url)
            page = response.value
            if key and page:
                page = page.get(key)
            page = page or []
            yield page

            item_count += len(page)
            if response.next_page:
                url = self._next_page_url(url, response.next_page)
            elif page and item_count < int(response.headers.get("x-total-count", 0)):
                url = url.copy_set_param("page", page_number + 1)  # Some lists give a total and no link.
            else:
                return
        raise PawlError(f"{self._host} has over {_MAX_PAGES} pages of {path}, which is the limit.")

    def _next_page_url(self, url: httpx2.URL, link: str) -> httpx2.URL:
        """Behind a proxy, a server may link to itself under another name. The token must not go there."""
        linked_url = url.join(link)
        if str(linked_url).startswith(f"{self.root}/"):
            return linked_url
        return url.copy_with(query=linked_url.query)

    async def _call(self, method: str, url: httpx2.URL, body: object = None) -> ForgeResponse:
        retrying = AsyncRetrying(
            retry=retry_if_exception(partial(_should_retry, method)),
            stop=stop_after_attempt(_MAX_ATTEMPTS),
            wait=_seconds_before_retry,
            reraise=True,
        )
        cached = _cache.get((self.token, str(url))) if method == "GET" else None
        try:
            response: httpx2.Response = await retrying(self._request, method, url, body, cached)
        except _RateLimited as limit:
            until = datetime.now(UTC) + timedelta(seconds=max(limit.seconds, _MAX_RETRY_WAIT_SECONDS))
            message = f"The rate limit of {self._host} lasts until {until.astimezone():%H:%M:%S}."
            raise TryLater(until, message) from None
        parsed = cached if cached and response.status_code == 304 else self._read_response(method, url, response)
        if method == "GET" and "etag" in parsed.headers:
            _remember((self.token, str(url)), parsed)
        return parsed

    async def _request(
        self, method: str, url: httpx2.URL, body: object, cached: ForgeResponse | None
    ) -> httpx2.Response:
        headers = dict(self.headers)
        if cached:
            headers["If-None-Match"] = cached.headers["etag"]
        with _network_errors_as_unavailable(str(url)):
            async with _http_client() as client:
                response = await client.request(method, url, json=body, headers=headers)
        if response.is_server_error:
            raise Unavailable(f"{self._host} answers with status {response.status_code}.")
        seconds = _rate_limit_seconds(response)
        if seconds is not None:
            raise _RateLimited(seconds)
        return response

    def _read_response(self, method: str, url: httpx2.URL, response: httpx2.Response) -> ForgeResponse:
        parsed = _parse_response(response)
        if not response.is_success:
            raise self._refusal(f"{method} {url.path}", response.status_code, parsed)
        if parsed.value is None and response.content.strip() not in (b"", b"null"):
            raise Unavailable(f"{self._host} answered {url.path} with something other than JSON.")
        return parsed

    def _refusal(self, call: str, status: int, response: ForgeResponse) -> ForgeRefusal:
        reason = _error_text(response.value).replace(self.token, "[secret]")
        reason = one_line(reason, 300).rstrip(".")
        detail = f"{status}: {reason}" if reason else str(status)
        message = f"{self._host} refused {call} ({detail})."
        if status == 401:
            message += f" Renew the token in {self._token_source}."
        elif status in (403, 404):
            message += f" Check the permissions of the token in {self._token_source}."
        return ForgeRefusal(status, message)


def _remember(key: tuple[str, str], response: ForgeResponse) -> None:
    _cache[key] = response
    _cache.move_to_end(key)
    if len(_cache) > _MAX_CACHED_RESPONSES:
        _cache.popitem(last=False)


async def get_anonymously(url: str) -> ForgeResponse:
    """One request without a token. A response with an error status is returned like any other."""
    with _network_errors_as_unavailable(url):
        async with _http_client(timeout=10) as client:
            return _parse_response(await client.get(url))


async def download_log(url: str, headers: Mapping[str, str] | None = None) -> str:
    """The end of a log, however long the log is. Empty for an error or a web page."""
    tail = b""
    with _network_errors_as_unavailable(url):
        async with _http_client() as client, client.stream("GET", url, headers=headers) as response:
            if not response.is_success or "html" in response.headers.get("content-type", ""):
                return ""
            async for chunk in response.aiter_bytes():
                tail = (tail + chunk)[-_LOG_TAIL_BYTES:]
                if response.num_bytes_downloaded > _MAX_LOG_BYTES:
                    break
    return tail.decode("utf-8-sig", "replace")


def _should_retry(method: str, error: BaseException) -> bool:
    if isinstance(error, _RateLimited):
        return error.seconds <= _MAX_RETRY_WAIT_SECONDS
    # A POST that failed may have taken effect, so only its caller can tell whether to repeat it.
    return isinstance(error, Unavailable) and method != "POST"


def _seconds_before_retry(state: RetryCallState) -> float:
    assert state.outcome
    error = state.outcome.exception()
    if isinstance(error, _RateLimited):
        return max(error.seconds, _BACKOFF(state))
    return _BACKOFF(state)


def _rate_limit_seconds(response: httpx2.Response) -> float | None:
    """How long to wait, if the call was refused because of a rate limit."""
    if response.status_code not in (403, 429):
        return None
    retry_after = response.headers.get("retry-after", "")
    if retry_after.isdecimal():
        return min(int(retry_after), _MAX_RATE_LIMIT_SECONDS)
    reset_time = response.headers.get("x-ratelimit-reset", "")
    if response.headers.get("x-ratelimit-remaining") == "0" and reset_time.isdecimal():
        seconds_to_reset = max(int(reset_time) - time.time(), 0)
        return min(seconds_to_reset + 1, _MAX_RATE_LIMIT_SECONDS)
    if response.status_code == 429 or "rate limit" in response.text.lower():
        return _DEFAULT_RATE_LIMIT_SECONDS
    return None


@cache
def _ssl_context() -> ssl.SSLContext:
    return httpx2.create_ssl_context()


def _http_client(timeout: float = 60) -> httpx2.AsyncClient:
    """The client drops the token on a redirect to another origin, such as the store that holds a job's log."""
    headers = {"User-Agent": f"pawlwork/{__version__}"}
    return httpx2.AsyncClient(verify=_ssl_context(), timeout=timeout, follow_redirects=True, headers=headers)


@contextmanager
def _network_errors_as_unavailable(url: str) -> Iterator[None]:
    try:
        yield
    except (httpx2.HTTPError, httpx2.InvalidURL) as error:
        host = url.split("/")[2]
        cause = one_line(str(error), 200) or type(error).__name__
        raise Unavailable(f"{host} cannot be reached ({cause}).") from None


def _parse_response(response: httpx2.Response) -> ForgeResponse:
    try:
        value = response.json()
    except ValueError:
        value = None
    next_page = response.links.get("next", {}).get("url")
    return ForgeResponse(value, response.headers, next_page)


def _error_text(body: object) -> str:
    """The message and the details in the JSON body of an error."""
    if not isinstance(body, dict):
        return ""
    parts = [body.get("message"), body.get("error")]
    for detail in body.get("errors") or []:
        if isinstance(detail, dict):
            parts.append(detail.get("message") or f"{detail.get('field')} is {detail.get('code')}")
        else:
            parts.append(detail)
    return "; ".join(str(part) for part in parts if part)
