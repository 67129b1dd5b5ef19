import shutil
from dataclasses import replace
from pathlib import Path

from helpers.evals import REPAIR, write_suite
from helpers.installs import NEEDS_INSTALLS, run_node
from helpers.scripted import FIX, Say, by_round, in_turn, plan, review, shell, together, write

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


def test_faults_w_decisions_are_made_on_a_phone_by_keyboard(web, project, model):
    write_suite(project, "repair", {"case": REPAIR})
    project.pawl("eval", "suite.toml", "--agent=cmd:true", "--no-loop")
    diagram = "flowchart LR\n  state --> note[A note]"
    costly = replace(plan(diagram=diagram, steps=["Second way"], files=["calc.py", "long.txt"]), usage=(95_000, 4000))
    model.planner = in_turn(plan(diagram=diagram, summary="x" * 300), costly)
    long_file = "".join(f"line {number}\n" for number in range(1, 3501))
    model.editor = by_round(together(FIX, write("stray.txt", "y" * 300)), write("long.txt", long_file))
    task = f"Make {'a' * 80} add.\n{'And more. ' * 100}the very last word"
    run = project.pawl("run", task, "--check=python3 -S check.py", "--max-tokens=100000", *model.flags).json["id"]
    run_node(Path(__file__).with_name("decision.mjs"), shutil.which("chromium"), web.start_url, run)
    assert "stray.txt" in project.delivered(project.pawl("status", run))


def test_fault_l7_what_another_local_port_receives_opens_nothing(web, project, model):
    run = project.run(*model.flags).json["id"]
    run_node(Path(__file__).with_name("other_port.mjs"), shutil.which("chromium"), web.start_url, run)
    assert project.pawl("status", run).json["status"] == "waiting"
