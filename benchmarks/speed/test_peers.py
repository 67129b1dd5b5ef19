"""One scripted repair, from start to finish, by Pawlwork and by its peers."""

import json
import os
import statistics
import subprocess
import sys
import time
from pathlib import Path

from helpers.installs import INSTALLS, NEEDS_INSTALLS
from helpers.peers import KNOWN_MODEL, litellm_variables, opencode_variables
from helpers.project import BUGGY, CHECK_SCRIPT, FIXED, FIXING
from helpers.scripted import FIX, Say, call, shell, steps
from helpers.suites import GOOD_SOURCE, SOURCE, SUITE, UNITTEST

pytestmark = NEEDS_INSTALLS
PAWL, TASK, CHECK, TURNS = Path(sys.executable).with_name("pawl"), "Make add add", "sleep 1 && python3 -S check.py", 5


def contenders(model):
    """The command, its variables, and its model's script: read the file, edit it, run the check, and finish."""

    def bash(command):
        return call("bash", command=command, description="A step")

    edit = call("edit", filePath="calc.py", oldString="a - b", newString="a + b")
    opening = steps(call("read", filePath="calc.py"), edit, bash(CHECK))
    (Path.home() / ".aider.model.metadata.json").write_text(json.dumps({"openai/m": KNOWN_MODEL}))
    quiet = "--no-analytics --no-check-update --no-auto-commits --no-gitignore --no-show-release-notes --yes-always"
    mini = {"MSWEA_CONFIGURED": "1", "MSWEA_COST_TRACKING": "ignore_errors", "MSWEA_MODEL_NAME": "openai/m"}
    return {
        "Pawlwork": ([PAWL, "goal", TASK, "--check", CHECK, *model.flags], {}, None),
        "mini-swe-agent": (
            [f"{INSTALLS}/mini/bin/mini", "--agent-class", "default", "--task", TASK, "-o", Path.home() / "run.json"],
            litellm_variables(model) | mini,
            steps(*map(bash, ["cat calc.py", FIXING, CHECK, "echo COMPLETE_TASK_AND_SUBMIT_FINAL_OUTPUT"])),
        ),
        "aider": (
            [f"{INSTALLS}/aider/bin/aider", *quiet.split(), "--auto-test", "--test-cmd", CHECK, "-m", TASK, "calc.py"],
            litellm_variables(model) | {"AIDER_MODEL": "openai/m"},
            Say(f"calc.py\n```\n{FIXED}```\n"),
        ),
        "opencode": (
            [f"{INSTALLS}/opencode/node_modules/opencode-linux-x64/bin/opencode", "run", TASK],
            opencode_variables(model) | {"PATH": f"{INSTALLS}/ripgrep/bin:{os.environ['PATH']}"},
            lambda seen: opening(seen) if seen.tools else Say("A title"),
        ),
    }


def timed(command, folder, variables):
    """Seconds, the processor's seconds, and the megabytes of its largest process."""
    started, streams = time.perf_counter(), dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.DEVNULL)
    process = subprocess.Popen(command, cwd=folder, env=os.environ | variables | {"PWD": str(folder)}, **streams)
    _, _, usage = os.wait4(process.pid, 0)
    process.poll()
    return time.perf_counter() - started, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024


def common(one, other):
    return len(os.path.commonprefix([one, other]))  # noqa: RUF071 - these are no paths.


def sent(requests):
    """Tokens at four characters each, and the share of them that repeats the start of an earlier request."""
    texts = [json.dumps(seen.body.get("tools", [])) + json.dumps(seen.body["messages"])[:-1] for seen in requests]
    shared = [max((common(text, earlier) for earlier in texts[:n]), default=0) for n, text in enumerate(texts)]
    return sum(map(len, texts)) / 4, sum(shared) / sum(map(len, texts))


def test_peers(new_project, model, figure, monkeypatch):
    monkeypatch.delenv("PAWL_RERUNS")
    model.editor = steps(call("read_file", path="calc.py"), FIX, shell(CHECK))
    everyone = contenders(model)
    results = {name: [] for name in everyone}
    for turn in range(TURNS + 1):
        for name, (command, variables, model.outsider) in everyone.items():
            project = new_project(f"{name}-{turn}").commit({"calc.py": BUGGY, "check.py": CHECK_SCRIPT})
            model.requests.clear()
            seconds, processor, memory = timed(command, project.root, variables)
            checks = 1
            if name == "Pawlwork":
                assert project.delivered(project.pawl("status", "last"), "calc.py") == FIXED
                # A check that ran beside the editor's own took no time of its own.
                checks += sum(event["kind"] == "check" and event["took"] > 1 for event in project.events("run.timed"))
                project.git("merge", project.pawl("status", "last").json["branch"])
            assert (project.root / "calc.py").read_text() == FIXED, name
            inside = checks * timed(["sh", "-c", CHECK], project.root, {})[0]
            if turn:  # The first fills caches.
                costs = seconds - inside, seconds, processor, memory, len(model.requests)
                results[name].append((*costs, *sent(model.requests)))
    medians = {name: list(map(statistics.median, zip(*rows, strict=True))) for name, rows in results.items()}
    own, *peers = medians.values()
    ratios = [f"**{own[n] / min(peer[n] for peer in peers):.2f}**" for n in range(6)]
    rows = []
    for name, (*times, memory, count, tokens, share) in medians.items():
        cells = [f"{seconds:.1f} s" for seconds in times]
        rows.append([name, *cells, f"{memory:.0f} MB", count, f"{tokens:,.0f}", f"{share:.0%}"])
    header = ["", "Without checks", "In all", "Processor", "Memory", "Requests", "Tokens sent", "Stable prefix"]
    figure(header, *rows, ["Pawlwork over the best peer", *ratios[:4], "", ratios[5], ""])


def test_one_line(new_project, model, figure, monkeypatch):
    """The floor is what any such program needs: to import a model's client, and to run the check before and after."""
    monkeypatch.delenv("PAWL_RERUNS")
    check = f"sleep 0.2 && {UNITTEST}"
    floor = ["sh", "-c", f"{sys.executable} -c 'import pydantic_ai.models.openai'; {check}; {check}"]
    results = []
    for turn in range(TURNS + 1):
        project = new_project(f"project-{turn}").commit({"calc.py": SOURCE, "test_calc.py": SUITE})
        started = time.perf_counter()
        command = [PAWL, "goal", TASK, "--check", check, *model.flags]
        with subprocess.Popen(command, cwd=project.root, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE) as process:
            process.stderr.readline()
            first_line = time.perf_counter() - started
            process.stderr.read()
        results.append((first_line, time.perf_counter() - started, timed(floor, project.root, {})[0]))
        assert project.delivered(project.pawl("status", "last"), "calc.py") == GOOD_SOURCE
    first_line, whole, least = map(statistics.median, zip(*results[1:], strict=True))
    cells = [f"{seconds:.1f} s" for seconds in (first_line, whole, least)]
    figure(["To the first line", "In all", "The floor", "Ratio"], [*cells, f"**{whole / least:.2f}**"])


def test_prefix(project, model, figure):
    def editor(seen):
        step = len(model.requests)
        return shell(f"seq {step}000 {step}150 | tee n.txt") if step <= 50 else Say("Done.")

    rows, model.editor = [], editor
    for window in (200_000, 16_000):
        model.requests.clear()
        project.goal(f"--context-window={window}", "--max-rounds=1", *model.flags)
        assert len(model.requests) == 51
        rows.append([f"{window:,}", len(project.events("agent.folded")), f"{sent(model.requests)[1]:.0%}"])
    figure(["Window, in tokens", "Times folded", "Stable prefix"], *rows)
