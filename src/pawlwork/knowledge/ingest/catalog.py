"""What an index held when an indexing pass began, and which id each file gets."""

from collections import defaultdict
from pathlib import PurePosixPath

from pawlwork.knowledge.ingest.readers.inputs import IndexInput
from pawlwork.knowledge.ingest.relocation import is_deleted
from pawlwork.knowledge.provenance import Provenance
from pawlwork.knowledge.stores.store import DocumentStamp


class IndexCatalog:
    def __init__(self, stamps: dict[str, DocumentStamp]) -> None:
        self.stamps = stamps
        self.provenances = {name: Provenance.parse(stamp.fingerprint) for name, stamp in stamps.items()}
        self._ids_by_digest = {provenance.digest: name for name, provenance in self.provenances.items()}
        self.origins: dict[str, str] = {}  # Where each document's file is now. After a move, that is not its stamp's.
        self.ids_by_origin: dict[str, list[str]] = {}
        self._id_holders: dict[str, str] = {}  # The origin that has taken each id.
        self.set_origins({name: stamp.origin for name, stamp in stamps.items()})

    def set_origins(self, origins: dict[str, str]) -> None:
        self.origins |= origins
        for document_id, origin in origins.items():
            self._id_holders[document_id] = origin
            self._id_holders[_without_row(document_id)] = origin  # A table's rows also reserve the table's id.
        self.ids_by_origin = defaultdict(list)
        for document_id, origin in self.origins.items():
            self.ids_by_origin[origin].append(document_id)

    def related_ids(self, document_id: str, provenance: Provenance) -> list[str]:
        """Return the stored documents that may share text with a new one: by having its id, or its content."""
        related = []
        if document_id in self.stamps:
            related.append(document_id)
        if provenance.digest in self._ids_by_digest:
            related.append(self._ids_by_digest[provenance.digest])
        return related

    def assign_id(self, file: IndexInput, source_path: str) -> str:
        """Return the id that the file already has. A new file gets as much of its path as makes it unique."""
        if file.url:
            return file.url
        existing_id = self._existing_id(file.origin)
        if existing_id:
            return existing_id
        parts = PurePosixPath(file.origin).parts
        for length in range(len(PurePosixPath(file.name).parts), len(parts)):
            candidate = "/".join(parts[-length:])
            if self._is_free(candidate, file.origin, source_path):
                self._id_holders[candidate] = file.origin
                return candidate
        return file.origin

    def _existing_id(self, origin: str) -> str | None:
        ids = self.ids_by_origin.get(origin)
        if not ids:
            return None
        for candidate in (ids[0], _without_row(ids[0])):
            if candidate and origin.endswith(candidate):
                return candidate
        return None

    def _is_free(self, document_id: str, origin: str, source_path: str) -> bool:
        """A missing file frees its id only within this source. Elsewhere it may exist on another machine."""
        holder = self._id_holders.get(document_id, origin)
        if holder == origin:
            return True
        return holder.startswith(f"{source_path}/") and is_deleted(holder)


def _without_row(document_id: str) -> str:
    """Return `FILE` for the id `FILE#ROW` of a table's row, and "" for an id without a `#`."""
    return document_id.rpartition("#")[0]
