"""Many runs, while workers are killed and paused and each server is killed and started again."""

import os
import random
import signal
import time
from collections import Counter

import pytest

from pawlwork.engine.summaries import list_runs
from pawlwork.home import state_folder

from helpers.installs import NEEDS_INSTALLS
from helpers.project import CHECK, FIXED
from helpers.scripted import FIX, Say, plan, review, shell, steps

pytestmark = [*NEEDS_INSTALLS, pytest.mark.xdist_group("cluster"), pytest.mark.timeout(1800)]
MAX_COST = 0.10


@pytest.mark.parametrize(("count", "fault_count"), [(6, 1), (100, 5)])
def test_every_run_ends_with_one_pull_request_within_its_budget(
    count, fault_count, cluster, postgres, temporal, gitea, project, model, monkeypatch
):
    for name, value in {gitea.variable: gitea.token, "PAWL_INPUT_PRICE": "1", "PAWL_OUTPUT_PRICE": "1"}.items():
        monkeypatch.setenv(name, value)
    monkeypatch.setenv("PAWL_LEASE", "8")
    billed = Counter()

    def billing(script):
        def answer(seen):
            billed[seen.prompt.partition("Task ")[2][:3]] += 0.001
            return Say("Done.", script(seen).calls, usage=(900, 100))

        return answer

    model.planner, model.reviewer = billing(lambda seen: plan()), billing(lambda seen: review())
    model.editor = billing(steps(FIX, shell("sleep 0.5")))
    hosted, chance = project.host_on(gitea), random.Random(count)
    project.write({"tasks.txt": "\n".join(f"Task {number:03}" for number in range(count))})
    workers = [cluster.worker("--slots=2") for _ in range(3)]
    caps = f"--max-cost={MAX_COST}", f"--total-cost={count * MAX_COST}", "--parallel=6"
    project.pawl("run", "--yes", "--check", CHECK, "--cluster", "--tasks=tasks.txt", *caps, *model.flags)

    def busy_worker():
        holders = " ".join(run["holder"] or "" for run in list_runs(state_folder()))
        return chance.choice([worker for worker in workers if f"process {worker.pid} " in holders] or workers)

    def kill():
        workers.remove(victim := busy_worker())
        victim.kill()
        workers.append(cluster.worker("--slots=2"))

    def pause():
        os.kill(pid := busy_worker().pid, signal.SIGSTOP)
        time.sleep(12)
        os.kill(pid, signal.SIGCONT)

    faults = [kill, pause] * fault_count + [
        lambda server=server: server.restart(2) for server in (postgres, temporal, gitea)
    ]
    chance.shuffle(faults)
    for number, fault in enumerate(faults):  # Spread over the work, of which there are five calls a run.
        while len(model.requests) < 1 + 4 * count * number // len(faults):
            time.sleep(0.05)
        fault()
    while any(run["status"] == "running" for run in list_runs(state_folder())):
        time.sleep(1)

    runs = list_runs(state_folder())
    assert Counter((run["status"], run["why_local"]) for run in runs) == {("delivered", None): count}
    assert sorted(pull["head"] for pull in hosted.pulls()) == sorted(run["branch"] for run in runs)
    project.git("fetch", "-q", hosted.authenticated_url, "refs/heads/pawl/*:refs/heads/pawl/*")
    for run in runs:
        assert project.git("show", f"{run['branch']}:calc.py") == FIXED
        counted = run["usage"]["cost"] + (run["usage"]["reserved"]["cost"] or 0)
        assert billed[run["title"][-3:]] + 1e-9 >= 0.005 and billed[run["title"][-3:]] - 1e-9 <= counted <= MAX_COST
    print(f"{len(model.requests)} model calls, {cluster.logs.count('tried again')} phases tried again")
