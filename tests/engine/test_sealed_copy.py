import sqlite3
from contextlib import closing
from datetime import UTC, datetime

import pytest

from pawlwork.config.settings import Settings
from pawlwork.engine.events import SignalReceived
from pawlwork.engine.sealed_copy import sealed_copy
from pawlwork.home import state_folder
from pawlwork.redaction import Redactor
from pawlwork.workflows.delivery.events import SettingsChanged

from helpers.project import FIXED, FIXING

SECRET = "tok-0123456789abcdef"


@pytest.mark.slow
def test_fault_d9_a_variable_that_looks_like_the_journal_leaves_it_whole(project, monkeypatch):
    base = project.git("rev-parse", "HEAD").strip()
    lookalikes = [
        "created_at",
        "max_rounds",
        "draft_gate",
        "no-worse",
        "exit status",
        base,
        str(datetime.now(UTC).date()),
    ]
    names = [f"SORT_KEY_{number}" for number in range(len(lookalikes))]
    for name, value in [*zip(names, lookalikes, strict=True), ("API_TOKEN", SECRET)]:
        monkeypatch.setenv(name, value)
    agent = f"echo {SECRET}; test $PAWL_ROUND = 1 || {{ {FIXING}; }}"
    failed = project.with_agent(agent, "--max-rounds=1", "--require=no-worse")
    assert failed.json["base"] == base and failed.json["phase"] in ("draft_gate", "reflection")
    assert failed.json["id"] in project.start("runs").wait().out
    logs = project.pawl("logs", "last")
    assert logs.code == 0 and SECRET not in logs.out
    for name in names:
        monkeypatch.delenv(name)
    assert project.delivered(project.pawl("resume", "last", "--max-rounds=2"), "calc.py") == FIXED
    with closing(sqlite3.connect(state_folder() / "journal.sqlite3")) as database:
        assert SECRET not in "".join(database.iterdump())


@pytest.mark.parametrize(
    ("secret", "gone"), [("gateway.example", None), (f"https://gateway.example/{SECRET}", SECRET), (SECRET, SECRET)]
)
def test_fault_d9_an_address_stays_one_and_loses_its_token(secret, gone):
    event = SettingsChanged(settings=Settings(base_url=f"https://gateway.example/{SECRET}"))
    redactor = Redactor([secret])
    stored = sealed_copy(event, redactor).model_dump_json()
    assert SettingsChanged.model_validate_json(stored).settings.base_url.startswith("https://gateway.example/")
    assert gone is None or gone not in stored
    assert SettingsChanged.model_validate_json(redactor.unseal(stored)) == event


def test_fault_d9_keys_that_are_data_are_content():
    secret = f'{SECRET}"\n'
    event, redactor = SignalReceived(signal="decision", payload={secret: [{"said": secret}]}), Redactor([secret])
    stored = sealed_copy(event, redactor).model_dump_json()
    assert SECRET not in stored
    assert SignalReceived.model_validate_json(redactor.unseal(stored)) == event
