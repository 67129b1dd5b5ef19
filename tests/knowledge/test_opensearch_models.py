"""Embedding and answering inside OpenSearch, against the real ML Commons and neural search plugins."""

import json
import secrets
from contextlib import closing, contextmanager

import numpy as np
import pytest

from pawlwork.config.loader import load_settings
from pawlwork.errors import PawlError
from pawlwork.knowledge.answers.cited_answer import DECLINED
from pawlwork.knowledge.documents import Document
from pawlwork.knowledge.ingest.embedder_migration import reembed
from pawlwork.knowledge.ingest.writer import IndexWriter
from pawlwork.knowledge.mcp.tools import McpTools
from pawlwork.knowledge.stores.opensearch_embedder import HYBRID_PIPELINE, ingest_pipeline_name

from helpers.installs import NEEDS_INSTALLS
from helpers.opensearch_ml import BROKEN, PRETRAINED, OpenSearchWithModels
from helpers.project import eventually
from helpers.scripted import Refuse, Say
from helpers.tiny_onnx import TOPICS

pytestmark = NEEDS_INSTALLS
with_plugins = pytest.mark.xdist_group("opensearch-ml")
MODELS = "/_plugins/_ml/models"
KEY = "key-1-for-the-connector"
PUMP = "## Cleaning\n\nRinse the filter every month.\n\n## Noise\n\nIt runs at 32 dB.\n"
DOCUMENTS = [
    Document("pump", "Pump", PUMP, {"product": "pro"}),
    Document("refund", "Refunds", "Returns are refunded within 14 days.", {"product": "mini"}),
    Document("template", "Templates", 'Write "${parameters.messages}" or ${parameters.x} in a template.'),
]


@pytest.fixture(scope="session")
def ml_server(tmp_path_factory):
    with closing(OpenSearchWithModels(tmp_path_factory.mktemp("opensearch"))) as server:
        yield server


@pytest.fixture
def index():
    return f"test-{secrets.token_hex(4)}"


@pytest.fixture
def server(ml_server, index, monkeypatch):
    monkeypatch.setenv("PAWL_KB_STORE", ml_server.url)
    monkeypatch.setenv("PAWL_KB_INDEX", index)
    return ml_server


@pytest.fixture
def filled(server, open_base):
    """An index that the cluster has embedded."""
    base = open_base(kb_embedder="opensearch:default")
    write(base, *DOCUMENTS)
    return base


@pytest.fixture
def connect(server, kb_project, open_base, model, monkeypatch):
    """Runs the step `connector`. Answering in the cluster does not need it to embed, so this index does not."""
    write(open_base(), *DOCUMENTS)
    monkeypatch.setenv("PAWL_API_KEY", KEY)
    model.outsider = Say("ready")
    return lambda *flags: kb_project.kb("init", "connector", "--opensearch-answers", *(flags or model.flags))


def write(base, *documents):
    writer = IndexWriter(base)
    for document in documents:
        writer.put(document, [document.id])
    writer.flush()
    return writer.embedded


def model_ids(server, name):
    conditions = [{"term": {"name.keyword": name}}, {"exists": {"field": "model_state"}}]
    hits = server.api("POST", f"{MODELS}/_search", {"query": {"bool": {"filter": conditions}}})["hits"]["hits"]
    return [hit["_id"] for hit in hits]


def error_of(process):
    assert process.code == 2, process.err
    return process.err.splitlines()[-1]


@contextmanager
def cluster_setting(server, name, value):
    server.api("PUT", "/_cluster/settings", {"transient": {f"plugins.ml_commons.{name}": value}})
    yield
    server.api("PUT", "/_cluster/settings", {"transient": {f"plugins.ml_commons.{name}": None}})


# Embedding


@with_plugins
def test_init_registers_one_model_however_often_it_runs(server, kb_project):
    for _ in range(2):
        steps = ["template", "embedding", "pipeline"]
        done = kb_project.kb("init", *steps, "--embedder=opensearch:default")
        assert done.code == 0 and f"{len(TOPICS)} dimensions" in done.err, done.err
    assert len(model_ids(server, PRETRAINED)) == 1


@with_plugins
def test_the_cluster_embeds_only_the_chunks_that_changed_and_keeps_their_order(filled):
    changed = Document("pump", "Pump", PUMP.replace("month", "week"))
    renamed = Document("refund", "Refunds", DOCUMENTS[1].text, {"product": "all"})
    assert write(filled, changed, renamed) == 1

    chunks = filled.store.documents(["pump"])["pump"].chunks
    stored = filled.store.vectors(["pump"])
    assert [TOPICS[np.argmax(stored[chunk.digest])] for chunk in chunks] == ["rinse filter", "noise db"]
    assert [hit.document.id for hit in filled.search("rinse", mode="keyword")] == ["pump"]


@with_plugins
def test_the_cluster_fuses_both_rankings_after_the_filter(filled):
    best, *others = filled.search("pump noise")
    assert (best.document.id, best.headings, best.score, len(others)) == ("pump", "Noise", 1, 2)
    by_meaning = filled.search("get my money back", k=1)
    assert [(hit.document.id, hit.score) for hit in by_meaning] == [("refund", 0.5)]
    assert [hit.document.id for hit in filled.search("pump noise", where=[["product=mini"]])] == ["refund"]
    assert filled.search("pump noise", where=[["product=none"]]) == []
    assert len(filled.search("???")) == 3


@with_plugins
def test_a_query_that_the_embedder_cannot_read_is_ranked_by_keyword(filled):
    write(filled, Document("zh", "退款", "十四天内可以退款。"), Document("other", "水泵", "每月清洗滤网。"))
    best, second, *_ = filled.search("如何退款")
    assert best.document.id == "zh" and best.score - second.score > 1


@with_plugins
def test_an_index_moves_to_a_model_given_by_its_id_and_out_of_the_cluster_again(filled, server, open_base, embedder):
    (model_id,) = model_ids(server, PRETRAINED)
    for name in (f"opensearch:{model_id}", "scripted"):
        reembed(open_base(kb_embedder=name), lambda *_: None)
        moved = open_base(kb_embedder=name)
        assert moved.manifest().embedder == name
        assert moved.search("refunded", mode="semantic")[0].document.id == "refund"


@with_plugins
def test_lost_pipelines_are_named_and_init_restores_them(filled, server, new_project):
    server.api("DELETE", f"/_ingest/pipeline/{ingest_pipeline_name(filled.manifest().embedder)}")
    server.api("DELETE", f"/_search/pipeline/{HYBRID_PIPELINE}")
    new = Document("new", "Lights", "The lights run for 16 hours.")
    for action in (lambda: write(filled, new), lambda: filled.search("lights")):
        with pytest.raises(PawlError, match="Run `pawl kb init pipeline`"):
            action()
    assert new_project().pawl("kb", "init", "pipeline").code == 0
    write(filled, new)
    assert filled.search("lights")[0].document.id == "new"


@with_plugins
def test_an_undeployed_model_stops_all_but_keyword_search_until_init_deploys_it(filled, server, new_project):
    server.api("POST", f"{MODELS}/{model_ids(server, PRETRAINED)[0]}/_undeploy")
    advice = "has not deployed the embedding model. Run `pawl kb init embedding`"
    for action in (lambda: write(filled, Document("new", "New", "Text.")), lambda: filled.search("pump")):
        with pytest.raises(PawlError, match=advice):
            action()
    assert filled.health()["status"] == "red" and advice in filled.health()["problem"]
    assert filled.search("pump", mode="keyword")[0].document.id == "pump"
    assert new_project().pawl("kb", "init", "embedding").code == 0
    assert filled.search("pump")[0].document.id == "pump"


@with_plugins
def test_a_slow_download_is_taken_up_again_and_a_failed_deployment_gives_its_cause(server, kb_project):
    init = ["init", "template", "embedding", f"--embedder=opensearch:{BROKEN}"]
    server.model_site.is_open.clear()
    slow = kb_project.kb(*init, "--wait=1s")
    eventually(lambda: model_ids(server, BROKEN))
    server.model_site.is_open.set()
    assert f"is still registering the model {BROKEN} after 1s" in error_of(slow)
    failed = error_of(kb_project.kb(*init))
    assert "could not deploy" in failed and "ORT_INVALID_PROTOBUF" in failed
    assert len(model_ids(server, BROKEN)) == 1


@with_plugins
def test_a_model_that_cannot_be_had_is_explained(server, open_base):
    with pytest.raises(PawlError, match=r"could not register .* not in the pre-trained model list"):
        open_base(kb_embedder="opensearch:huggingface/unknown").ensure_index()
    with pytest.raises(PawlError, match="has no model with that id"):
        open_base(kb_embedder="opensearch:unknown").ensure_index()
    with cluster_setting(server, "only_run_on_ml_node", True), pytest.raises(PawlError, match="no node for models"):
        open_base(kb_embedder="opensearch:huggingface/unknown").ensure_index()


# Answering


@with_plugins
async def test_the_cluster_answers_a_client_that_has_no_key_under_the_usual_rules(
    connect, kb_project, model, monkeypatch
):
    ask = ["ask", "pump noise", "--opensearch-answers", "--json"]
    assert "Run `pawl kb init connector --opensearch-answers" in error_of(kb_project.kb(*ask))
    assert "scripted answers through OpenSearch" in connect().err
    monkeypatch.delenv("PAWL_API_KEY")

    model.outsider = Say("It runs at 32 dB [1].")
    answer = kb_project.kb(*ask).json
    assert answer["answer"] == "It runs at 32 dB [1]." and answer["citations"][0]["id"] == "pump"
    seen = model.requests[-1]
    assert (seen.body["model"], seen.headers["Authorization"]) == ("scripted", f"Bearer {KEY}")
    assert "It runs at 32 dB." in seen.prompt and 'parameters.messages}" or' in seen.prompt

    tools = McpTools(load_settings(None, {"kb_opensearch_answers": True}))
    assert (await tools.rag_query("pump noise"))["answer"] == "It runs at 32 dB [1]."
    model.outsider = Say("It runs at 45 dB [1].")
    withheld = await tools.rag_query("pump noise")
    assert withheld["answer"] == DECLINED and "figure" in withheld["withheld"]


@with_plugins
def test_a_new_key_replaces_the_old_only_if_it_works_and_is_never_shown(
    connect, server, index, kb_project, model, monkeypatch
):
    def key_in_use():
        model.outsider = Say("It runs at 32 dB [1].")
        assert kb_project.kb("ask", "pump noise", "--opensearch-answers").code == 0
        return model.requests[-1].headers["Authorization"]

    connect()
    monkeypatch.setenv("PAWL_API_KEY", "key-2-for-the-connector")
    model.outsider = Refuse(401, "Incorrect key: key-2-for-the-connector")
    assert "was refused by the model's provider (401" in error_of(connect())
    assert key_in_use() == f"Bearer {KEY}"
    assert connect().code == 0
    assert key_in_use() == "Bearer key-2-for-the-connector"

    (model_id,) = model_ids(server, f"{index}.answer")
    stored = [server.api("GET", path) for path in (f"/{index}", "/_search/pipeline", f"{MODELS}/{model_id}")]
    printed = [process.out + process.err for process in kb_project.started]
    assert "for-the-connector" not in json.dumps([stored, printed])


@with_plugins
def test_a_model_that_the_cluster_cannot_call_is_explained_and_not_kept(connect, server, index, model):
    assert "cannot call anthropic:any" in error_of(connect("--model=anthropic:any"))
    untrusted = connect("--model=any", f"--base-url={model.url.removesuffix('/v1')}")
    assert "trusted_connector_endpoints_regex" in error_of(untrusted)
    for setting in ("connector.private_ip_enabled", "rag_pipeline_feature_enabled"):
        with cluster_setting(server, setting, False):
            assert f"Set plugins.ml_commons.{setting} to true" in error_of(connect())
    assert model_ids(server, f"{index}.answer") == [] and model.requests == []


# Without the plugins


@pytest.mark.parametrize(
    ("store", "problem"),
    [
        ("sqlite", "Only OpenSearch embeds and answers by itself"),
        pytest.param("opensearch-knn", "lacks the ML Commons plugin", marks=pytest.mark.xdist_group("opensearch-knn")),
    ],
    indirect=["store"],
)
def test_a_store_without_the_plugins_says_so_and_still_works_without_them(base, kb_project, model, problem):
    assert problem in error_of(kb_project.kb("init", "--embedder=opensearch:default"))
    write(base, *DOCUMENTS)
    assert problem in error_of(kb_project.kb("init", "connector", "--opensearch-answers", *model.flags))
    assert problem in error_of(kb_project.kb("ask", "pump noise", "--opensearch-answers"))
    assert base.search("pump noise")[0].document.id == "pump"
