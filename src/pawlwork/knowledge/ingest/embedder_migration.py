"""Moves an index to another embedder, by way of a copy. Wherever it is cut off, running it again goes on from there.

No store has a lock that all its writers see, so the copy's manifest is the signal. Once it says `is_whole_copy`,
writers wait, and one that was overtaken writes again: see `swap.py`.
"""

from collections.abc import Callable
from contextlib import closing

from pawlwork.engine.locks import try_lock
from pawlwork.errors import PawlError
from pawlwork.home import state_folder
from pawlwork.knowledge.base import KnowledgeBase
from pawlwork.knowledge.documents import digest_of
from pawlwork.knowledge.ingest.writer import IndexWriter
from pawlwork.models.embedding.embedder import canonical_embedder_name

_DOCUMENTS_A_READ = 50
_PASSES_BESIDE_WRITERS = 5

OnCopied = Callable[[int, int], None]


def reembed(base: KnowledgeBase, on_progress: OnCopied) -> None:
    """Searches and writes go on while the copy is embedded. While it is copied back, searches miss documents."""
    lock = try_lock(state_folder() / "reembedding" / digest_of(base.store.location))
    if not lock:
        raise PawlError(f"The index '{base.name}' is being embedded again already. Wait for that to end.")
    with lock, closing(base.open_unfiltered()) as whole, closing(base.open_working_copy()) as copy:
        _choose_embedder(whole, copy)
        if _is_intact(whole, copy):
            _fill(whole, copy, on_progress)
        _copy_back(copy, whole)


def _choose_embedder(base: KnowledgeBase, copy: KnowledgeBase) -> None:
    earlier = copy.store.manifest()
    present = earlier if earlier and earlier.is_whole_copy else base.manifest()
    wanted = canonical_embedder_name(base.settings.kb_embedder or str(present.embedder))
    if earlier and earlier.embedder != wanted:
        if earlier.is_whole_copy:
            raise PawlError(f"A move to {earlier.embedder} was cut off. Finish it first, with that --embedder.")
        copy.store.drop()
    for index in (base, copy):
        index.settings = index.settings.model_copy(update={"kb_embedder": wanted})
    if present.is_served and present.embedder == wanted:
        base.embedder(present)  # It refuses, if the address is missing.


def _is_intact(base: KnowledgeBase, copy: KnowledgeBase) -> bool:
    """Whether the index has yet to be emptied for the copy."""
    copied = copy.store.manifest()
    if not copied or not copied.is_whole_copy:
        return True
    original = base.store.manifest()
    return bool(original and original.embedder and original.edition < copied.edition)


def _fill(base: KnowledgeBase, copy: KnowledgeBase, on_progress: OnCopied) -> None:
    """It ends with writers waiting. They wait for no embedding, unless they never pause."""
    manifest = copy.ensure_index().model_copy(update={"edition": base.manifest().edition + 1})
    for _ in range(_PASSES_BESIDE_WRITERS):
        copy.store.save_manifest(manifest.model_copy(update={"is_whole_copy": False}))
        _copy(base, copy, on_progress, with_vectors=False)
        copy.store.save_manifest(manifest.model_copy(update={"is_whole_copy": True}))
        if base.store.stamps() == copy.store.stamps():
            return
    _copy(base, copy, on_progress, with_vectors=False)


def _copy_back(copy: KnowledgeBase, base: KnowledgeBase) -> None:
    manifest = copy.manifest().model_copy(update={"is_whole_copy": False})
    if base.store.manifest() != manifest:
        base.store.drop()
        base.store.create()
        base.store.save_manifest(manifest)
    _copy(copy, base, lambda *_: None, with_vectors=True)
    base.store.compact()
    copy.store.drop()


def _copy(source: KnowledgeBase, target: KnowledgeBase, on_progress: OnCopied, with_vectors: bool) -> None:
    writer = IndexWriter(target)
    wanted = source.store.stamps()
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
