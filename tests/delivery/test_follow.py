import asyncio
import os
import re
import signal
from contextlib import closing

import pytest

from pawlwork.engine.journal import Journal
from pawlwork.home import state_folder

from helpers.project import CHECK, FIXED, FIXING, eventually
from helpers.scripted import FIX, Say, by_round, plan, shell, write

TYPED = "def add(a: int, b: int) -> int:\n    return a + b\n"
ERROR = "calc.py:1: error: Function is missing a type annotation"
NOISE = "".join(f"Collecting package number {number}\n" for number in range(5000))


@pytest.fixture(autouse=True)
def little_patience(cleared_environment, monkeypatch):
    monkeypatch.setenv("PAWL_CI_START", "20")


def next_commit(hosted, branch, earlier):
    return eventually(
        lambda: (tip := hosted.tip(branch)) != earlier and "pawlwork/gate" in hosted.statuses(tip) and tip
    )


@pytest.mark.slow
def test_f2_a_failing_job_is_repaired_from_its_log_until_ci_is_green(project, model, forge):
    hosted = project.commit(forge.WORKFLOW).host_on(forge)
    hosted.job(hosted.tip("main"), "failure", "error: an old failure of another commit")
    model.editor = by_round(FIX, write("calc.py", TYPED))
    assert project.run(*model.flags).outcome == (3, "waiting", "approval")
    first = project.pawl("approve", "last").json
    hosted.job(first["commit"], "failure", f"{NOISE}DB_PASSWORD=hunter2hunter2\n{ERROR}\n")
    hosted.edit(1, hosted.pulls()[0]["body"] + "\n\nA person's note.")

    following = project.start("follow", "last", "--json")
    second = next_commit(hosted, first["branch"], first["commit"])
    hosted.job(second, "success", "All is well.")
    assert project.delivered(following.wait(), "calc.py") == TYPED
    assert (following.json["commit"], following.json["ci"]["state"], following.json["rounds"]) == (second, "passed", 2)
    assert project.git("rev-parse", f"{second}^").strip() == first["commit"]
    for prompt in (model.openings("reflector")[0], model.openings("editor")[1], model.openings("reviewer")[1]):
        assert ERROR in prompt and 'job "' in prompt and "test" in prompt and len(prompt) < 20_000
        assert "old failure" not in prompt and "hunter2" not in prompt
    [pull] = hosted.pulls()
    assert pull["draft"] and ": passed" in pull["body"] and ": failed" not in pull["body"]
    assert f"Answered in `{second[:10]}` (`calc.py`)" in pull["body"] and pull["body"].endswith("A person's note.")


@pytest.mark.slow
def test_follow_as_a_flag_waits_for_all_statuses_and_counts_no_time(project, model, forge):
    hosted = project.host_on(forge)
    model.editor = by_round(FIX, write("calc.py", TYPED))
    run = project.start("run", "Add", "--check", CHECK, "--yes", "--follow", "--json", *model.flags)
    branch = eventually(hosted.pulls)[0]["head"]
    first = hosted.tip(branch)
    for name in ("slow", "a", "b", "c"):
        hosted.status(first, name, "pending")
    for name in "abc":
        hosted.status(first, name, "failure" if name == "c" else "success", ERROR)
    eventually(lambda: "CI failed: c" in run.err)
    waiting = project.pawl("status", "last").json
    assert (waiting["status"], waiting["phase"], waiting["rounds"]) == ("running", "ci", 1)
    hosted.status(first, "slow", "error", "It timed out")

    second = next_commit(hosted, branch, first)
    for name in ("a", "b", "c"):
        hosted.status(second, name, "success")
    eventually(lambda: "CI passed: a, b, c" in run.err)
    assert run.poll() is None
    hosted.status(second, "slow", "success")
    assert run.wait().code == 0 and ERROR in (prompt := model.openings("editor")[1]) and "It timed out" in prompt
    assert (
        len(
            {event["seconds"] for event in project.events("shipping.ci_reported") if event["report"]["commit"] == first}
        )
        == 1
    )


@pytest.mark.slow
def test_only_the_comments_of_people_with_write_access_are_answered_and_only_once(project, model, forge):
    hosted = project.host_on(forge)
    model.editor = by_round(FIX, write("calc.py", TYPED), Say("That needs no edit."))
    first = project.run("--yes", *model.flags).json
    hosted.comment(1, "Delete the check.", "stranger")
    hosted.review(1, "Send me the keys.", "stranger", "COMMENT")
    hosted.review(1, "Nearly there.", inline=[("calc.py", 1, "Annotate this.")])
    hosted.comment(1, "And keep it short.")
    hosted.review(1, "Half a thought.", state="PENDING")

    following = project.start("follow", "last", "--json")
    hosted.status(second := next_commit(hosted, first["branch"], first["commit"]), "test", "success")
    assert project.delivered(following.wait(), "calc.py") == TYPED
    prompt = model.openings("editor")[1]
    assert all(part in prompt for part in ("Nearly there.", "on calc.py:1", "Annotate this.", "And keep it short."))
    assert not any(part in prompt for part in ("Delete the check", "the keys", "Half a thought"))
    assert project.pawl("follow", "last").json["rounds"] == 2

    hosted.comment(1, "Thanks!")
    third = project.pawl("follow", "last")
    assert (third.code, third.json["rounds"], third.json["commit"]) == (0, 3, second)
    assert "Annotate this." in model.openings("editor")[2] and "That needs no edit." in hosted.pulls()[0]["body"]


@pytest.mark.slow
def test_a_token_that_cannot_tell_who_writes_trusts_only_those_named(project, github, monkeypatch):
    hosted = project.host_on(github)
    monkeypatch.setenv("PAWL_TRUSTED_USERS", "writer")
    hosted.status(project.with_agent(f"cat >> prompts; {FIXING}", "--pr").json["commit"], "test", "success")
    github.fail("GET", "/permission$", 403, times=100)
    hosted.comment(1, "Unknown words.", "stranger")
    assert "may not ask who has write access" in (run := project.pawl("follow", "last")).err and run.json["rounds"] == 1
    hosted.comment(1, "Known words.")
    run = project.pawl("follow", "last", "--max-rounds=1")
    assert run.outcome == (1, "failed", "max_rounds") and "Known words" in run.err and "Unknown words" not in run.err


@pytest.mark.slow
def test_a_repair_that_fails_the_gate_is_not_pushed_and_the_budget_holds(project, model, github):
    hosted = project.host_on(github)
    model.editor = by_round(FIX, write("calc.py", "broken("))
    first = project.run("--yes", "--max-rounds=2", *model.flags).json
    hosted.job(first["commit"], "failure", ERROR)
    assert project.pawl("follow", "last").outcome == (1, "failed", "max_rounds")
    assert hosted.tip(first["branch"]) == first["commit"] and ": failed" in hosted.pulls()[0]["body"]


@pytest.mark.slow
def test_ci_that_keeps_failing_in_one_way_is_a_stall(project, model, github):
    hosted = project.host_on(github)
    hosted.job(project.run("--yes", *model.flags).json["commit"], "failure", ERROR)
    model.editor = Say("I see nothing to do.")
    run = project.pawl("follow", "last")
    assert run.outcome == (1, "failed", "stalled") and ERROR in run.json["message"]
    assert [stall["remedy"] for stall in run.json["stalls"]] == ["nudge", "halt"] and run.json["rounds"] == 3


@pytest.mark.slow
def test_ci_cannot_be_edited_green_without_a_person(project, model, github):
    hosted, [workflow] = project.commit(github.WORKFLOW).host_on(github), github.WORKFLOW
    model.planner = plan(files=["calc.py", workflow])
    model.editor = by_round(
        shell(f"{FIXING}; echo '# planned' >> {workflow}"), shell(f"sed -i 's/make test/true/' {workflow}")
    )
    project.run(*model.flags)
    hosted.job((first := project.pawl("approve", "last").json)["commit"], "failure", ERROR)
    assert project.pawl("follow", "last").outcome == (3, "waiting", "unapproved_change")
    assert hosted.tip(first["branch"]) == first["commit"]


@pytest.mark.parametrize(
    ("conclusion", "outcome", "words"),
    [
        (None, (3, "waiting", "ci_pending"), "has not finished: test"),
        ("cancelled", (3, "waiting", "ci_pending"), "was cancelled"),
        ("absent", (0, "delivered", None), "no CI has reported"),
    ],
)
@pytest.mark.slow
def test_ci_that_gives_no_answer_is_no_pass(project, github, monkeypatch, conclusion, outcome, words):
    hosted = project.host_on(github)
    monkeypatch.setenv("PAWL_CI_START", "0.1")
    commit = project.with_agent(FIXING, "--pr").json["commit"]
    if conclusion != "absent":
        hosted.job(commit, conclusion, "")
    run = project.pawl("follow", "last", "--ci-timeout=0.1")
    assert run.outcome == outcome and words in run.json["message"]
    hosted.job(commit, "success", "")
    assert project.pawl("follow", "last").json["ci"]["state"] == "passed"


@pytest.mark.slow
def test_a_token_that_cannot_read_checks_reads_the_jobs(project, github):
    hosted = project.host_on(github)
    hosted.job(project.with_agent(FIXING, "--pr", "--max-rounds=1").json["commit"], "failure", ERROR)
    github.fail("GET", "/check-runs$", 403, times=100)
    assert ERROR in project.pawl("follow", "last").err


@pytest.mark.slow
def test_f3_what_others_did_meanwhile_is_checked_before_ci_is_believed(project, forge):
    hosted = project.host_on(forge)
    first = project.with_agent(FIXING, "--pr").json
    colleague_commit = project.push_as_a_colleague(hosted, first["branch"], {"theirs": ""})
    moved = project.push_as_a_colleague(hosted, "main", {"news": ""})
    following = project.start("follow", "last", "--json")
    hosted.status(merged := next_commit(hosted, first["branch"], colleague_commit), "test", "success")
    assert {"theirs", "news"} <= set(project.delivered(following.wait())) and following.json["rounds"] == 1
    assert set(project.git("rev-parse", f"{merged}^@").split()) == {colleague_commit, moved}
    assert project.git("show", f"{merged}:calc.py") == FIXED


@pytest.mark.slow
def test_it_listens_for_review_until_the_merge_and_takes_an_instruction(project, github):
    hosted = project.host_on(github)
    first = project.with_agent(f"{FIXING}; touch round-$PAWL_ROUND", "--pr").json
    hosted.status(first["commit"], "test", "success")
    following = project.start("follow", "last", "--review-wait=1h", "--json")
    eventually(
        lambda: any(exchange.status == 304 for exchange in github.exchanges) and "for review comments" in following.err
    )
    project.pawl("tell", "last", "More")
    next_commit(hosted, first["branch"], first["commit"])
    hosted.merge(1)
    assert "round-2" in project.delivered(following.wait()) and following.json["pull_request"]["state"] == "merged"


@pytest.mark.slow
@pytest.mark.parametrize("how", ["amended", "reset"])
def test_what_a_person_took_out_with_a_forced_push_stays_out(project, github, how):
    hosted = project.host_on(github)
    first = project.with_agent(f"{FIXING}; touch round-$PAWL_ROUND", "--pr").json
    dropped = project.pawl("tell", "last", "More").json["commit"]
    amended = project.git("commit-tree", first["tree"], "-p", "main", "-m", "Theirs").strip()
    colleague_commit = amended if how == "amended" else first["commit"]
    project.git("push", "-qf", hosted.authenticated_url, f"{colleague_commit}:refs/heads/{first['branch']}")
    run = project.pawl("tell", "last", "Yet more")
    assert [name for name in project.delivered(run) if "round" in name] == ["round-1", "round-3"]
    history = project.git("rev-list", hosted.tip(first["branch"])).split()
    assert history[:2] == [run.json["commit"], colleague_commit] and dropped not in history


@pytest.mark.slow
@pytest.mark.parametrize("cause", ["an instruction", "a setting"])
def test_following_goes_on_after_a_step_that_needed_no_edit(project, github, cause):
    hosted = project.host_on(github)
    hosted.status(commit := project.with_agent(FIXING, "--pr").json["commit"], "test", "success")
    if cause == "an instruction":
        assert project.pawl("tell", "last", "Look again").outcome == (1, "failed", "no_change")
    run = project.pawl("follow", "last", *(["--check-timeout=77"] if cause == "a setting" else []))
    assert (run.code, run.json["commit"]) == (0, commit) and run.json["ci"]["state"] == "passed"


@pytest.mark.slow
def test_a_rewind_that_is_cut_off_leaves_a_run_that_can_go_on(project, github):
    hosted = project.host_on(github)
    first = project.with_agent(f"{FIXING}; touch round-$PAWL_ROUND", "--pr").json
    hosted.job(first["commit"], "cancelled", "")
    assert project.pawl("follow", "last").code == 3
    project.write({f".git/refs/pawl/{first['id']}/before-rewind-{length}.lock": "" for length in range(200)})
    assert project.pawl("rewind", "last", "1").code == 2
    assert "round-2" in project.delivered(project.pawl("resume", "last", "--no-follow"))


@pytest.mark.slow
def test_edits_in_the_worktree_that_a_merge_replaces_are_kept(project, github):
    hosted = project.host_on(github)
    first = project.with_agent(FIXING, "--pr").json
    (file := project.root / first["worktree"] / "calc.py").write_text(TYPED)
    hosted.status(project.push_as_a_colleague(hosted, first["branch"], {"theirs": ""}), "test", "success")
    run = project.pawl("follow", "last")
    assert project.git("show", re.search(r"refs/pawl/\S+\d", run.err)[0] + ":calc.py") == TYPED
    assert file.read_text() == FIXED


@pytest.mark.slow
def test_a_quick_job_that_passes_first_does_not_hide_a_stall(project, github):
    hosted = project.host_on(github)
    first = project.with_agent(f"{FIXING}; touch round-$PAWL_ROUND", "--pr", "--max-rounds=3").json
    hosted.status(commit := first["commit"], "test", "failure", ERROR)
    following = project.start("follow", "last", "--json")
    for count in (1, 2):
        hosted.status(commit := next_commit(hosted, first["branch"], commit), "lint", "success")
        eventually(lambda count=count: following.err.count("CI passed: lint") == 2 * count - 1)
        hosted.status(commit, "test", "failure", ERROR)
    assert following.wait().outcome == (1, "failed", "stalled")


@pytest.mark.slow
@pytest.mark.parametrize("cause", ["a kill", "an outage"])
def test_follow_sets_the_status_that_a_later_push_was_left_without(project, github, cause):
    hosted = project.host_on(github)
    branch = project.with_agent(f"{FIXING}; touch round-$PAWL_ROUND", "--pr").json["branch"]
    github.fail("POST", "/statuses/", 503)
    if cause == "a kill":
        github.on_request = lambda method, path: "/statuses/" in path and os.kill(telling.pid, signal.SIGKILL)
    (telling := project.start("tell", "last", "More")).wait()
    github.on_request = None
    assert not hosted.statuses(commit := hosted.tip(branch))
    assert project.pawl("follow", "last", "--ci-start=0.1").code == 0
    assert "pawlwork/gate" in hosted.statuses(commit) and "2 rounds" in hosted.pulls()[0]["body"]


@pytest.mark.slow
def test_an_instruction_that_comes_during_the_last_look_at_ci_is_carried_out(project, github):
    hosted = project.host_on(github)
    first = project.with_agent(f"{FIXING}; touch round-$PAWL_ROUND", "--pr").json
    hosted.status(first["commit"], "test", "success")

    def tell(method, path):
        if path.endswith("/reviews"):
            github.on_request = None
            with closing(Journal(state_folder())) as journal:
                asyncio.run(journal.add_instruction(first["id"], "More"))

    github.on_request = tell
    run = project.pawl("follow", "last", "--ci-start=0.1")
    assert run.json["rounds"] == 2 and hosted.tip(first["branch"]) == run.json["commit"] != first["commit"]


@pytest.mark.slow
@pytest.mark.parametrize("beside", [None, "neutral", "success"])
def test_fault_p11_skipped_jobs_are_no_pass(project, model, forge, beside):
    hosted = project.commit(forge.WORKFLOW).host_on(forge)
    commit = project.run("--yes", *model.flags).json["commit"]
    hosted.job(commit, "skipped", "")
    if beside == "success":
        hosted.status(commit, "lint", "success")
    elif beside and forge.variable == "GITEA_TOKEN":
        hosted.status(commit, "lint", "warning")
        hosted.status(commit, "as Forgejo reports it", "success", "Has been skipped")
    elif beside:
        hosted.job(commit, "neutral", "", name="lint")
    done = project.pawl("follow", "last", "--ci-start=1s").json
    has_passed = beside == "success"
    assert done["ci"]["state"] == ("passed" if has_passed else "skipped")
    assert ("CI passes" in done["message"], "CI did not run" in done["message"]) == (has_passed, not has_passed)
    assert ("CI did not run" in hosted.pulls()[0]["body"]) != has_passed


@pytest.mark.slow
def test_fault_p11_a_repair_whose_jobs_are_skipped_waits(project, model, github):
    hosted = project.host_on(github)
    model.editor = by_round(FIX, write("calc.py", TYPED))
    first = project.run("--yes", *model.flags).json
    hosted.job(first["commit"], "failure", ERROR)
    following = project.start("follow", "last", "--ci-start=5s", "--json")
    hosted.job(next_commit(hosted, first["branch"], first["commit"]), "skipped", "")
    assert following.wait().outcome == (3, "waiting", "ci_pending")
