"""Moves an index to another embedder, by way of a copy. Wherever it is cut off, running it again goes on from there."""

from collections.abc import Callable
from contextlib import closing

from pawlwork.errors import PawlError
from pawlwork.knowledge.base import KnowledgeBase
from pawlwork.knowledge.writing import Writer
from pawlwork.models.embedding.embedder import canonical

_DOCUMENTS_A_READ = 50

OnCopied = Callable[[int, int], None]


def reembed(base: KnowledgeBase, on_progress: OnCopied) -> int:
    """Searches go on while the copy is embedded. Only while it is copied back do they miss documents."""
    settings = base.settings.model_copy(update={"kb_index": f"{base.name}--reembedded"})
    with closing(KnowledgeBase(settings)) as copy:
        earlier = copy.store.manifest()
        is_whole = earlier and earlier.is_whole_copy
        wanted = canonical(settings.kb_embedder or str((earlier if earlier and is_whole else base.manifest()).embedder))
        if earlier and earlier.embedder != wanted:
            if is_whole:
                raise PawlError(f"A move to {earlier.embedder} was cut off. Finish it first, with that --embedder.")
            copy.store.drop()
        base.settings = base.settings.model_copy(update={"kb_embedder": wanted})
        copy.settings = settings.model_copy(update={"kb_embedder": wanted})
        if not is_whole:
            if base.manifest().is_served and base.manifest().embedder == wanted:
                base.embedder(base.manifest())
            _copy(base, copy, on_progress, with_vectors=False)
            _copy(base, copy, on_progress, with_vectors=False)  # What was written meanwhile.
            copy.store.record(copy.manifest().model_copy(update={"is_whole_copy": True}))
        if base.store.manifest() != (manifest := copy.manifest().model_copy(update={"is_whole_copy": False})):
            base.store.drop()
            base.store.create()
            base.store.record(manifest)
        _copy(copy, base, lambda *_: None, with_vectors=True)
        base.store.tidy()
        copy.store.drop()
    return base.store.count([])


def _copy(source: KnowledgeBase, target: KnowledgeBase, on_progress: OnCopied, with_vectors: bool) -> None:
    writer, wanted = Writer(target), source.store.stamps()
    present = {} if with_vectors else target.store.stamps()
    if gone := present.keys() - wanted.keys():
        target.store.delete(gone)
    names = [name for name, stamp in wanted.items() if present.get(name) != stamp]
    for start in range(0, len(names), _DOCUMENTS_A_READ):
        batch = names[start : start + _DOCUMENTS_A_READ]
        writer.known = source.store.vectors(batch) if with_vectors else {}
        for stored in source.store.documents(batch).values():
            writer.put(stored.document)
        writer.flush()
        on_progress(len(wanted) - len(names) + start + len(batch), len(wanted))
