"""The real OpenSearch with ML Commons and neural search. A stand-in serves it a tiny model as the pretrained one."""

import hashlib
import io
import json
import re
import ssl
import subprocess
import threading
import zipfile
from functools import cache
from pathlib import Path

from helpers import tiny_onnx
from helpers.installs import INSTALLS
from helpers.loopback import Loopback, QuietHandler
from helpers.opensearch import OpenSearch

PRETRAINED = "huggingface/sentence-transformers/all-MiniLM-L6-v2"
BROKEN = "huggingface/sentence-transformers/broken"  # It can be registered, but not deployed.

_SETTINGS = """\
plugins.ml_commons.only_run_on_ml_node: false
plugins.ml_commons.native_memory_threshold: 100
plugins.ml_commons.jvm_heap_memory_threshold: 100
plugins.ml_commons.disk_free_space_threshold: 0
plugins.ml_commons.connector.private_ip_enabled: true
plugins.ml_commons.trusted_connector_endpoints_regex: ['^http://127\\.0\\.0\\.1:\\d+/v1/.*$']
"""
# The cluster resolves no outside name, and its model library does not report its use to Amazon.
_JAVA_OPTIONS = """\
-Djdk.net.hosts.file={config}/hosts
-Dai.djl.offline=true
-DOPT_OUT_TRACKING=true
-Dhttps.proxyHost=127.0.0.1
-Dhttps.proxyPort={port}
-Djavax.net.ssl.trustStore={config}/trusted.p12
-Djavax.net.ssl.trustStorePassword=for-tests
"""
_MODEL_CONFIG = {
    "model_type": "topics",
    "embedding_dimension": len(tiny_onnx.TOPICS),
    "framework_type": "sentence_transformers",
    "pooling_mode": "MEAN",
    "normalize_result": True,
}


class OpenSearchWithModels(OpenSearch):
    def __init__(self, folder):
        self.model_site = _ModelSite(folder)
        plugins = Path(f"{INSTALLS}/opensearch-2-plugins").glob("*.zip")
        super().__init__(folder, f"{INSTALLS}/opensearch-2", *plugins)
        self._stack.callback(self.model_site.close)

    def _configure(self, home):
        # PyTorch would be downloaded. Without it, an ONNX model's pooling runs on the Rust engine that the plugin has.
        for jar in home.glob("plugins/*/pytorch-*.jar"):
            jar.unlink()
        _remove_gpu_libraries(next(home.glob("plugins/*/onnxruntime_gpu-*.jar")))
        config = home / "config"
        with (config / "opensearch.yml").open("a") as settings:
            settings.write(_SETTINGS)
        with (config / "jvm.options").open("a") as options:
            options.write(_JAVA_OPTIONS.format(config=config, port=self.model_site.server_port))
        (config / "hosts").write_text("127.0.0.1 localhost\n")
        keytool = f"{INSTALLS}/opensearch-2/lib/jvm/bin/keytool"
        arguments = ["-importcert", "-noprompt", "-keystore", config / "trusted.p12", "-storepass", "for-tests"]
        subprocess.run([keytool, *arguments, "-file", self.model_site.authority], check=True, capture_output=True)


def _remove_gpu_libraries(jar):
    """The first deployment would unpack hundreds of megabytes of them."""
    with zipfile.ZipFile(jar) as whole:
        names = [name for name in whole.namelist() if not re.search("/win-|providers_(cuda|tensorrt)", name)]
        kept = {name: whole.read(name) for name in names}
    with zipfile.ZipFile(jar, "w") as small:
        for name, content in kept.items():
            small.writestr(name, content)


class _ModelSite(Loopback):
    """An HTTPS proxy that answers every request itself. While `is_open` is cleared, a model's download hangs."""

    def __init__(self, folder):
        super().__init__(_Handler)
        self._folder = folder
        self.authority = self._certificate("authority")
        self.is_open = threading.Event()
        self.is_open.set()
        self.tls_for = cache(self._tls_for)

    def _certificate(self, name, *options):
        path = self._folder / f"{name}.pem"
        key = ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes", "-keyout", f"{path}.key"]
        command = ["openssl", "req", "-x509", *key, "-out", path, "-subj", f"/CN={name}", *options]
        subprocess.run(command, check=True, capture_output=True)
        return path

    def _tls_for(self, host):
        signed = ["-CA", self.authority, "-CAkey", f"{self.authority}.key"]
        certificate = self._certificate(host, *signed, "-addext", f"subjectAltName=DNS:{host}")
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(certificate, f"{certificate}.key")
        return context


class _Handler(QuietHandler):
    def do_CONNECT(self):
        self.send_response(200)
        self.end_headers()
        context = self.server.tls_for(self.path.partition(":")[0])
        with context.wrap_socket(self.connection, server_side=True) as tunnel:
            _Handler(tunnel, self.client_address, self.server)

    def do_GET(self):
        if self.path.endswith("/pre_trained_models.json"):
            listing = [{"name": name, "version": ["1.0.1"], "format": ["onnx"]} for name in (PRETRAINED, BROKEN)]
            body = json.dumps(listing).encode()
        elif self.path.endswith("/config.json"):
            digest = hashlib.sha256(_archive(BROKEN in self.path)).hexdigest()
            config = {"function_name": "TEXT_EMBEDDING", "model_format": "ONNX", "model_config": _MODEL_CONFIG}
            body = json.dumps(config | {"model_content_hash_value": digest}).encode()
        else:
            self.server.is_open.wait(60)
            body = _archive(BROKEN in self.path)
        self.send_response(200)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)


@cache
def _archive(is_broken):
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as archive:
        archive.writestr("tokenizer.json", tiny_onnx.tokenizer_file())
        archive.writestr("model.onnx", b"no model" if is_broken else tiny_onnx.model_file())
    return content.getvalue()
