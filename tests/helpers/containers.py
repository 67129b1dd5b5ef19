"""Runs a rendered chart's containers as processes. Only addresses, ports and mounted paths are changed."""

import base64
import re
import socket
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import httpx2

from helpers.installs import INSTALLS
from helpers.kubernetes import of_kind, pods_of, selected
from helpers.project import eventually
from helpers.servers import free_port

_SEARCH = f"{Path(sys.executable).parent}:/usr/local/bin:/usr/bin:/bin"
_ENTRY_POINTS = {"temporalio/temporal": [f"{INSTALLS}/cluster/bin/temporal"], "pawlwork": []}


class Node:
    """`elsewhere` gives the loopback port for each `host:port` whose server is not started here."""

    def __init__(self, objects, folder, elsewhere):
        self.folder, self.started = folder, []
        self.pods = {pod["metadata"]["name"]: pod for pod in pods_of(objects)}
        self.ports = {name: free_port() for name in self.pods}
        self._data = {source["metadata"]["name"]: source["data"] for source in of_kind(objects, "Secret", "ConfigMap")}
        self.addresses = {}
        for service in of_kind(objects, "Service"):
            (pod,) = selected(self.pods.values(), service["spec"]["selector"])
            ((exposed,), (listening,)) = service["spec"]["ports"], pod["spec"]["containers"][0]["ports"]
            assert exposed.get("targetPort", exposed["port"]) == listening["containerPort"]
            self.addresses[f"{service['metadata']['name']}:{exposed['port']}"] = self.ports[pod["metadata"]["name"]]
        self.addresses |= elsewhere

    def secret(self, name, key):
        return base64.b64decode(self._data[name][key]).decode()

    def variables(self, container):
        assert not container.get("envFrom"), "the chart does not hold those Secrets"
        return {
            variable["name"]: variable["value"]
            if "value" in variable
            else self.secret(**variable["valueFrom"]["secretKeyRef"])
            for variable in container.get("env", [])
        }

    def files(self, volume):
        return self._data[volume["configMap"]["name"]] if "configMap" in volume else {}

    def start(self, prefix):
        (name,) = (name for name in self.pods if name.startswith(prefix))
        self.started.append(Container(self, name))
        return self.started[-1]

    def close(self):
        for container in self.started:
            container.process.kill()
            container.process.wait()


class Container:
    def __init__(self, node, name):
        pod, folder = node.pods[name]["spec"], node.folder / name
        (self._spec,), self.port = pod["containers"], node.ports[name]
        self._changes = {address: f"127.0.0.1:{port}" for address, port in node.addresses.items()}
        self._changes |= {"0.0.0.0": "127.0.0.1"}
        for port in self._spec.get("ports", []):
            self._changes[str(port["containerPort"])] = str(self.port)
        volumes = {volume["name"]: volume for volume in pod["volumes"]}
        for mount in self._spec["volumeMounts"]:
            (path := folder / mount["name"]).mkdir(parents=True, exist_ok=True)
            self._changes[mount["mountPath"]] = str(path)
            for file, text in node.files(volumes[mount["name"]]).items():
                (path / file).write_text(text)
        environment = {"PATH": _SEARCH, "LANG": "C.UTF-8"}
        environment |= {name: self._mapped(value) for name, value in node.variables(self._spec).items()}
        command = _ENTRY_POINTS[self._spec["image"].partition(":")[0]] + list(map(self._mapped, self._spec["args"]))
        self._log = folder / "log"
        with self._log.open("w") as log:
            pipes = {"stdin": subprocess.DEVNULL, "stdout": log, "stderr": log}
            self.process = subprocess.Popen(command, cwd=folder, env=environment, **pipes)
        self.url = f"http://127.0.0.1:{self.port}"

    @property
    def log(self):
        return self._log.read_text()

    def completed(self):
        assert self.process.wait(150) == 0, self.log
        return self.log

    def until(self, condition):
        def holds():
            assert self.process.poll() is None, self.log
            time.sleep(0.1)
            return condition()

        return eventually(holds, 150)

    def ready(self):
        self.until(lambda: all(map(self.passes, ("startupProbe", "livenessProbe", "readinessProbe"))))
        return self

    def passes(self, kind):
        probe, (port,) = self._spec[kind], self._spec["ports"]
        request = probe.get("httpGet") or probe["tcpSocket"]
        assert request["port"] in port.values()
        with suppress(ConnectionError, httpx2.TransportError), socket.create_connection(("127.0.0.1", self.port)):
            # The kubelet calls a pod by its address, which is no name that the server was told.
            options = {"headers": {"Host": f"192.0.2.1:{port['containerPort']}"}, "trust_env": False, "verify": False}
            return "path" not in request or httpx2.get(self.url + request["path"], **options).is_success
        return False

    def _mapped(self, text):
        pattern = "|".join(map(re.escape, self._changes))
        changed = re.sub(rf"(?:^|(?<=[/@]))(?:{pattern})(?=/|$)", lambda match: self._changes[match[0]], text)
        assert not re.search(r"://(?!(\w+@)?127\.0\.0\.1:)", changed), f"nothing serves {text}"
        return changed
