"""`pawl kb reembed`: moves an index to another embedder, by filling a working copy and then copying that back.

If it is interrupted, running it again continues from where it stopped. No store has a lock that all of its writers can
see, so the working copy's manifest is the signal: once it says `is_whole_copy`, writers wait, and a writer that was
overtaken writes again. `stores/swap_guard.py` is the writers' side of this.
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

_DOCUMENTS_PER_READ = 50
_MAX_PASSES_ALONGSIDE_WRITERS = 5

OnCopied = Callable[[int, int], None]  # It gets the number of documents that are done, and the total.


def reembed(base: KnowledgeBase, on_progress: OnCopied) -> None:
    """Searches and writes continue while the copy is embedded. While it is copied back, searches miss documents."""
    lock = try_lock(state_folder() / "reembedding" / digest_of(base.store.location))
    if not lock:
        raise PawlError(f"The index '{base.name}' is being embedded again already. Wait for that to end.")
    with lock, closing(base.open_unfiltered()) as index, closing(base.open_working_copy()) as copy:
        _choose_embedder(index, copy)
        if _is_index_intact(index, copy):
            _fill_copy(index, copy, on_progress)
        _copy_back(copy, index)


def _choose_embedder(index: KnowledgeBase, copy: KnowledgeBase) -> None:
    """Point both at the requested embedder, and drop an unfinished copy that was made with a different one."""
    leftover = copy.store.manifest()
    current = leftover if leftover and leftover.is_whole_copy else index.manifest()
    requested = canonical_embedder_name(index.settings.kb_embedder or str(current.embedder))
    if leftover and leftover.embedder != requested:
        if leftover.is_whole_copy:
            raise PawlError(f"A move to {leftover.embedder} was interrupted. Finish it first, with that --embedder.")
        copy.store.drop()
    for base in (index, copy):
        base.settings = base.settings.model_copy(update={"kb_embedder": requested})
    if current.is_served and current.embedder == requested:
        index.embedder(current)  # It raises if the embedder's URL is missing.


def _is_index_intact(index: KnowledgeBase, copy: KnowledgeBase) -> bool:
    """Return False if an interrupted run has already emptied the index to copy back into it."""
    copy_manifest = copy.store.manifest()
    if not copy_manifest or not copy_manifest.is_whole_copy:
        return True
    manifest = index.store.manifest()
    if not manifest or not manifest.embedder:
        return False
    return manifest.edition < copy_manifest.edition


def _fill_copy(index: KnowledgeBase, copy: KnowledgeBase, on_progress: OnCopied) -> None:
    """Return with the copy complete and the writers waiting.

    Writers are not kept waiting for any embedding, unless they change the index during every pass.
    """
    manifest = copy.ensure_index().model_copy(update={"edition": index.manifest().edition + 1})
    for _ in range(_MAX_PASSES_ALONGSIDE_WRITERS):
        copy.store.save_manifest(manifest.model_copy(update={"is_whole_copy": False}))
        _copy_documents(index, copy, on_progress, with_vectors=False)
        copy.store.save_manifest(manifest.model_copy(update={"is_whole_copy": True}))
        if index.store.stamps() == copy.store.stamps():
            return
    _copy_documents(index, copy, on_progress, with_vectors=False)


def _copy_back(copy: KnowledgeBase, index: KnowledgeBase) -> None:
    manifest = copy.manifest().model_copy(update={"is_whole_copy": False})
    if index.store.manifest() != manifest:
        index.store.clear()
        index.store.save_manifest(manifest)
    _copy_documents(copy, index, lambda *_: None, with_vectors=True)
    index.store.compact()
    copy.store.drop()


def _copy_documents(source: KnowledgeBase, target: KnowledgeBase, on_progress: OnCopied, with_vectors: bool) -> None:
    """With vectors, copy every document as it is. Without, embed only the documents that differ in the target."""
    writer = IndexWriter(target)
    source_stamps = source.store.stamps()
    target_stamps = {} if with_vectors else target.store.stamps()
    deleted_ids = target_stamps.keys() - source_stamps.keys()
    if deleted_ids:
        target.store.delete(deleted_ids)

    changed_ids = [name for name, stamp in source_stamps.items() if target_stamps.get(name) != stamp]
    done = len(source_stamps) - len(changed_ids)
    for start in range(0, len(changed_ids), _DOCUMENTS_PER_READ):
        batch = changed_ids[start : start + _DOCUMENTS_PER_READ]
        if with_vectors:
            writer.known_vectors = source.store.vectors(batch)
        for stored in source.store.documents(batch).values():
            writer.put(stored.document)
        writer.flush()
        done += len(batch)
        on_progress(done, len(source_stamps))
