"""The Python API, where it must do as the command line does."""

from pathlib import Path

import pytest

from pawlwork import api
from pawlwork.home import run_folder, state_folder

from helpers.project import CHECK, FIXED, FIXING
from helpers.scripted import FIX, Say, by_round, together, write


@pytest.fixture
def ask(model):
    model.editor = lambda seen: Say(f"Answer {len(model.requests)}")

    async def consult(run, prompt, **settings):
        return await api.consult(run, "writer", prompt, model="scripted", base_url=model.url, **settings)

    return consult


def workflow_of(phase):
    return api.Workflow("own", api.RunState, lambda run: run, {"only": api.Phase(phase)})


@pytest.mark.slow
async def test_fault_d17_each_consult_is_its_own_and_a_resume_repeats_none(ask, model):
    heard = []

    async def phase(run):
        heard.append([await ask(run, prompt) for prompt in ("One", "Two", "One", f"Pass {len(heard)}")])
        return api.End("delivered") if len(heard) == 2 else api.Wait("decision", "approval", "Well?")

    workflow = workflow_of(phase)
    waiting = await api.start(api.Launch("own", "Ask"), workflow)
    assert (await api.decide(waiting.id, "approve", "", workflow)).status == "delivered"
    first_three = ["Answer 1", "Answer 2", "Answer 3"]
    assert heard == [[*first_three, "Answer 4"], [*first_three, "Answer 5"]]


async def test_fault_d15_the_limits_of_an_own_workflow_hold_or_are_refused(ask, model):
    async def phase(run):
        return api.End("delivered", message=await ask(run, "One"))

    workflow = workflow_of(phase)
    unpriced = await api.start(api.Launch("own", "Ask", limits=api.Limits(max_cost=1)), workflow)
    assert "max_cost cannot hold" in unpriced.message and not model.requests
    assert (await api.resume(unpriced.id, workflow, max_cost="none", max_tokens=10)).reason == "max_tokens"
    assert (await api.resume(unpriced.id, workflow, max_tokens=10_000)).status == "delivered"
    misplaced = workflow_of(lambda run: ask(run, "One", max_tokens=10))
    assert "a limit of the whole run" in (await api.start(api.Launch("own", "Ask"), misplaced)).message


@pytest.mark.slow
async def test_fault_d17_edits_of_an_open_shell_are_checked_before_a_decision(project, model, tmp_path, monkeypatch):
    model.editor = by_round(together(FIX, write("unplanned.py", "x = 1\n")))
    waiting = project.run("--yes", "--max-rounds=1", *model.flags).json
    project.write({tmp_path / "shell": "#!/bin/sh\nrm unplanned.py; echo '# Mine.' >> calc.py; kill -9 $PPID\n"})
    monkeypatch.setenv("SHELL", str(tmp_path / "shell"))
    project.pawl("open", "last")  # As when the terminal is closed on the shell.
    assert (run_folder(state_folder(), waiting["id"]) / "visit").exists()
    with pytest.raises(api.PawlError, match="not checked yet"):
        await api.decide(waiting["id"], "approve")
    done = await api.resume(waiting["id"])
    assert project.git("show", f"{done.branch}:calc.py") == f"{FIXED}# Mine.\n"


@pytest.mark.slow
async def test_fault_d17_a_resume_lifts_a_checkpoint_and_runs_new_checks(project):
    settings = {"checks": [CHECK], "agent": f"cmd:{FIXING}", "review": False, "checkpoint_only": True, "max_rounds": 1}
    patch = await api.run("Make add add", project.root, plan=False, **settings)
    assert Path(patch.json["patch"]).exists() and not patch.json["commit"]
    assert (await api.resume(patch.id, checkpoint_only=False)).json["commit"]
    other = await api.run("Make add add", project.root, plan=False, **settings)
    stricter = await api.resume(other.id, checkpoint_only=False, checks=[CHECK, "false"])
    assert (stricter.status, stricter.json["commit"]) == ("failed", None)
