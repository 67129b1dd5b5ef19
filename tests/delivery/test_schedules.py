import json
import signal

import pytest

from helpers.project import CHECK, FIXED, FIXING, eventually


def schedule(project, agent, *flags):
    given = ["--check", CHECK, f"--agent=cmd:{agent}", "--no-review", "--every=0.2s", "--json"]
    return project.start("goal", "Make add add", *given, *flags)


@pytest.mark.slow
def test_a_schedule_opens_no_second_pull_request_and_goes_on_from_the_merge(project, forge):
    hosted = project.host_on(forge)
    first = schedule(project, FIXING, "--pr")
    eventually(lambda: "is still open" in first.err)
    assert "on a schedule already" in schedule(project, FIXING).wait().json["error"]
    assert first.kill(signal.SIGTERM).outcome == (0, "delivered", None)

    second = schedule(project, FIXING, "--pr")
    eventually(lambda: "is still open" in second.err)
    hosted.merge(1)
    eventually(lambda: "no_change" in second.err)
    second.kill(signal.SIGINT)
    runs = project.pawl("runs").json
    assert len(hosted.pulls()) == 1 and runs[-2]["base"] == hosted.tip("main") and runs[-2]["reason"] == "no_change"


@pytest.mark.slow
def test_work_that_a_person_turned_down_is_not_offered_again(project, github):
    hosted = project.host_on(github)
    running = schedule(project, FIXING, "--pr")
    eventually(lambda: "is still open" in running.err)
    hosted.close(1)
    eventually(lambda: "was not merged" in running.err)
    assert len(project.pawl("runs").json) == 1


@pytest.mark.slow
def test_without_a_forge_it_runs_again_once_the_checkout_has_moved(project):
    running = schedule(project, FIXING)
    eventually(lambda: "for the same commit" in running.err)
    project.commit({"calc.py": FIXED})
    eventually(lambda: "no_change" in running.err)


@pytest.mark.slow
def test_runs_do_not_overlap_and_a_schedule_that_only_fails_ends(project):
    ended = schedule(project, "sleep 0.3", "--max-failures=2", "--max-rounds=1").wait()
    later, earlier = project.pawl("runs").json
    assert (
        ended.code == 1 and "were not delivered" in ended.err and later["created_at"] > earlier["transitions"][-1]["at"]
    )
    assert "Bad value 'soon' for --every" in project.goal("--every=soon").err


@pytest.mark.slow
def test_notify_is_told_of_each_wait_and_each_end_once(project, model, tmp_path):
    log = tmp_path / "told"
    project.write({"pawl.toml": f"notify = 'echo $PAWL_STATUS $PAWL_REASON >> {log}; cat > {log}.json'"})
    project.pawl("run", "Add $(touch injected)", "--check", CHECK, *model.flags)
    project.pawl("resume", "last")
    project.pawl("stop", "last")
    project.pawl("resume", "last")
    run = project.pawl("approve", "last")
    assert log.read_text().splitlines() == [
        "waiting approval",
        "stopped stop_requested",
        "waiting approval",
        "delivered",
    ]
    assert json.loads(log.with_suffix(".json").read_text()) == run.json and not (project.root / "injected").exists()
    failing = project.with_agent(FIXING, "--notify=echo no route; false")
    assert failing.code == 0 and "The notify command failed (exit status 1): no route" in failing.err


@pytest.mark.slow
def test_work_that_could_not_be_pushed_is_not_done_again_from_the_remotes_tip(project, github):
    project.push_as_a_colleague(hosted := project.host_on(github), "main", {"news": ""})
    hosted.git("config", "receive.maxInputSize", "1")
    running = schedule(project, FIXING, "--pr")
    eventually(lambda: "is skipped" in running.err or running.err.count("The next turn") > 1)
    assert "for the same commit" in running.err and len(project.pawl("runs").json) == 1
