"""A scripted embedder behind real HTTP. Texts are near each other if they share words, or characters of Chinese."""

import json
import re
import threading
import zlib
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

SYNONYMS = {"automobile": "car", "reimbursement": "refund"}


def vector_of(text, dimension):
    vector = [0.01] + [0.0] * (dimension - 1)
    for word in re.findall(r"[a-z0-9]+|[^\W\d]", text.lower()):
        vector[zlib.crc32(SYNONYMS.get(word, word).encode()) % dimension] += 1
    return vector


class ScriptedEmbedder(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url, self.dimension = f"http://127.0.0.1:{self.server_port}/v1", 256
        self.texts, self.on_request = [], lambda texts: None  # The hook may return a status to refuse with.
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def handle_error(self, request, client_address):
        """Clients that a test killed are expected."""

    def close(self):
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    def log_message(self, *arguments):
        pass

    def do_POST(self):
        texts = json.loads(self.rfile.read(int(self.headers["Content-Length"])))["input"]
        status = self.server.on_request(texts) or 200
        self.server.texts += texts if status == 200 else []
        data = [{"index": n, "embedding": vector_of(text, self.server.dimension)} for n, text in enumerate(texts)]
        self.send_response(status)
        self.end_headers()
        self.wfile.write(json.dumps({"data": data[::-1]}).encode())
