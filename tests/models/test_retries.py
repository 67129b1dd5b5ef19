"""Retries of the calls that are made outside a run."""

import json
from contextlib import closing

import pytest

from pawlwork.config.settings import Settings
from pawlwork.errors import PawlError
from pawlwork.models.embedding.factory import open_embedder
from pawlwork.models.factory import open_model
from pawlwork.models.messages import ModelRequest
from pawlwork.models.single_call import ask_model

from helpers.loopback import Loopback, QuietHandler
from helpers.scripted import Refuse, Say, in_turn


async def ask(model):
    reply = await ask_model(open_model("scripted", Settings(base_url=model.url)), ModelRequest("", "Hello"))
    return reply.text


async def test_a_single_call_is_retried_after_a_transient_error(model):
    model.outsider = in_turn(Refuse(503), Say("Ready."))
    assert await ask(model) == "Ready." and len(model.requests) == 2


@pytest.mark.parametrize(
    ("refusal", "advice"),
    [(Refuse(429, headers={"Retry-After": "7200"}), "try again later"), (Refuse(401), "PAWL_API_KEY")],
)
async def test_a_single_call_is_not_retried_after_a_long_delay_or_a_permanent_error(model, refusal, advice):
    model.outsider = refusal
    with pytest.raises(PawlError, match=advice):
        await ask(model)
    assert len(model.requests) == 1


class EmbeddingHandler(QuietHandler):
    def do_POST(self):
        self.rfile.read(int(self.headers["Content-Length"]))
        self.send_response(self.server.statuses.pop(0))
        self.send_header("Retry-After", "0")
        self.end_headers()
        self.wfile.write(json.dumps({"data": [{"embedding": [0, 2]}]}).encode())


@pytest.fixture
def endpoint():
    with closing(Loopback(EmbeddingHandler)) as server:
        yield server


def test_an_embedder_is_retried_after_transient_errors(endpoint):
    endpoint.statuses = [429, 503, 200]
    assert open_embedder("tiny", endpoint.url).embed(["text"]).tolist() == [[0, 1]]


@pytest.mark.parametrize(("statuses", "advice"), [([503] * 5, "try again later"), ([401], "Set PAWL_EMBEDDER_KEY")])
def test_an_embedders_retries_are_bounded(endpoint, statuses, advice):
    endpoint.statuses = [*statuses, 200]
    with pytest.raises(PawlError, match=advice):
        open_embedder("tiny", endpoint.url).embed(["text"])
    assert endpoint.statuses == [200]
