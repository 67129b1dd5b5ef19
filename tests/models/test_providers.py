"""The real wire formats, through the whole loop, against a scripted model that refuses malformed histories."""

import json
import signal
from dataclasses import replace

import pytest

from helpers.project import CHECK, FIXED, eventually
from helpers.scripted import FIX, Refuse, Say, call, in_turn, steps

KEY = "sk-scripted-0123456789"
NO_TOOLS = Refuse(400, "scripted does not support tools")
AT_ONCE = {"Retry-After": "0"}


@pytest.fixture
def flags_for(model, monkeypatch):
    def flags(name):
        provider = name.partition(":")[0]
        monkeypatch.setenv(f"{provider.removesuffix('-responses').upper()}_API_KEY", KEY)
        if provider == "openai-responses":
            monkeypatch.setenv("OPENAI_BASE_URL", model.url)
            return ["--model", name]
        return ["--model", name, "--base-url", model.url.removesuffix("/v1") if provider == "anthropic" else model.url]

    return flags


def thinking(answer):
    return replace(answer, thinking="Let me see what this needs.")


THINKERS = ["deepseek:deepseek-v4-pro", "anthropic:claude-sonnet-4-6", "openai-responses:gpt-5.6-sol"]


@pytest.mark.parametrize("name", [*THINKERS, "openai:gpt-4o", "ollama:qwen3:8b"])
def test_each_provider_delivers_and_is_charged(project, model, flags_for, name):
    model.editor = steps(call("read_file", path="calc.py"), FIX)
    result = project.run("--yes", *flags_for(name))
    assert project.delivered(result, "calc.py") == FIXED
    assert model.results()[0] == "1\tdef add(a, b):\n2\t    return a - b"
    assert model.requests[0].body["model"] == name.partition(":")[2] and KEY in str(model.requests[0].headers)
    assert result.json["usage"]["tokens"] > 1000
    assert (result.json["usage"]["cost"] > 0) != name.startswith("ollama")


def test_m1_a_call_in_the_text_is_run_and_a_quoted_one_is_not(project, model):
    written = json.dumps({"name": "edit_file", "arguments": {"path": "calc.py", "old": "a - b", "new": "a + b"}})
    invalid = "<function=read_file><parameter=offset>1</parameter></function>"
    quoted = 'Done. I did not need `<tool_call>{"name": "give_up", "arguments": {"reason": "x"}}</tool_call>` here.'
    model.editor = steps(Say(invalid), Say(f"Fixing it.\n<tool_call>\n{written}\n</tool_call>"), Say(quoted))
    assert project.delivered(project.goal(*model.flags), "calc.py") == FIXED
    assert model.results() == ["Bad arguments for read_file: path: Field required", "Edited calc.py."]


@pytest.mark.parametrize("name", THINKERS)
@pytest.mark.slow
def test_m2_reasoning_is_sent_back_after_a_resume_and_after_folding(project, model, flags_for, name):
    project.commit({"big.txt": "a line of filler\n" * 400})
    model.demands_reasoning = True
    read = thinking(call("read_file", path="big.txt"))
    model.editor = in_turn(read, model.hang, read, read, read, thinking(FIX), Say("Done."))
    flags = [*flags_for(name), "--context-window=10000", "--no-review", "--json"]
    process = project.start("goal", "Make add add", "--check", CHECK, *flags)
    eventually(lambda: len(model.requests) == 2 or process.poll() is not None)
    process.kill(signal.SIGKILL)
    assert project.pawl("resume", "last").code == 0
    assert "folded" in model.results()[0] and len(model.results()) == 5
    assert not name.startswith("deepseek") or "reasoning_effort" in model.requests[0].body


@pytest.mark.slow
def test_m3_a_prompt_that_the_server_cut_is_noticed(project, model):
    project.commit({"AGENTS.md": "Follow the house style. " * 1000})
    model.editor = steps(replace(FIX, usage=(2000, 10)))
    assert "OLLAMA_CONTEXT_LENGTH" in project.goal(*model.flags).err
    model.editor = steps(FIX)
    assert "OLLAMA_CONTEXT_LENGTH" not in project.goal(*model.flags).err


@pytest.mark.parametrize("name", ["openai:gpt-4o", "anthropic:claude-sonnet-4-6"])
@pytest.mark.parametrize(
    "fault",
    [
        Refuse(429, headers=AT_ONCE),
        Refuse(500),
        Say("Half a rep", broken="cut"),
        Say("Half", broken="error"),
        Refuse(200),
    ],
    ids=["429", "500", "cut stream", "error in the stream", "error in a 200"],
)
def test_m4_a_transient_error_is_retried(project, model, flags_for, name, fault):
    model.editor = in_turn(fault, steps(FIX))
    result = project.goal(*flags_for(name), "--no-review")
    assert result.code == 0 and result.json["rounds"] == 1
    assert model.requests[0].body == model.requests[1].body and len(model.requests) == 3
    assert result.json["usage"]["reserved"]["requests"] == isinstance(fault, Say)


@pytest.mark.slow
def test_m4_a_cut_responses_stream_is_retried(project, model, flags_for):
    model.editor = in_turn(Say("Half a rep", broken="cut"), steps(FIX))
    assert project.goal(*flags_for("openai-responses:gpt-5.6-sol"), "--no-review").json["rounds"] == 1


@pytest.mark.slow
def test_m4_retries_are_bounded_and_the_run_can_be_resumed(project, model):
    model.editor = Refuse(503, headers=AT_ONCE)
    assert project.goal(*model.flags).outcome == (1, "stopped", "unavailable") and len(model.requests) == 6
    model.editor = steps(FIX)
    assert project.pawl("resume", "last").code == 0


def test_m4_a_long_usage_limit_is_waited_out(project, model):
    model.editor = in_turn(Refuse(429, "usage limit", {"Retry-After": "7200"}), steps(FIX))
    process = project.start("goal", "Make add add", "--check", CHECK, "--max-runtime=1h", *model.flags)
    eventually(lambda: "Waiting until" in process.err)
    assert project.pawl("status", "last").outcome == (0, "waiting", "usage_limit")
    assert process.poll() is None and len(model.requests) == 1
    process.kill()
    assert project.pawl("resume", "last").code == 0


@pytest.mark.parametrize(("name", "variable"), [("deepseek:x", "DEEPSEEK_API_KEY"), ("qwen3:8b", "PAWL_API_KEY")])
def test_m4_a_refused_key_names_its_variable(project, model, flags_for, name, variable):
    model.editor = Refuse(401, f"Incorrect API key: {KEY}")
    result = project.goal(*flags_for(name))
    assert result.code == 2 and f"Check {variable}" in result.err and len(model.requests) == 1
    assert KEY not in result.err + result.out


def test_a_providers_key_never_goes_to_another_endpoint(project, model, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    assert project.goal(*model.flags).code == 0
    assert KEY not in str(model.requests[0].headers)


def test_m5_a_model_without_tools_falls_back_to_text_mode(project, model):
    model.planner = lambda seen: NO_TOOLS if seen.tools else Say("Summary: Add.\n\nSteps:\n1. Use plus")
    model.editor = steps(
        Say("READ: check.py"),
        Say("calc.py\n```\n<<<<<<< SEARCH\nreturn a * b\n=======\nreturn a + b\n>>>>>>> REPLACE\n```"),
        Say(f"Here it is:\n```python\n{FIXED}```\nRun it with:\n```bash\npython3 check.py\n```"),
    )
    model.reviewer = Say("## Review Result: PASS")
    result = project.pawl("run", "Fix calc.py", "--check", CHECK, "--yes", *model.flags)
    assert project.delivered(result, "calc.py") == FIXED and project.delivered(result) == ["calc.py", "check.py"]
    assert [bool(seen.tools) for seen in model.requests] == [True] + [False] * 5
    opening, after_read, after_miss = model.seen_by("editor")
    assert "return a - b" in opening.prompt and "2 + 3 gave -1" in opening.prompt and len(opening.prompt) < 500
    assert "from calc import add" in after_read.last_message and "nearest lines" in after_miss.last_message


@pytest.mark.parametrize("known", [True, False], ids=["known window", "learned from a refusal"])
@pytest.mark.slow
def test_m6_old_results_are_folded_and_the_opening_stays_whole(project, model, known):
    project.commit({"big.txt": "a line of filler\n" * 400})
    answers = in_turn(*[call("read_file", path="big.txt")] * 12, FIX, Say("Done."))
    too_long = Refuse(400, "This model's maximum context length is 10000 tokens.")
    model.editor = lambda seen: too_long if len(json.dumps(seen.body)) > 40_000 else answers(seen)
    assert project.run("--yes", *model.flags, *(["--context-window=10000"] if known else [])).code == 0
    first, *_, last = requests = model.seen_by("editor")
    assert {(seen.system, seen.prompt) for seen in requests} == {(first.system, first.prompt)}
    assert "Make add return the sum." in last.prompt and "folded" in last.results[0]
    assert (len(requests) == 14) == known


def test_an_editor_whose_calls_all_fail_loses_its_round(project, model):
    model.editor = Say(calls=[("edit_file", "{not json")])
    result = project.goal(*model.flags, "--max-rounds=1")
    assert result.outcome == (1, "failed", "max_rounds") and len(model.requests) == 9


def test_blank_text_beside_a_call_is_not_sent_back(project, model, flags_for):
    model.editor = steps(replace(FIX, text="\n\n"))
    assert project.goal(*flags_for("anthropic:claude-sonnet-4-6")).code == 0


def test_a_models_limit_on_replies_is_learned(project, model):
    too_large = Refuse(400, "max_tokens is too large. This model supports at most 4096 completion tokens.")
    model.editor = lambda seen: too_large if seen.body["max_tokens"] > 4096 else steps(FIX)(seen)
    assert project.goal(*model.flags).code == 0 and model.seen_by("reviewer")[0].body["max_tokens"] == 4096


def test_a_call_that_was_cut_off_is_not_asked_for_again_at_the_same_size(project, model):
    model.editor = Say(calls=[("write_file", '{"path": "a", "content": "very long')], finish="length")
    project.goal(*model.flags, "--max-rounds=1")
    assert len(model.requests) == 3 and "smaller steps" in model.requests[1].last_message


@pytest.mark.slow
def test_a_window_that_was_too_small_is_tried_again_on_resume(project, model):
    model.editor = Refuse(400, "the request exceeds the available context size")
    assert project.goal(*model.flags).outcome == (2, "stopped", "environment")
    model.editor = steps(FIX)
    assert project.pawl("resume", "last").code == 0


@pytest.mark.parametrize(
    ("refusal", "cause"),
    [
        (Refuse(402, "Insufficient Balance"), "is used up"),
        (Refuse(429, "Your prepayment credits are depleted."), "is used up"),
        (Refuse(400, "API key not valid. Please pass a valid API key."), "refused the key"),
        (Say("I will", finish="content_filter"), "declined to answer"),
    ],
)
@pytest.mark.slow
def test_fault_a8_what_only_the_user_can_fix_stops_the_run_and_costs_no_round(project, model, refusal, cause):
    model.editor = in_turn(refusal, steps(FIX))
    result = project.goal(*model.flags, "--max-rounds=1", "--no-review")
    assert result.code == 2 and cause in result.err and len(model.requests) == 1
    assert project.pawl("resume", "last").code == 0


@pytest.mark.slow
def test_fault_a9_an_outage_is_waited_out_for_as_long_as_is_set(project, model, monkeypatch):
    outage = [Refuse(529, headers={"Retry-After": "0.1"})] * 8
    model.editor = in_turn(*outage, steps(FIX))
    assert project.goal(*model.flags, "--no-review").json["rounds"] == 1
    monkeypatch.setenv("PAWL_PROVIDER_WAIT", "1s")
    model.editor = outage[0]
    assert project.goal(*model.flags).outcome == (1, "stopped", "unavailable")


@pytest.mark.slow
def test_fault_a9_an_outage_ends_a_run_at_its_time_limit_and_a_wrong_address_soon(project, model):
    model.editor = Refuse(503)
    assert project.goal(*model.flags, "--max-runtime=5s").json["reason"] == "max_runtime"
    model.close()
    assert "6 times in a row" in project.goal(*model.flags).err


@pytest.mark.parametrize(
    ("name", "missing", "refusals", "field"),
    [
        ("openai:gpt-5.6-sol", [], [], "input"),
        ("openai:gpt-5.6-sol", ["/responses"], [], "messages"),
        ("our-alias", [], [Refuse(400, "Function tools are not supported here. Please use /v1/responses.")], "input"),
    ],
)
@pytest.mark.slow
def test_fault_a10_a_gateway_gets_the_api_that_its_model_needs(
    project, model, flags_for, name, missing, refusals, field
):
    model.missing_paths = missing
    model.editor = in_turn(*refusals, steps(FIX))
    assert project.goal(*flags_for(name), "--no-review").code == 0
    assert field in model.requests[-1].body and model.requests[-1].tools


@pytest.mark.parametrize(
    "overflow",
    [
        Refuse(400, "The input token count (70000) exceeds the maximum number of tokens allowed (65536)."),
        Refuse(400, "input length and `max_tokens` exceed context limit: 60000 + 16384 > 65536"),
        Refuse(413, "Request exceeds the maximum allowed number of bytes."),
        Say("Half", finish="model_context_window_exceeded"),
    ],
)
@pytest.mark.slow
def test_fault_a11_each_wording_of_an_overflow_shrinks_the_window(project, model, flags_for, overflow):
    model.editor = in_turn(overflow, steps(FIX))
    assert project.goal(*flags_for("anthropic:claude-sonnet-4-6"), "--no-review").code == 0
    assert project.events("agent.learned")[0]["traits"]["context_window"] < 20_000


def test_fault_a11_a_refusal_is_named_and_stale_thoughts_may_be_dropped(project, model, flags_for):
    model.editor = Say("I will", finish="refusal")
    result = project.goal(*flags_for("anthropic:claude-sonnet-5-5"))
    assert result.code == 2 and "declined to answer" in result.err
    (request,) = model.requests
    assert request.body["thinking"]["block_binding"] == {"prefix_mismatch_behavior": "drop_block"}
    assert "thinking-binding" in request.headers["anthropic-beta"]
