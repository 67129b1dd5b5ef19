"""`pawl kb init`, `search`, `ask` and `reembed`, and `pawl eval retrieval`."""

import asyncio
import json
import math
import sqlite3
import threading
from contextlib import closing

import pytest

from pawlwork.config.settings import Settings
from pawlwork.knowledge.answers.cited_answer import DECLINED, answer_from_hits
from pawlwork.knowledge.documents import Document, Hit
from pawlwork.models.factory import open_model

from helpers.project import eventually
from helpers.scripted import Say

TANK, LAMP = "The Mini tank holds 2.5 litres of water.", "The lamp lasts two years."


def test_init_can_be_repeated_and_restores_what_was_deleted(kb_project, base, model):
    model.editor = Say("ready")
    steps = kb_project.kb("init", *model.flags).json["steps"]
    assert list(steps) == ["template", "embedding", "connector", "pipeline", "seed"]
    assert (
        steps["seed"] == "30 sample articles, 30 of them new"
        and "scripted" in kb_project.kb("health").json["connector"]
    )
    base.store.delete(["samples/warranty.md"])
    assert kb_project.kb("init").json["steps"]["seed"] == "30 sample articles, 1 of them new"
    base.store.drop()
    assert kb_project.kb("health").code == 1 and kb_project.kb("init").code == kb_project.kb("health").code == 0
    assert kb_project.search_ids("退款")[0] == "samples/refunds-zh.md"


@pytest.mark.slow
def test_steps_that_start_in_the_wrong_order_wait_for_one_another(kb_project, base):
    assert "It needs the step pipeline" in kb_project.kb("init", "seed", "--wait=0.01s").err
    started = []
    for step in ("seed", "pipeline", "embedding"):
        started.append(kb_project.start("kb", "init", step))
        eventually(lambda: "waits" in started[-1].err)
    kb_project.kb("init", "template")
    assert [process.wait().code for process in started] == [0, 0, 0] and base.store.count([]) == 30


def test_k6_another_embedder_is_refused_with_a_command_that_survives_a_kill(kb_project, base, embedder):
    kb_project.write({f"docs/{number:02}.md": f"Page {number}" for number in range(60)})
    kb_project.kb("add", "docs")
    refused = kb_project.kb("search", "page", "--embedder=second")
    assert refused.code == 2 and "with scripted, and vectors from second" in refused.err
    command, reached, killed = refused.err.split("`")[1].split()[1:], threading.Event(), threading.Event()

    def hold_the_second_batch(texts):
        if len(texts) == 10:
            reached.set()
            killed.wait(60)

    embedder.on_request = hold_the_second_batch
    moving = kb_project.start(*command)
    assert reached.wait(60) and moving.kill() and len(base.search("page", 100)) == 60
    embedder.on_request = lambda texts: len(texts) == 50 and 400  # What is done is not asked for again.
    killed.set()
    assert kb_project.pawl(*command).json["documents"] == 60
    assert kb_project.kb("search", "page 17", "--embedder=second").json[0]["id"] == "docs/17.md"


def test_a_question_in_another_language_gets_a_notice_and_queries_come_from_a_file(kb_project, monkeypatch):
    monkeypatch.setenv("PAWL_KB_EMBEDDER", "scripted-en")
    queries = '{"_id": "q1", "text": "水箱有多大"}\r\n\r\n{"_id": 2, "text": "lamp"}'
    kb_project.write({"docs/tank.md": TANK, "docs/lamp.md": LAMP, "q.jsonl": queries.encode("utf-16")})
    kb_project.kb("add", "docs")
    found = kb_project.kb("search", "--queries=q.jsonl", "--k=1")
    assert list(found.json) == ["q1", "2"] and [hit["snippet"] for hit in found.json["2"]] == [LAMP]
    assert "is in Chinese" in found.err and "--embedder multilingual" in found.err
    assert kb_project.kb("search", "How big is the tank?").err == ""


@pytest.mark.parametrize(
    ("argv", "cause"),
    [
        ("search x", "There is no index 'default'"),
        ("search x --index=../up", "for --index"),
        ("search x --where=product", "expected KEY=VALUE"),
        ("search x --k=0", "k is 1 to"),
        ("search x --store=https://me:hunter2@localhost", "OPENSEARCH_PASSWORD"),
        ("search x --store=ftp://x", "No store is called ftp"),
        ("add absent", "absent is not there"),
        ("sync", "No sources are listed"),
        ("init sow", "There is no step 'sow'"),
    ],
)
def test_bad_input_gets_one_line(kb_project, argv, cause):
    refused = kb_project.kb(*argv.split())
    assert refused.code == 2 and cause in refused.err and refused.err.count("\n") == 1 and "hunter2" not in refused.err


def test_ask_hands_the_model_the_passages_and_names_its_sources(kb_project, model):
    kb_project.write({"docs/tank.md": f"---\nurl: https://help.example/tank\n---\n{TANK}", "docs/lamp.md": LAMP})
    kb_project.kb("add", "docs")
    model.editor = Say("It holds 2.5 litres [1].")
    asked = kb_project.start("kb", "ask", "How much water is in the tank?", *model.flags).wait()
    assert asked.out == "It holds 2.5 litres [1].\n\n[1] tank (https://help.example/tank)\n"
    assert TANK in model.requests[0].prompt


@pytest.mark.parametrize(
    ("said", "cited", "withheld"),
    [
        ("2.5 litres [1], and 2 years [2].", [1, 2], None),
        ("The lamp lasts two years.", [2], None),
        ("NO ANSWER", [], None),
        ("It holds 3 litres [1].", [], "a figure"),
        ("It holds 2.5 litres [2].", [], "a figure"),
        ("It holds water [7].", [], "not given"),
        ("Yes, the lamp lasts two years in Brazil.", [], "no passage"),
        ("Paris is in France.", [], "no passage"),
    ],
)
def test_an_answer_is_given_only_if_its_passages_support_it(model, said, cited, withheld):
    hits = [Hit(Document(text, "", text), 1, "", [text], text) for text in (TANK, LAMP)]
    model.editor = Say(said)
    result = asyncio.run(
        answer_from_hits(open_model("scripted", Settings(base_url=model.url)), "Is it so in Brazil?", hits)
    )
    assert list(result.sources) == cited and (result.text == DECLINED) == (not cited)
    assert withheld in result.withheld if withheld else result.withheld is None


@pytest.mark.slow
def test_init_repairs_an_index_that_has_lost_a_table(kb_project):
    file = kb_project.kb("init").json["store"]
    with closing(sqlite3.connect(file)) as database:
        database.execute("DROP TABLE facets")
    assert "pawl kb init" in kb_project.kb("search", "tank", "--where", "product=mini").err
    kb_project.kb("init")
    assert kb_project.search_ids("tank", "--where", "product=mini")


def test_eval_scores_a_set_and_its_gates_set_the_exit_status(kb_project):
    def lines(**texts):
        return "".join(json.dumps({"_id": name, "text": text}) + "\n" for name, text in texts.items())

    kb_project.write(
        {
            "set/corpus.jsonl": lines(a="pump pump", b="pump and lamp and tank", c="seeds"),
            "set/queries.jsonl": lines(second="pump", missed="seeds", unjudged="tank"),
            "set/qrels/test.tsv": "query-id\tcorpus-id\tscore\nsecond\tb\t1\nmissed\ta\t2\nmissed\tc\t0\n",
        }
    )
    scored = kb_project.pawl("eval", "retrieval", "set", "--mode=keyword", "--min=recall@10=0.6")
    assert (scored.code, scored.json["queries"], scored.json["recall@10"]) == (1, 2, 0.5)
    assert scored.json["ndcg@10"] == round(1 / math.log2(3) / 2, 4)
    kb_project.write({"before.json": scored.out})
    again = kb_project.pawl("eval", "retrieval", "set", "--baseline=before.json", "--min=recall@10=0.6")
    assert (again.code, again.json["baseline"]["recall@10"]["gain"]) == (0, 0.5)
    assert kb_project.kb("health").json["documents"] == 0  # The user's own index is left alone.
