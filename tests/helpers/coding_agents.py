"""Runs the real Claude Code, Codex or Gemini CLI for one prompt, on a scripted model that only runs shell commands.

Usage: unshare -rn python -m helpers.coding_agents AGENT STEP...

With a network of its own, the agent reaches nothing but that model. An empty step ends the model's turn. This prints
the body of each request that got a step, as JSON.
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

_PACKAGES = f"{INSTALLS}/coding-agents/node_modules"
_PROMPT = "Make the tests pass."
_SET_INTERFACE_FLAGS = 0x8914


def claude_events(command, number):
    answer = call("Bash", command=command) if command else Say("Done.")
    return Messages.stream(answer, SimpleNamespace(body={"model": "scripted"}, step=number), (100, 10))


def codex_events(command, number):
    item = {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": "Done."}]}
    if command:
        script = f"await tools.exec_command({json.dumps({'cmd': command})})"
        item = {"type": "custom_tool_call", "call_id": f"call_{number}", "name": "exec", "input": script}
    yield {"type": "response.created", "response": {"id": f"response_{number}"}}
    yield {"type": "response.output_item.done", "item": item}
    yield {"type": "response.completed", "response": {"id": f"response_{number}"}}


def gemini_events(command, number):
    part = {"text": f"Done, in step {number}."}
    if command:
        part = {"functionCall": {"name": "run_shell_command", "args": {"command": command}}}
    yield {"candidates": [{"content": {"role": "model", "parts": [part]}, "finishReason": "STOP"}]}


class _Handler(QuietHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"])).decode()
        model = self.server
        command = ""
        if model.steps and any(tool in body for tool in ('"Bash"', '"exec"', '"run_shell_command"')):
            command = model.steps.pop(0)  # A request without tools asks for a title or the like.
            model.requests.append(body)
        self.send_response(200)
        self.send_header("Content-Type", "text/event-stream")
        self.end_headers()
        for event in model.events(command, len(model.requests)):
            name = f"event: {event['type']}\n" if "type" in event else ""
            self.wfile.write(f"{name}data: {json.dumps(event)}\n\n".encode())


def start_claude(url):
    variables = {"ANTHROPIC_BASE_URL": url, "ANTHROPIC_API_KEY": "scripted"}
    program = f"{_PACKAGES}/@anthropic-ai/claude-agent-sdk-linux-x64/claude"
    return [program, "-p", _PROMPT, "--permission-mode=default", "--allowedTools=Bash"], variables


def start_codex(url):
    config = f"model_provider = 'scripted'\n[model_providers.scripted]\nname = 'Scripted'\nbase_url = '{url}/v1'\n"
    _write_in_home(".codex/config.toml", f"{config}[projects.'{Path.cwd()}']\ntrust_level = 'trusted'\n")
    flags = ["--sandbox=danger-full-access", "--dangerously-bypass-hook-trust"]  # In place of a person's /hooks.
    return [f"{_PACKAGES}/.bin/codex", "exec", *flags, _PROMPT], {}


def start_gemini(url):
    _write_in_home(".gemini/settings.json", '{"security": {"auth": {"selectedType": "gemini-api-key"}}}')
    _write_in_home(".gemini/trustedFolders.json", json.dumps({str(Path.cwd()): "TRUST_FOLDER"}))
    variables = {"GOOGLE_GEMINI_BASE_URL": url, "GEMINI_API_KEY": "scripted", "GEMINI_MODEL": "gemini-2.5-pro"}
    return [f"{_PACKAGES}/.bin/gemini", "--yolo", "-p", _PROMPT], variables


def _write_in_home(path, text):
    (Path.home() / path).parent.mkdir(exist_ok=True)
    (Path.home() / path).write_text(text)


AGENTS = {
    "claude": (start_claude, claude_events),
    "codex": (start_codex, codex_events),
    "gemini": (start_gemini, gemini_events),
}


def main():
    with socket.socket() as any_socket:
        fcntl.ioctl(any_socket, _SET_INTERFACE_FLAGS, struct.pack("16sh22x", b"lo", 1))
    model = Loopback(_Handler)
    start, model.events = AGENTS[sys.argv[1]]
    model.steps, model.requests = sys.argv[2:], []
    command, variables = start(model.url)
    kept = {name: os.environ[name] for name in ("HOME", "PAWL_HOME", "LANG")}
    search = {"PATH": f"{INSTALLS}/node22/bin:{os.environ['PATH']}"}
    subprocess.run(command, env=kept | search | variables, stdin=subprocess.DEVNULL, stdout=2, check=True, timeout=200)
    print(json.dumps(model.requests))


if __name__ == "__main__":
    main()
