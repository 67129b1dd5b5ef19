import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from pawlwork.config.settings import Settings
from pawlwork.home import state_folder
from pawlwork.workflows.delivery.publish.protected_files import ProtectedFiles
from pawlwork.workflows.delivery.state import DeliveryState
from pawlwork.workspace.git.repository import Repository

from helpers.project import FIXING
from helpers.scripted import FIX, by_round, plan, shell, together, write

WORKFLOW = ".github/workflows/ci.yml"
PROTECTED = """.gitea/workflows/a.yaml .gitlab-ci.yml Jenkinsfile .github/CODEOWNERS api/Dockerfile.dev compose.yaml
    skaffold.yaml main.tf pawl.toml ops/app/Chart.yaml ops/app/templates/a.txt ops/pod.yaml Makefile bin/up.sh
    bin/lib.sh smoke.py tools/jobs.py secret/policy.json dns+mail.tf"""
ORDINARY = "server.py README.md docs/deploy.md src/ci/run.py config.yaml bin/other.sh src/app.py"


@pytest.mark.slow
def test_a_change_to_ci_waits_for_a_person_also_under_yes(project, model, github):
    hosted = project.host_on(github)
    model.planner = plan(files=["calc.py", WORKFLOW])
    model.editor = by_round(together(FIX, write(WORKFLOW, "one")), write(WORKFLOW, "two"), shell("echo >> calc.py"))
    run = project.run("--yes", *model.flags)
    assert run.outcome == (3, "waiting", "unapproved_change") and WORKFLOW in run.json["message"]
    assert project.pawl("resume", "last").code == project.pawl("revise", "last", "Not so").code == 3
    assert hosted.branches() == ["main"] and "Not so" in model.openings("editor")[1]
    assert project.delivered(run := project.pawl("approve", "last"), WORKFLOW) == "two"
    assert project.git("rev-list", "--count", hosted.tip(run.json["branch"])) == "2\n"
    assert f"1. `{WORKFLOW}`: CI or a deployment obeys it" in hosted.pulls()[0]["body"]
    assert project.pawl("tell", "last", "More").code == 0


@pytest.mark.parametrize(("glob", "code"), [(WORKFLOW, 0), (".github/workflows/*", 0), ("**", 3), ("**/*.yml", 3)])
@pytest.mark.slow
def test_a_plan_that_a_person_approved_counts_if_it_named_the_file(project, model, github, glob, code):
    hosted = project.host_on(github)
    model.planner, model.editor = plan(files=["calc.py", glob]), by_round(together(FIX, write(WORKFLOW, "one")))
    project.run(*model.flags)
    assert (project.pawl("approve", "last").code, len(hosted.pulls())) == (code, not code)


@pytest.mark.slow
def test_it_is_asked_when_the_work_first_leaves_the_machine_and_a_rejection_keeps_it_there(project, github):
    hosted = project.host_on(github)
    assert project.with_agent(f"{FIXING}; touch Dockerfile").code == 0
    assert project.pawl("follow", "last").outcome == (3, "waiting", "unapproved_change")
    assert project.pawl("reject", "last").code == 1 and project.pawl("follow", "last").code == 2
    assert hosted.branches() == ["main"]


def test_which_files_are_protected(new_project):
    protected, ordinary = PROTECTED.split(), ORDINARY.split()
    texts = {
        "ops/pod.yaml": "apiVersion: v1\n",
        "Makefile": "up:\n\t./bin/up.sh\n",
        "bin/up.sh": ". bin/lib.sh; src/app.py",
    }
    project = new_project().commit(dict.fromkeys(protected + ordinary, "") | texts)
    settings = Settings(
        deploy_run="make up && python3 server.py &",
        deploy_verify="python3 smoke.py",
        deploy_teardown="pkill -f server.py",
        deploy_recover={"again": "cd tools && python3 -m jobs"},
        protected_files=["secret/"],
    )
    files = Repository.find(Path(project.root)).head_files()
    protection = ProtectedFiles(DeliveryState(settings=settings), files, files)
    assert list(filter(protection.covers, protected + ordinary)) == protected


@pytest.mark.slow
def test_an_approval_covers_only_what_the_question_showed(project, model, github, tmp_path):
    project.host_on(github)
    model.planner = plan(files=["calc.py", WORKFLOW], deploy={"run": f"touch {tmp_path}/ran", "verify": "true"})
    model.editor = by_round(together(FIX, write(WORKFLOW, "one")))
    assert "touch" not in project.run("--yes", *model.flags).json["message"]
    run = project.pawl("approve", "last", "--deploy")
    assert run.code == 3 and "run: $ touch" in run.json["message"] and not (tmp_path / "ran").exists()
    assert project.pawl("approve", "last").code == 0 and (tmp_path / "ran").exists()


@pytest.mark.slow
def test_a_rejection_holds_while_the_forge_is_out_of_reach(project, github, monkeypatch):
    project.host_on(github)
    assert project.with_agent(f"{FIXING}; touch Dockerfile", "--pr").code == 3
    monkeypatch.setenv(github.variable, "expired-0123456789")
    assert project.pawl("reject", "last").outcome == (1, "stopped", "rejected")


@pytest.mark.slow
@pytest.mark.parametrize("whose", ["approved", "pushed by a person"])
def test_taking_back_a_change_to_ci_waits_too(project, github, whose):
    hosted = project.host_on(github)
    adding = "touch .gitlab-ci.yml" if whose == "approved" else "true"
    agent = f"{FIXING}; if [ $PAWL_ROUND = 1 ]; then {adding}; else rm .gitlab-ci.yml; fi"
    branch = project.with_agent(agent, "--pr").json["branch"]
    if whose != "approved":
        hosted.status(project.push_as_a_colleague(hosted, branch, {".gitlab-ci.yml": ""}), "test", "success")
    assert project.pawl("approve" if whose == "approved" else "follow", "last").code == 0
    assert project.pawl("tell", "last", "More", "--no-follow").outcome == (3, "waiting", "unapproved_change")
    assert project.pawl("approve", "last").code == 0


@pytest.mark.slow
def test_a_change_to_ci_that_comes_with_the_base_does_not_wait(project, github):
    hosted = project.host_on(github)
    project.with_agent(f"{FIXING}; touch round-$PAWL_ROUND", "--pr")
    project.push_as_a_colleague(hosted, "main", {WORKFLOW: "theirs"})
    assert project.delivered(project.pawl("tell", "last", "More"), WORKFLOW) == "theirs"


@pytest.mark.slow
def test_a_change_to_ci_that_only_an_earlier_commit_holds_waits_too(project, github):
    hosted = project.host_on(github)
    agent = f"{FIXING}; touch round-$PAWL_ROUND Jenkinsfile; [ $PAWL_ROUND = 1 ] || rm Jenkinsfile"
    first = project.with_agent(agent).json["commit"]
    assert "Jenkinsfile" not in project.delivered(project.pawl("tell", "last", "Not that file"))
    run = project.pawl("follow", "last", "--no-follow")
    assert run.outcome == (3, "waiting", "unapproved_change") and f"Jenkinsfile in {first[:10]}" in run.json["message"]
    assert hosted.branches() == ["main"] and project.pawl("approve", "last").json["pull_request"]
    assert project.pawl("tell", "last", "More").code == 0


@pytest.mark.slow
def test_an_older_journal_that_has_the_question_only_as_text_can_be_approved(project, model):
    model.planner = plan(deploy={"run": "true", "verify": "true"})
    model.editor = by_round(FIX)
    assert project.run("--yes", "--deploy", *model.flags).outcome == (3, "waiting", "unapproved_change")
    with closing(sqlite3.connect(state_folder() / "journal.sqlite3")) as database, database:
        update = database.execute(
            "UPDATE events SET tag = 'run.heartbeat/1' WHERE tag = 'shipping.consent_requested/1'"
        )
        assert update.rowcount == 1
    approved = project.pawl("approve", "last")
    assert approved.code == 0 and approved.json["deployments"][0]["result"] == "verified"


@pytest.mark.slow
def test_a_protected_file_whose_name_is_not_utf_8_can_be_approved(project, github):
    project.host_on(github)
    waiting = project.with_agent(f"{FIXING}; touch Dockerfile.$(printf '\\351')", "--pr")
    assert waiting.outcome == (3, "waiting", "unapproved_change")
    assert project.pawl("approve", "last").code == 0
