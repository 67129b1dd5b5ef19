"""The stall rules, both through the live loop and by themselves."""

import gzip
import json
import random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pawlwork.agent.events import Brief, CommandStatus, ToolFinished
from pawlwork.agent.role import Role
from pawlwork.agent.stalls.builtin_steps import step_from_call
from pawlwork.agent.stalls.rules import StallRules
from pawlwork.agent.stalls.steps import classify_command, make_step, mask_volatile
from pawlwork.agent.stalls.stream import RepetitionDetector, RepetitionError
from pawlwork.config.settings import Settings
from pawlwork.models.messages import ToolCall, ToolResult

from helpers.project import CHECK, FIXED, FIXING, eventually
from helpers.scripted import FIX, Say, call, in_turn, plan, shell, steps, write

READ = call("read_file", path="calc.py")
PARAGRAPH = (
    "Wait, let me think about this again. The function subtracts, but perhaps the test is what is wrong here.\n\n"
)


def forever(answer_to):
    """Answers by the count of requests, which pruning does not disturb."""
    numbers = iter(range(10**6))
    return lambda seen: answer_to(next(numbers))


def remedies(result):
    return [(stall["rule"], stall["remedy"]) for stall in result.json["stalls"]]


def sent(seen):
    return json.dumps(seen.body)


@pytest.mark.slow
def test_s1_a_nudge_then_a_prune_then_the_best_tree_on_the_fallback_model_then_the_end(project, model):
    model.editor = forever(lambda n: Say(f"Attempt {n}.", READ.calls) if n else write("junk", ""))
    result = project.goal(*model.flags, "--fallback-model=second")
    assert result.outcome == (1, "failed", "stalled") and "`read_file calc.py` gave the same" in result.json["message"]
    assert [remedy for _, remedy in remedies(result)] == ["nudge", "prune", "halt", "nudge", "halt"]
    requests = model.seen_by("editor")
    assert "gave the same result 5 times" in requests[6].last_message and "circles" not in sent(requests[5])
    assert [seen.step for seen in requests[7:11]] == [7, 2, 3, 0] and "Round 1 went in circles" in requests[10].prompt
    assert [seen.body["model"] for seen in requests] == ["scripted"] * 10 + ["second"] * 7
    assert project.pawl("diff", "last").json["diff"] == ""

    model.editor = steps(FIX)
    assert project.delivered(project.pawl("tell", "last", "It is the operator"), "calc.py") == FIXED


@pytest.mark.slow
def test_s1_an_editor_that_takes_the_nudge_goes_on_though_other_calls_came_between(project, model):
    looping = forever(lambda n: READ if n % 2 else call("grep", pattern=f"word{n}"))
    fixing = in_turn(FIX, Say("Done."))
    model.editor = lambda seen: (fixing if "circles" in sent(seen) else looping)(seen)
    result = project.goal(*model.flags)
    assert (result.code, result.json["rounds"], remedies(result)) == (0, 1, [("re-reading", "nudge")])


def test_the_counters_survive_a_kill(project, model):
    model.editor = in_turn(*[READ] * 6, model.hang, READ)
    process = project.start("goal", "Add", "--check", CHECK, "--max-rounds=1", *model.flags)
    eventually(lambda: len(model.requests) == 7)
    process.kill()
    assert [remedy for _, remedy in remedies(project.pawl("resume", "last"))] == ["nudge", "prune", "halt"]
    assert len(model.requests) == 10


def undoing(n):
    return write("calc.py", f"add = {n}\n") if n % 2 else shell(f"git show HEAD:calc.py > calc.py # {n}")


def failing_alike(n):
    noise = "echo took 0.$RANDOM s at 0x7f$RANDOM$RANDOM in /tmp/tmpab$RANDOM$RANDOM/x"
    return shell(f"{noise}; {CHECK}") if n % 2 else write("calc.py", f"def add(a, b):\n    return -1  # {n}\n")


LOOPS = {
    "s2 a cycle of three": (lambda n: [READ, call("list_files"), call("grep", pattern="add")][n % 3], "re-reading"),
    "a cycle of five": (lambda n: call("grep", pattern=f"word{n % 5}"), "nothing-new"),
    "s2 an edit and its reversal": (undoing, "tree-returned"),
    "s4 polls of a finished job": (lambda n: shell("date +%T.%N; printf done"), "repeated-call"),
    "s6 the same failure": (failing_alike, "repeated-call"),
    "s7 every tool fails": (lambda n: call("read_file", path=f"absent{n}"), "refused-calls"),
    "wandering": (lambda n: call("grep", pattern=f"word{n}"), "wandering"),
}


@pytest.mark.parametrize("name", LOOPS)
def test_a_loop_is_named_and_halted(project, model, monkeypatch, name):
    monkeypatch.setenv("PAWL_STALL_WANDERING", "20")
    answer, rule = LOOPS[name]
    model.editor = forever(answer)
    applied = remedies(project.goal(*model.flags, "--max-rounds=1"))
    assert applied[0] == (rule, "nudge") and applied[-1][1] == "halt" and len(applied) == 3


def test_s3_a_thinking_loop_is_cut_off_and_leaves_the_context_and_a_table_is_left_alone(project, model):
    table = "| name | value |\n|---|---|\n" + "| the same words | in every row |\n" * 200
    model.editor = in_turn(Say(thinking=PARAGRAPH * 5000, pieces=5000), Say(table, FIX.calls, pieces=200), Say("Done."))
    result = project.goal(*model.flags)
    assert (result.code, remedies(result)) == (0, [("thinking-loop", "nudge")])
    assert PARAGRAPH.strip() not in sent(model.requests[1]) and model.requests[1].step == 0
    charges = [event["spend"]["tokens"] for event in project.events("budget") if event["spend"]["tokens"]]
    assert charges[0] < charges[1] + 2000 and result.json["usage"]["reserved"]["tokens"] == 0


@pytest.mark.slow
def test_s4_s5_polls_that_advance_and_much_honest_work_are_left_alone(project, model):
    project.commit({f"f{n}.py": f"value = {n}\n" * 60 for n in range(30)})
    polls = [shell("echo >> $XDG_CACHE_HOME/n; wc -l < $XDG_CACHE_HOME/n; false")] * 12
    reads = [call("read_file", path=f"f{n}.py") for n in range(30)]
    edits = [step for n in range(15) for step in (write(f"f{n}.py", "value = 0\n"), call("grep", pattern="^def add"))]
    model.editor = in_turn(*polls, *reads, reads[0], *edits, FIX, Say("Done."))
    result = project.goal(*model.flags, "--context-window=8000", "--no-review")
    assert (result.code, remedies(result)) == (0, []) and project.events("agent.folded")


def test_s7_an_editor_that_only_asks_is_stopped_without_its_help(project):
    result = project.with_agent("grep -o 'going in circles'; echo Which operator do you want?")
    assert result.outcome == (1, "failed", "stalled") and "Which operator" in result.json["message"]
    assert remedies(result) == [("no-edit", remedy) for remedy in ("nudge", "nudge", "halt", "halt")]
    assert "going in circles" in project.events("command_agent")[1]["output"]


@pytest.mark.parametrize(
    ("agent", "rule"),
    [
        ("echo $((PAWL_ROUND % 2)) > n", "tree-returned"),
        ("echo $PAWL_ROUND > n", "same-failure"),
        ('echo "add = lambda a, b: -$PAWL_ROUND" > calc.py', "no-progress"),
    ],
)
@pytest.mark.slow
def test_rounds_that_go_nowhere_end_as_stalled(project, monkeypatch, agent, rule):
    monkeypatch.setenv("PAWL_STALL_ROUNDS", "2")
    result = project.with_agent(agent, "--max-failures=none")
    assert result.json["reason"] == "stalled" and remedies(result)[-1] == (rule, "halt")


def test_an_agent_that_only_crashes_is_called_so(project, monkeypatch):
    monkeypatch.setenv("PAWL_STALL_ROUNDS", "2")
    result = project.with_agent("echo boom >&2; exit 1")
    assert result.json["reason"] == "stalled" and "boom" in result.json["message"]


@pytest.mark.slow
def test_the_fallback_model_takes_over_from_a_command_agent_and_from_a_planner(project, model, monkeypatch):
    monkeypatch.setenv("PAWL_STALL_ROUNDS", "2")
    model.planner = lambda seen: plan() if seen.body["model"] == "second" else READ
    result = project.run("--yes", "--agent=cmd:true", "--fallback-model=second", *model.flags)
    assert project.delivered(result, "calc.py") == FIXED
    assert [event["role"] for event in project.events("agent.restarted")] == ["planner", "editor"]


@pytest.mark.slow
def test_work_that_passes_is_not_thrown_away_for_a_loop_after_it(project, model):
    model.editor = in_turn(shell(FIXING), READ)
    assert project.goal(*model.flags).json["rounds"] == 1


def recorded(name, *calls):
    return json.dumps(
        {"id": name, "steps": [{"tool": tool, "args": args, "result": result} for tool, args, result in calls]}
    )


@pytest.mark.parametrize(
    "saved", [gzip.compress, lambda data: data.decode().replace("\n", "\r\n\r\n").encode("utf-16")]
)
def test_recorded_runs_are_replayed(project, saved):
    looping = [("bash", "make", f"took {n}.5s\nError: no") for n in range(9)]
    runs = [recorded("循环", ("open", "a", "x"), *looping), recorded("fine", *looping[:4]), recorded("empty")]
    project.write({"runs": saved("\n".join(runs).encode()), "bad": runs[0] + "\n[1]"})
    assert project.pawl("stalls", "runs").json == [
        {"id": "循环", "step": 5, "rule": "repeated-call"},
        *({"id": name, "step": None, "rule": None} for name in ("fine", "empty")),
    ]
    assert "Line 2 of bad" in project.pawl("stalls", "bad").err


def test_the_same_failure_is_seen_through_shifting_lines():
    rules, stalls = StallRules(Settings()), []
    for n in range(8):
        rules.observe(make_step("edit", f"edit {n}", "", label="", target="a.py"))
        stalls.append(rules.observe(make_step("run", "test", f"debug {n}\nValueError: bad at line {n}", label="test")))
    assert [stall and stall.rule for stall in stalls] == [None] * 7 + ["same-failure"]


@pytest.mark.parametrize(
    ("command", "kind"),
    [
        ("cd src && grep -n 'a > b' x.py | head", ("read", "")),
        ("python3 x.py 2>&1 > /dev/null", ("run", "")),
        ("cat <<'EOF' > pkg/a.py\nrm x\nEOF", ("edit", "pkg/a.py")),
        ("cat > \"pkg/a.py\" <<'EOF'\nx\nEOF", ("edit", "pkg/a.py")),
        ("cd src && cat > Makefile <<EOF\nx\nEOF", ("edit", "Makefile")),
        ("echo 'a > b' > /dev/null", ("read", "")),
        ('python3 -c "assert a > b\n"', ("run", "")),
        ("sed -i 's/a/b/' a.py", ("edit", "a.py")),
    ],
)
def test_a_commands_kind(command, kind):
    assert classify_command(command) == kind


def test_a_command_fails_by_its_recorded_status_and_not_by_the_text_of_its_result():
    role = Role("editor", lambda audience, room: Brief(prompt=""))
    command = ToolCall.from_arguments("shell", {"command": "./build"})

    def step(text, status):
        finished = ToolFinished(conversation="edit", result=ToolResult(call_id="1", text=text), command=status)
        return step_from_call(role, command, finished)

    assert step("[ok]", CommandStatus(exit_code=0, line="[ok]")).is_success
    assert step("[gone]", CommandStatus(exit_code=127, line="[gone]")).is_refused
    assert step("[killed]", CommandStatus(exit_code=None, line="[killed]")).failure_hash is not None
    assert step("[exit status 1]", None).failure_hash is None


def test_only_what_varies_by_itself_is_removed():
    assert mask_volatile("3 failed in 0.12s at 0x7f3a2b1c /tmp/pytest-41/a.py") == mask_volatile(
        "3 failed in 1m4s at 0x55aa00ff /tmp/pytest-7/a.py"
    )
    assert mask_volatile("3 failed, 41%") != mask_volatile("2 failed, 41%") != mask_volatile("2 failed, 42%")


@given(st.integers(0, 10**6), st.integers(5, 300), st.integers(1, 90))
def test_any_passage_that_repeats_is_caught_within_a_few_kilobytes_and_fresh_text_never(seed, words, piece):
    choose = random.Random(seed).choices
    prose = " ".join("".join(choose("abcdefgh", k=5)) for _ in range(1500))
    text, detector = prose + prose[: words * 6] * (9000 // words), RepetitionDetector(1500)
    with pytest.raises(RepetitionError):
        for start in range(0, len(text), piece):
            detector.add(text[start : start + piece])
    assert len(prose) < detector.size < len(prose) + 6000


def rules_after_each_edit(results, target=lambda n: "a.py", has_failed=True):
    rules, fired = StallRules(Settings()), []
    for n, result in enumerate(results):
        rules.observe(make_step("edit", f"edit {n}", "", label="", target=target(n)))
        stall = rules.observe(make_step("run", "test", result, label="test", has_failed=has_failed))
        fired.append(stall and stall.rule)
    return fired


def test_a_command_that_fails_in_a_new_way_each_time_is_a_stall_unless_the_work_advances():
    as_many = [f"ValueError: cause {n}\n{30 + n % 2} failed" for n in range(13)]
    assert rules_after_each_edit(as_many) == [None] * 12 + ["no-improvement"]

    fewer = [f"ValueError: cause {n}\nFAILED (failures={30 - n // 5})" for n in range(40)]
    assert not any(rules_after_each_edit(fewer))
    assert not any(rules_after_each_edit(as_many, target=lambda n: f"{n // 5}.py"))
    assert not any(rules_after_each_edit([f"Built {n} modules" for n in range(40)], has_failed=False))


@pytest.mark.parametrize(("between", "rule"), [("read", "refused-calls"), ("run", None)])
def test_refusals_add_up_until_a_command_passes(between, rule):
    rules = StallRules(Settings())
    for n in range(10):
        rules.observe(make_step(between, f"call {n}", f"text {n}", label="", has_failed=False))
        stall = rules.observe(make_step("edit", f"edit {n}", "No such text", label="", is_refused=True))
    assert (stall and stall.rule) == rule
