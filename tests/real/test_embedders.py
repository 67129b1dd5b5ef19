"""The real embedders and the reranker, on the sample articles."""

import json

import numpy as np
import pytest

from pawlwork.models.embedding.checkpoint import ModelCheckpoint
from pawlwork.models.embedding.embedder import DEFAULT_EMBEDDER
from pawlwork.models.embedding.factory import open_embedder

pytestmark = [pytest.mark.real, pytest.mark.timeout(600)]


def best(folder, query, *flags):
    found = folder.pawl("kb", "search", query, *flags)
    return found.json[0]["id"].removeprefix("samples/"), found.err


def test_plain_weights_in_numpy_give_the_vectors_that_onnx_gives():
    weights = ModelCheckpoint(f"sentence-transformers/{DEFAULT_EMBEDDER}").folder
    if (weights / "onnx").exists():
        pytest.skip("this hub has an ONNX file for that copy too")
    texts = ["Why is the pump loud?", "水泵", "A long text about roots and light. " * 100]
    ours, theirs = (open_embedder(name, None).embed(texts) for name in (str(weights), DEFAULT_EMBEDDER))
    assert np.sum(ours * theirs, axis=1) == pytest.approx(1, abs=0.001)


def test_the_default_finds_by_meaning_and_in_chinese_and_can_be_reranked(new_project):
    folder = new_project()
    assert folder.pawl("kb", "init").code == 0
    assert best(folder, "I am away on vacation for a fortnight", "--mode=semantic")[0] == "holiday-mode.md"
    assert best(folder, "怎么开发票") == ("invoices-zh.md", "")

    def rank(*flags):
        hits = folder.pawl("kb", "search", "How loud is the Pro's pump?", "--k=10", *flags).json
        return [hit["id"] for hit in hits].index("samples/pro-specifications.md")

    assert rank("--reranker=default") < min(rank(), 3)


def test_the_multilingual_model_finds_english_pages_from_other_languages(new_project):
    pages = {"pump": "How to replace a broken water pump.", "bill": "Where to download your invoice.", "cat": "Cats."}
    lines = "\n".join(json.dumps({"id": name, "text": text}) for name, text in pages.items())
    (folder := new_project()).write({"pages.jsonl": lines})
    folder.pawl("kb", "add", "pages.jsonl", "--embedder=all-MiniLM-L12-v2")
    assert best(folder, "receipt")[0] == "bill" and "reembed --embedder multilingual" in best(folder, "水泵坏了")[1]
    assert folder.pawl("kb", "reembed", "--embedder=multilingual").code == 0
    assert [best(folder, query) for query in ("水泵坏了", "Wo ist meine Rechnung?")] == [("pump", ""), ("bill", "")]
