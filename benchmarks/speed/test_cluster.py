"""Runs a minute at one, two and four workers, on a scripted model that takes a second to answer.

Each run plans, edits, passes the gate and a review, and opens a pull request on Gitea: four model calls. The servers,
the workers and the model share this machine, so the share of its processor that is busy tells what the limit is.
"""

import os
import time
from collections import Counter
from pathlib import Path

from pawlwork.engine.summaries import list_runs
from pawlwork.home import state_folder

from helpers.installs import NEEDS_INSTALLS
from helpers.project import CHECK

pytestmark = NEEDS_INSTALLS
RUNS_A_WORKER = 6


def busy_seconds() -> float:
    user, nice, system = map(int, Path("/proc/stat").read_text().split()[1:4])
    return (user + nice + system) / os.sysconf("SC_CLK_TCK")


def seconds_of(pid: int) -> Counter[str]:
    fields = [int(ticks) / os.sysconf("SC_CLK_TCK") for ticks in Path(f"/proc/{pid}/stat").read_text().split()[13:17]]
    return Counter(own=sum(fields[:2]), children=sum(fields[2:]))


def slowly(answer):
    return lambda seen: time.sleep(1) or (answer(seen) if callable(answer) else answer)


def test_throughput(cluster, gitea, project, model, monkeypatch, figure):
    monkeypatch.setenv(gitea.variable, gitea.token)
    monkeypatch.delenv("PAWL_LEASE")
    model.planner, model.editor, model.reviewer = map(slowly, (model.planner, model.editor, model.reviewer))
    project.host_on(gitea)
    workers, first, rows = [], 0.0, []

    def spent() -> Counter[str]:
        theirs = sum((seconds_of(worker.pid) for worker in workers), Counter())
        return theirs + Counter(all=busy_seconds(), gitea=seconds_of(gitea.pid).total())

    for count in (1, 2, 4):
        workers += [cluster.worker("--slots=1") for _ in range(count - len(workers))]
        project.write({"tasks.txt": "Make add add\n" * (runs := RUNS_A_WORKER * count)})
        before, started = spent(), time.monotonic()
        project.pawl("run", "--yes", "--check", CHECK, "--cluster", "--tasks=tasks.txt", "--wait", *model.flags)
        took, used = time.monotonic() - started, spent() - before
        assert all(run["status"] == "delivered" and run["pull_request"] for run in list_runs(state_folder()))
        first = first or runs / took
        shares = [f"{used[name] / runs:.1f} s" for name in ("own", "children", "gitea", "all")]
        busy = f"{used['all'] / took / os.cpu_count():.0%}"
        rows.append([count, f"{runs / took * 60:.1f}", f"{runs / took / first:.2f}", busy, *shares])
    parts = ["Processor a run: the worker", "Its git and checks", "Gitea", "All"]
    figure(["Workers", "Runs a minute", "Ratio", "Processor busy", *parts], *rows)
