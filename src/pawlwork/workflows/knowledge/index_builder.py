"""`build_index`: fills an index from sources, for commands, evals and SDK runs."""

from collections.abc import Sequence
from contextlib import AbstractContextManager, ExitStack, closing, nullcontext

from pawlwork.config.groups.knowledge import SourceSetting
from pawlwork.config.settings import Settings
from pawlwork.errors import PawlError
from pawlwork.knowledge.base import KnowledgeBase
from pawlwork.knowledge.ingest.indexer import IgnoredPathFinder, Indexer, IndexReport, OnIndexProgress
from pawlwork.models.factory import open_model
from pawlwork.workflows.knowledge.checkouts import CheckoutFinder
from pawlwork.workflows.knowledge.enricher import ModelEnricher
from pawlwork.workflows.knowledge.gitignore import ignored_by_git

_NO_PROGRESS: AbstractContextManager[OnIndexProgress] = nullcontext(lambda report, share: None)


def build_index(
    settings: Settings,
    sources: Sequence[SourceSetting],
    *,
    progress: AbstractContextManager[OnIndexProgress] = _NO_PROGRESS,
    ignored_in: IgnoredPathFinder = ignored_by_git,
    only_adds_records: bool = False,
) -> IndexReport:
    """Create the index that the settings name if it is missing, and update it from the sources.

    With `kb_enrich`, a model cleans each new or changed document. See `Indexer.add_all` for `only_adds_records`.
    """
    if settings.kb_enrich and not settings.model:
        raise PawlError("Enriching needs a language model. Pass --model, or take `enrich` out of [kb].")
    with ExitStack() as stack:
        base = stack.enter_context(closing(KnowledgeBase(settings, purpose="adding")))
        enricher = None
        if settings.kb_enrich and settings.model:
            model = open_model(settings.model, settings)
            enricher = stack.enter_context(closing(ModelEnricher(model, settings)))
        # This may download the embedder, which shows its own progress bar, so ours is opened afterwards.
        base.ensure_index()
        on_progress = stack.enter_context(progress)
        indexer = Indexer(base, on_progress, enricher, ignored_in, CheckoutFinder())
        return indexer.add_all(sources, only_adds_records)
