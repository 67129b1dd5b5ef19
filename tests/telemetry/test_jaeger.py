"""A real OTLP receiver holds the trace, and a real Prometheus answers the dashboard from its metrics."""

import json
import os
import re
import subprocess
from contextlib import ExitStack, suppress
from pathlib import Path
from types import SimpleNamespace

import httpx2
import pytest

from helpers.collector import assert_connected, fail_kill_resume_and_repair
from helpers.installs import INSTALLS, NEEDS_INSTALLS
from helpers.project import eventually
from helpers.scripted import call
from helpers.servers import free_port

JAEGER = f"{INSTALLS}/jaeger/jaeger"
PROMETHEUS = f"{INSTALLS}/prometheus/bin/prometheus"
pytestmark = NEEDS_INSTALLS

JAEGER_SETTINGS = """
extensions:
  jaeger_storage: {backends: {kept: {memory: {max_traces: 100}}}}
  jaeger_query:
    storage: {traces: kept}
    http: {endpoint: "127.0.0.1:%(query)d"}
    grpc: {endpoint: "127.0.0.1:%(spare)d"}
receivers: {otlp: {protocols: {http: {endpoint: "127.0.0.1:%(otlp)d"}}}}
exporters: {jaeger_storage_exporter: {trace_storage: kept}, prometheus: {endpoint: "127.0.0.1:%(metrics)d"}}
service:
  telemetry: {metrics: {level: none}}
  extensions: [jaeger_storage, jaeger_query]
  pipelines:
    traces: {receivers: [otlp], exporters: [jaeger_storage_exporter]}
    metrics: {receivers: [otlp], exporters: [prometheus]}
"""
PROMETHEUS_SETTINGS = """
scrape_configs:
  - {job_name: pawl, honor_labels: true, scrape_interval: 1s, static_configs: [{targets: ["127.0.0.1:%(metrics)d"]}]}
"""


def get(port, path, **parameters):
    with suppress(httpx2.HTTPError):
        return (
            httpx2.get(f"http://127.0.0.1:{port}{path}", params=parameters, trust_env=False).raise_for_status().json()
        )


@pytest.fixture
def ports(tmp_path, monkeypatch):
    ports = {name: free_port() for name in ("query", "spare", "otlp", "metrics", "prometheus")}
    (tmp_path / "jaeger.yaml").write_text(JAEGER_SETTINGS % ports)
    (tmp_path / "prometheus.yml").write_text(PROMETHEUS_SETTINGS % ports)
    listening = f"--web.listen-address=127.0.0.1:{ports['prometheus']}"
    prometheus = [PROMETHEUS, listening, "--config.file=prometheus.yml", "--storage.tsdb.path=data"]
    untraced = os.environ | {"OTEL_TRACES_SAMPLER": "always_off"}  # Or Jaeger sends its own to a default address.
    with ExitStack() as stack:
        for command in ([JAEGER, "--config=jaeger.yaml"], prometheus):
            stack.callback(stack.enter_context(subprocess.Popen(command, cwd=tmp_path, env=untraced)).kill)
        eventually(lambda: get(ports["query"], "/api/services"))
        monkeypatch.setenv("OTEL_EXPORTER_OTLP_ENDPOINT", f"http://127.0.0.1:{ports['otlp']}")
        yield ports


def test_the_trace_is_whole_and_every_panel_has_data(project, model, ports, monkeypatch):
    monkeypatch.setenv("PAWL_INPUT_PRICE", "1")
    monkeypatch.setenv("PAWL_OUTPUT_PRICE", "1")
    fail_kill_resume_and_repair(project, model)
    local = project.pawl("trace", "last").json
    (trace,) = get(ports["query"], f"/api/traces/{local['trace_id']}")["data"]
    spans = [
        SimpleNamespace(
            trace=s["traceID"], id=s["spanID"], parent="".join(reference["spanID"] for reference in s["references"])
        )
        for s in trace["spans"]
    ]
    assert_connected(spans)
    assert len(spans) == len(local["spans"])

    project.run(*model.flags)
    model.editor = call("read_file", path="calc.py")
    project.goal(*model.flags, "--max-rounds=1")

    def values(query):
        query = re.sub(r"\$__\w+", "1h", query).replace("$workflow", ".+")
        return [
            float(series["value"][1])
            for series in get(ports["prometheus"], "/api/v1/query", query=query)["data"]["result"]
        ]

    panels = json.loads((Path(__file__).parents[2] / "deploy/grafana.json").read_text())["panels"]
    queries = {panel["title"]: panel["targets"][0]["expr"] for panel in panels}
    eventually(lambda: values(queries["Runs ended"]) == [2])
    assert values(queries["Delivery rate"]) == [0.5]
    assert [title for title, query in queries.items() if not any(value > 0 for value in values(query))] == []
    print(len(spans), "spans")
