"""The processor time of each command at its usual size and at ten times that, under a cap on memory and time.

The time is that of `pawl` and of the processes that it waited for, such as git and the checks.
"""

import json
import os
import resource
import subprocess
import sys
import tempfile
import threading
from pathlib import Path

import pytest
from speed import workloads

PAWL = Path(sys.executable).with_name("pawl")
FACTOR = 10
MAX_RATIO = 15  # Linear growth gives up to 10, and a single turn is noisy.
MAX_BYTES = 2 * 2**30
MAX_SECONDS = 300
USUAL_SIZES = {
    workloads.tests: 500,
    workloads.changed_files: 30,
    workloads.todos: 50,
    workloads.rounds: 4,
    workloads.events: 1000,
    workloads.runs: 300,
    workloads.runs_to_clean: 30,
    workloads.documents: 200,
    workloads.operations: 50,
}


class MeteredPawl:
    """Runs a command that must succeed, and keeps its seconds under a label."""

    def __init__(self, project, model, monkeypatch):
        self.costs = {}
        self.model = model
        self._project = project
        self._monkeypatch = monkeypatch
        self.use_new_home()

    def use_new_home(self):
        self._monkeypatch.setenv("PAWL_HOME", tempfile.mkdtemp(dir=self._project.root.parent))

    def __call__(self, label, *arguments, stdin=""):
        return json.loads(self.as_text(label, *arguments, "--json", stdin=stdin) or "{}")

    def as_text(self, label, *arguments, stdin=""):
        streams = {name: self._project.root.with_suffix(f".{name}") for name in ("in", "out", "err")}
        streams["in"].write_text(stdin)
        with streams["in"].open() as source, streams["out"].open("w") as out, streams["err"].open("w") as err:
            options = {"stdin": source, "stdout": out, "stderr": err, "cwd": self._project.root}
            process = subprocess.Popen([PAWL, *arguments], **options)
        resource.prlimit(process.pid, resource.RLIMIT_DATA, (MAX_BYTES, MAX_BYTES))
        timer = threading.Timer(MAX_SECONDS, process.kill)
        timer.start()
        _, process.returncode, usage = os.wait4(process.pid, 0)
        timer.cancel()
        output = streams["out"].read_text()
        assert process.returncode == 0, f"{label}: {streams['err'].read_text()[-2000:]} {output[:2000]}"
        self.costs[label] = usage.ru_utime + usage.ru_stime
        return output


@pytest.fixture(scope="module")
def rows():
    """By workload."""
    return {}


@pytest.mark.parametrize("workload", USUAL_SIZES)
def test_no_command_grows_faster_than_its_job(workload, new_project, model, embedder, monkeypatch, rows):
    sizes = (USUAL_SIZES[workload], USUAL_SIZES[workload] * FACTOR)
    costs = []
    for size in sizes:
        project = new_project(f"project-{size}")
        pawl = MeteredPawl(project, model, monkeypatch)
        workload(project, size, pawl)
        costs.append(pawl.costs)

    job = f"{sizes[0]:,} {workload.__name__.replace('_', ' ')}"
    ratios = {}
    rows[workload] = []
    for label, usual in costs[0].items():
        large = costs[1][label]
        ratios[label] = large / usual
        times = [f"{usual:.1f} s", f"{large:.1f} s", f"{ratios[label]:.1f}"]
        rows[workload].append([job, label, *times])
        print(*rows[workload][-1], sep=" | ")
    assert max(ratios.values()) <= MAX_RATIO, ratios


def test_growth(rows, figure):
    if len(rows) < len(USUAL_SIZES):
        pytest.skip("the table needs every workload")
    header = ["Usual size", "Command", "Time", "At ten times the size", "Ratio"]
    figure(header, *(row for group in rows.values() for row in group))
