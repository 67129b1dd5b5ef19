"""An OTLP receiver that keeps what it is sent, and a run with every kind of trouble to send it."""

import threading
from types import SimpleNamespace

from opentelemetry.proto.collector.metrics.v1.metrics_service_pb2 import ExportMetricsServiceRequest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from helpers.loopback import Loopback, QuietHandler
from helpers.project import CHECK, eventually
from helpers.scripted import FIX, Say, by_round, call, together, write


def _values(attributes):
    return {attribute.key: getattr(attribute.value, attribute.value.WhichOneof("value")) for attribute in attributes}


class Collector(Loopback):
    def __init__(self):
        super().__init__(_Handler)
        self.status = 200
        self.spans, self.metrics, self.bodies, self.headers = [], {}, b"", []
        self.released = threading.Event()
        self.released.set()

    def named(self, name):
        return [span for span in self.spans if span.name == name]

    def total(self, metric, **labels):
        """Sums the latest value of every process."""
        wanted = {name.replace("_", "."): value for name, value in labels.items()}.items()
        points = [point for (_, name), latest in self.metrics.items() if name == metric for point in latest]
        fitting = [point for point in points if wanted <= _values(point.attributes).items()]
        return sum(point.sum if hasattr(point, "sum") else point.as_int + point.as_double for point in fitting)

    def take(self, path, body):
        self.bodies += body
        for resource in ExportTraceServiceRequest.FromString(body).resource_spans if path == "/v1/traces" else ():
            for span in resource.scope_spans[0].spans:
                ids = {"trace": span.trace_id.hex(), "id": span.span_id.hex(), "parent": span.parent_span_id.hex()}
                self.spans.append(SimpleNamespace(name=span.name, values=_values(span.attributes), **ids))
        for resource in ExportMetricsServiceRequest.FromString(body).resource_metrics if path == "/v1/metrics" else ():
            for metric in resource.scope_metrics[0].metrics:
                process = _values(resource.resource.attributes)["service.instance.id"]
                self.metrics[process, metric.name] = getattr(metric, metric.WhichOneof("data")).data_points

    def handle_error(self, request, client_address):
        pass

    def close(self):
        self.released.set()
        super().close()


class _Handler(QuietHandler):
    def do_POST(self):
        body, status = self.rfile.read(int(self.headers["Content-Length"])), self.server.status
        if len(body) > 4 * 2**20:
            status = 413
        self.server.released.wait(120)
        self.server.headers.append(self.headers)
        if status == 200:
            self.server.take(self.path, body)
        self.send_response(status)
        self.send_header("Content-Length", "0")
        self.end_headers()


def assert_connected(spans):
    names = [span.id for span in spans]
    assert len({span.trace for span in spans}) == 1 and len(set(names)) == len(names)
    assert [span.parent for span in spans if span.parent not in names] == [""]


def fail_kill_resume_and_repair(project, model):
    wrong = Say("Multiply.", write("calc.py", "def add(a, b):\n    return a * b\n").calls, thinking="A private thought")
    model.editor, model.reflector = by_round(wrong), model.hang
    process = project.start("run", "Make add add", "--check", CHECK, "--yes", *model.flags)
    eventually(lambda: model.seen_by("reflector"))
    process.kill()
    repair = together(call("read_file", path="calc.py"), call("edit_file", path="calc.py", old="*", new="-"), FIX)
    model.editor, model.reflector = by_round(wrong, repair), Say("It multiplies.")
    done = project.pawl("resume", "last")
    assert done.outcome == (0, "delivered", None) and done.json["rounds"] == 2, done.err
    return done.json
