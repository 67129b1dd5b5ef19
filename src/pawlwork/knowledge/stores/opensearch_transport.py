"""Requests to OpenSearch: TLS, the login, waiting out a busy cluster, and failures in one line."""

import json
import os
import random
import ssl
import threading
import time
from collections.abc import Iterable, Iterator
from typing import Any
from urllib.parse import urlsplit

import httpx2

from pawlwork.errors import PawlError
from pawlwork.redaction import redact
from pawlwork.text import one_line

_WAITS_SECONDS: tuple[float, ...] = (0.25, 0.5, 1, 2, 4, 8)
_BULK_BYTES = 5_000_000  # A larger document goes alone.
_SHARD_WAIT = "5s"
_NO_SHARD = ("no_shard_available", "unavailable_shards", "not_discovered", "search_phase_execution")


class OpenSearchError(PawlError):
    """The cluster's answer to a request, or to one item of it. `kind` is its own name for the error."""

    def __init__(self, location: str, status: int, error: Any) -> None:
        error = error if isinstance(error, dict) else {}
        cause = (error.get("root_cause") or [error.get("caused_by") or error])[0]
        self.status, self.kind, self.reason = status, str(error.get("type", "")), str(cause.get("reason") or "")
        self.is_blocked = self.kind == "cluster_block_exception" and status != 503
        self.may_pass = (status == 429 or status >= 500) and not self.is_blocked
        detail = one_line(redact(self.reason or self.kind, [os.environ.get("OPENSEARCH_PASSWORD", "")]), 200)
        super().__init__(f"OpenSearch at {location} {self._explanation(f'{status} {detail}'.strip())}")

    def _explanation(self, detail: str) -> str:
        if self.is_blocked and "disk" in self.reason:
            return "blocks writes, as its disk is nearly full. Free some space there, and try again."
        if self.is_blocked:
            return f"has blocked this ({detail}). Lift the block in its settings, and try again."
        if self.kind == "index_not_found_exception":
            return "no longer has the index, or its alias for writing. Run `pawl kb init`."
        if self.status == 503 and any(name in self.kind for name in _NO_SHARD):
            return f"is red ({detail}). Ask its _cluster/allocation/explain why, and try again."
        return {
            401: "wants a valid login (401). Check OPENSEARCH_USERNAME and OPENSEARCH_PASSWORD.",
            403: f"does not allow this ({detail}). Give OPENSEARCH_USERNAME a role for the index and its alias.",
            413: "refused a document as too large (413). Split it, or raise the cluster's http.max_content_length.",
            429: f"stayed too busy ({detail}). Try again later, or give it more memory.",
        }.get(self.status, f"failed ({detail}). Look at its log, and try again.")


def encoded(value: Any) -> bytes:
    return json.dumps(value, ensure_ascii=False, separators=(",", ":")).encode(errors="replace")


def _waits() -> Iterator[float]:
    return (seconds * random.uniform(0.5, 1) for seconds in _WAITS_SECONDS)


def _trust() -> ssl.SSLContext:
    if not (file := os.environ.get("OPENSEARCH_CA_CERT")):
        return httpx2.create_ssl_context()
    try:
        return ssl.create_default_context(cafile=file)
    except OSError:
        raise PawlError("OPENSEARCH_CA_CERT names no readable file of certificates. Give a PEM file's path.") from None


class OpenSearchTransport:
    """Every request may be sent twice, so it must do no harm then."""

    def __init__(self, url: str) -> None:
        self._parts = urlsplit(url)
        self.location = f"{self._parts.scheme}://{self._parts.netloc.rpartition('@')[2]}{self._parts.path.rstrip('/')}"
        self._lock = threading.Lock()
        self._client: httpx2.Client | None = None
        self.version: str | None = None

    def request(self, method: str, path: str, body: Any = None, **query: str) -> Any:
        try:
            return self._send(self._connected(), method, path, body, query)
        except (httpx2.HTTPError, httpx2.InvalidURL, ssl.SSLError) as error:
            raise self._unreachable(error) from None

    def bulk(self, alias: str, actions: Iterable[bytes]) -> None:
        """Each action is whole lines, and is found by searches once this returns."""
        batch, size = list[bytes](), 0
        for action in actions:
            if batch and size + len(action) > _BULK_BYTES:
                self._deliver(alias, batch)
                batch, size = [], 0
            batch.append(action)
            size += len(action)
        self._deliver(alias, batch)

    def close(self) -> None:
        with self._lock:
            if self._client:
                self._client.close()
            self._client = None

    def _deliver(self, alias: str, actions: list[bytes]) -> None:
        # Without `require_alias`, a write would make a deleted index again and guess its mapping.
        waits, query = _waits(), {"refresh": "true", "require_alias": "true", "timeout": _SHARD_WAIT}
        while actions:
            items = self.request("POST", f"/{alias}/_bulk", b"".join(actions), **query)["items"]
            refused = [
                (action, OpenSearchError(self.location, result["status"], result["error"]))
                for action, item in zip(actions, items, strict=True)
                for result in item.values()
                if "error" in result
            ]
            for _, refusal in refused:
                if not refusal.may_pass:
                    raise refusal
            if len(refused) < len(actions):
                waits = _waits()  # A cluster that takes some will take all.
            if actions := [action for action, _ in refused]:
                if (wait := next(waits, None)) is None:
                    raise refused[0][1]
                time.sleep(wait)

    def _connected(self) -> httpx2.Client:
        with self._lock:
            if not self._client:
                user, password = os.environ.get("OPENSEARCH_USERNAME"), os.environ.get("OPENSEARCH_PASSWORD", "")
                client = httpx2.Client(
                    base_url=self.location,
                    auth=(os.fsencode(user), os.fsencode(password)) if user else None,
                    verify=_trust(),
                    timeout=httpx2.Timeout(300, connect=10),
                    trust_env=self._parts.hostname not in ("localhost", "127.0.0.1", "::1"),
                )
                try:
                    self.version = self._version_behind(client)
                except BaseException:
                    client.close()
                    raise
                self._client = client
            return self._client

    def _version_behind(self, client: httpx2.Client) -> str | None:
        """Another kind of server's 404 would otherwise pass for an index that is not there yet."""
        try:
            about = self._send(client, "GET", "/", None, {}, timeout=20)
        except OpenSearchError as refusal:
            if (refusal.status, refusal.kind) == (403, "security_exception"):
                return None  # The login has rights to indexes only.
            if refusal.may_pass or refusal.status in (401, 403):
                raise
            raise self._not_opensearch() from None
        if "OpenSearch" not in str(about.get("tagline")):
            raise self._not_opensearch()
        return str(about["version"]["number"])

    def _send(
        self, client: httpx2.Client, method: str, path: str, body: Any, query: dict[str, str], **options: Any
    ) -> Any:
        content = body if body is None or isinstance(body, bytes) else encoded(body)
        headers = {"Content-Type": "application/x-ndjson" if isinstance(body, bytes) else "application/json"}
        waits = _waits()
        while True:
            try:
                reply = client.request(method, path, content=content, params=query, headers=headers, **options)
                return self._value_of(reply)
            except (OpenSearchError, httpx2.RemoteProtocolError, httpx2.ReadError, httpx2.WriteError) as error:
                # A connection that breaks before any request was answered is of the wrong protocol.
                may_pass = error.may_pass if isinstance(error, OpenSearchError) else client is self._client
                if not may_pass or (wait := next(waits, None)) is None:
                    raise
            time.sleep(wait)

    def _value_of(self, reply: httpx2.Response) -> dict[str, Any]:
        try:
            value = reply.json()
        except ValueError:
            value = None
        if not reply.is_success:
            raise OpenSearchError(self.location, reply.status_code, isinstance(value, dict) and value.get("error"))
        if not isinstance(value, dict):
            raise self._not_opensearch()
        return value

    def _not_opensearch(self) -> PawlError:
        return PawlError(
            f"What answers at {self.location} is not OpenSearch. Give its API's address (often port 9200)."
        )

    def _unreachable(self, error: Exception) -> PawlError:
        detail = one_line(redact(str(error))) or type(error).__name__
        if "certificate" in detail.lower():
            return PawlError(
                f"The certificate of {self.location} is not trusted ({detail}). "
                "Use the host name that it is for, and name its authority's file in OPENSEARCH_CA_CERT."
            )
        return PawlError(
            f"OpenSearch at {self.location} cannot be reached ({detail}). "
            "Check that it runs, the address, and whether it speaks http or https."
        )
