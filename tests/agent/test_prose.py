"""A model that has tools, and writes prose where it should call one."""

import json

import pytest

from helpers.project import FIXED
from helpers.scripted import FIX, Say, call, in_turn, steps
from helpers.suites import GOOD_SOURCE, UNITTEST

EXPLANATION = Say("The function subtracts. It should return the sum of both numbers instead.")
CODE = Say(f"Here is the corrected function:\n\ncalc.py\n```python\n{FIXED}```\nThat should do.")
ESSAY = Say(" ".join(f"Thought {number} is about the sum." for number in range(200)), pieces=100)


def in_code_block(name, **arguments):
    return Say(f"Here is how:\n```json\n{json.dumps({'name': name, 'arguments': arguments})}\n```\nThat does it.")


@pytest.fixture
def on_ollama(model):
    return ["--model", "ollama:scripted", "--base-url", model.url, "--no-review", "--max-rounds=1"]


@pytest.mark.parametrize("answer", [FIX, in_code_block("edit_file", path="calc.py", old="a - b", new="a + b")])
def test_it_is_reminded_within_its_round(project, model, answer):
    model.editor = steps(call("read_file", path="calc.py"), EXPLANATION, answer, EXPLANATION)
    result = project.goal(*model.flags, "--no-review", "--max-rounds=1")
    assert project.delivered(result, "calc.py") == FIXED
    assert ["nothing happened" in seen.last_message for seen in model.requests] == [False, False, True, False]


@pytest.mark.slow
def test_a_model_that_holds_that_nothing_is_to_be_done_keeps_its_tools(project, model):
    model.editor = steps(in_code_block("shell", command="touch quoted"), EXPLANATION)
    assert project.goal(*model.flags, "--max-rounds=1").json["reason"] == "max_rounds"
    assert [bool(seen.tools) for seen in model.requests] == [True, True] and not project.events("agent.tool_started")


def test_a_model_that_only_writes_code_goes_on_in_text_mode(project, model):
    model.editor = CODE
    assert project.delivered(project.goal(*model.flags, "--no-review", "--max-rounds=1"), "calc.py") == FIXED
    assert [bool(seen.tools) for seen in model.requests] == [True, True, False]


@pytest.mark.slow
def test_an_essay_from_ollama_is_stopped_early(project, model, on_ollama):
    model.editor = in_turn(ESSAY, ESSAY, CODE)
    assert project.delivered(project.goal(*on_ollama), "calc.py") == FIXED
    lengths = [len(event["reply"]["parts"][0]["text"]) for event in project.events("agent.replied")]
    assert len(lengths) == 3 and max(lengths) < 1000


@pytest.mark.slow
def test_half_of_an_essay_is_never_taken_for_a_plan(project, model, on_ollama):
    half = Say(f"## Summary\nHalf.\n## Steps\n1. Begin\n{ESSAY.text}", pieces=100)
    model.planner = in_turn(
        in_code_block("read_file", path="calc.py"), half, half, Say("Summary: Whole.\n\nSteps:\n1. Add")
    )
    result = project.run(*on_ollama)
    assert result.code == 3 and "Whole." in result.err and "Half." not in result.err.partition("text mode")[2]
    assert "a - b" in model.requests[1].results[0]


@pytest.mark.slow
def test_in_text_mode_it_sees_the_failing_input_and_is_stopped_after_its_code(suite, model, on_ollama):
    endless = Say("```python\n" + "".join(f"step_{number} = {number}\n" for number in range(2000)), pieces=500)
    code = f"```python\n{GOOD_SOURCE}```\n"
    model.editor = in_turn(endless, Say(code + ESSAY.text, pieces=500))
    assert suite.delivered(suite.goal(*on_ollama, "--text-mode", check=UNITTEST), "calc.py") == GOOD_SOURCE
    assert "self.assertEqual(add(" in model.requests[0].prompt
    stopped, used = [event["reply"]["parts"][0]["text"] for event in suite.events("agent.replied")]
    assert len(stopped) < 3000 and used == code


@pytest.mark.slow
def test_a_finished_block_counts_although_the_reply_rambles_on(suite, model, on_ollama):
    example = "\n\ndef test_example():\n    assert add(1, 1) == 2\n"
    fixed = f"Here it is:\n```python\ndef add(a, b):\n    return a + b\n{example}```\n"
    model.editor = Say(f"{fixed}Or else:\n```python\n" + "".join(f"x{n} = 1\n" for n in range(2000)), pieces=500)
    source = suite.delivered(suite.goal(*on_ollama, "--text-mode", check=UNITTEST), "calc.py")
    assert "a + b" in source and len(model.seen_by("editor")) == 1
