"""Decides which project a document belongs to, if it was stored in `default` before projects had their own indexes."""

import filecmp
import hashlib
import os
import re
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Literal

from pawlwork.config.project_name import project_name
from pawlwork.knowledge.documents import Document, digest_of
from pawlwork.knowledge.provenance import CHUNKING_VERSION, Provenance
from pawlwork.knowledge.stores.store import DocumentStamp, StoredDocument
from pawlwork.project_id import find_checkout, git_folder_of, stored_project_id
from pawlwork.text import decode_with_lf

PROJECT_INDEX = re.compile(r"project-[0-9a-f]{16}")
# Pawlwork may be installed inside a checkout, which does not make that project the owner of the sample articles.
_SAMPLES_FOLDER = "/pawlwork/knowledge/samples/"

# `copied` means that the document was read from another checkout, and this one has the same file.
Ownership = Literal["ours", "copied", "unknown", "theirs"]
_LoadDocument = Callable[[], StoredDocument | None]


class IndexOwner:
    """A project, as the owner of an index and of documents."""

    def __init__(self, index: str, root: Path | None = None) -> None:
        """Without a `root`, only the name of the project's index is known."""
        self.index = index
        self._root = root
        self._ownership_by_folder: dict[str, Ownership] = {}
        self._local_copies: dict[DocumentStamp, Path | None] = {}

    @classmethod
    def of_folder(cls, folder: Path) -> "IndexOwner | None":
        root = find_checkout(folder)
        if not root:
            return None
        return cls(project_name(git_folder_of(root)), root)

    def ownership_of(self, stamp: DocumentStamp, load_document: _LoadDocument) -> Ownership:
        provenance = Provenance.parse(stamp.fingerprint)
        if provenance.reader_version:
            return "ours" if provenance.project == self.index else "theirs"
        if not stamp.origin.startswith("/") or _SAMPLES_FOLDER in stamp.origin:
            return "unknown"

        folder = os.path.dirname(stamp.origin)  # noqa: PTH120 - this runs for every document, and Path is slower.
        by_folder = self._cached_folder_ownership(folder)
        if by_folder == "ours":
            return "ours"
        if stamp not in self._local_copies:
            self._local_copies[stamp] = self._find_local_copy(stamp, load_document)
        if not self._local_copies[stamp]:
            return by_folder
        return "copied" if by_folder == "theirs" else "ours"

    def stamp_of_local_copy(self, stamp: DocumentStamp) -> DocumentStamp:
        """For a `copied` document, return the stamp that it would have if it had been read from this checkout."""
        return stamp._replace(origin=str(self._local_copies[stamp]))

    def _cached_folder_ownership(self, folder: str) -> Ownership:
        if folder not in self._ownership_by_folder:
            try:
                self._ownership_by_folder[folder] = self._folder_ownership(Path(folder))
            except OSError:
                self._ownership_by_folder[folder] = "unknown"
        return self._ownership_by_folder[folder]

    def _folder_ownership(self, folder: Path) -> Ownership:
        """It is `unknown` if the folder is in no checkout or is gone, as after a move."""
        if self._root and folder.is_relative_to(self._root):
            return "ours"
        root = find_checkout(folder)
        if not root:
            return "unknown"
        if f"project-{stored_project_id(git_folder_of(root))}" == self.index:
            return "ours"
        return "theirs" if folder.exists() else "unknown"

    def _find_local_copy(self, stamp: DocumentStamp, load_document: _LoadDocument) -> Path | None:
        """Find a file with the same content, at a path that ends as the origin does.

        Requiring the content means that a project is never shown text that it does not already have.
        """
        if not self._root:
            return None
        parts = Path(stamp.origin).parts
        for start in range(1, len(parts)):
            file = self._root.joinpath(*parts[start:])
            with suppress(OSError):
                if file.is_file() and _has_same_content(file, stamp, load_document):
                    return file
        return None


def _has_same_content(file: Path, stamp: DocumentStamp, load_document: _LoadDocument) -> bool:
    if Path(stamp.origin).is_file() and filecmp.cmp(file, stamp.origin, shallow=False):
        return True
    data = file.read_bytes()
    if stamp.fingerprint == digest_of(hashlib.sha256(data).hexdigest(), {}, CHUNKING_VERSION, None):
        return True
    stored = load_document()
    return stored is not None and contains_all_words(decode_with_lf(data) or "", stored.document)


def contains_all_words(content: str, document: Document) -> bool:
    """Return whether a file's content has every word of the document. Their markup and quoting may differ."""
    document_words = set(re.findall(r"\w+", document.original or document.text))
    content_words = set(re.findall(r"\w+", content.replace("\\n", " ")))
    return bool(document_words) and document_words <= content_words
