"""What grows with a long run, or with a large repository."""

import asyncio
import statistics
import subprocess
import sys
import time
from contextlib import asynccontextmanager, closing, suppress
from pathlib import Path

from pawlwork.agent.loop import BuiltinAgent
from pawlwork.config.loader import load_settings
from pawlwork.engine.engine import Engine
from pawlwork.engine.journal import Journal
from pawlwork.engine.run import RunObserver
from pawlwork.home import state_folder
from pawlwork.models.messages import ModelReply, ToolCall
from pawlwork.models.model import ModelSpec
from pawlwork.workflows.catalogue import WORKFLOWS
from pawlwork.workflows.delivery.events import RoundStarted
from pawlwork.workflows.delivery.job import DeliveryJob
from pawlwork.workflows.delivery.launch import RunRequest, build_launch
from pawlwork.workflows.delivery.rounds import editor as roles
from pawlwork.workspace.git.repository import Repository

from helpers.project import CHECK, eventually

PAWL = Path(sys.executable).with_name("pawl")


class ScriptedInProcess:
    """It edits and reads by turns. No history is sent anywhere, so the time between two calls is Pawlwork's own."""

    spec, context_window, has_tools, pricing = ModelSpec(None, "scripted"), 1_000_000, True, None

    def __init__(self, steps):
        self._steps, self.called_at = steps, []

    async def reply(self, request, on_text):
        self.called_at.append(time.perf_counter())
        if (step := len(self.called_at)) > self._steps:
            raise asyncio.CancelledError
        edit = ToolCall.from_arguments("write_file", {"path": "notes.py", "content": f"step = {step}\n" * 20})
        return ModelReply(parts=[edit if step % 2 else ToolCall.from_arguments("read_file", {"path": "notes.py"})])


@asynccontextmanager
async def first_round(project, model):
    flags = {"checks": CHECK, "model": "scripted", "base_url": model.url, "max_steps": 10**6, "max_tokens": "none"}
    launch = build_launch(RunRequest("goal", "Make add add"), Repository.find(project.root), load_settings(None, flags))
    with closing(Journal(state_folder())) as journal:
        async with (engine := Engine(journal, WORKFLOWS, RunObserver())).start(launch) as run:
            await engine.advance(run, job := DeliveryJob(run))
            await run.record(RoundStarted(number=1))
            yield job


async def cut_off_after(steps, project, model):
    async with first_round(project, model) as job:
        with suppress(asyncio.CancelledError):
            await BuiltinAgent(job.run, editor := ScriptedInProcess(steps)).perform(roles.editor_role(job), "edit")
        assert len(editor.called_at) > steps
        return job.state, editor.called_at


async def test_steps(project, model, figure):
    _, moments = await cut_off_after(1010, project, model)
    early, late = (
        statistics.median((moments[n + 2] - moments[n]) / 2 for n in range(at - 8, at + 8)) for at in (10, 1000)
    )
    figure(
        ["Step 10", "Step 1,000", "Ratio"],
        [f"{early * 1000:.1f} ms", f"{late * 1000:.1f} ms", f"**{late / early:.2f}**"],
    )


async def test_resume(project, model, figure):
    def until_the_first_request(run):
        model.requests.clear()
        started = time.perf_counter()
        with subprocess.Popen([PAWL, "resume", run.id], stderr=subprocess.DEVNULL) as process:
            eventually(lambda: model.requests)
            process.kill()
            return time.perf_counter() - started

    model.editor = model.hang
    runs = [(await cut_off_after(steps, project, model))[0] for steps in (18, 2000)]
    short, long = map(statistics.median, zip(*(map(until_the_first_request, runs) for _ in range(5)), strict=True))
    figure(
        [*(f"{run.length:,} events" for run in runs), "Ratio"],
        [f"{short:.2f} s", f"{long:.2f} s", f"**{long / short:.2f}**"],
    )


async def test_snapshot(project, model, figure):
    project.commit({f"package{n // 100}/module{n}.py": f"value = {n}\n" for n in range(50_000)})
    async with first_round(project, model) as job:
        bench, pairs = job.open_workspace(), []
        for turn in range(12):
            time.sleep(1)  # Git reads a file whole if it has the index's own second.
            for folder in (project.root, job.worktree.path):
                (folder / "calc.py").write_text(f"turn = {turn}\n")
                (folder / f"new{turn}.py").touch()
            started = time.perf_counter()
            project.git("status")
            between = time.perf_counter()
            bench.snapshot_round()
            pairs.append((between - started, time.perf_counter() - between))
    status, snapshot = map(statistics.median, zip(*pairs[2:], strict=True))
    figure(
        ["`git status`", "A round's snapshot", "Ratio"],
        [f"{status:.2f} s", f"{snapshot:.2f} s", f"**{snapshot / status:.2f}**"],
    )


def test_startup(project, figure):
    def seconds(command):
        started = time.perf_counter()
        subprocess.run(command, cwd=project.root, check=True, capture_output=True)
        return time.perf_counter() - started

    project.with_agent("true", "--max-rounds=1")
    commands = {
        'python -c "import pydantic"': [sys.executable, "-c", "import pydantic"],
        "pawl --help": [PAWL, "--help"],
        "pawl status last": [PAWL, "status", "last"],
    }
    turns = [list(map(seconds, commands.values())) for _ in range(30)]  # So that a busy moment weighs on all.
    medians = dict(zip(commands, map(statistics.median, zip(*turns, strict=True)), strict=True))
    least = next(iter(medians.values()))
    figure(
        ["Command", "Time", "Ratio"],
        *([f"`{c}`", f"{t * 1000:.0f} ms", f"{t / least:.2f}"] for c, t in medians.items()),
    )
