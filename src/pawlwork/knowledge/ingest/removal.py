"""`pawl kb remove`: deletes documents by id or by prefix."""

from typing import NamedTuple

from pawlwork.knowledge.base import KnowledgeBase


class RemovalResult(NamedTuple):
    removed: list[str]
    missing: list[str]  # The patterns that matched nothing.


def remove_documents(base: KnowledgeBase, patterns: list[str]) -> RemovalResult:
    """A pattern that ends in `*` matches every id with that prefix, unless a document has exactly that id."""
    base.guarded(base.manifest)
    matches = base.guarded(lambda: _match_ids(base, patterns))
    removed: list[str] = []
    missing = []
    for pattern, ids in matches.items():
        removed += ids
        if not ids:
            missing.append(pattern)
    removed = list(dict.fromkeys(removed))
    if removed:
        base.delete(removed)
        base.compact()
    return RemovalResult(removed, missing)


def _match_ids(base: KnowledgeBase, patterns: list[str]) -> dict[str, list[str]]:
    all_ids = []
    if any(pattern.endswith("*") for pattern in patterns):
        all_ids = sorted(base.store.stamps())
    exact = base.store.documents(patterns)
    matches = {}
    for pattern in patterns:
        if pattern in exact:
            matches[pattern] = [pattern]
        elif pattern.endswith("*"):
            matches[pattern] = [document_id for document_id in all_ids if document_id.startswith(pattern[:-1])]
        else:
            matches[pattern] = []
    return matches
