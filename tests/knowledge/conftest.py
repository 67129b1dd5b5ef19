"""The `store` fixture runs a test on every kind of store, by pointing the settings at a new index in it."""

import secrets
from contextlib import closing
from functools import partial

import pytest

from pawlwork.config.loader import load_settings
from pawlwork.knowledge.base import KnowledgeBase

from helpers.installs import INSTALLS, NEEDS_INSTALLS
from helpers.opensearch import OpenSearch
from helpers.seaweed import Seaweed

_MARKS = {"sqlite": [], "lance": [pytest.mark.slow]} | {
    name: [*NEEDS_INSTALLS, pytest.mark.xdist_group(name)] for name in ("s3", "opensearch", "opensearch-knn")
}


@pytest.fixture(scope="session")
def seaweed(tmp_path_factory):
    with closing(Seaweed(tmp_path_factory.mktemp("seaweed"), f"{INSTALLS}/seaweedfs/bin/weed")) as server:
        yield server


@pytest.fixture(scope="session")
def opensearch_knn(tmp_path_factory):
    plugin = f"{INSTALLS}/opensearch-knn/opensearch-knn.zip"
    with closing(OpenSearch(tmp_path_factory.mktemp("opensearch"), f"{INSTALLS}/opensearch", plugin)) as server:
        yield server


@pytest.fixture(params=[pytest.param(name, marks=marks) for name, marks in _MARKS.items()])
def store(request, monkeypatch, tmp_path, embedder):
    settings = {"PAWL_KB_INDEX": f"test-{secrets.token_hex(4)}"}
    if request.param == "lance":
        settings["PAWL_KB_STORE"] = f"lance://{tmp_path}/lance"
    elif request.param == "s3":
        server = request.getfixturevalue("seaweed")
        settings |= server.environment | {"PAWL_KB_STORE": f"s3://{server.bucket}/indexes"}
    elif request.param.startswith("opensearch"):
        settings["PAWL_KB_STORE"] = request.getfixturevalue(request.param.replace("-", "_")).url
    for name, value in settings.items():
        monkeypatch.setenv(name, value)
    return request.param


@pytest.fixture
def open_base(monkeypatch, tmp_path):
    """Each call gives another client of the same index, as another process would have."""
    opened = []
    monkeypatch.chdir(tmp_path)  # Outside any project.

    def open_one(**settings):
        opened.append(KnowledgeBase(load_settings(None, settings)))
        return opened[-1]

    yield open_one
    for base in opened:
        base.close()


@pytest.fixture
def base(store, open_base):
    with closing(open_base()) as opened:
        yield opened
        opened.store.drop()


@pytest.fixture
def kb_project(new_project, embedder):
    """A folder in which `pawl kb` runs, with the scripted embedder."""
    folder = new_project()
    folder.kb = partial(folder.pawl, "kb")
    folder.search_ids = lambda *query: [hit["id"] for hit in folder.kb("search", "--mode=keyword", *query).json]
    return folder
