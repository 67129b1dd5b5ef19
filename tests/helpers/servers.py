"""The real PostgreSQL and Temporal on loopback. Each can be killed and started again with its data."""

import itertools
import os
import secrets
import signal
import socket
import subprocess
import time
from contextlib import suppress
from pathlib import Path

from helpers.project import eventually

# Below the ports that the system hands out, so that no connection takes one before its server listens. Each of
# pytest's workers has a range of its own.
_PORTS_PER_WORKER = 500
_WORKER = int(os.environ.get("PYTEST_XDIST_WORKER", "gw0").removeprefix("gw"))
_FIRST_PORT = 12_000 + _WORKER % 40 * _PORTS_PER_WORKER
_ports = itertools.cycle(range(_FIRST_PORT, _FIRST_PORT + _PORTS_PER_WORKER))


def free_port():
    for port in itertools.islice(_ports, _PORTS_PER_WORKER):
        with suppress(OSError), socket.create_server(("127.0.0.1", port)):
            return port
    raise AssertionError("No port is free.")


class _Server:
    ending = signal.SIGKILL

    def __init__(self, folder, programs):
        self.folder, self.programs, self.port = Path(folder), Path(programs), free_port()
        self._log = self.folder / "server.log"

    def _run(self, *argv):
        environment = {"PATH": "/usr/bin:/bin", "HOME": str(self.folder), "TEMPORAL_VERSION_CHECK_DISABLED": "1"}
        with self._log.open("ab") as log:
            return subprocess.Popen(
                argv, cwd=self.folder, env=environment, stdin=subprocess.DEVNULL, stdout=log, stderr=log
            )

    def start(self):
        self._process = self._run(*self._command())
        eventually(lambda: self._process.poll() is not None or self._is_ready() or time.sleep(0.1))
        assert self._process.poll() is None, self._log.read_text()

    def close(self):
        self._process.send_signal(self.ending)
        self._process.wait()

    def restart(self, seconds_down=0):
        self.close()
        time.sleep(seconds_down)
        self.start()


class Postgres(_Server):
    ending = signal.SIGQUIT  # As a crash: it recovers from its log.
    password = "journal-password-4471"

    def __init__(self, folder, programs):
        super().__init__(folder, programs)
        self._as_a_user = ["unshare", "--map-user=65534", "--map-group=65534"] * (os.getuid() == 0)  # It refuses root.
        (self.folder / "password").write_text(self.password)
        options = "--no-sync", "--username=pawl", "--pwfile=password", "--auth=password", "--encoding=UTF8", "data"
        assert self._run(*self._as_a_user, self.programs / "initdb", *options).wait() == 0, self._log.read_text()
        self.start()

    def _command(self):
        return (
            *self._as_a_user,
            self.programs / "postgres",
            "-D",
            "data",
            "-h",
            "127.0.0.1",
            "-p",
            str(self.port),
            "-k",
            "",
        )

    def _url(self, database):
        return f"postgresql://pawl:{self.password}@127.0.0.1:{self.port}/{database}"

    def _execute(self, statement):
        import psycopg

        with suppress(psycopg.OperationalError), psycopg.connect(self._url("postgres"), autocommit=True) as connection:
            return connection.execute(statement)

    def _is_ready(self):
        return self._execute("SELECT 1")

    def url_of_a_new_database(self):
        name = f"journal_{secrets.token_hex(4)}"
        assert self._execute(f"CREATE DATABASE {name}")
        return self._url(name)


class Temporal(_Server):
    def __init__(self, folder, programs):
        super().__init__(folder, programs)
        self.address = f"127.0.0.1:{self.port}"
        self.start()

    def _command(self):
        options = (
            "--headless",
            "--ip=127.0.0.1",
            f"--port={self.port}",
            "--db-filename=temporal.db",
            "--log-level=error",
        )
        return self.programs / "temporal", "server", "start-dev", *options, "--sqlite-pragma=journal_mode=WAL"

    def _is_ready(self):
        return "Temporal Server:" in (said := self._log.read_text()) and said.count("Temporal Server:") >= self._starts

    def start(self):
        self._starts = getattr(self, "_starts", 0) + 1
        super().start()

    async def history(self, queue):
        """Of all workflows on that queue, as it is stored."""
        from temporalio.client import Client

        client = await Client.connect(self.address)
        histories = client.list_workflows(f"TaskQueue = '{queue}'").map_histories()
        return b"".join([event.SerializeToString() async for history in histories for event in history.events])
