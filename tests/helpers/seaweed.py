"""The real SeaweedFS on loopback: an S3 server with one bucket, which checks signatures."""

import json
import secrets
import socket
import subprocess
import time
from contextlib import ExitStack, suppress
from pathlib import Path

import httpx2

_PORTS = [f"{part}.port{kind}" for part in ("master", "volume", "filer", "s3") for kind in ("", ".grpc")]
_OPTIONS = """-ip=127.0.0.1 -ip.bind=127.0.0.1 -s3 -s3.ip.bind=127.0.0.1 -s3.port.iceberg=0 -master.telemetry=false
    -master.peers=none -master.volumeSizeLimitMB=256 -volume.max=30 -volume.minFreeSpace=0"""


class Seaweed:
    """It takes seconds to start, so share one between tests. Its output is in `folder/seaweed.log`."""

    bucket = "knowledge"

    def __init__(self, folder, program):
        with ExitStack() as stack:
            probes = {name: stack.enter_context(socket.create_server(("127.0.0.1", 0))) for name in _PORTS}
            ports = {name: probe.getsockname()[1] for name, probe in probes.items()}
        self.url, key, secret = f"http://127.0.0.1:{ports['s3.port']}", secrets.token_hex(8), secrets.token_hex(16)
        # Without keys and a region, a client asks the cloud's metadata address for them.
        self.environment = {
            "AWS_ACCESS_KEY_ID": key,
            "AWS_SECRET_ACCESS_KEY": secret,
            "AWS_REGION": "us-east-1",
            "AWS_ENDPOINT_URL": self.url,
        }
        identity = {"name": "tests", "credentials": [{"accessKey": key, "secretKey": secret}], "actions": ["Admin"]}
        Path(folder, "s3.json").write_text(json.dumps({"identities": [identity]}))
        with ExitStack() as stack:
            self._start(stack, Path(folder), program, ports)
            self._stack = stack.pop_all()

    def close(self):
        self._stack.close()

    def _start(self, stack, folder, program, ports):
        command = [program, f"-logdir={folder}", "server", f"-dir={folder}", "-s3.config=s3.json", *_OPTIONS.split()]
        command += [f"-{name}={port}" for name, port in ports.items()]
        command += ["-filer.localSocket=filer.sock", "-s3.localSocket=s3.sock"]
        log = stack.enter_context((folder / "seaweed.log").open("ab"))
        pipes = {"stdin": subprocess.DEVNULL, "stdout": log, "stderr": log}
        process = subprocess.Popen(command, cwd=folder, env={"HOME": str(folder)}, **pipes)
        stack.callback(process.wait)
        stack.callback(process.kill)
        # A bucket is a folder of the filer, and a file that it takes shows that the volumes are ready.
        first_file = f"http://127.0.0.1:{ports['filer.port']}/buckets/{self.bucket}/ready"
        deadline = time.monotonic() + 90
        with httpx2.Client(trust_env=False, timeout=30) as client:
            while process.poll() is None and time.monotonic() < deadline:
                with suppress(httpx2.TransportError):
                    if client.get(self.url).status_code == 403 and client.put(first_file, content="yes").is_success:
                        return
                time.sleep(0.2)
        raise AssertionError((folder / "seaweed.log").read_text())
