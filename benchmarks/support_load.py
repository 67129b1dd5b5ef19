"""`pawl support serve` under load, on a scripted model: errors, crossed streams, memory, and what it adds to the wait.

Usage: python benchmarks/support_load.py [TURNS]

The server, the model and this client are a process each. The index is the sample articles, with the real embedder.
"""

import asyncio
import json
import os
import random
import re
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from multiprocessing import Process
from pathlib import Path
from socket import socket
from typing import Any

import uvicorn
from starlette.requests import Request
from starlette.responses import StreamingResponse

from pawlwork.servers import listen

PAGE = "mini-specifications.md"
THINKING_SECONDS, SECONDS_A_TOKEN, TOKENS = 0.3, 0.02, 30


def in_letters(number: int) -> str:
    """The support agent withholds an answer with a figure that no source has, so the streams count in letters."""
    return str(number).translate(str.maketrans("0123456789", "abcdefghij"))


async def scripted_model(scope: Any, receive: Any, send: Any) -> None:
    """It repeats the question's name, at once or after a search and a page. It is slow only where it is timed."""
    messages = (await Request(scope, receive).json())["messages"]
    asked = max(n for n, message in enumerate(messages) if message["role"] == "user")
    kind, pace, name = messages[asked]["content"].split()
    calls = [("search", {"query": f"tank of the Mini {name}"}), ("get_page", {"id": f"samples/{PAGE}"})]
    calls = calls[(len(messages) - 1 - asked) // 2 :] if kind == "tools" else []

    def event(delta: dict[str, Any], finish: str | None = None) -> str:
        choices = [{"index": 0, "delta": delta, "finish_reason": finish}]
        chunk = {"id": "c", "object": "chat.completion.chunk", "created": 1, "model": "m", "choices": choices}
        return f"data: {json.dumps(chunk)}\n\n"

    async def events() -> AsyncIterator[str]:
        await asyncio.sleep(THINKING_SECONDS * (pace == "paced"))
        for tool, arguments in calls[:1]:
            call = {"index": 0, "id": tool, "function": {"name": tool, "arguments": json.dumps(arguments)}}
            yield event({"role": "assistant", "tool_calls": [call]}, "tool_calls")
            return
        for number in range(TOKENS if pace == "paced" else 5):
            yield event({"content": f"{name}/{in_letters(number)} "})
            await asyncio.sleep(SECONDS_A_TOKEN * (pace == "paced"))
        yield event({"content": f"[[samples/{PAGE}]]" * (kind == "tools")}, "stop")

    await StreamingResponse(events(), media_type="text/event-stream")(scope, receive, send)


def serve_model(listener: socket) -> None:
    uvicorn.Server(uvicorn.Config(scripted_model, log_level="error", lifespan="off", timeout_keep_alive=600)).run(
        [listener]
    )


async def post(port: int, path: str, body: object, first_token: bytes) -> tuple[float, str]:
    """The seconds to the first token, and the response. A plain socket, so that the client costs next to nothing."""
    data, started, waited, received = json.dumps(body).encode(), time.perf_counter(), 0.0, b""
    reader, writer = await asyncio.open_connection("127.0.0.1", port)
    writer.write(f"POST {path} HTTP/1.0\r\nHost: localhost\r\nContent-Length: {len(data)}\r\n\r\n".encode() + data)
    while piece := await reader.read(65536):
        received += piece
        waited = waited or (time.perf_counter() - started) * (first_token in received)
    writer.close()
    return waited, received.decode()


class Load:
    def __init__(self, port: int, model_port: int) -> None:
        self._port, self._model_port, self.turns, self.faults = port, model_port, 0, 0

    async def turn(self, kind: str, history: list[dict[str, Any]]) -> float:
        self.turns += 1
        name = f"turn{in_letters(self.turns)}"
        history.append({"role": "user", "content": f"{kind} {name}"})
        waited, response = await post(self._port, "/api/chat", {"messages": history}, b"text-delta")
        chunks = [json.loads(data) for data in re.findall(r"data: (\{.*)", response)]
        text = "".join(chunk.get("delta", "") for chunk in chunks)
        words = [f"{name}/{in_letters(number)}" for number in range(TOKENS if "paced" in kind else 5)]
        if "tools" in kind:
            words.append("[1]")
        self.faults += text.split() != words or chunks[-1]["type"] != "finish"
        history.append({"role": "assistant", "content": text})
        return waited

    async def model_alone(self) -> float:
        body = {"messages": [{"role": "user", "content": "direct paced x"}]}
        return (await post(self._model_port, "/v1/chat/completions", body, b"x/a"))[0]

    async def conversation(self, length: int) -> None:
        history: list[dict[str, Any]] = []
        for _ in range(length):
            await self.turn("tools quick", history)


async def median_wait(turn: Callable[[], Awaitable[float]], together: bool) -> float:
    """Of 20 customers, in milliseconds: each asking again as soon as it is answered, or all in the same instant."""

    async def customer(times: int) -> list[float]:
        await asyncio.sleep(0 if together else random.random())
        return [await turn() for _ in range(times)]

    rounds = [
        await asyncio.gather(*(customer(1 if together else 10) for _ in range(20)))
        for _ in range(10 if together else 1)
    ]
    return statistics.median(wait for round_waits in rounds for waits in round_waits for wait in waits) * 1000


async def measure(load: Load, pid: int, turns: int) -> None:
    await load.conversation(3)
    for together in (False, True):
        alone = await median_wait(load.model_alone, together)
        print(f"20 at once{', in the same instant' * together}: the model's first token takes {alone:.0f} ms.")
        for kind, calls in (("direct", 1), ("tools", 3)):
            wait = await median_wait(lambda kind=kind: load.turn(f"{kind} paced", []), together)
            print(
                f"  With {calls} model calls it takes {wait:.0f} ms: {wait - alone * calls:.0f} ms are added.",
                flush=True,
            )
    started, before = time.perf_counter(), load.turns
    while load.turns - before < turns:
        await asyncio.gather(*(load.conversation(5) for _ in range(200)))
        memory = int(re.findall(r"VmRSS:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[0]) / 1000
        rate = (done := load.turns - before) / (time.perf_counter() - started)
        print(f"200 at once: {done:,} turns, {rate:.0f} a second, {load.faults} faults, {memory:.0f} MB.", flush=True)


def main(turns: str = "10000") -> None:
    listener, address = listen("127.0.0.1", 0)
    listener.listen(1024)
    Process(target=serve_model, args=[listener], daemon=True).start()
    with tempfile.TemporaryDirectory() as home:
        kept = {name: value for name, value in os.environ.items() if not name.startswith("PAWL_")}
        command = [
            sys.executable,
            "-m",
            "pawlwork",
            "support",
            "demo",
            "--port=0",
            "--model=scripted",
            "--daily-tokens=none",
            f"--base-url={address}/v1",
        ]
        with subprocess.Popen(
            command, cwd=home, env=kept | {"PAWL_HOME": home}, stderr=subprocess.PIPE, text=True
        ) as server:
            try:
                port = next(int(found[1]) for line in server.stderr if (found := re.search(r":(\d+)/api/chat", line)))
                asyncio.run(measure(Load(port, listener.getsockname()[1]), server.pid, int(turns)))
            finally:
                server.terminate()
                print(server.stderr.read()[-2000:], end="")


if __name__ == "__main__":
    main(*sys.argv[1:])
