"""Reads a zip file, such as Notion's or Confluence's export, with a document for each page in it."""

import io
import zipfile
import zlib
from collections.abc import Iterator, Sequence
from pathlib import PurePosixPath

from pawlwork.knowledge.ingest.readers.content import FileRecord, NotAnExport, Omission, UnreadableInput
from pawlwork.knowledge.ingest.readers.drafts import PAGE_SUFFIXES, PublishingRules
from pawlwork.knowledge.ingest.readers.formats import RECORD_READERS, has_reader, parse_file
from pawlwork.knowledge.ingest.readers.inputs import is_excluded, may_hold_documents, title_from_name
from pawlwork.quantities import count_of
from pawlwork.text import one_line

ARCHIVE_SUFFIX = ".zip"
_MAX_UNPACKED_BYTES = 2_000_000_000
_MAX_DEPTH = 2  # Notion puts the parts of a large export into one more archive.


class ArchiveReader:
    def __init__(self, exclude: Sequence[str]) -> None:
        self._exclude = exclude
        self._bytes_left = _MAX_UNPACKED_BYTES
        self._passed_over: list[str] = []

    def read(self, data: bytes) -> Iterator[FileRecord]:
        for name, content in self._members(data, depth=1):
            try:
                yield from self._records_of(name, content)
            except NotAnExport:
                self._passed_over.append(name)
            except UnreadableInput as error:
                yield FileRecord(name, name, error)
        if self._passed_over:
            kinds = ", ".join(sorted({PurePosixPath(name).suffix or name for name in self._passed_over}))
            yield FileRecord("", None, Omission(f"{count_of(len(self._passed_over), 'file')} ({one_line(kinds)})"))

    def _members(self, data: bytes, depth: int) -> Iterator[tuple[str, bytes]]:
        try:
            with zipfile.ZipFile(io.BytesIO(data)) as archive:
                names = set(archive.namelist())
                for member in archive.infolist():
                    if not self._is_wanted(member.filename, names, may_be_an_archive=depth < _MAX_DEPTH):
                        continue
                    self._bytes_left -= member.file_size
                    if self._bytes_left < 0:
                        raise UnreadableInput(f"unpacks to over {_MAX_UNPACKED_BYTES // 10**9} GB. Add it as a folder")
                    if member.filename.lower().endswith(ARCHIVE_SUFFIX):
                        yield from self._members(archive.read(member), depth + 1)
                    else:
                        yield member.filename, archive.read(member)
        except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, ValueError, OSError) as error:
            raise UnreadableInput(f"is damaged, or needs a password ({one_line(str(error), 80)})") from None

    def _is_wanted(self, name: str, names: set[str], may_be_an_archive: bool) -> bool:
        path = PurePosixPath(name)
        if name.endswith("/") or not all(map(may_hold_documents, path.parts)) or is_excluded(name, self._exclude):
            return False
        if name.endswith(".csv") and f"{name[:-4]}_all.csv" in names:  # Notion writes a database's current view too.
            return False
        if has_reader(path.suffix.lower()) or (may_be_an_archive and path.suffix.lower() == ARCHIVE_SUFFIX):
            return True
        self._passed_over.append(name)
        return False

    def _records_of(self, name: str, data: bytes) -> Iterator[FileRecord]:
        suffix = PurePosixPath(name).suffix.lower()
        if suffix in RECORD_READERS:
            for record in RECORD_READERS[suffix](data):
                yield FileRecord(f"{name}:{record.place}", record.id and f"{name}/{record.id}", record.content)
            return
        content = parse_file(data, suffix)
        is_in_drafts = "_drafts" in PurePosixPath(name).parts
        if is_in_drafts or (suffix in PAGE_SUFFIXES and PublishingRules().is_draft(data, name)):
            content.metadata["published"] = False
        if f"{content.title}{content.text}".strip():
            yield FileRecord(name, name[-300:], content._replace(title=content.title or title_from_name(name)))
