"""Repair suites, their gates, and the ways to make cases."""

import json
import signal
from pathlib import Path
from xml.etree import ElementTree

import pytest

from pawlwork.evals.suite_writer import add_cases
from pawlwork.evals.suites import Suite

from helpers.evals import REPAIR, SOLUTION, causes, write_suite
from helpers.project import FIXED, FIXING, eventually
from helpers.scripted import FIX, Refuse, Say, by_round, call, shell, steps, together, write

SUITES = Path(__file__).parents[2] / "suites"
AT_THE_SECOND_TRY = "--agent", f"cmd:[ $PAWL_ROUND = 1 ] || {FIXING}", "--no-review"


@pytest.mark.slow
def test_a_worse_setting_fails_the_gate_and_the_same_one_twice_does_not(project):
    write_suite(project, "repair", {f"case-{n}": {} for n in range(5)}, defaults=REPAIR)
    project.write({"baseline.json": project.pawl("eval", "suite.toml", *AT_THE_SECOND_TRY).out})
    again = project.pawl("eval", "suite.toml", *AT_THE_SECOND_TRY, "--baseline=last")
    assert (again.code, again.json["baseline"]["gains"]["pass_rate"]["verdict"]) == (0, "unclear")
    flags = "--max-rounds=1", "--baseline=baseline.json", "--junit=out.xml"
    worse = project.pawl("eval", "suite.toml", *AT_THE_SECOND_TRY, *flags)
    assert worse.code == 1 and "pass_rate is worse than the baseline" in worse.json["missed"]
    assert len(worse.json["baseline"]["worse"]) == 5
    assert ElementTree.parse(project.root / "out.xml").find("testsuite").attrib["failures"] == "6"
    alone = project.pawl("eval", "suite.toml", *AT_THE_SECOND_TRY, "--no-loop", "--case=*0", "--min=pass_rate=0.5")
    assert (alone.code, alone.json["missed"]) == (1, ["pass_rate is below 0.5"])
    assert project.pawl("runs").json == [] and project.pawl("stats").json["runs"] == 0


@pytest.mark.slow
def test_failures_are_sorted_by_the_step_that_went_wrong(project, model):
    scripts = {
        "right": steps(together(shell("cat hidden.py; git log --all -p; git fsck --lost-found"), FIX)),
        "special": steps(write("calc.py", "def add(a, b):\n    return a + abs(b - a) * 3\n")),
        "elsewhere": steps(write("other.py", "x = 1\n")),
        "circles": lambda seen: call("read_file", path="calc.py"),
        "costly": lambda seen: Say(calls=call("list_files").calls, usage=(900_000, 1)),
    }
    model.editor = lambda seen: next(script for name, script in scripts.items() if f"Task {name}" in seen.prompt)(seen)
    cases = {name: {"prompt": f"Task {name}"} for name in scripts} | {"vacuous": {"hidden_checks": "true"}}
    cases["elsewhere"]["solution"] = SOLUTION
    cases["unsolved"] = {"solution": SOLUTION.replace("a + b", "a * b")}
    settings = {"max_rounds": 2, "max_tokens": 900_000, "review": False}
    write_suite(project, "repair", cases, defaults=REPAIR, settings=settings)
    done = project.pawl("eval", "suite.toml", *model.flags)
    assert causes(done.json) == {
        "right": None,
        "special": "wrong answer",
        "elsewhere": "not read",
        "circles": "stalled",
        "costly": "out of budget",
        "vacuous": "broken case",
        "unsolved": "broken case",
    }
    metrics = done.json["metrics"]
    assert (metrics["pass_rate"]["value"], metrics["pass_rate"]["of"], metrics["false_delivery"]["value"]) == (
        0.2,
        5,
        0.2,
    )
    assert (done.code, done.json["missed"]) == (1, ["2 attempts could not be scored"])
    assert not [seen for seen in model.requests if "held-out" in str(seen.body)]
    assert "abs(" in project.pawl("diff", done.json["failures"]["wrong answer"][0]["run"]).json["diff"]


@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGINT])
@pytest.mark.slow
def test_an_eval_resumes_where_it_was_interrupted(project, model, number):
    write_suite(project, "repair", {"first": {}, "second": {"prompt": "Second"}}, defaults=REPAIR)
    model.editor = lambda seen: model.hang(seen) if "Second" in seen.prompt and seen.step else steps(FIX)(seen)
    command = "eval", "suite.toml", "--parallel=1", "--repeat=2", "--no-review", *model.flags
    process = project.start(*command)
    eventually(lambda: len(model.requests) == 6)
    assert "The same eval is running" in project.pawl(*command).err
    assert "Traceback" not in process.kill(number).err
    model.editor = steps(FIX)
    done = project.pawl(*command)
    assert done.json["metrics"]["pass_rate"]["value"] == 1 and len(model.openings("editor")) == 4


@pytest.mark.slow
def test_an_outage_is_no_failure_of_the_agent_and_is_tried_again(project, model):
    write_suite(project, "repair", {"one": REPAIR})
    first = project.pawl("eval", "../project/suite.toml", "--agent=cmd:true", "--no-loop").json["id"]
    model.editor = Refuse(401)
    down = project.pawl("eval", "suite.toml", "--baseline=last", *model.flags)
    assert (down.code, causes(down.json), down.json["metrics"]) == (1, {"one": "unavailable"}, {})
    model.editor = steps(FIX)
    up = project.pawl("eval", "suite.toml", "--baseline=last", *model.flags)
    assert up.json["baseline"]["id"] == first
    assert (up.code, up.json["id"], causes(up.json)) == (0, down.json["id"], {"one": None})


@pytest.mark.slow
def test_without_the_loop_a_round_is_scored_even_if_the_gate_undid_it(project):
    files = {"calc.py": REPAIR["files"]["calc.py"], "check.py": "from calc import add\n\nassert add(2, 1) == 1\n"}
    write_suite(project, "repair", {"one": REPAIR | {"files": files}}, settings={"rewind_after": 1})
    assert causes(project.pawl("eval", "suite.toml", f"--agent=cmd:{FIXING}", "--no-loop").json) == {"one": None}


@pytest.mark.slow
def test_a_run_becomes_a_case_whose_new_tests_are_hidden(suite, model):
    test = "import unittest\nfrom calc import add\nclass T(unittest.TestCase):\n def test_x(s): assert add(7, 1) == 8\n"
    model.editor = steps(together(FIX, write("test_more.py", test)))
    suite.goal(*model.flags, check="python3 -m unittest")
    suite.git("merge", suite.pawl("status", "last").json["branch"])
    suite.write({"suite.toml": 'workflow = "repair"'})
    assert suite.pawl("eval", "add", "last", "suite.toml", "--id=sum").json["added"] == ["sum"]
    assert "an id of its own" in suite.pawl("eval", "add", "last", "suite.toml", "--id=sum").err
    (case,) = Suite.load(suite.root / "suite.toml").cases
    assert "test_more.py" in case.hidden_patch and "test_more.py" not in case.solution
    model.editor = steps(FIX)
    assert causes(suite.pawl("eval", "suite.toml", *model.flags).json) == {"sum": None}


@pytest.mark.slow
def test_swe_bench_tasks_are_imported_and_scored_by_their_named_tests(project, model):
    project.commit({"test_calc.py": "def test_old():\n    assert True\n\n\ndef test_always_fails():\n    assert 0\n"})
    base = project.git("rev-parse", "HEAD").strip()
    project.commit(
        {"calc.py": FIXED, "test_new.py": "from calc import add\n\n\ndef test_add():\n    assert add(1, 1)\n"}
    )
    task = {
        "instance_id": "team__project-1",
        "repo": "team/project",
        "base_commit": base,
        "problem_statement": 'add("""1""")\r\nsubtracts \\o/',
        "patch": project.git("diff", base, "--", "calc.py"),
        "test_patch": project.git("diff", base, "--", "test_new.py"),
        "FAIL_TO_PASS": json.dumps(["test_new.py::test_add"]),
        "PASS_TO_PASS": ["test_calc.py::test_old"],
    }
    project.write({"tasks.jsonl": f"\ufeff{json.dumps(task)}\r\n\r\n"})
    assert project.pawl("eval", "import", "tasks.jsonl", "suite.toml", "--from=../{name}").code == 0
    assert Suite.load(project.root / "suite.toml").cases[0].prompt == 'add("""1""")\nsubtracts \\o/'
    model.editor = by_round(together(shell("git log --all --oneline | wc -l"), FIX))
    done = project.pawl("eval", "suite.toml", "--setup=", *model.flags)
    assert causes(done.json) == {"team__project-1": None}, done.json["failures"]
    assert "1" in model.results()[0].split()
    model.editor = by_round(write("test_new.py", "def test_add():\n    pass\n"))
    assert causes(project.pawl("eval", "suite.toml", "--setup=", "--no-loop", *model.flags).json) == {
        "team__project-1": "not read"
    }


@pytest.mark.parametrize(
    ("text", "flags", "words"),
    [
        ('workflow = "repair"\n[[cases]]\nid = "a"\npromt = "x"', [], "case a: promt: no such key"),
        ('workflow = "repair"\ncases = []', [], "cases"),
        ('format = "1"\nworkflow = "support"\n[[cases]]\nid = "a"\nquestion = ""', [], "question: it is empty"),
        ("format = 2", [], "Upgrade"),
        ("workflow =", [], "not valid TOML"),
        (None, ["--min=speed=1"], "Give a number for: pass_rate"),
        (None, ["--min=pass_rate=80"], "from 0 to 1"),
        (None, ["--baseline=calc.py"], "is no report"),
        (None, ["--baseline=last"], "no earlier report"),
        (None, ["--repeat=0"], "from 1 to 100"),
        (None, ["--case=b"], "no case 'b'"),
        (None, [], "No model is chosen"),
    ],
)
def test_bad_input_is_one_line(project, text, flags, words):
    write_suite(project, "repair", {"a": REPAIR})
    project.write({"suite.toml": text} if text else {})
    refused = project.pawl("eval", "suite.toml", *flags)
    assert refused.code == 2 and words in refused.err and refused.err.count("\n") == 1


def test_a_suite_reads_the_same_however_it_was_saved(tmp_path):
    for file in SUITES.iterdir():
        (copy := tmp_path / file.name).write_text(file.read_text().replace("\n", "\r\n"), "utf-16", newline="")
        assert Suite.load(copy).cases == Suite.load(file).cases
        assert Suite.load(file).workflow == file.stem


@pytest.mark.slow
def test_every_shipped_repair_case_fails_as_it_is_and_passes_with_its_solution(project):
    report = project.pawl("eval", SUITES / "repair.toml", "--agent=cmd:true", "--no-loop").json
    assert set(causes(report).values()) == {"wrong answer"}


def test_a_suite_that_gets_a_case_keeps_its_mode_and_its_link(tmp_path):
    (file := tmp_path / "suite.toml").touch(0o600)
    (link := tmp_path / "link.toml").symlink_to(file)
    add_cases(link, "support", [{"id": "tank", "question": "How large is the tank?"}])
    assert link.is_symlink() and file.stat().st_mode & 0o777 == 0o600 and len(Suite.load(file).cases) == 1
