"""The real clients: the `ai` package from npm, and the chat page in Chromium."""

import json
import shutil
import time
from functools import partial
from http.server import SimpleHTTPRequestHandler
from itertools import islice, product
from pathlib import Path
from string import ascii_lowercase

import pytest

from helpers.help_centre import ANSWER, EARLIER, OPERATOR_KEY, in_this_turn, reading
from helpers.installs import NEEDS_INSTALLS, run_node
from helpers.loopback import Loopback
from helpers.scripted import Refuse, Say, in_turn

pytestmark = NEEDS_INSTALLS
CONTACT = "https://help.example/contact"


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


@pytest.fixture
def shop(serve, tmp_path):
    """The address of another site, whose two pages have the widget."""
    site = Loopback(partial(SimpleHTTPRequestHandler, directory=tmp_path))
    address = f"http://localhost:{site.server_port}"
    tag = f'<script src="{serve("--origin", address, "--handover", CONTACT).url}/widget.js" defer></script>'
    for name in ("index", "cart"):
        (tmp_path / f"{name}.html").write_text(f'<!doctype html><link rel="icon" href="data:,"><h1>Shop</h1>{tag}')
    yield address
    site.close()


def test_one_tag_puts_it_into_another_site_on_a_phone(shop):
    browse("widget", shop)


def test_fault_c1_there_is_one_conversation_on_every_page(shop, model):
    model.editor = lambda seen: model.hang(seen) if seen.last_message == "Slow?" else Say(f"About {seen.last_message}")
    browse("navigation", shop)
    first_questions = {seen.last_message: seen.prompt for seen in model.requests}
    assert (first_questions["Third?"], first_questions["Fresh?"]) == ("First?", "Fresh?")


def test_fault_c2_a_stopped_answer_can_be_tried_again_and_a_second_tap_is_harmless(serve, model):
    model.editor = model.hang
    browse("impatience", serve().url)


def test_fault_c3_a_widget_that_cannot_load_says_so_and_closes(shop):
    browse("unloadable", shop)


def test_fault_c4_each_failure_is_said_with_a_retry(serve, helpdesk, model, monkeypatch):
    monkeypatch.setenv("PAWL_SUPPORT_SILENCE_TIMEOUT", "3")
    cut_off = [Say("Half of", finish="length")] * 3
    replies = in_turn(Say("Half of", finish="content_filter"), *cut_off, Say("Hello."))
    model.editor = lambda seen: model.hang(seen) if seen.last_message == "Hang" else replies(seen)
    browse("failures", serve().url)
    assert [turn["vote"] for turn in helpdesk.pawl("runs").json] == ["up", None, None, None]


def test_faults_c6_and_c8_a_chinese_customer_reaches_a_person(handover_webhook, serve, model):
    handover_webhook.statuses = [200, 200, 500]
    model.editor = in_this_turn(reading("tank", Say("帮助文档里没有提到太阳能 [[tank]]。")))
    browse("person", serve("--rate=2", "--handover", CONTACT).url)
    automatic, *_, requested = handover_webhook.posted
    assert (automatic["contact"], requested["contact"]) == (None, "li@mail.example")
    assert (requested["question"], requested["history"][0]["asked"]) == ("请回电", "可以用太阳能吗")


def test_fault_c7_sources_links_lists_and_a_long_paste_work(serve, pages, model):
    links = """
See https://a.example/帮助/退货, (https://a.example/wiki/Tank_(mini)) or https://a.example/Mini水箱.
请访问https://a.example/parts了解详情。或者\uff1ahttps://a.example/常见问题#退货。
[The [new] guide](https://a.example/指南_(新版) "Guide"), **https://a.example/?ids[]=a&b[c]=d** <https://a.example/café>
"""
    filler = "Nothing of interest.\n\n" * 60
    pages([{"id": "care", "title": "Care", "text": f"{links}\n{filler}Rinse the <b>filter</b> and dry the lid."}])
    steps = "1. Rinse\n   - the filter\n     - twice\n   - the lid\n\n   Take care.\n\n2. Dry\n  * the lid"
    model.editor = reading("care", Say(f"{steps}\n\nDone [[care]].\n{links}", pieces=40))
    browse("reading", serve("--handover", CONTACT).url)
    assert model.requests[0].prompt == "😀" * 8000
