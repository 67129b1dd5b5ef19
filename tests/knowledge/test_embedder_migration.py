"""`pawl kb reembed` beside other processes that write."""

import threading

import pytest

from helpers.project import eventually

pytestmark = pytest.mark.slow


class RequestHold:
    """Holds the embedder's first request for a text, until it is opened."""

    def __init__(self, word):
        self.word = word
        self.reached = threading.Event()
        self.opened = threading.Event()

    def __call__(self, texts):
        if self.word in str(texts) and not self.reached.is_set():
            self.reached.set()
            self.opened.wait(200)


@pytest.fixture
def filled(kb_project, base, monkeypatch):
    kb_project.write({"docs/a.md": "Ant", "docs/b.md": "Bee", "late.md": "Late", "later.md": "Tardy"})
    assert kb_project.kb("add", "docs").code == 0
    monkeypatch.delenv("PAWL_KB_EMBEDDER")
    return kb_project


def test_fault_d10_what_is_written_while_the_copy_is_embedded_is_kept(filled, base, embedder):
    first, second = RequestHold("Ant"), RequestHold("Late")
    embedder.on_request = first
    moving = filled.start("kb", "reembed", "--embedder=second")
    assert first.reached.wait(200)
    assert "being embedded again already" in filled.kb("reembed", "--embedder=third").err
    assert filled.kb("add", "late.md").code == 0
    embedder.on_request = second
    first.opened.set()
    assert second.reached.wait(200)
    assert filled.kb("add", "later.md").code == 0 and filled.kb("remove", "docs/b.md").code == 0
    second.opened.set()
    assert moving.wait().code == 0, moving.err
    assert sorted(base.store.stamps()) == ["docs/a.md", "late.md", "later.md"]


def test_an_add_that_a_whole_move_overtakes_is_embedded_again(filled, base, embedder):
    embedder.on_request = hold = RequestHold("Late")
    adding = filled.start("kb", "add", "late.md")
    assert hold.reached.wait(200)
    assert filled.kb("reembed", "--embedder=second").code == 0
    asked = []
    embedder.on_request = asked.append
    hold.opened.set()
    assert adding.wait().code == 0, adding.err
    assert "Late" in str(asked) and filled.kb("search", "late", "--mode=semantic").json[0]["id"] == "late.md"


def test_no_add_that_succeeds_beside_a_move_is_lost(filled, base):
    filled.write({f"docs/{number}.md": f"Page {number}" for number in range(150)})
    filled.kb("add", "docs")
    moving = filled.start("kb", "reembed", "--embedder=second")
    added = []
    while moving.poll() is None:
        names = [f"new-{len(added) + offset}.md" for offset in range(2)]
        filled.write(dict.fromkeys(names, "New"))
        for process in [filled.start("kb", "add", name) for name in names]:
            assert process.wait().code == 0, process.err
        added += names
    assert moving.code == 0, moving.err
    assert set(added) <= base.store.stamps().keys() and base.store.count([]) == 152 + len(added)


def test_an_add_waits_for_a_move_that_was_interrupted_while_it_copied_back(filled, base, open_base):
    copy = open_base(kb_embedder="second").open_working_copy()
    whole = copy.ensure_index().model_copy(update={"edition": 1, "is_whole_copy": True})
    copy.store.save_manifest(whole)  # As if it was killed before it compared.
    copy.close()
    adding = filled.start("kb", "add", "late.md")
    moved = filled.kb("reembed")
    assert moved.code == 0, moved.err
    eventually(lambda: adding.poll() is not None)
    assert adding.code == 0 and sorted(base.store.stamps()) == ["docs/a.md", "docs/b.md", "late.md"]
