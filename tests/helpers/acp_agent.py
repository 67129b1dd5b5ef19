"""A scripted agent that speaks ACP: acp_agent.py SCRIPT.json

The script maps `ROLE`, or `ROLE ROUND`, to its acts. A key `?TEXT` is chosen when the prompt holds that text.
"""

import itertools
import json
import os
import select
import subprocess
import sys
import time
from pathlib import Path

SCRIPT = json.loads(Path(sys.argv[1]).read_text())
INPUT, IDS = os.fdopen(0, "rb", 0), itertools.count()


class Over(Exception):
    """Ends the turn with this answer."""


def send(**message):
    print(json.dumps({"jsonrpc": "2.0", **message}), flush=True)


def update(kind_of_update, **fields):
    send(method="session/update", params={"sessionId": "s", "update": {"sessionUpdate": kind_of_update, **fields}})


def receive():
    message = json.loads(INPUT.readline() or sys.exit())
    if message.get("method") == "session/cancel":
        raise Over({"result": {"stopReason": "cancelled"}})
    return message


def run(command, verb):
    call = {"toolCallId": str(next(IDS)), "title": "Run", "kind": "execute", "rawInput": {"command": command}}
    if verb == "unasked":
        update("tool_call", status="completed", **call)
        return
    if verb == "mcp":
        call |= {"kind": "other", "rawInput": {}}
    update("tool_call", **call)
    options = [{"optionId": kind, "name": kind, "kind": kind} for kind in ("allow_always", "allow_once", "reject_once")]
    send(
        id=next(IDS),
        method="session/request_permission",
        params={"sessionId": "s", "toolCall": call, "options": options},
    )
    if receive()["result"]["outcome"].get("optionId") != "allow_once":
        raise Over({"result": {"stopReason": "end_turn"}})
    done = subprocess.run(command, shell=True, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
    content = [{"type": "content", "content": {"type": "text", "text": done.stdout}}]
    update(
        "tool_call_update",
        toolCallId=call["toolCallId"],
        status="failed" if done.returncode else "completed",
        content=content,
    )


def act(verb, value, count=0):
    if select.select([INPUT], [], [], 0.002)[0]:
        receive()
    match verb:
        case "say" | "think":
            update(f"agent_{'message' if verb == 'say' else 'thought'}_chunk", content={"type": "text", "text": value})
        case "run" | "mcp" | "unasked":
            run(value.replace("{n}", str(count)), verb)
        case "swap":
            diff = {"type": "diff", "path": "a", "oldText": value[count % 2], "newText": value[1 - count % 2]}
            update(
                "tool_call",
                toolCallId=str(next(IDS)),
                title=f"Edit {count}",
                kind="edit",
                status="completed",
                content=[diff],
            )
        case "spend":
            update("usage_update", used=1000, size=9000, cost={"amount": value * (count + 1), "currency": "USD"})
        case "forever":
            for count in itertools.count():
                for action in value:
                    act(*action, count)
        case "fail":
            raise Over({"error": value})
        case "crash":
            sys.exit(value)
        case "hang":
            print(value, file=sys.stderr, flush=True)
            time.sleep(99)


def take_turn(text):
    role = os.environ["PAWL_ROLE"]
    keys = [key for key in SCRIPT if key[0] == "?" and key[1:] in text and role == "editor"]
    try:
        for action in next(SCRIPT[key] for key in (*keys, f"{role} {os.environ['PAWL_ROUND']}", role) if key in SCRIPT):
            act(*action)
    except Over as over:
        return over.args[0]
    return {"result": {"stopReason": "end_turn"}}


print("A banner that is no JSON.", flush=True)
while line := INPUT.readline():
    request = json.loads(line)
    if request.get("method") == "session/prompt":
        send(id=request["id"], **take_turn(request["params"]["prompt"][0]["text"]))
    elif request.get("method") in ("initialize", "session/new"):
        send(id=request["id"], result={"protocolVersion": 1, "sessionId": "s", "modes": SCRIPT.get("modes")})
    elif request.get("method") == "session/set_mode":
        os.environ["MODE"] = request["params"]["modeId"]
        send(id=request["id"], result={})
