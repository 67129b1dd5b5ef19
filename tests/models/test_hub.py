"""Downloads through the hub's real client, from a test server that holds a main branch and nothing else."""

import hashlib
import json
import os
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest

pytestmark = pytest.mark.slow

SHARDS = ["model-00001-of-00002.safetensors", "model-00002-of-00002.safetensors"]
NEEDED = ["chat_template.jinja", "config.json", *SHARDS, "tokenizer.json", "tokenizer_config.json"]
FIND = """
import sys
from pawlwork.errors import PawlError
from pawlwork.models.weights import fetch_weights
try:
    print(fetch_weights("acme/tiny"))
except PawlError as error:
    sys.exit(str(error))
"""


class Mirror(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.asked.append(self.path)
        file = self.path.removeprefix("/acme/tiny/resolve/main/")
        if self.path.startswith("/api/models/acme/tiny/tree/main?"):
            listing = [{"type": "file", "path": name, "size": 10**8, "oid": "0"} for name in self.server.files]
            body = json.dumps(listing).encode()
        elif file in self.server.files and file != self.server.missing:
            body = file.encode()
        else:
            return self.send_error(404)
        self.send_response(200)
        self.send_header("Content-Length", str(len(body)))
        self.send_header("ETag", hashlib.sha1(body).hexdigest())
        self.send_header("X-Repo-Commit", "a" * 40)
        self.end_headers()
        return self.wfile.write(body if self.command == "GET" else b"")

    do_HEAD = do_GET


@pytest.fixture
def mirror():
    with ThreadingHTTPServer(("127.0.0.1", 0), Mirror) as server:
        server.files, server.missing, server.asked = [*NEEDED, "README.md", "onnx/config.json"], None, []
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture
def find(mirror, tmp_path):
    environment = os.environ | {"HF_ENDPOINT": f"http://127.0.0.1:{mirror.server_port}", "HF_HOME": str(tmp_path)}
    return lambda: subprocess.run([sys.executable, "-c", FIND], env=environment, capture_output=True, text=True)


def test_a_download_that_was_cut_short_is_finished_and_then_needs_no_network(mirror, find):
    mirror.missing = SHARDS[1]
    cut_short = find()
    assert cut_short.returncode == 1 and "0.60 GB, once" in cut_short.stderr
    assert cut_short.stderr.splitlines()[-1].startswith("Cannot download acme/tiny: ")

    mirror.missing = None
    folder = find().stdout
    assert {file.name: file.read_text() for file in Path(folder.strip()).iterdir()} == {name: name for name in NEEDED}

    mirror.asked.clear()
    assert find().stdout == folder and not mirror.asked


def test_a_model_without_safetensors_is_refused(mirror, find):
    mirror.files = ["config.json", "tokenizer.json", "pytorch_model.bin"]
    assert find().stderr.splitlines()[-1].startswith("acme/tiny has no safetensors weights")
