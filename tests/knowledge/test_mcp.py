"""`pawl mcp`, through the official client."""

import os
import re
import sys
from contextlib import asynccontextmanager

import httpx2
import pytest
from mcp import ClientSession, StdioServerParameters
from mcp.client.sse import sse_client
from mcp.client.stdio import stdio_client
from mcp.client.streamable_http import streamable_http_client

from helpers.project import eventually
from helpers.scripted import Say
from helpers.suites import UNITTEST, WEAKENED, rules

TOKEN = "a-token-of-some-length"


def serve(kb_project, transport, *flags):
    server = kb_project.start("mcp", "--transport", transport, "--port=0", *flags)
    return eventually(lambda: re.search(r"http://\S+(?=\n)", server.err))[0]


@asynccontextmanager
async def connected(kb_project, transport, *flags):
    if transport == "stdio":
        command = {"command": sys.executable, "args": ["-m", "pawlwork", "mcp", *flags], "env": dict(os.environ)}
        link = stdio_client(StdioServerParameters(**command, cwd=kb_project.root), sys.__stderr__)
    else:
        link = (sse_client if transport == "sse" else streamable_http_client)(serve(kb_project, transport, *flags))
    async with link as streams, ClientSession(*streams[:2]) as session:
        await session.initialize()
        yield session


async def call(session, name, **arguments):
    result = await session.call_tool(name, arguments)
    return result.content[0].text if result.is_error else result.structured_content


@pytest.mark.parametrize("transport", ["http", "sse", "stdio"])
async def test_the_official_client_calls_all_four_tools(kb_project, model, transport):
    model.editor = Say("It holds 2.5 litres [1].")
    async with connected(kb_project, transport, *model.flags) as session:
        tools = {tool.name for tool in (await session.list_tools()).tools}
        assert tools - {"verify"} == {"hybrid_search", "rag_query", "index_document", "cluster_health"}
        assert ("verify" in tools) == (transport == "stdio")
        assert "There is no index" in await call(session, "hybrid_search", query="tank")
        for result, litres in (("added", 9), ("replaced", 2.5)):
            stored = await call(session, "index_document", id="tank", title="Tank", body=f"It holds {litres} litres.")
            assert stored["result"] == result
        await call(session, "index_document", id="lamp", title="Lamp", body="It shines.", index="other")

        (hit,) = (await call(session, "hybrid_search", query="tank lamp", k=3))["results"]
        assert (hit["id"], hit["passage"]) == ("tank", "It holds 2.5 litres.")
        answered = await call(session, "rag_query", question="How large is the tank?")
        assert (answered["answer"], answered["citations"][0]["id"]) == ("It holds 2.5 litres [1].", "tank")
        health = await call(session, "cluster_health")
        assert (health["status"], health["documents"]) == ("green", 1)
        assert "lower-case" in await call(session, "hybrid_search", query="x", index="../journal")


@pytest.mark.slow
async def test_a_filter_takes_values_as_the_results_show_them(kb_project):
    kb_project.write({f"docs/{n}.md": f"---\nyear: {n}\nold: {n < 3}\n---\nPump" for n in (1, 2, 3)})
    kb_project.kb("add", "docs")
    async with connected(kb_project, "stdio") as session:
        found = await call(session, "hybrid_search", query="pump", where={"old": True, "year": [2, "3"]})
    assert [hit["id"] for hit in found["results"]] == ["docs/2.md"]


@pytest.mark.slow
async def test_k2_a_read_only_server_sees_what_another_process_changes(kb_project, base):
    kb_project.write({"docs/a.md": "Pump A", "docs/b.md": "Pump B"})
    kb_project.kb("add", "docs")
    async with connected(kb_project, "http", "--read-only") as session:
        assert "index_document" not in [tool.name for tool in (await session.list_tools()).tools]
        assert "Unknown tool" in await call(session, "index_document", id="x", title="X", body="Pump")
        assert len((await call(session, "hybrid_search", query="pump"))["results"]) == 2
        (kb_project.root / "docs/a.md").unlink()
        (kb_project.root / "docs/b.md").rename(kb_project.root / "docs/c.md")
        kb_project.kb("add", "docs")
        without_a_model = await call(session, "rag_query", question="pump")
        assert [hit["id"] for hit in without_a_model["results"]] == ["docs/c.md"] and not without_a_model["answer"]


@pytest.mark.parametrize("transport", ["http", "sse"])
def test_a_token_is_demanded_and_other_hosts_and_origins_are_refused(kb_project, monkeypatch, transport):
    refused = kb_project.pawl("mcp", "--transport", transport, "--host=0.0.0.0")
    assert refused.code == 2 and "PAWL_MCP_TOKEN" in refused.err
    monkeypatch.setenv("PAWL_MCP_TOKEN", TOKEN)
    url = serve(kb_project, transport, "--allow-host=kb.example")

    def status(token=TOKEN, **headers):
        headers |= {"Authorization": f"Bearer {token}", "Accept": "application/json, text/event-stream"}
        method, ping = "GET" if transport == "sse" else "POST", {"jsonrpc": "2.0", "id": 1, "method": "ping"}
        with httpx2.stream(method, url, headers=headers, json=ping, verify=False) as response:
            return response.status_code

    assert (status(), status(Host="kb.example"), status("wrong")) == (200, 200, 401)
    assert (status(Host="evil.example"), status(Origin="https://evil.example")) == (421, 403)


@pytest.mark.slow
async def test_verify_is_a_tool_that_shows_progress(suite):
    suite.commit({"pawl.toml": f"checks = [{UNITTEST!r}]"}).write(
        {"test_calc.py": WEAKENED, "pawl.toml": "checks = ['true']"}
    )
    steps = []

    async def on_progress(count, total, message):
        steps.append(message)

    async with connected(suite, "stdio") as session:
        verdict = (await session.call_tool("verify", {}, progress_callback=on_progress)).structured_content
        assert verdict["verdict"] == "suspect" and "test-weakened" in rules(verdict)
        assert any(UNITTEST in step for step in steps)
        assert "is no commit" in await call(session, "verify", base="--check=true")
