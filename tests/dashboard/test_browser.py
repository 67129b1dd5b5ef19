import shutil
from pathlib import Path

from helpers.evals import REPAIR, write_suite
from helpers.installs import NEEDS_INSTALLS, run_node
from helpers.scripted import FIX, Say, by_round, plan, review, shell, write

pytestmark = [*NEEDS_INSTALLS]
MARKUP = "<img src=x onerror=alert(1)>"


def test_a_plan_is_approved_and_its_run_watched_to_the_end(web, project, model):
    write_suite(project, "repair", {MARKUP: REPAIR})
    project.pawl("eval", "suite.toml", "--agent=cmd:true", "--no-loop")
    diagram = 'flowchart LR\n  check --> calc["<b>calc</b>"]'
    model.planner = plan(summary=MARKUP, steps=[MARKUP], diagram=diagram, files=["*"])
    first = [*write("notes.txt", MARKUP).calls, *shell(f"sleep 3; echo '{MARKUP}'").calls]
    model.editor = by_round(Say(MARKUP, first, thinking=f"I think {MARKUP}"), FIX)
    model.reflector, model.reviewer = Say(MARKUP), review(suggestions=[MARKUP])
    project.pawl("run", MARKUP, "--check=python3 -S check.py", *model.flags)
    run_node(Path(__file__).with_name("browser.mjs"), shutil.which("chromium"), web.start_url)
    assert "a + b" in project.delivered(project.pawl("status", "last"), "calc.py")


def test_fault_l7_what_another_local_port_receives_opens_nothing(web, project, model):
    run = project.run(*model.flags).json["id"]
    run_node(Path(__file__).with_name("other_port.mjs"), shutil.which("chromium"), web.start_url, run)
    assert project.pawl("status", run).json["status"] == "waiting"
