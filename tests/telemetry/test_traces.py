"""`pawl trace`, and the export of traces and metrics."""

import asyncio
import copy
import json
import re
from contextlib import closing
from pathlib import Path

import pytest
from opentelemetry.sdk.trace import ReadableSpan
from opentelemetry.trace import SpanContext

from pawlwork.engine.journal import Journal
from pawlwork.home import state_folder
from pawlwork.telemetry.otlp.collector import Collector as CollectorConnection
from pawlwork.telemetry.otlp.sender import TraceSender
from pawlwork.telemetry.timeline import Timeline

from helpers.collector import Collector, assert_connected, fail_kill_resume_and_repair
from helpers.project import FIXING, eventually
from helpers.scripted import FIX, Refuse, call, in_turn, steps

DASHBOARD = Path(__file__).parents[2] / "deploy/grafana.json"


@pytest.fixture
def collector(monkeypatch):
    with closing(Collector()) as server:
        monkeypatch.setenv("OTEL_EXPORTER_OTLP_ENDPOINT", server.url)
        yield server


@pytest.mark.slow
def test_a_run_that_failed_was_killed_and_was_repaired_is_one_trace(project, model, collector, monkeypatch):
    monkeypatch.setenv("OTEL_EXPORTER_OTLP_HEADERS", "x-team=core")
    monkeypatch.setenv("PAWL_INPUT_PRICE", "1")
    monkeypatch.setenv("PAWL_OUTPUT_PRICE", "1")
    run = fail_kill_resume_and_repair(project, model)
    assert_connected(collector.spans)
    trace = project.pawl("trace", "last").json
    assert (collector.spans[0].trace, len(collector.spans)) == (trace["trace_id"], len(trace["spans"]))
    roles = {f"invoke_agent {role}" for role in ("planner", "editor", "reviewer")}
    others = {"reflection", "execute_tool edit_file", "sandbox prepare the tree", "check"}
    assert {span.name for span in collector.spans} >= roles | others
    assert [span.values.get("error.type") for span in collector.named("invoke_workflow run")] == ["interrupted", None]
    calls = [span.values for span in collector.named("chat scripted")]
    assert [call["error.type"] for call in calls if "error.type" in call] == ["interrupted"]
    tokens = sum(call.get(f"gen_ai.usage.{way}_tokens", 0) for call in calls for way in ("input", "output"))
    assert tokens == run["usage"]["tokens"] and collector.headers[0]["x-team"] == "core"
    assert collector.total("pawl.runs.ended", pawl_status="delivered") == 1
    assert not re.search(rb"Make add add|private thought|a \+ b|calc\.py", collector.bodies)

    exported = {name.replace(".", "_") for _, name in collector.metrics} | {"pawl_stalls", "pawl_waits"}
    for name in re.findall(r"\b((?:pawl|gen_ai)_\w+)\{", DASHBOARD.read_text()):
        assert re.sub(r"(_seconds)?_(total|bucket|sum|count)$", "", name) in exported | {"pawl_runs_started"}


@pytest.mark.slow
def test_a_closed_span_never_changes(project, model):
    run = fail_kill_resume_and_repair(project, model)
    with closing(Journal(state_folder())) as journal:
        events = asyncio.run(journal.events(run["id"]))
    timeline, closed = Timeline(run["id"]), {}
    for event in events:
        timeline.add(event)
        for span in (span for span in timeline.spans if span.closed_at is not None):
            assert closed.setdefault(span.key, copy.copy(span)).summary() == span.summary()
    assert len(closed) == len(timeline.spans)
    assert all(s.parent.start <= s.start <= s.end <= s.parent.end for s in timeline.spans if s.depth)


@pytest.mark.slow
def test_the_time_is_split_and_drawn(project, model):
    model.editor = in_turn(Refuse(503), steps(call("nothing"), call("shell", command="sleep 0.3"), FIX))
    project.run("--check=sleep 0.1", *model.flags)
    project.pawl("approve", "last")
    trace = project.pawl("trace", "last").json
    spans, seconds = trace["spans"], trace["seconds"]
    (wait,) = (span for span in spans if span["kind"] == "wait")
    assert wait["name"] == "approval" and seconds["waiting"] == pytest.approx(wait["seconds"], abs=0.01)
    assert seconds["executing"] >= 0.3 and seconds["verifying"] >= 0.2
    whole = sum(span["seconds"] for span in spans if span["kind"] in ("run", "wait"))
    assert sum(seconds.values()) == pytest.approx(whole, abs=0.01)
    assert [span["name"] for span in spans if span["error"] and span["kind"] != "check"] == ["scripted", "nothing"]
    drawn = project.start("trace", "last").wait().out
    assert re.search(r"shell sleep 0.3 +\S+ +█", drawn) and re.search(r"waiting: approval +\S+ +·", drawn)
    assert re.search(r"▒ verifying +\S+ +\d+%", drawn)


@pytest.mark.slow
def test_prompts_are_sent_on_request_and_secrets_never(project, model, collector, monkeypatch):
    monkeypatch.setenv("OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT", "true")
    monkeypatch.setenv("SHOP_API_KEY", secret := "sk-0123456789abcdefghij")
    project.pawl("goal", f"Make add add, with {secret}", "--check=python3 -S check.py", *model.flags)
    (prompt,) = json.loads(collector.named("invoke_agent editor")[0].values["gen_ai.input.messages"])
    assert "Make add add" in prompt["parts"][0]["content"] and secret.encode() not in collector.bodies
    assert (
        json.loads(collector.named("execute_tool edit_file")[0].values["gen_ai.tool.call.arguments"])["new"] == "a + b"
    )


@pytest.mark.slow
def test_an_agents_command_is_no_name_of_a_model_and_a_tag_no_provider(project, model, collector):
    project.goal("--agent", f"cmd:{FIXING}", "--reviewer-model=qwen3:8b", "--base-url", model.url)
    assert collector.named("invoke_agent editor") and b"calc.py" not in collector.bodies
    assert collector.named("chat qwen3:8b")[0].values["gen_ai.provider.name"] == "openai"


@pytest.mark.parametrize("fault", ["refuses", "hangs", "is misnamed"])
@pytest.mark.slow
def test_a_collector_that_is_down_fails_no_run_and_gets_the_trace_later(project, model, collector, fault, monkeypatch):
    collector.status = 503
    monkeypatch.setenv("OTEL_EXPORTER_OTLP_TIMEOUT", "600")  # Longer than this test may take.
    if fault == "hangs":
        collector.released.clear()
    monkeypatch.setenv("OTEL_EXPORTER_OTLP_PROTOCOL", "pigeon" if fault == "is misnamed" else "http/protobuf")
    done = project.goal(*model.flags)
    assert done.code == 0 and done.err.count("--export") == 1 and "Traceback" not in done.err
    collector.status = 200
    collector.released.set()
    monkeypatch.delenv("OTEL_EXPORTER_OTLP_PROTOCOL")
    for _ in range(2):
        assert project.pawl("trace", "last", "--export").code == 0
    assert_connected(collector.spans)


@pytest.mark.slow
def test_children_hang_from_their_parent(vectors, collector):
    run = vectors.sdk("new", "--yes").json
    assert_connected(collector.spans)
    (child,), (phase, *_) = collector.named("invoke_workflow sdk-language"), collector.named("languages")
    assert child.parent == phase.id and collector.named("retrieval rules")
    assert collector.total("gen_ai.client.token.usage") == run["usage"]["tokens"]
    assert vectors.pawl("trace", run["results"][0]["run"]).json["trace_id"] == child.trace
    assert vectors.pawl("stats").json["rounds"]["median"] >= 2


class JournalThatGrows(Journal):
    """Its first read ends early, as if the run had recorded the other events just after it."""

    has_been_read = False

    async def events(self, run_id, start=0, sealed=False):
        events = await super().events(run_id, start, sealed)
        if not self.has_been_read:
            self.has_been_read = True
            return events[:2]
        return events


@pytest.mark.slow
def test_no_span_is_lost_when_a_parent_moves_on_during_an_export(vectors, request):
    run = vectors.sdk("new", "--yes").json
    span_count = len(vectors.pawl("trace", run["id"]).json["spans"])
    collector = request.getfixturevalue("collector")  # Only now, so that the run itself exported nothing.
    with closing(JournalThatGrows(state_folder())) as journal, closing(CollectorConnection()) as connection:
        sender = TraceSender(journal, connection)
        for _ in range(2):
            assert asyncio.run(sender.send([run["id"], run["results"][0]["run"]]))
    assert len(collector.spans) == span_count


@pytest.mark.slow
def test_a_support_server_sends_each_turn_while_it_runs(serve, helpdesk, collector):
    server = serve("--check-answers=always")
    server.chat("How large is the tank?")
    eventually(lambda: collector.named("invoke_workflow support"))
    assert_connected(collector.spans)
    assert collector.named("retrieval search") and b"How large" not in collector.bodies
    assert collector.named("invoke_agent checker")[0].values["pawl.time.use"] == "verifying"
    assert helpdesk.pawl("stats").json["support"]["delivery"] | {"others": 0} == {
        "count": 1,
        "of": 1,
        "rate": 1,
        "others": 0,
    }


def test_fault_a12_large_spans_are_sent_in_batches_that_a_collector_takes(collector):
    attributes = {"prompt": "界" * 60_000}
    spans = [ReadableSpan("call", SpanContext(1, number, False), attributes=attributes) for number in range(1, 41)]
    with closing(CollectorConnection()) as connection:
        assert connection.send(spans)
    assert len(collector.spans) == 40
