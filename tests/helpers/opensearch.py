"""The real OpenSearch on loopback, with the plugins that a test asks for."""

import os
import pwd
import shutil
import socket
import subprocess
import tempfile
import time
import zipfile
from contextlib import ExitStack, suppress
from pathlib import Path

import httpx2

_SETTINGS = """\
discovery.type: single-node
network.host: 127.0.0.1
http.port: {port}
transport.port: 0
cluster.routing.allocation.disk.threshold_enabled: false
"""
# Fewer start sooner. Not every version has all of them.
_MODULES = ("analysis-common", "ingest-common", "lang-painless", "transport-grpc", "transport-netty4")
_JAVA_OPTIONS = "-Xms768m -Xmx768m -XX:TieredStopAtLevel=1 -XX:-AlwaysPreTouch -XX:-HeapDumpOnOutOfMemoryError"


def _link(source, target):
    try:
        os.link(source, target)
    except OSError:
        shutil.copy2(source, target)


class OpenSearch:
    """It takes many seconds to start, so share one between tests. Its output is in `folder/opensearch.log`."""

    def __init__(self, folder, install, *plugins):
        self._log = Path(folder, "opensearch.log")
        with socket.create_server(("127.0.0.1", 0)) as probe:
            self.port = probe.getsockname()[1]
        self.url = f"http://127.0.0.1:{self.port}"
        with ExitStack() as stack:
            self.client = stack.enter_context(httpx2.Client(base_url=self.url, trust_env=False, timeout=60))
            self._start(stack, Path(install), plugins)
            self._stack = stack.pop_all()

    def api(self, method, path, body=None):
        reply = self.client.request(method, path, json=body)
        assert reply.is_success, reply.text
        return reply.json()

    def close(self):
        self._stack.close()

    def _configure(self, home):
        """A subclass may change the installation before it starts."""

    def _start(self, stack, install, plugins):
        # OpenSearch refuses root, and another user can reach neither root's folder nor its programs.
        top = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="opensearch-", ignore_cleanup_errors=True)))
        home, source, switch = top / "opensearch", install / "libexec/opensearch", {}
        shutil.copytree(install / "lib", top / "lib", symlinks=True, copy_function=_link)
        for part in ("agent", "bin", "lib", *(f"modules/{name}" for name in _MODULES)):
            if (source / part).exists():
                shutil.copytree(source / part, home / part, copy_function=_link)
        shutil.copytree(source / "config", home / "config")
        (home / "config/opensearch.yml").write_text(_SETTINGS.format(port=self.port))
        for name in ("data", "logs", "plugins", "tmp"):
            (home / name).mkdir()
        for plugin in plugins:
            with zipfile.ZipFile(plugin) as archive:
                archive.extractall(home / "plugins" / Path(plugin).stem)
        self._configure(home)
        if os.getuid() == 0:
            user = pwd.getpwnam("nobody")
            switch = {"user": user.pw_uid, "group": user.pw_gid, "extra_groups": []}
            for path in (top, home, *home.iterdir()):
                os.chown(path, user.pw_uid, user.pw_gid)
        environment = {
            "PATH": "/usr/bin:/bin",
            "OPENSEARCH_JAVA_HOME": str(top / "lib/jvm"),
            "OPENSEARCH_JAVA_OPTS": _JAVA_OPTIONS,
            "OPENSEARCH_TMPDIR": str(home / "tmp"),
        }
        log = stack.enter_context(self._log.open("ab"))
        pipes = {"stdin": subprocess.DEVNULL, "stdout": log, "stderr": log}
        process = subprocess.Popen([home / "bin/opensearch"], cwd=home, env=environment, **pipes, **switch)
        stack.callback(process.wait)
        stack.callback(process.kill)
        deadline = time.monotonic() + 170
        while process.poll() is None and time.monotonic() < deadline:
            with suppress(httpx2.TransportError):
                if self.client.get("/_cluster/health?wait_for_status=green").is_success:
                    return
            time.sleep(0.2)
        raise AssertionError(self._log.read_text())
