"""The real clients: the `ai` package from npm, and the chat page in Chromium."""

import json
import shutil
import threading
import time
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from itertools import islice, product
from pathlib import Path
from string import ascii_lowercase

import pytest

from helpers.help_centre import ANSWER, EARLIER, OPERATOR_KEY, reading
from helpers.installs import NEEDS_INSTALLS, run_node
from helpers.scripted import Refuse, Say, in_turn

pytestmark = NEEDS_INSTALLS


def node(script, *arguments):
    return run_node(Path(__file__).with_name("clients") / script, *arguments)


def browse(scene, url):
    node("browser.mjs", shutil.which("chromium"), scene, url)


@pytest.mark.parametrize("key", ["", OPERATOR_KEY], ids=["customer", "operator"])
def test_the_ai_package_reads_a_whole_conversation(serve, model, monkeypatch, key):
    monkeypatch.setenv("PAWL_OPERATOR_KEY", OPERATOR_KEY)
    api = f"{serve().url}/api/chat"
    chat = json.loads(node("ai_client.mjs", api, key, "How large is the tank?", "Are you sure?"))
    assert "error" not in chat and [message["role"] for message in chat["messages"]] == ["user", "assistant"] * 2
    for message in chat["messages"][1::2]:
        parts = {part["type"]: part for part in message["parts"] if part["type"] != "data-timing"}
        assert list(parts) == ["tool-search", "tool-get_page", "reasoning"] * bool(key) + ["text", "source-url"]
        assert (parts["text"]["text"], message["metadata"]["outcome"]) == (ANSWER, "answered")
        assert not key or "2.5 litres" in parts["tool-get_page"]["output"]
    assert [message["content"] for message in model.requests[3].body["messages"][2:]] == [EARLIER, "Are you sure?"]
    model.editor = Refuse(401)
    assert ("refused the key" if key else "Sorry") in json.loads(node("ai_client.mjs", api, key, "Hi"))["error"]


def test_the_page_works_by_keyboard(serve, helpdesk):
    browse("keyboard", serve().url)
    second, first = helpdesk.pawl("runs").json
    assert (first["vote"], second["vote"], second["conversation"]) == ("down", None, first["conversation"])


def test_markup_stays_text(serve, pages, model):
    text = "<img src=x> 2 (javascript:alert(3)) https://a.example/x.png"  # No other figure or link would go out.
    pages([{"id": "odd", "title": "<b>Odd</b>", "text": text, "metadata": {"url": "javascript:alert(4)"}}])
    answer = (
        "<script>alert(2)</script> [a](javascript:alert(3)) ![b](https://a.example/x.png) [[odd]]\n- **one**\n- **two**"
        "\n\n| A | B |\n|---|---|\n| <hr> | 2 |"
    )
    model.editor = reading("odd", Say(answer, pieces=30))
    browse("markup", serve("--title=<i>Help</i>").url)


def test_a_failure_can_be_tried_again_and_an_answer_streams_until_it_is_stopped(serve, model):
    words = map("".join, islice(product(ascii_lowercase, repeat=3), 5000))
    model.editor = in_turn(Refuse(401), Say(" ".join(words), pieces=5000, between=lambda: time.sleep(0.02)))
    browse("interruptions", serve().url)
    assert model.hung_up.wait(30)


def test_one_tag_puts_it_into_another_site_on_a_phone(serve, tmp_path):
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path)) as site:
        threading.Thread(target=site.serve_forever, args=(0.01,), daemon=True).start()
        address = f"http://localhost:{site.server_port}"
        tag = f'<script src="{serve("--origin", address).url}/widget.js" defer></script>'
        (tmp_path / "index.html").write_text(f'<!doctype html><link rel="icon" href="data:,"><h1>Shop</h1>{tag}')
        browse("widget", address)
        site.shutdown()
