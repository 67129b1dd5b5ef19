"""Sends requests to OpenSearch. It handles TLS and the login, retries while the cluster is busy, and explains failures.

`opensearch-py` is not used, because it retries a request without waiting, and retries a bulk item only after a 429.
"""

import json
import os
import random
import ssl
import threading
import time
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple
from urllib.parse import urlsplit

import httpx2
from tenacity import Retrying, retry_if_exception, stop_after_attempt

from pawlwork.errors import PawlError
from pawlwork.knowledge.stores.opensearch_plugin_errors import PROVIDER_REFUSAL, explain_plugin_error
from pawlwork.redaction import redact
from pawlwork.servers import is_loopback
from pawlwork.text import one_line

_MAX_RETRIES = 6
_FIRST_RETRY_SECONDS = 0.25
_MAX_BULK_BYTES = 5_000_000  # A larger document is sent alone.
_SHARD_TIMEOUT = "5s"
_MISSING_SHARD_ERRORS = ("no_shard_available", "unavailable_shards", "not_discovered", "search_phase_execution")
_BROKEN_CONNECTION_ERRORS = (httpx2.RemoteProtocolError, httpx2.ReadError, httpx2.WriteError)
_EXPLANATIONS_BY_STATUS = {
    401: "wants a valid login (401). Check OPENSEARCH_USERNAME and OPENSEARCH_PASSWORD.",
    403: "does not allow this ({detail}). Give OPENSEARCH_USERNAME a role for the index and its alias.",
    413: "refused a document as too large (413). Split it, or raise the cluster's http.max_content_length.",
    429: "stayed too busy ({detail}). Try again later, or give it more memory.",
}


class OpenSearchError(PawlError):
    """The cluster rejected a request, or one item of it. `kind` is the cluster's name for the error."""

    def __init__(self, location: str, status: int, error: Any) -> None:
        if not isinstance(error, dict):
            error = {"reason": error}  # For a path that it does not know, the cluster sends only a sentence.
        causes = error.get("root_cause") or [error.get("caused_by") or error]
        reason = str(causes[0].get("reason") or "")
        self.status = status
        self.kind = str(error.get("type", ""))
        self._is_blocked = self.kind == "cluster_block_exception" and status != 503
        self._plugin_explanation = explain_plugin_error(reason)
        is_lasting = self._is_blocked or bool(self._plugin_explanation and PROVIDER_REFUSAL not in reason)
        self.is_transient = (status == 429 or status >= 500) and not is_lasting
        # The cluster has no error type for these two cases.
        self._is_disk_full = self._is_blocked and "disk" in reason
        self.lacks_knn_plugin = "unknown setting [index.knn]" in reason

        safe_reason = one_line(redact(reason or self.kind, [os.environ.get("OPENSEARCH_PASSWORD", "")]), 200)
        detail = f"{status} {safe_reason}".strip()
        super().__init__(f"OpenSearch at {location} {self._explain(detail)}")

    def _explain(self, detail: str) -> str:
        if self._plugin_explanation:
            return self._plugin_explanation.format(detail=detail)
        if self._is_disk_full:
            return "blocks writes, as its disk is nearly full. Free some space there, and try again."
        if self._is_blocked:
            return f"has blocked this ({detail}). Lift the block in its settings, and try again."
        if self.kind == "index_not_found_exception":
            return "no longer has the index, or its alias for writing. Run `pawl kb init`."
        if self.status == 503 and any(name in self.kind for name in _MISSING_SHARD_ERRORS):
            return f"is red ({detail}). Ask its _cluster/allocation/explain why, and try again."
        explanation = _EXPLANATIONS_BY_STATUS.get(self.status, "failed ({detail}). Look at its log, and try again.")
        return explanation.format(detail=detail)


class _Rejection(NamedTuple):
    action: bytes
    error: OpenSearchError


class OpenSearchTransport:
    """Any request may be sent more than once, so every request must be idempotent."""

    def __init__(self, url: str) -> None:
        parts = urlsplit(url)
        host_without_login = parts.netloc.rpartition("@")[2]
        self.location = f"{parts.scheme}://{host_without_login}{parts.path.rstrip('/')}"
        self.version: str | None = None
        self._is_loopback = is_loopback(parts.hostname or "")
        self._lock = threading.Lock()
        self._client: httpx2.Client | None = None

    def close(self) -> None:
        with self._lock:
            if self._client:
                self._client.close()
            self._client = None

    def request(self, method: str, path: str, body: Any = None, **parameters: str) -> Any:
        """`body` is a JSON value, or the bytes of a bulk request."""
        content_type = "application/x-ndjson"
        if not isinstance(body, bytes):
            content_type = "application/json"
            body = None if body is None else encode_json(body)
        try:
            client = self._connect()
            headers = {"Content-Type": content_type}
            request = client.build_request(method, path, content=body, params=parameters, headers=headers)
            return self._send(client, request)
        except (httpx2.HTTPError, httpx2.InvalidURL, ssl.SSLError) as error:
            raise self._unreachable_error(error) from None

    def bulk(self, alias: str, actions: Iterable[bytes]) -> None:
        """Each action consists of whole lines. Once this returns, searches see the result."""
        for batch in _batches(actions):
            self._send_batch(alias, batch)

    def _send_batch(self, alias: str, actions: list[bytes]) -> None:
        """Send only the rejected actions again, until the retries are used up without any progress."""
        retries = 0
        while rejected := self._post_bulk(alias, actions):
            if len(rejected) < len(actions):
                retries = 0  # A cluster that takes some of them will take all of them in the end.
            if retries == _MAX_RETRIES:
                raise rejected[0].error
            retries += 1
            time.sleep(_backoff_seconds(retries))
            actions = [rejection.action for rejection in rejected]

    def _post_bulk(self, alias: str, actions: list[bytes]) -> list[_Rejection]:
        """Return the actions that were rejected for a transient reason. Any other rejection is raised."""
        # Without `require_alias`, a write would create a deleted index again, with a guessed mapping.
        parameters = {"refresh": "true", "require_alias": "true", "timeout": _SHARD_TIMEOUT}
        items = self.request("POST", f"/{alias}/_bulk", b"".join(actions), **parameters)["items"]
        rejected = []
        for action, item in zip(actions, items, strict=True):
            (result,) = item.values()
            if "error" not in result:
                continue
            error = OpenSearchError(self.location, result["status"], result["error"])
            if not error.is_transient:
                raise error
            rejected.append(_Rejection(action, error))
        return rejected

    def _connect(self) -> httpx2.Client:
        with self._lock:
            if not self._client:
                client = self._new_client()
                try:
                    self.version = self._check_server(client)
                except BaseException:
                    client.close()
                    raise
                self._client = client
            return self._client

    def _new_client(self) -> httpx2.Client:
        login = None
        username = os.environ.get("OPENSEARCH_USERNAME")
        if username:
            login = (os.fsencode(username), os.fsencode(os.environ.get("OPENSEARCH_PASSWORD", "")))
        return httpx2.Client(
            base_url=self.location,
            auth=login,
            verify=_ssl_context(),
            timeout=httpx2.Timeout(300, connect=10),
            trust_env=not self._is_loopback,  # A proxy cannot reach this machine's loopback.
        )

    def _check_server(self, client: httpx2.Client) -> str | None:
        """Check that the server is OpenSearch, and return its version.

        A 404 from another kind of server would otherwise be taken for an index that does not exist yet.
        """
        request = client.build_request("GET", "/", headers={"Content-Type": "application/json"}, timeout=20)
        try:
            about = self._send(client, request)
        except OpenSearchError as error:
            if error.status == 403 and error.kind == "security_exception":
                return None  # The login has permissions for indexes only.
            if error.is_transient or error.status in (401, 403):
                raise
            raise self._not_opensearch_error() from None
        if "OpenSearch" not in str(about.get("tagline")):
            raise self._not_opensearch_error()
        return str(about["version"]["number"])

    def _send(self, client: httpx2.Client, request: httpx2.Request) -> dict[str, Any]:
        def is_transient(error: BaseException) -> bool:
            if isinstance(error, OpenSearchError):
                return error.is_transient
            # If a connection breaks before any request has been answered, the URL has the wrong protocol.
            has_been_answered = client is self._client
            return isinstance(error, _BROKEN_CONNECTION_ERRORS) and has_been_answered

        retrying = Retrying(
            retry=retry_if_exception(is_transient),
            stop=stop_after_attempt(1 + _MAX_RETRIES),
            wait=lambda state: _backoff_seconds(state.attempt_number),
            reraise=True,
        )
        return retrying(lambda: self._parse_response(client.send(request)))

    def _parse_response(self, response: httpx2.Response) -> dict[str, Any]:
        try:
            body = response.json()
        except ValueError:
            body = None
        if not response.is_success:
            error = body.get("error") if isinstance(body, dict) else None
            raise OpenSearchError(self.location, response.status_code, error)
        if not isinstance(body, dict):
            raise self._not_opensearch_error()
        return body

    def _not_opensearch_error(self) -> PawlError:
        return PawlError(
            f"What answers at {self.location} is not OpenSearch. Give its API's address (often port 9200)."
        )

    def _unreachable_error(self, error: Exception) -> PawlError:
        detail = one_line(redact(str(error))) or type(error).__name__
        if _is_certificate_error(error):
            return PawlError(
                f"The certificate of {self.location} is not trusted ({detail}). "
                "Use the host name that it is for, and name its authority's file in OPENSEARCH_CA_CERT."
            )
        return PawlError(
            f"OpenSearch at {self.location} cannot be reached ({detail}). "
            "Check that it runs, the address, and whether it speaks http or https."
        )


def encode_json(value: Any) -> bytes:
    return json.dumps(value, ensure_ascii=False, separators=(",", ":")).encode(errors="replace")


def _batches(actions: Iterable[bytes]) -> Iterator[list[bytes]]:
    batch: list[bytes] = []
    batch_bytes = 0
    for action in actions:
        if batch and batch_bytes + len(action) > _MAX_BULK_BYTES:
            yield batch
            batch = []
            batch_bytes = 0
        batch.append(action)
        batch_bytes += len(action)
    if batch:
        yield batch


def _backoff_seconds(retry_number: int) -> float:
    """The wait doubles with each retry. The jitter keeps several clients from retrying at the same moment."""
    return _FIRST_RETRY_SECONDS * 2.0 ** (retry_number - 1) * random.uniform(0.5, 1)


def _ssl_context() -> ssl.SSLContext:
    ca_file = os.environ.get("OPENSEARCH_CA_CERT")
    if not ca_file:
        return httpx2.create_ssl_context()
    try:
        return ssl.create_default_context(cafile=ca_file)
    except OSError:
        raise PawlError("OPENSEARCH_CA_CERT names no readable file of certificates. Give a PEM file's path.") from None


def _is_certificate_error(error: BaseException | None) -> bool:
    """The HTTP client wraps the TLS error in exceptions of its own."""
    while error:
        if isinstance(error, ssl.SSLCertVerificationError):
            return True
        error = error.__cause__ or error.__context__
    return False
