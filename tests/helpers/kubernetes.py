"""Helm, and a real kube-apiserver on loopback. It has no controllers and no nodes, so nothing runs on it."""

import json
import os
import secrets
import subprocess
import time
from contextlib import ExitStack
from pathlib import Path

import yaml

from helpers.installs import INSTALLS
from helpers.project import eventually
from helpers.servers import free_port

ROOT = Path(__file__).parents[2]
CHART = ROOT / "deploy/chart"
PRODUCTION = f"--values={CHART}/values-production.yaml"
_SEARCH = f"{INSTALLS}/helm/bin:{INSTALLS}/kubernetes/bin:/usr/bin:/bin"


def attempt(*command, feed="", config=os.devnull):
    environment = {"PATH": _SEARCH, "HOME": os.environ["HOME"], "KUBECONFIG": str(config)}
    return subprocess.run(command, input=feed, cwd=ROOT, env=environment, capture_output=True, text=True)


def output(*command, **options):
    done = attempt(*command, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def render(*flags, values=None):
    """The chart's objects, for a release named pawlwork."""
    text = output("helm", "template", "pawlwork", CHART, *flags, "--values=-", feed=json.dumps(values or {}))
    return list(filter(None, yaml.safe_load_all(text)))


def of_kind(objects, *kinds):
    return [resource for resource in objects if resource["kind"] in kinds]


def pods_of(objects):
    """The pod that a controller would make for each workload, under the workload's name."""
    pods = []
    for workload in of_kind(objects, "Deployment", "StatefulSet", "Job"):
        template = workload["spec"]["template"]
        claims = [claim["metadata"]["name"] for claim in workload["spec"].get("volumeClaimTemplates", [])]
        volumes = [{"name": name, "persistentVolumeClaim": {"claimName": name}} for name in claims]
        spec = template["spec"] | {"volumes": template["spec"].get("volumes", []) + volumes}
        metadata = workload["metadata"] | template["metadata"]
        pods.append({"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec})
    return pods


def selected(pods, labels):
    return [pod for pod in pods if labels.items() <= pod["metadata"]["labels"].items()]


class ApiServer:
    """Its output, and etcd's, is in `folder/servers.log`."""

    def __init__(self, folder):
        self._folder, self._config, self._processes = folder, folder / "kubeconfig", []
        with ExitStack() as stack:
            self._start(stack)
            self._stack = stack.pop_all()

    def attempt(self, *command, feed=""):
        return attempt(*command, feed=feed, config=self._config)

    def output(self, *command):
        return output(*command, config=self._config)

    def add_namespace(self, name, level):
        self.output("kubectl", "create", "namespace", name)
        self.output("kubectl", "label", "namespace", name, f"pod-security.kubernetes.io/enforce={level}")
        self.output("kubectl", "create", "serviceaccount", "default", f"--namespace={name}")

    def complaints(self, objects):
        """The errors and warnings of a dry run, which passes validation and admission."""
        flags = ["--server-side", "--dry-run=server", "--validate=strict", "--filename=-"]
        done = self.attempt("kubectl", "apply", *flags, feed=yaml.safe_dump_all(objects))
        assert done.stderr or len(done.stdout.splitlines()) == len(objects)
        return done.stderr

    def close(self):
        self._stack.close()

    def _start(self, stack):
        folder, port, token = self._folder, free_port(), secrets.token_hex()
        etcd, peer = f"http://127.0.0.1:{free_port()}", f"http://127.0.0.1:{free_port()}"
        (folder / "tokens.csv").write_text(f"{token},admin,admin,system:masters\n")
        subprocess.run(["openssl", "genrsa", "-out", folder / "key.pem", "2048"], check=True, capture_output=True)
        cluster = {"server": f"https://127.0.0.1:{port}", "certificate-authority": f"{folder}/apiserver.crt"}
        config = {
            "clusters": [{"name": "test", "cluster": cluster}],
            "users": [{"name": "test", "user": {"token": token}}],
            "contexts": [{"name": "test", "context": {"cluster": "test", "user": "test"}}],
            "current-context": "test",
        }
        self._config.touch(0o600)
        self._config.write_text(json.dumps(config))
        commands = [
            f"""etcd --data-dir=etcd --unsafe-no-fsync --listen-client-urls={etcd} --advertise-client-urls={etcd}
                --listen-peer-urls={peer} --initial-advertise-peer-urls={peer} --initial-cluster=default={peer}""",
            f"""kube-apiserver --etcd-servers={etcd} --bind-address=127.0.0.1 --advertise-address=127.0.0.1
                --secure-port={port} --cert-dir=. --token-auth-file=tokens.csv --authorization-mode=RBAC
                --service-account-key-file=key.pem --service-account-signing-key-file=key.pem
                --service-account-issuer=test --service-cluster-ip-range=10.0.0.0/24 --endpoint-reconciler-type=none""",
        ]
        log = stack.enter_context((folder / "servers.log").open("w"))
        for command in commands:
            process = subprocess.Popen(command.split(), cwd=folder, env={"PATH": _SEARCH}, stdout=log, stderr=log)
            stack.callback(process.wait)
            stack.callback(process.kill)
            self._processes.append(process)
        eventually(self._is_ready, 150)

    def _is_ready(self):
        assert all(process.poll() is None for process in self._processes), (self._folder / "servers.log").read_text()
        time.sleep(0.3)
        return self.attempt("kubectl", "get", "--raw=/readyz").returncode == 0
