"""Builds the knowledge index that a suite runs against."""

from collections.abc import Callable, Sequence

from pawlwork.config.groups.knowledge import SourceSetting
from pawlwork.config.settings import Settings
from pawlwork.errors import PawlError
from pawlwork.evals.suites import QuestionCase, Suite
from pawlwork.home import state_folder
from pawlwork.knowledge.base import KnowledgeBase
from pawlwork.knowledge.documents import digest_of
from pawlwork.workflows.knowledge.index_builder import build_index


def index_sources(settings: Settings, sources: Sequence[SourceSetting], log: Callable[[str], None]) -> None:
    report = build_index(settings, sources)
    for problem in report.problems[:5]:
        log(f"pawl: {problem['source']} {problem['problem']}")


def with_eval_index(settings: Settings, key: object, store: str | None = None) -> Settings:
    """Points the settings at an index of its own for `key`. It is kept, so that a second eval embeds nothing."""
    name = f"eval-{digest_of(key, settings.kb_embedder)[:12]}"
    store = store or str(state_folder() / "evals")
    return settings.model_copy(update={"kb_store": store, "kb_index": name, "kb_enrich": False})


def index_suite_documents(suite: Suite, settings: Settings, log: Callable[[str], None]) -> Settings:
    """Returns settings for the index to search. A suite that names no documents uses the user's own index."""
    paths = [suite.resolve_path(document) for document in suite.documents]
    if not paths:
        return settings
    for path in paths:
        if not path.exists():
            raise PawlError(f"{path} is not there. A suite's documents are relative to its file.")
    log("Indexing the suite's documents.")
    settings = with_eval_index(settings, paths)
    index_sources(settings, [SourceSetting(path=str(path)) for path in paths], log)
    return settings


def require_pages(base: KnowledgeBase, case: QuestionCase) -> None:
    missing = set(case.pages) - base.store.documents(case.pages).keys()
    if missing:
        raise PawlError(f"The index has no page '{min(missing)}'. `pawl kb list` shows how pages are named.")
