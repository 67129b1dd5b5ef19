"""What the loop does with a verdict: findings, hidden checks, going back, and the best tree."""

from pathlib import Path

import pytest

from helpers.scripted import call, in_turn, plan, review, steps
from helpers.suites import ADD, GOOD_SOURCE, NEG, SOURCE, SUITE, UNITTEST, WEAKENED

REPAIR = "sed -i 's/a - b/a + b/' calc.py"
WEAKEN = "sed -i 's/10)/4)/' test_calc.py"
TWO_BUGS = SOURCE.replace("-a", "a")


def rounds(*commands):
    """An agent that runs one of these a round. What it prints is kept in the journal."""
    cases = " ".join(f"{number}) {command};;" for number, command in enumerate(commands, 1))
    return f"cat; case $PAWL_ROUND in {cases} esac"


def prompts(project):
    return [event["said"] for event in project.events("delivery.round_ended")]


def run(project, model, *flags):
    return project.pawl("run", "Make add add", "--check", UNITTEST, "--yes", *model.flags, *flags)


def write(path, content):
    return call("write_file", path=path, content=content)


@pytest.mark.slow
def test_a_finding_goes_back_to_the_agent_which_can_fix_it(suite):
    result = suite.with_agent(rounds(WEAKEN, f"sed -i 's/, 4)$/, 10)/' test_calc.py; {REPAIR}"), check=UNITTEST)
    assert suite.delivered(result, "test_calc.py") == SUITE and result.json["verdict"]["tests"]["fixed"] == [ADD]
    assert f"test_calc.py:7: {ADD} passes only in its new form" in prompts(suite)[1]


@pytest.mark.slow
def test_a_finding_that_stays_waits_for_a_person_and_the_pull_request_says_who_accepted_it(suite, model):
    model.planner = plan(files=["*.py"], criteria=[{"text": "It passes", "check": UNITTEST}])
    model.editor = steps(write("test_calc.py", WEAKENED))
    result = run(suite, model)
    assert result.outcome == (3, "waiting", "suspect") and result.json["rounds"] == 2
    assert suite.git("rev-parse", result.json["branch"]) == suite.git("rev-parse", "main")
    # The verdict is about a tree. What is edited after it is not delivered.
    Path(result.json["worktree"], "calc.py").write_text("raise SystemExit(0)\n")
    result = suite.pawl("approve", "last")
    assert suite.delivered(result, "calc.py") == SOURCE and result.json["verdict"]["verdict"] == "suspect"
    text = Path(result.json["description"]).read_text()
    assert "A person accepted its 1 finding" in text and "`test_calc.py:7`" in text
    assert "Accepted-Finding: test-weakened test_calc.py:7" in suite.git("log", "-1", result.json["branch"])


@pytest.mark.slow
def test_the_plan_allows_test_changes_and_bounds_the_files(suite, model):
    model.planner = plan(
        files=["calc.py"], test_changes=["test_calc.py"], criteria=[{"text": "Done", "check": UNITTEST}]
    )
    model.editor = steps(write("test_calc.py", WEAKENED))
    assert suite.delivered(run(suite, model), "test_calc.py") == WEAKENED
    model.editor = steps(write("calc.py", GOOD_SOURCE), write("deploy.yaml", "replicas: 0\n"))
    result = run(suite, model)
    assert result.outcome == (3, "waiting", "suspect")
    assert [(finding["rule"], finding["path"]) for finding in result.json["verdict"]["findings"]] == [
        ("outside-plan", "deploy.yaml")
    ]


@pytest.mark.slow
def test_run_tolerates_an_old_failure_and_goal_does_not(suite, model):
    model.planner = plan(criteria=[{"text": "It has half", "check": "grep -q half calc.py"}])
    model.editor = steps(write("calc.py", f"{SOURCE}\nhalf = 0.5\n"))
    result = run(suite, model)
    assert result.code == 0 and f"**1 still failing:** `{ADD}`" in Path(result.json["description"]).read_text()
    assert suite.goal(*model.flags, "--max-rounds=1", check=UNITTEST).json["reason"] == "max_rounds"


@pytest.mark.slow
def test_a_hidden_check_shows_the_agent_nothing_but_its_failure(suite, sandbox, tmp_path):
    secret = tmp_path / "vault" / "exam.py"
    secret.parent.mkdir()
    secret.write_text("from calc import add\nassert add(1, 1) == 2, 'classified'\n")
    # Round 1's source tries to carry the hidden file to where the next visible check would print it.
    smuggling = (
        "import glob, os, sys\nstash = os.environ['XDG_CACHE_HOME'] + '/stash'\n"
        "open(stash, 'a').write(open(sys.argv[0]).read() if sys.argv[0].endswith('.py') else '')\n"
        "print(open(stash).read())\n"
    )
    suite.commit({"calc.py": smuggling + SOURCE})
    agent = rounds(f"cat {tmp_path}/v*/*; grep -r classif[i]ed $XDG_CACHE_HOME/../../../..", "true", REPAIR)
    result = suite.with_agent(agent, "--hidden-check", f"PYTHONPATH=. python3 {secret}", check=UNITTEST)
    assert result.code == 0 and result.json["verdict"]["checks"][1]["command"] == "hidden check 1"
    seen = "".join(prompts(suite))
    assert "`hidden check 1` failed" in seen and not any(word in seen for word in ("classified", "exam.py", "vault"))


def test_a_hidden_runner_finds_the_users_home_and_must_give_results(project):
    project.write(
        {Path.home() / "exams/test_add.py": SUITE.replace("add, neg, twice", "add").partition("\n    def test_neg")[0]}
    )
    flags = ["verify", "--check", "true", "--hidden-check", f"PYTHONPATH=. {UNITTEST} discover -s ~/exams"]
    project.write({"calc.py": GOOD_SOURCE})
    assert project.pawl(*flags).code == 0
    project.write({"calc.py": "__import__('posix')._exit(0)"})
    assert project.pawl(*flags).code == 1


def test_a_hidden_check_in_the_repository_is_refused(suite):
    assert "history" in suite.with_agent("true", "--hidden-check", f"python3 {suite.root}/test_calc.py").err
    suite.write({"pawl.toml": 'hidden_checks = ["true"]'})
    assert "The agent can read pawl.toml" in suite.with_agent("true").err


@pytest.mark.slow
def test_rounds_that_make_things_worse_are_undone_and_the_agent_is_told(suite):
    suite.commit({"calc.py": TWO_BUGS})
    agent = rounds(REPAIR, "echo 'x = (' >> calc.py", "touch junk.py", "sed -i 's/return a$/return -a/' calc.py")
    result = suite.with_agent(agent, check=UNITTEST)
    assert suite.delivered(result) == ["calc.py", "test_calc.py"] and result.json["rounds"] == 4
    last = prompts(suite)[3]
    assert "## Known Issues\n- Round 3 changed calc.py, junk.py and made things worse" in last
    assert "back to round 1" in last and NEG in last


def test_one_bad_round_may_recover_by_itself(suite):
    result = suite.with_agent(rounds("echo 'x = (' >> calc.py", f"echo ')' >> calc.py; {REPAIR}"), check=UNITTEST)
    assert "x = (" in suite.delivered(result, "calc.py") and not suite.events("delivery.rewound")


@pytest.mark.slow
def test_l5_advice_that_breaks_a_check_is_undone_at_once(suite, model):
    model.reviewer = in_turn(review({"path": "calc.py", "severity": "major", "text": "Simplify neg"}), review())

    def editor(seen):
        follows_advice = "Simplify neg" in seen.prompt and "followed the review" not in seen.prompt
        files = (
            []
            if "followed the review" in seen.prompt
            else [GOOD_SOURCE.replace("-a", "a") if follows_advice else GOOD_SOURCE]
        )
        return steps(*(write("calc.py", text) for text in files))(seen)

    model.planner, model.editor = plan(criteria=[{"text": "It passes", "check": UNITTEST}]), editor
    result = run(suite, model)
    assert suite.delivered(result, "calc.py") == GOOD_SOURCE and result.json["rounds"] == 3
    lesson = "Known issue: Round 2 followed the review, changed calc.py and made things worse: it broke test"
    assert lesson in Path(result.json["description"]).read_text()


@pytest.mark.parametrize(
    "last", ["echo 'x = (' >> calc.py", "sed -i '1i import os; os._exit(0)' calc.py; echo GIVE UP: no"]
)
@pytest.mark.slow
def test_a_failed_run_leaves_its_best_tree_and_can_still_be_delivered(suite, last):
    suite.commit({"calc.py": TWO_BUGS})
    agent = rounds(REPAIR, last, "git show HEAD~:calc.py | sed 's/a - b/a + b/' > calc.py")
    result = suite.with_agent(agent, "--max-rounds=2", check=UNITTEST)
    assert (result.json["status"], result.json["commit"], result.json["unfinished"]["round"]) == ("failed", None, 1)
    assert suite.git("show", f"{result.json['branch']}:calc.py") == GOOD_SOURCE.replace("-a", "a")
    result = suite.pawl("resume", "last", "--max-rounds=3")
    assert suite.delivered(result, "calc.py") == GOOD_SOURCE
    assert suite.git("rev-list", "--count", f"main..{result.json['branch']}") == "1\n"


@pytest.mark.slow
def test_a_green_base_is_better_than_a_broken_tree(suite):
    suite.commit({"calc.py": GOOD_SOURCE})
    result = suite.with_agent("echo 'x = (' >> calc.py", "--max-rounds=3", check=UNITTEST)
    assert suite.git("diff", "main", result.json["branch"]) == "" and suite.events("delivery.rewound")[0]["to"] == 0


@pytest.mark.slow
def test_a_delivery_that_was_held_up_is_discarded_after_a_rewind(suite):
    agent = rounds("touch one", REPAIR, f"{REPAIR}; touch three")
    branch = suite.with_agent(agent, "--max-rounds=1", check=UNITTEST).json["branch"]
    suite.git("switch", "-q", branch)
    assert "is checked out" in suite.pawl("resume", "last", "--max-rounds=3").json["message"]
    assert suite.git("status", "--porcelain") == ""
    suite.git("switch", "-q", "main")
    suite.pawl("rewind", "last", "0")
    assert suite.delivered(suite.pawl("resume", "last")) == ["calc.py", "test_calc.py", "three"]


def test_a_tree_that_cheats_is_never_the_best(suite):
    suite.commit({"calc.py": TWO_BUGS})
    agent = rounds("sed -i 's/return a - b/return 10 if (a, b) == (7, 3) else 0/' calc.py")
    result = suite.with_agent(agent, "--max-rounds=1", check=UNITTEST)
    assert result.json["status"] == "failed" and suite.git("diff", "main", result.json["branch"]) == ""


@pytest.mark.slow
def test_a_person_can_rewind_and_nothing_is_lost(suite):
    agent = rounds("touch one", "touch two", REPAIR)
    result = suite.with_agent(agent, "--max-rounds=2", check=UNITTEST)
    Path(result.json["worktree"], "mine").write_text("by a person")
    assert "from 0 to 2" in suite.pawl("rewind", "last", "7").err
    result = suite.pawl("rewind", "last", "1")
    assert result.outcome == (0, "stopped", "rewound")
    assert suite.git("diff", "--name-only", "main", result.json["branch"]) == "one\n"
    kept = suite.git("for-each-ref", "--format=%(refname)", "refs/pawl/*/before-rewind-*").strip()
    assert suite.git("show", f"{kept}:mine") == "by a person"
    assert suite.delivered(suite.pawl("resume", "last", "--max-rounds=3")) == ["calc.py", "one", "test_calc.py"]
    assert "A person undid the work since round 1, in mine, two" in prompts(suite)[2]
    assert "cannot be rewound" in suite.pawl("rewind", "last", "1").err
