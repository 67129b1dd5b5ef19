"""The stored form of the state, and facts that are kept in fields rather than read from messages."""

import json

from pawlwork.engine.events import parse_event
from pawlwork.workflows.delivery.events import ConsentRequested
from pawlwork.workflows.delivery.state import DeliveryState, Score


def test_a_score_is_stored_as_a_list_of_three_numbers():
    state = DeliveryState()
    parse_event("delivery.scored/1", '{"best": [2, 5, 1], "failures": 0}').apply(state)
    assert (state.best.failed_checks, state.best.failures, state.best.todos) == (2, 5, 1)
    stored = state.model_dump_json()
    assert json.loads(stored)["best"] == [2, 5, 1]
    assert DeliveryState.model_validate_json(stored).best.fails_more_than(Score(2, 4, 9))


def test_an_approval_covers_only_the_same_files_and_commands():
    def request(paths=(), earlier=(), commands=None):
        return ConsentRequested(paths=paths, earlier=earlier, commands=commands or {})

    asked = request(paths=["Dockerfile"], commands={"run": "./up"})
    assert asked.covers(request(paths=["Dockerfile"])) and asked.covers(request(commands={"run": "./up"}))
    assert not asked.covers(request(paths=["Dockerfile", "ci/run"]))
    assert not asked.covers(request(paths=["Dockerfile"], earlier=["Dockerfile in 0123456789"]))
    assert not asked.covers(request(commands={"run": "./up --force"}))
