"""A scripted model behind real HTTP. Like a provider, it refuses a malformed history."""

import json
import re
import sys
import threading
from collections.abc import Callable
from dataclasses import dataclass, field, replace

from helpers import wire_formats
from helpers.loopback import Loopback, QuietHandler

PLAN = {
    "summary": "Make add return the sum.",
    "diagram": "flowchart LR\n  check --> calc",
    "steps": ["Change the operator"],
    "files": ["calc.py"],
    "criteria": [{"text": "add adds", "check": "grep -q 'a + b' calc.py"}],
}


@dataclass
class Say:
    text: str = ""
    calls: list = field(default_factory=list)
    thinking: str = ""
    usage: tuple | None = None
    pieces: int = 2  # In which the text and the thinking are streamed.
    id_suffix: str = ""
    finish: str | None = None
    between: Callable = lambda: None  # Is called after each event of the stream.
    broken: str | None = None  # "cut": the stream just ends. "error": it ends with an error object.


@dataclass
class Refuse:
    status: int
    message: str = "scripted refusal"
    headers: dict = field(default_factory=dict)


def call(name, /, **arguments):
    return Say(calls=[(name, json.dumps(arguments))])


def plan(**changes):
    return call("submit_plan", **PLAN | changes)


def review(*issues, suggestions=(), **more):
    result = "NEEDS_FIX" if issues else "PASS"
    return call("submit_review", result=result, issues=issues, suggestions=suggestions, **more)


def write(path, content):
    return call("write_file", path=path, content=content)


def shell(command):
    return call("shell", command=command)


def together(*answers):
    """One reply with the calls of all."""
    return Say(calls=[tool_call for answer in answers for tool_call in answer.calls])


def by_round(*rounds):
    """For the editor: one reply in each round, and none after the last."""

    def answer(seen):
        earlier = re.search(r"# Evidence from round (\d+)", seen.prompt)
        return steps(*rounds[int(earlier[1]) if earlier else 0 :][:1])(seen)

    return answer


FIX = call("edit_file", path="calc.py", old="a - b", new="a + b")


def steps(*answers):
    """Answers by how many turns the request's history has, so that a repeated request gets the same one."""
    return lambda seen: answers[seen.step] if seen.step < len(answers) else Say("Done.")


def in_turn(*answers):
    """Answers in the order of the requests, and then the last one again."""
    remaining = list(answers)

    def answer(seen):
        next_answer = remaining.pop(0) if len(remaining) > 1 else remaining[0]
        return next_answer(seen) if callable(next_answer) else next_answer

    return answer


class ScriptedModel(Loopback):
    """Each role's attribute is an answer, or a function from the request to one."""

    request_queue_size = 512

    def __init__(self):
        super().__init__(_Handler, "/v1")
        self.flags = ["--model", "scripted", "--base-url", self.url]
        self.planner, self.editor, self.reviewer = plan(), steps(FIX), review()
        self.reflector = Say("Root cause: scripted. Repair plan: scripted.")
        self.checker = Say("VERDICT: PASS")  # The support agent itself is answered as the editor.
        self.requests, self.malformed = [], []
        self.demands_reasoning = False
        self.missing_paths = ["/api/show"]
        self.outsider = None  # If set, it answers every request, as for an outside agent.
        self.released, self.hung_up = threading.Event(), threading.Event()

    def seen_by(self, role):
        return [seen for seen in self.requests if seen.role == role]

    def openings(self, role):
        return [seen.prompt for seen in self.seen_by(role) if seen.step == 0]

    def results(self):
        """The tool results in the editor's last request."""
        return self.seen_by("editor")[-1].results

    def hang(self, seen):
        self.released.wait(60)
        return Refuse(500)

    def handle_error(self, request, client_address):
        """Clients that a test killed are expected; a fault in a script is not."""
        if not isinstance(sys.exception(), ConnectionError):
            self.malformed.append(repr(sys.exception()))
        self.hung_up.set()

    def close(self):
        self.released.set()
        super().close()


class _Handler(QuietHandler):
    def do_GET(self):
        self._send_json(200, {"data": [{"id": "scripted:1b"}]}, {})

    def do_POST(self):
        length = int(self.headers["Content-Length"])
        if len(data := self.rfile.read(length)) < length:
            return
        body, model = json.loads(data), self.server
        if any(self.path.endswith(path) for path in model.missing_paths):
            self._send_json(404, {"error": {"message": "Not found"}}, {})
            return
        wire = wire_formats.for_path(self.path)
        try:
            assert model.outsider or body["stream"], "not streamed"
            seen = wire_formats.unchecked(body) if model.outsider else wire.read(body, model.demands_reasoning)
        except AssertionError as problem:
            model.malformed.append(str(problem))
            self._send_json(400, {"error": {"message": str(problem)}}, {})
            return
        seen.headers = self.headers
        model.requests.append(seen)
        answer = model.outsider or getattr(model, seen.role)
        answer = answer(seen) if callable(answer) else answer
        if isinstance(answer, Refuse):
            self._send_json(answer.status, {"error": {"message": answer.message, "type": "error"}}, answer.headers)
            return
        if not body.get("stream"):
            self._send_json(200, wire_formats.whole(answer), {})
            return
        if model.outsider:
            answer = replace(answer, id_suffix=f"_{len(model.requests)}")
        self.send_response(200)
        self.send_header("Content-Type", "text/event-stream")
        self.end_headers()
        for event in wire.stream(answer, seen, answer.usage or (length // 4, 20)):
            name = f"event: {event['type']}\n" if "type" in event else ""
            self.wfile.write(f"{name}data: {json.dumps(event)}\n\n".encode())
            answer.between()

    def _send_json(self, status, value, headers):
        self.send_response(status)
        for name, text in {"Content-Type": "application/json", **headers}.items():
            self.send_header(name, text)
        self.end_headers()
        self.wfile.write(json.dumps(value).encode())
