"""The knowledge base that a suite is tried on."""

from collections.abc import Callable, Sequence
from contextlib import closing

from pawlwork.config.settings import Settings, SourceSetting
from pawlwork.errors import PawlError
from pawlwork.evals.suites import QuestionCase, Suite
from pawlwork.home import state_folder
from pawlwork.knowledge.base import KnowledgeBase
from pawlwork.knowledge.documents import digest_of
from pawlwork.knowledge.ingest.indexer import Indexer
from pawlwork.workflows.knowledge.gitignore import ignored_by_git


def fill(settings: Settings, sources: Sequence[SourceSetting], say: Callable[[str], None]) -> None:
    with closing(KnowledgeBase(settings, purpose="adding")) as base:
        base.ensure_index()
        for each in Indexer(base, ignored_in=ignored_by_git).add_all(sources, False).problems[:5]:
            say(f"pawl: {each['source']} {each['problem']}")


def with_eval_index(settings: Settings, subject: object, store: str | None = None) -> Settings:
    """It is kept, so that a second eval embeds nothing."""
    name = f"eval-{digest_of(subject, settings.kb_embedder)[:12]}"
    store = store or str(state_folder() / "evals")
    return settings.model_copy(update={"kb_store": store, "kb_index": name, "kb_enrich": False})


def with_documents(suite: Suite, settings: Settings, say: Callable[[str], None]) -> Settings:
    """A suite that names no documents is tried on the user's own index."""
    if not (paths := list(map(suite.path, suite.documents))):
        return settings
    for missing in (path for path in paths if not path.exists()):
        raise PawlError(f"{missing} is not there. A suite's documents count from its file.")
    say("Indexing the suite's documents.")
    fill(settings := with_eval_index(settings, paths), [SourceSetting(path=str(path)) for path in paths], say)
    return settings


def require_pages(base: KnowledgeBase, case: QuestionCase) -> None:
    for missing in sorted(set(case.pages) - base.store.documents(case.pages).keys()):
        raise PawlError(f"The index has no page '{missing}'. `pawl kb list` shows how pages are named.")
