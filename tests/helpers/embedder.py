"""A scripted embedder behind real HTTP. Texts are near each other if they share words, or characters of Chinese."""

import json
import re
import zlib

from helpers.loopback import Loopback, QuietHandler

SYNONYMS = {"automobile": "car", "reimbursement": "refund"}


def vector_of(text, dimension):
    vector = [0.01] + [0.0] * (dimension - 1)
    for word in re.findall(r"[a-z0-9]+|[^\W\d]", text.lower()):
        vector[zlib.crc32(SYNONYMS.get(word, word).encode()) % dimension] += 1
    return vector


class ScriptedEmbedder(Loopback):
    def __init__(self):
        super().__init__(_Handler, "/v1")
        self.dimension = 256
        self.texts, self.on_request = [], lambda texts: None  # The hook may return a status to refuse with.

    def handle_error(self, request, client_address):
        """Clients that a test killed are expected."""


class _Handler(QuietHandler):
    def do_POST(self):
        texts = json.loads(self.rfile.read(int(self.headers["Content-Length"])))["input"]
        status = self.server.on_request(texts) or 200
        self.server.texts += texts if status == 200 else []
        data = [{"index": n, "embedding": vector_of(text, self.server.dimension)} for n, text in enumerate(texts)]
        self.send_response(status)
        self.end_headers()
        self.wfile.write(json.dumps({"data": data[::-1]}).encode())
