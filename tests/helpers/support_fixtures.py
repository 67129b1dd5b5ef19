"""A help centre of a few pages, and the support agent over it, on a scripted model."""

import json
import re
from functools import partial

import pytest

from pawlwork.config.groups.knowledge import SourceSetting
from pawlwork.config.loader import load_settings
from pawlwork.knowledge.base import KnowledgeBase
from pawlwork.knowledge.ingest.indexer import Indexer
from pawlwork.workflows.support.desk import Desk

from helpers.help_centre import ANSWERING, PAGES, Server
from helpers.loopback import Loopback, QuietHandler
from helpers.project import eventually


@pytest.fixture
def pages(tmp_path, embedder, model, monkeypatch):
    monkeypatch.setenv("PAWL_KB_INDEX", "help")  # The tests and the commands run in different folders.
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PAWL_MODEL", "scripted")
    monkeypatch.setenv("PAWL_BASE_URL", model.url)
    model.editor = ANSWERING

    def add(records, **settings):
        (file := tmp_path / "pages.jsonl").write_text("\n".join(map(json.dumps, records)))
        base = KnowledgeBase(load_settings(None, settings))
        Indexer(base).add_all([SourceSetting(path=str(file))], only_adds_records=True)
        base.close()

    add(PAGES)
    return add


@pytest.fixture
async def open_desk(pages):
    opened = []

    def open_one(prompt=None, **settings):
        opened.append(Desk(load_settings(None, settings), prompt))
        return opened[-1]

    yield open_one
    for desk in opened:
        await desk.close()


@pytest.fixture
def helpdesk(pages, new_project):
    """A folder in which `pawl support` runs."""
    folder = new_project()
    folder.support = partial(folder.pawl, "support")
    return folder


@pytest.fixture
def serve(helpdesk):
    def start(*flags):
        process = helpdesk.start("support", "serve", "--port=0", *flags)
        eventually(lambda: "/api/chat" in process.err or process.poll() is not None)
        assert process.poll() is None, process.err
        return Server(process, re.search(r"(http://\S+)/api/chat", process.err)[1])

    return start


class _WebhookHandler(QuietHandler):
    def do_POST(self):
        self.server.posted.append(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
        self.send_response_only(self.server.statuses.pop(0) if self.server.statuses else 200)
        self.end_headers()


@pytest.fixture
def handover_webhook(monkeypatch):
    """It keeps what is `posted`, and answers with its `statuses`, and then with 200."""
    webhook = Loopback(_WebhookHandler, "/hook")
    webhook.posted = []
    webhook.statuses = []
    monkeypatch.setenv("PAWL_HANDOVER_WEBHOOK", webhook.url)
    yield webhook
    webhook.close()
