"""The server that an SDK talks to. It runs outside the sandbox, so what it records cannot be forged."""

import json
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any, NamedTuple

from pawlwork.workflows.sdk.openapi.loader import as_text
from pawlwork.workflows.sdk.wire.conformance import CaseReply

_MOST_BYTES, _MOST_REQUESTS = 10_000_000, 20


class RecordedRequest(NamedTuple):
    method: str
    target: str  # The path and the query, as they were written.
    headers: dict[str, str]  # With names in lower case.
    body: bytes

    @property
    def path(self) -> str:
        return self.target.partition("?")[0]


class Recorder(ThreadingHTTPServer):
    def __init__(self) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.answer: Callable[[RecordedRequest], CaseReply] = lambda sent: CaseReply(status=404)
        self.requests: list[RecordedRequest] = []

    def expect(self, answer: Callable[[RecordedRequest], CaseReply]) -> list[RecordedRequest]:
        """The list that the requests from now on go into."""
        self.answer, self.requests = answer, []
        return self.requests

    def handle_error(self, request: Any, client_address: Any) -> None:
        """What is not HTTP is not recorded, and the case then fails for the lack of a request."""


@contextmanager
def start_recorder() -> Iterator[Recorder]:
    with Recorder() as recorder:
        threading.Thread(target=recorder.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield recorder
        finally:
            recorder.shutdown()


class _Handler(BaseHTTPRequestHandler):
    protocol_version, timeout = "HTTP/1.1", 60
    server: Recorder

    def log_message(self, format: str, *args: Any) -> None:
        pass

    def _serve(self) -> None:
        headers = {name.lower(): ", ".join(self.headers.get_all(name, [])) for name in self.headers}
        sent = RecordedRequest(self.command, self.requestline.split()[1], headers, self._body())
        if len(self.server.requests) < _MOST_REQUESTS:
            self.server.requests.append(sent)
        reply = self.server.answer(sent)
        data = b"" if reply.body is None else (json.dumps if "json" in reply.media else as_text)(reply.body).encode()
        self.send_response(reply.status)
        if data:
            self.send_header("Content-Type", reply.media)
        self.send_header("Content-Length", str(len(data)))
        self.send_header("Connection", "close")
        self.end_headers()
        self.wfile.write(data)

    def _body(self) -> bytes:
        if "chunked" not in self.headers.get("Transfer-Encoding", ""):
            return self.rfile.read(max(0, min(int(self.headers.get("Content-Length", 0)), _MOST_BYTES)))
        data = b""
        while 0 < (size := int(self.rfile.readline(100).partition(b";")[0], 16)) < _MOST_BYTES - len(data):
            data += self.rfile.read(size + 2)[:-2]
        self.rfile.readline(100)
        return data

    do_GET = do_PUT = do_POST = do_DELETE = do_PATCH = do_HEAD = do_OPTIONS = _serve
