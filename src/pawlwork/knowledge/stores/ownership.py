"""A project, and whether a document that was stored without an owner is that project's."""

import filecmp
import hashlib
import os
import re
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Literal

from pawlwork.config.project_name import project_name
from pawlwork.knowledge.documents import digest_of
from pawlwork.knowledge.ingest.chunking import CHUNKING
from pawlwork.knowledge.provenance import Provenance
from pawlwork.knowledge.stores.store import DocumentStamp, StoredDocument
from pawlwork.project_id import find_checkout, git_folder_of, stored_project_id
from pawlwork.text import decode_with_lf

PROJECT_INDEX = re.compile(r"project-[0-9a-f]{16}")
_SAMPLES = "/pawlwork/knowledge/samples/"  # Pawlwork itself may be in a checkout, which is not their owner.

# `copied`: read from another checkout, and this one has the same file. `unknown`: nothing tells whose it is.
Ownership = Literal["ours", "copied", "unknown", "theirs"]


class IndexOwner:
    def __init__(self, index: str, root: Path | None = None) -> None:
        """Without a root it is known only by the name of its index."""
        self.index = index
        self._root = root
        self._owners: dict[str, bool | None] = {}
        self._copies: dict[DocumentStamp, Path | None] = {}

    @classmethod
    def around(cls, folder: Path) -> "IndexOwner | None":
        root = find_checkout(folder)
        return cls(project_name(git_folder_of(root)), root) if root else None

    def standing_of(self, stamp: DocumentStamp, load: Callable[[], StoredDocument | None]) -> Ownership:
        provenance = Provenance.of(stamp.fingerprint)
        if provenance.reading:
            return "ours" if provenance.project == self.index else "theirs"
        if not stamp.origin.startswith("/") or _SAMPLES in stamp.origin:
            return "unknown"
        is_ours = self._owns(os.path.dirname(stamp.origin))  # noqa: PTH120 - it runs for every document.
        if is_ours:
            return "ours"
        if stamp not in self._copies:
            self._copies[stamp] = self._find_the_file(stamp, load)
        if is_ours is None:
            return "ours" if self._copies[stamp] else "unknown"
        return "copied" if self._copies[stamp] else "theirs"

    def as_copied(self, stamp: DocumentStamp) -> DocumentStamp:
        """That of a document whose standing is `copied`, as if it had been read here."""
        return stamp._replace(origin=str(self._copies[stamp]))

    def _owns(self, folder: str) -> bool | None:
        """None if the folder is in no checkout, as after a move."""
        if folder not in self._owners:
            self._owners[folder] = None
            with suppress(OSError):
                self._owners[folder] = self._is_this_project(Path(folder))
        return self._owners[folder]

    def _is_this_project(self, folder: Path) -> bool | None:
        if self._root and folder.is_relative_to(self._root):
            return True
        root = find_checkout(folder)
        if not root:
            return None
        if f"project-{stored_project_id(git_folder_of(root))}" == self.index:
            return True
        return False if folder.exists() else None

    def _find_the_file(self, stamp: DocumentStamp, load: Callable[[], StoredDocument | None]) -> Path | None:
        """The same content, at a path that ends as the origin does. So nothing is seen that the project lacks."""
        if not self._root:
            return None
        parts = Path(stamp.origin).parts
        for start in range(1, len(parts)):
            file = self._root.joinpath(*parts[start:])
            with suppress(OSError):
                if file.is_file() and _was_read_from(file, stamp, load):
                    return file
        return None


def _was_read_from(file: Path, stamp: DocumentStamp, load: Callable[[], StoredDocument | None]) -> bool:
    if Path(stamp.origin).is_file() and filecmp.cmp(file, stamp.origin, shallow=False):
        return True
    data = file.read_bytes()
    if stamp.fingerprint == digest_of(hashlib.sha256(data).hexdigest(), {}, CHUNKING, None):
        return True
    stored = load()
    return bool(stored and holds(decode_with_lf(data) or "", stored))


def holds(content: str, stored: StoredDocument) -> bool:
    """Whether a file's content has every word of the document. Markup and quoting may differ."""
    document = stored.document
    words = set(re.findall(r"\w+", document.original or document.text))
    return bool(words) and words <= set(re.findall(r"\w+", content.replace("\\n", " ")))
