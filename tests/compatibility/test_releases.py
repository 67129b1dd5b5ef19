"""What a release stored opens with today's code, and its runs go on. record.py made the archives."""

import json
from pathlib import Path

import pytest

from compatibility import archive
from helpers.help_centre import ANSWER, ANSWERING
from helpers.scripted import by_round, shell, write
from helpers.suites import GOOD_SOURCE

RELEASES = sorted(Path(__file__).parent.glob("*.tar.gz"))
EARLIER_ROUNDS = [None, None]  # The release has run these already.


@pytest.fixture(params=RELEASES, ids=lambda path: path.name.partition(".")[0])
def stored(request, new_project, tmp_path, model, embedder, monkeypatch):
    """The release's checkout and PAWL_HOME. `runs` has what the release last printed about each run."""
    project = new_project()
    archive.unpack(request.param, tmp_path, archive.placeholders(tmp_path, model, embedder))
    monkeypatch.delenv("PAWL_JOURNAL_URL", raising=False)
    monkeypatch.setenv("PAWL_MODEL", "scripted")
    monkeypatch.setenv("PAWL_BASE_URL", model.url)
    project.runs = json.loads((tmp_path / "runs.json").read_text())
    return project


def assert_includes(now, then):
    """A later release may add keys, at any depth."""
    if isinstance(then, dict):
        for key, value in then.items():
            assert_includes(now[key], value)
    elif isinstance(then, list):
        for new_item, old_item in zip(now, then, strict=True):
            assert_includes(new_item, old_item)
    else:
        assert now == then


def test_every_run_reads_as_it_did(stored):
    for then in stored.runs.values():
        now = stored.pawl("status", then["id"]).json
        for key in ("workflow", "title", "status", "reason", "message", "usage", "verdict", "plans", "commit"):
            assert_includes(now[key], then[key])
        assert stored.pawl("logs", then["id"]).json
        assert stored.pawl("trace", then["id"]).json["spans"]


@pytest.mark.slow
def test_a_delivered_run_can_be_applied(stored):
    assert stored.pawl("apply", stored.runs["delivered"]["id"]).code == 0
    assert (stored.root / "calc.py").read_text() == GOOD_SOURCE


@pytest.mark.slow
def test_a_plan_can_be_approved(stored):
    result = stored.pawl("approve", stored.runs["waiting for approval"]["id"])
    assert stored.delivered(result, "calc.py") == GOOD_SOURCE


@pytest.mark.slow
def test_a_finding_can_be_accepted(stored, model):
    run = stored.runs["waiting on a finding"]["id"]
    result = stored.pawl("approve", run)
    assert "12)" in stored.delivered(result, "test_calc.py")
    assert not model.requests

    model.editor = by_round(*EARLIER_ROUNDS, write("notes.txt", "More work.\n"))
    assert "notes.txt" in stored.delivered(stored.pawl("tell", run, "Add notes"))


@pytest.mark.slow
def test_a_consent_holds_until_its_file_changes(stored, model):
    run = stored.runs["consent given"]["id"]
    model.editor = by_round(*EARLIER_ROUNDS, write("notes.txt", "More work.\n"), shell("echo >> test_calc.py"))
    assert "notes.txt" in stored.delivered(stored.pawl("tell", run, "Add notes"))
    assert stored.pawl("tell", run, "Go on").outcome == (3, "waiting", "suspect")


@pytest.mark.slow
def test_the_index_answers_and_its_turns_are_kept(stored, model):
    assert stored.pawl("status", stored.runs["support turn"]["id"]).json["answer"] == ANSWER
    model.editor = ANSWERING
    turn = stored.pawl("support", "ask", "How large is the tank?", "--index=help").json
    assert turn["answer"] == ANSWER
    assert turn["sources"] == stored.runs["support turn"]["sources"]
