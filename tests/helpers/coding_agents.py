"""Runs a command beside a scripted model that speaks to the real Claude Code, Codex or Gemini CLI.

The command and the model share a network of their own, so the agent reaches nothing else. In a script, a text is a
shell command for the agent to run, and a dict is one of the other steps below.
"""

import fcntl
import json
import os
import socket
import struct
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

from helpers.installs import INSTALLS
from helpers.loopback import Loopback, QuietHandler
from helpers.scripted import Say, call
from helpers.wire_formats import Messages

AGENTS = ["claude", "codex", "gemini"]
STOP = {"say": "Done."}
TOKENS_IN, TOKENS_OUT = 10_000, 100
PACKAGES = f"{INSTALLS}/coding-agents/node_modules"
CLAUDE = f"{PACKAGES}/@anthropic-ai/claude-agent-sdk-linux-x64/claude"
_PORT = 8471
_URL = f"http://127.0.0.1:{_PORT}"
_SET_INTERFACE_FLAGS = 0x8914


def refuse(status, /, **error):
    return {"status": status, "error": error}


def set_up(agent, root):
    """Write the settings of a user who has a key, and return that user's variables."""
    if agent == "claude":
        return {"ANTHROPIC_BASE_URL": _URL, "ANTHROPIC_API_KEY": "scripted"}
    if agent == "codex":
        provider = f"name = 'Scripted'\nbase_url = '{_URL}/v1'\nrequires_openai_auth = true\n"
        trust = f"[projects.'{root}']\ntrust_level = 'trusted'\n"
        config = f"model_provider = 'scripted'\n[model_providers.scripted]\n{provider}{trust}"
        write_in_home(".codex/config.toml", config)
        return {"CODEX_API_KEY": "scripted"}
    write_in_home(".gemini/settings.json", '{"security": {"auth": {"selectedType": "gemini-api-key"}}}')
    write_in_home(".gemini/trustedFolders.json", json.dumps({str(root): "TRUST_FOLDER"}))
    return {"GOOGLE_GEMINI_BASE_URL": _URL, "GEMINI_API_KEY": "scripted", "GEMINI_MODEL": "gemini-2.5-pro"}


def write_in_home(path, text):
    (Path.home() / path).parent.mkdir(parents=True, exist_ok=True)
    (Path.home() / path).write_text(text)


def one_prompt(agent):
    """The command with which a user gives the agent a task."""
    prompt = "Make the tests pass."
    if agent == "claude":
        return [CLAUDE, "-p", prompt, "--permission-mode=default", "--allowedTools=Bash"]
    if agent == "codex":  # The second flag stands in for a person's /hooks.
        return ["codex", "exec", "--sandbox=danger-full-access", "--dangerously-bypass-hook-trust", prompt]
    return ["gemini", "--yolo", "-p", prompt]


def run_beside_model(agent, command, folder, variables, editor=(), reviewer=()):
    """Returns the command's `code`, `out` and `err`, and each role's `requests`. A script's last step repeats."""
    job = {"agent": agent, "command": list(map(str, command)), "steps": {"editor": editor, "reviewer": reviewer}}
    search = f"{PACKAGES}/.bin:{INSTALLS}/node22/bin:{os.environ['PATH']}"
    job["variables"] = {name: os.environ[name] for name in ("HOME", "PAWL_HOME", "LANG")} | {"PATH": search} | variables
    done = subprocess.run(
        ["unshare", "-rn", sys.executable, "-m", __name__],
        input=json.dumps(job),
        cwd=folder,
        env={"PYTHONPATH": str(Path(__file__).parents[1]), "PATH": os.environ["PATH"]},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    return SimpleNamespace(**json.loads(done.stdout))


def _claude_events(step, number, usage):
    answer = call("Bash", command=step) if isinstance(step, str) else Say(step["say"])
    request = SimpleNamespace(body={"model": "claude-sonnet-4-5"}, step=number)
    for event in Messages.stream(answer, request, usage):
        if "message" in event:
            event["message"]["id"] = f"message_{number}"
        yield event


def _codex_events(step, number, usage):
    if isinstance(step, str):
        script = f"text((await tools.exec_command({json.dumps({'cmd': step})})).output)"
        item = {"type": "custom_tool_call", "call_id": f"call_{number}", "name": "exec", "input": script}
    else:
        item = {"type": "message", "role": "assistant", "id": f"message_{number}", "content": []}
        yield {"type": "response.output_item.added", "item": item}
        yield {"type": "response.output_text.delta", "delta": step["say"]}
        item = item | {"content": [{"type": "output_text", "text": step["say"]}]}
    counts = {"input_tokens": usage[0], "output_tokens": usage[1], "total_tokens": sum(usage)}
    yield {"type": "response.output_item.done", "item": item}
    yield {"type": "response.completed", "response": {"id": f"response_{number}", "usage": counts}}


def _gemini_events(step, number, usage):
    if isinstance(step, str):
        part = {"functionCall": {"name": "run_shell_command", "args": {"command": step}}}
    else:
        part = {"text": f"Step {number}.\n{step['say']}"}  # It takes a reply that repeats for a loop.
    counts = {"promptTokenCount": usage[0], "candidatesTokenCount": usage[1], "totalTokenCount": sum(usage)}
    candidate = {"content": {"role": "model", "parts": [part]}, "finishReason": "STOP"}
    yield {"candidates": [candidate], "usageMetadata": counts}


class _Handler(QuietHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"])).decode()
        model = self.server
        usage = (0, 0)
        step = STOP  # A request without tools, or with a schema for its answer, asks for a title or the like.
        has_tools = any(tool in body for tool in ('"Bash"', '"exec"', '"run_shell_command"'))
        if has_tools and "json_schema" not in json.dumps(json.loads(body).get("text")):
            role = "reviewer" if "You review" in body else "editor"
            usage = (TOKENS_IN, TOKENS_OUT)
            steps = model.steps[role]
            step = steps.pop(0) if len(steps) > 1 else steps[0]
            model.requests[role].append(body)

        is_refusal = isinstance(step, dict) and "status" in step
        self.send_response(step["status"] if is_refusal else 200)
        self.send_header("Content-Type", "application/json" if is_refusal else "text/event-stream")
        self.end_headers()
        if is_refusal:
            self.wfile.write(json.dumps({"type": "error", "error": step["error"]}).encode())
            return
        for event in model.events(step, sum(map(len, model.requests.values())), usage):
            name = f"event: {event['type']}\n" if "type" in event else ""
            self.wfile.write(f"{name}data: {json.dumps(event)}\n\n".encode())


def main():
    job = json.load(sys.stdin)
    with socket.socket() as any_socket:
        fcntl.ioctl(any_socket, _SET_INTERFACE_FLAGS, struct.pack("16sh22x", b"lo", 1))
    model = Loopback(_Handler, port=_PORT)
    model.events = {"claude": _claude_events, "codex": _codex_events, "gemini": _gemini_events}[job["agent"]]
    model.steps = job["steps"]
    model.requests = {role: [] for role in model.steps}
    done = subprocess.run(
        job["command"], env=job["variables"], stdin=subprocess.DEVNULL, capture_output=True, text=True, timeout=280
    )
    print(json.dumps({"code": done.returncode, "out": done.stdout, "err": done.stderr, "requests": model.requests}))


if __name__ == "__main__":
    main()
