"""The HTTP server that an SDK talks to. It runs outside the sandbox, so what it records cannot be forged."""

import json
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any, NamedTuple

from pawlwork.workflows.sdk.openapi.loader import as_text
from pawlwork.workflows.sdk.wire.conformance import CaseReply

_MAX_BODY_BYTES = 10_000_000
_MAX_REQUESTS = 20


class RecordedRequest(NamedTuple):
    method: str
    target: str  # The path and the query, exactly as they were sent.
    headers: dict[str, str]  # The names are in lower case.
    body: bytes

    @property
    def path(self) -> str:
        return self.target.partition("?")[0]

    @property
    def query(self) -> str:
        return self.target.partition("?")[2]


class Recorder(ThreadingHTTPServer):
    def __init__(self) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.reply_to: Callable[[RecordedRequest], CaseReply] = lambda request: CaseReply(status=404)
        self.requests: list[RecordedRequest] = []

    @property
    def url(self) -> str:
        return f"http://127.0.0.1:{self.server_port}"

    def record(self, reply_to: Callable[[RecordedRequest], CaseReply]) -> list[RecordedRequest]:
        """Starts a new recording, and returns the list that will receive its requests."""
        self.reply_to = reply_to
        self.requests = []
        return self.requests

    def handle_error(self, request: Any, client_address: Any) -> None:
        """Ignores what is not HTTP. The case then fails because no request was recorded."""


@contextmanager
def start_recorder() -> Iterator[Recorder]:
    with Recorder() as recorder:
        threading.Thread(target=recorder.serve_forever, kwargs={"poll_interval": 0.02}, daemon=True).start()
        try:
            yield recorder
        finally:
            recorder.shutdown()


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    timeout = 60
    server: Recorder

    def log_message(self, format: str, *args: Any) -> None:
        pass

    def _serve(self) -> None:
        headers = {name.lower(): ", ".join(self.headers.get_all(name, [])) for name in self.headers}
        raw_target = self.requestline.split()[1]
        request = RecordedRequest(self.command, raw_target, headers, self._read_body())
        if len(self.server.requests) < _MAX_REQUESTS:
            self.server.requests.append(request)
        reply = self.server.reply_to(request)
        body = _encode_body(reply)
        self.send_response(reply.status)
        if body:
            self.send_header("Content-Type", reply.media)
        self.send_header("Content-Length", str(len(body)))
        self.send_header("Connection", "close")
        self.end_headers()
        self.wfile.write(body)

    def _read_body(self) -> bytes:
        if "chunked" in self.headers.get("Transfer-Encoding", ""):
            return self._read_chunked_body()
        length = int(self.headers.get("Content-Length", 0))
        return self.rfile.read(max(0, min(length, _MAX_BODY_BYTES)))

    def _read_chunked_body(self) -> bytes:
        body = b""
        while True:
            size_field = self.rfile.readline(100).partition(b";")[0]
            size = int(size_field, 16)
            if size <= 0 or len(body) + size >= _MAX_BODY_BYTES:
                break
            body += self.rfile.read(size + 2)[:-2]  # Each chunk ends with CRLF.
        self.rfile.readline(100)
        return body

    do_GET = do_PUT = do_POST = do_DELETE = do_PATCH = do_HEAD = do_OPTIONS = _serve


def _encode_body(reply: CaseReply) -> bytes:
    if reply.body is None:
        return b""
    if "json" in reply.media:
        return json.dumps(reply.body).encode()
    return as_text(reply.body).encode()
