"""The development stack, with each container's command and environment run as a process against the real servers."""

import secrets
from contextlib import closing

import httpx2
import psycopg
import pytest
from mcp import ClientSession
from mcp.client.sse import sse_client

from pawlwork.engine.summaries import find_run
from pawlwork.home import state_folder

from helpers.containers import Node
from helpers.help_centre import Server, in_this_turn, reading, text_in
from helpers.installs import NEEDS_INSTALLS
from helpers.kubernetes import render
from helpers.scripted import FIX, Say, steps

pytestmark = [*NEEDS_INSTALLS, pytest.mark.xdist_group("opensearch"), pytest.mark.timeout(600)]

ANSWER = "The gnome is called Bramble"
PROMPT = "You answer for the garden shop."


@pytest.fixture
def node(tmp_path, opensearch, postgres, model, embedder, monkeypatch):
    index = f"test-{secrets.token_hex(4)}"
    settings = {
        "PAWL_KB_INDEX": index,
        "PAWL_KB_EMBEDDER": "scripted",
        "PAWL_KB_EMBEDDER_URL": embedder.url,
        "PAWL_SUPPORT_PROMPT_FILE": "/etc/pawlwork/prompt.md",
    }
    elsewhere = {
        "pawlwork-opensearch:9200": opensearch.port,
        "pawlwork-postgresql:5432": postgres.port,
        "host.docker.internal:11434": model.server_port,
    }
    with closing(Node(render(values={"env": settings, "files": {"prompt.md": PROMPT}}), tmp_path, elsewhere)) as node:
        set_up_as_its_image_does(postgres, node)
        monkeypatch.setenv("PAWL_JOURNAL_URL", f"postgresql://pawlwork@127.0.0.1:{postgres.port}/pawlwork")
        monkeypatch.setenv("PGPASSWORD", token(node, "PGPASSWORD"))
        monkeypatch.setenv("TEMPORAL_ADDRESS", f"127.0.0.1:{node.ports['pawlwork-temporal']}")
        yield node
    opensearch.client.delete(f"/{index}")


def set_up_as_its_image_does(postgres, node):
    (container,) = node.pods["pawlwork-postgresql"]["spec"]["containers"]
    given = node.variables(container)
    with psycopg.connect(postgres.url_of_a_new_database(), autocommit=True) as connection:
        connection.execute("CREATE ROLE {POSTGRES_USER} LOGIN PASSWORD '{POSTGRES_PASSWORD}'".format_map(given))
        connection.execute("CREATE DATABASE {POSTGRES_DB} OWNER {POSTGRES_USER}".format_map(given))


def token(node, name):
    return node.secret("pawlwork-generated", name)


def run_the_jobs_in_reverse(node, model):
    jobs = {}
    for step in ("seed", "pipeline", "connector", "embedding"):
        jobs[step] = node.start(f"pawlwork-kb-{step}")
    for job in jobs.values():
        job.until(lambda job=job: "waits for up to 15m" in job.log)
    model.editor = Say("ready")
    jobs["template"] = node.start("pawlwork-kb-template")
    logs = {step: job.completed() for step, job in jobs.items()}
    assert "ollama:qwen3 answers" in logs["connector"]
    assert "30 sample articles, 30 of them new" in logs["seed"]
    assert "30 sample articles, 0 of them new" in node.start("pawlwork-kb-seed").completed()


async def call_the_four_tools(node, mcp, model):
    assert httpx2.get(f"{mcp.url}/sse", verify=False).status_code == 401
    headers = {"Authorization": f"Bearer {token(node, 'PAWL_MCP_TOKEN')}", "Host": "pawlwork-mcp.default.svc:8000"}
    async with sse_client(f"{mcp.url}/sse", headers) as streams, ClientSession(*streams) as session:

        async def call(name, **arguments):
            result = await session.call_tool(name, arguments)
            assert not result.is_error, result.content
            return result.structured_content

        await session.initialize()
        health = await call("cluster_health")
        assert (health["status"], health["documents"]) == ("green", 30)
        assert (await call("index_document", id="gnome", title="Gnome", body=f"{ANSWER}."))["result"] == "added"
        ids = [hit["id"] for hit in (await call("hybrid_search", query="gnome Bramble"))["results"]]
        assert ids[0] == "gnome" and ids[1].startswith("samples/")
        model.editor = Say(f"{ANSWER} [1].")
        answered = await call("rag_query", question="What is the gnome called?")
        assert (answered["answer"], answered["citations"][0]["id"]) == (f"{ANSWER} [1].", "gnome")


def ask_the_support_agent(node, support, model):
    model.editor = in_this_turn(reading("gnome", Say(f"{ANSWER} [[gnome]].")))
    chunks = Server(support, support.url).chat("What is the gnome called?", token(node, "PAWL_SERVER_KEY"))
    assert text_in(chunks) == f"{ANSWER} [1]." and PROMPT in str(model.requests[-1].body)


def approve_a_run_on_the_pages(node, web, project, model):
    """The run is submitted as docs/kubernetes.md says, by someone who cannot reach the model."""
    model.editor = steps(FIX)
    project.git("init", "-q", "--bare", remote := str(project.root.with_suffix(".git")))
    project.git("remote", "add", "origin", remote)
    waiting = project.run("--cluster", "--wait", "--model=ollama:qwen3")
    assert waiting.outcome == (3, "waiting", "approval"), waiting.err
    run, pages, key = waiting.json, Server(web, web.url), token(node, "PAWL_WEB_TOKEN")
    assert pages.request("GET", "/").status_code == 401 and run["id"] in pages.request("GET", "/", key).text
    approved = pages.request("POST", f"/runs/{run['id']}/approve", key, data={"seen": len(run["transitions"])})
    assert approved.status_code == 303, approved.text
    web.until(lambda: find_run(state_folder(), run["id"])["status"] != "running")
    done = project.pawl("status", run["id"]).json
    assert (done["status"], done["verdict"]["sandbox"]) == ("delivered", "landlock"), done


async def test_the_stack_comes_up_and_answers(node, model, project):
    temporal, mcp = node.start("pawlwork-temporal"), node.start("pawlwork-mcp")
    run_the_jobs_in_reverse(node, model)
    temporal.ready()
    support, web, worker = (node.start(f"pawlwork-{name}") for name in ("support", "web", "worker"))
    await call_the_four_tools(node, mcp.ready(), model)
    ask_the_support_agent(node, support.ready(), model)
    worker.ready()
    approve_a_run_on_the_pages(node, web.ready(), project, model)
    for container in (support, worker):
        container.process.terminate()
        container.completed()
