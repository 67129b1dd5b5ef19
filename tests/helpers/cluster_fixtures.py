"""PostgreSQL, Temporal, and workers that share nothing but those and the forge."""

import os
import secrets
from contextlib import closing

import pytest

from helpers.installs import INSTALLS, NEEDS_INSTALLS
from helpers.project import eventually
from helpers.servers import Postgres, Temporal

ON_POSTGRES = pytest.param("postgres", marks=NEEDS_INSTALLS)


@pytest.fixture(scope="session")
def postgres(tmp_path_factory):
    with closing(Postgres(tmp_path_factory.mktemp("postgres"), f"{INSTALLS}/cluster/bin")) as server:
        yield server


@pytest.fixture(scope="session")
def temporal(tmp_path_factory):
    with closing(Temporal(tmp_path_factory.mktemp("temporal"), f"{INSTALLS}/cluster/bin")) as server:
        yield server


@pytest.fixture(params=["sqlite", ON_POSTGRES])
def either_journal(request, monkeypatch):
    if request.param == "postgres":
        monkeypatch.setenv("PAWL_JOURNAL_URL", request.getfixturevalue("postgres").url_of_a_new_database())


class Cluster:
    def __init__(self, machine, queue):
        self._machine, self.queue = machine, queue

    def worker(self, *flags):
        """With a PAWL_HOME of its own."""
        before, home = os.environ["PAWL_HOME"], self._machine.root / f"home-{len(self._machine.started)}"
        os.environ["PAWL_HOME"] = str(home)
        process, os.environ["PAWL_HOME"] = self._machine.start("worker", *flags), before
        eventually(lambda: "Serving" in process.err or process.poll() is not None)
        assert process.poll() is None, process.err
        return process

    @property
    def logs(self):
        return "\n".join(worker.err for worker in self._machine.started)


@pytest.fixture
def cluster(postgres, temporal, new_project, monkeypatch):
    queue = f"queue-{secrets.token_hex(4)}"
    variables = {"PAWL_JOURNAL_URL": postgres.url_of_a_new_database(), "TEMPORAL_ADDRESS": temporal.address}
    for name, value in (variables | {"PAWL_QUEUE": queue, "PAWL_LEASE": "5", "PAWL_RERUNS": "0"}).items():
        monkeypatch.setenv(name, value)
    yield (made := Cluster(new_project("machines"), queue))
    print(made.logs)
    assert "Traceback" not in made.logs and "The worker failed" not in made.logs
