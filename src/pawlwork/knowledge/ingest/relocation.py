"""Recognizes documents whose source was last read at another path: before a move, or in another worktree or clone."""

import os
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path, PurePosixPath

from pawlwork.knowledge.base import KnowledgeBase
from pawlwork.knowledge.ingest.readers.content import UnreadableInput
from pawlwork.knowledge.ingest.readers.formats import parse_file
from pawlwork.knowledge.ingest.readers.inputs import IndexInput
from pawlwork.knowledge.provenance import CheckoutLookup, Provenance, SourceCheckout
from pawlwork.knowledge.stores.ownership import PROJECT_INDEX, contains_all_words
from pawlwork.knowledge.stores.store import DocumentStamp

_MAX_FILES_COMPARED = 20


class Relocation:
    """Matches stored documents to one source, which is a file or a folder.

    A checkout is recognized by its project or its upstream. Any other folder is recognized by its files.
    """

    def __init__(
        self, base: KnowledgeBase, source_path: str, find_checkout: CheckoutLookup, inputs: Sequence[IndexInput]
    ) -> None:
        self._base = base
        self._source_path = source_path
        self._find_checkout = find_checkout
        self._checkout = find_checkout(Path(source_path))
        # A tail is what follows the source's path: "/a/b.md" in a folder, and "" if the source is a file.
        self._inputs_by_tail = {file.origin.removeprefix(source_path): file for file in inputs}
        self._new_origins: dict[str, str | None] = {}
        self._maybe_moved: dict[str, str] = {}  # The last known paths of documents that only content can identify.

    def find_new_origins(self, stamps: Mapping[str, DocumentStamp]) -> dict[str, str | None]:
        """Return the current paths of these documents' files, by id, for those that belong to this source.

        The path is None for a document that was read at this very path, but from another project.
        """
        required_ending = ""
        if "" in self._inputs_by_tail:
            required_ending = f"/{PurePosixPath(self._source_path).name}"
        for document_id, stamp in stamps.items():
            if stamp.origin.startswith("/") and stamp.origin.endswith(required_ending):
                self._match_by_checkout(document_id, stamp)

        for tails in self._former_locations():
            if self._has_same_files(tails):
                for document_id, tail in tails.items():
                    self._new_origins[document_id] = self._source_path + tail
        return self._new_origins

    def _match_by_checkout(self, document_id: str, stamp: DocumentStamp) -> None:
        checkout = self._checkout
        provenance = self._provenance_of(stamp)
        was_read_here = _is_within(stamp.origin, self._source_path)

        if checkout and provenance.is_from(checkout):
            origin = f"{checkout.root.rstrip('/')}/{provenance.path}"
            if _is_within(origin, self._source_path):
                self._new_origins[document_id] = origin
            elif not was_read_here:
                self._maybe_moved[document_id] = origin  # Its folder may have been renamed.
        elif checkout and provenance.project:
            if was_read_here:
                self._new_origins[document_id] = None
                if not _have_different_remotes(provenance, checkout):
                    self._maybe_moved[document_id] = stamp.origin
        elif not was_read_here:
            self._maybe_moved[document_id] = stamp.origin

    def _provenance_of(self, stamp: DocumentStamp) -> Provenance:
        """A document that was stored without a provenance may be from a worktree or a clone that still exists."""
        provenance = Provenance.parse(stamp.fingerprint)
        if provenance.reader_version or not self._checkout:
            return provenance
        former_checkout = self._find_checkout(Path(stamp.origin).parent)
        if not former_checkout:
            return provenance
        inferred = provenance.in_checkout(former_checkout, stamp.origin)
        return inferred if inferred.is_from(self._checkout) else provenance

    def _former_locations(self) -> Iterator[dict[str, str]]:
        """For each vanished path that had files with the same names as this source, yield its documents' tails."""
        locations = set()
        for origin in set(self._maybe_moved.values()):
            for location in _path_and_parents(origin):
                if origin.removeprefix(location) in self._inputs_by_tail:
                    locations.add(location)

        for location in sorted(locations):
            if location != self._source_path and not is_deleted(location):
                continue
            tails = {}
            for document_id, origin in self._maybe_moved.items():
                if _is_within(origin, location):
                    tails[document_id] = origin.removeprefix(location)
            yield tails

    def _has_same_files(self, tails: Mapping[str, str]) -> bool:
        """Half the names must match, and half the texts under those names: any docs folder may have an index.md."""
        ids_by_shared_tail = {}
        for document_id, tail in sorted(tails.items()):
            if tail in self._inputs_by_tail:
                ids_by_shared_tail[tail] = document_id
        smaller_count = min(len(self._inputs_by_tail), len(set(tails.values())))
        if len(ids_by_shared_tail) * 2 < smaller_count:
            return False

        sample = dict(list(ids_by_shared_tail.items())[:_MAX_FILES_COMPARED])
        stored = self._base.guarded(lambda: self._base.store.documents(list(sample.values())))
        matches = 0
        for tail, document_id in sample.items():
            if document_id not in stored:
                continue
            if contains_all_words(_read_text(self._inputs_by_tail[tail]), stored[document_id].document):
                matches += 1
        return matches * 2 >= len(sample)


def is_deleted(path: str) -> bool:
    """A path that cannot be checked, for example for lack of permission, does not count as deleted."""
    try:
        os.lstat(path)
    except OSError as error:
        return isinstance(error, FileNotFoundError | NotADirectoryError)
    return False


def _have_different_remotes(provenance: Provenance, checkout: SourceCheckout) -> bool:
    """Both must have a remote. Without one, the upstream is a project's name."""
    return not PROJECT_INDEX.fullmatch(provenance.upstream) and not PROJECT_INDEX.fullmatch(checkout.upstream)


def _read_text(file: IndexInput) -> str:
    try:
        loaded = file.load()
        if not loaded:
            return ""
        return parse_file(loaded.data, loaded.suffix).text
    except (UnreadableInput, RecursionError):
        return ""


def _path_and_parents(path: str) -> Iterator[str]:
    while path:
        yield path
        path = path.rpartition("/")[0]


def _is_within(origin: str, path: str) -> bool:
    return origin == path or origin.startswith(f"{path}/")
