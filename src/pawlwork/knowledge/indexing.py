"""Brings an index in line with files, folders and sites."""

import hashlib
import os
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable
from contextlib import ExitStack, closing
from dataclasses import dataclass, field, replace
from pathlib import Path, PurePosixPath
from typing import Protocol

from pawlwork.config.settings import Source
from pawlwork.errors import PawlError
from pawlwork.home import path_of
from pawlwork.knowledge.base import KnowledgeBase
from pawlwork.knowledge.chunking import CHUNKING
from pawlwork.knowledge.documents import Document, checked, digest_of
from pawlwork.knowledge.reading.formats import READERS, Content, Unreadable, read_text
from pawlwork.knowledge.reading.inputs import Input, address_of, files_in, is_excluded
from pawlwork.knowledge.reading.records import RECORD_READERS, Record, read_json_lines
from pawlwork.knowledge.writing import Writer


class Enricher(Protocol):
    key: str  # Another key makes documents new again.

    def __call__(self, document: Document) -> Document:
        """Raises Unreadable if the model's answer is of no use."""


@dataclass
class Report:
    added: int = 0
    updated: int = 0
    unchanged: int = 0
    removed: int = 0
    embedded: int = 0  # Chunks.
    skipped: list[str] = field(default_factory=list)  # Files of a kind that is not read, and what is ignored.
    problems: list[dict[str, str]] = field(default_factory=list)


OnProgress = Callable[[Report, float], None]  # With the share of the present source that is done.
IgnoredIn = Callable[[Path], Collection[Path]]  # The files and folders within a folder that are not to be read.
Listing = tuple[list[Input], Callable[[str], bool]]  # With whether an origin that is not among them was once one.


class Indexer:
    def __init__(
        self,
        base: KnowledgeBase,
        on_progress: OnProgress = lambda *_: None,
        enricher: Enricher | None = None,
        ignored_in: IgnoredIn = lambda folder: (),
    ) -> None:
        self._base, self._on_progress, self._enricher, self._ignored_in = base, on_progress, enricher, ignored_in
        self.report, self._share = Report(), 0.0
        self._writer = Writer(base, self._show)
        self._stamps = base.store.stamps()
        self._by_origin: dict[str, list[str]] = defaultdict(list)
        for name, stamp in self._stamps.items():
            self._by_origin[stamp.origin].append(name)
        self._by_fingerprint = {stamp.fingerprint: name for name, stamp in self._stamps.items()}
        # Which file each id belongs to. A table's rows count under the table's.
        self._holders = {
            each: stamp.origin for name, stamp in self._stamps.items() for each in (name, name.rpartition("#")[0])
        }
        self._seen: dict[str, str] = {}  # Where each id of this pass came from.
        self._tried: set[str] = set()  # Paths and addresses.
        # The origins that a source has, that were read whole, and that a source no longer has.
        self._listed: set[str] = set()
        self._read: set[str] = set()
        self._gone: set[str] = set()

    def _show(self) -> None:
        self.report.embedded = self._writer.embedded
        self._on_progress(self.report, self._share)

    def _complain(self, place: str, error: Unreadable | RecursionError) -> None:
        problem = error if isinstance(error, Unreadable) else "is nested too deeply"
        self.report.problems.append({"source": place, "problem": f"{problem}."})
        self._show()

    def _add(self, source: Source, only_adds_records: bool) -> None:
        """What could not be read this time stays as it is. Of two sources that hold one file, the first counts."""
        with ExitStack() as stack:
            try:
                inputs, is_gone = self._list_site(source, stack) if source.is_address else self._list_path(source)
            except Unreadable as error:
                self._complain(source.path, error)
                return
            for number, each in enumerate(inputs):
                if (place := each.url or each.origin) in self._tried:
                    continue
                self._tried.add(place)
                try:
                    if self._take(each, source, (number / len(inputs), 1 / len(inputs)), only_adds_records):
                        self._read.add(each.origin)
                except (Unreadable, RecursionError) as error:
                    self._complain(place, error)
        self._writer.flush()
        self._listed.update(each.origin for each in inputs)
        self._gone.update(each for each in self._by_origin if each not in self._listed and is_gone(each))

    def _remove_stale(self) -> None:
        """Only after the last source, since what one excludes another may hold."""
        origins = self._read | (self._gone - self._listed)
        if stale := [name for each in origins for name in self._by_origin.get(each, []) if name not in self._seen]:
            self._base.store.delete(stale)
            self.report.removed += len(stale)

    def _list_site(self, source: Source, stack: ExitStack) -> Listing:
        from pawlwork.knowledge.reading.site import Site

        pages = stack.enter_context(closing(Site(source.path))).pages(source.exclude)
        site, is_mapped, _ = pages[0].origin.partition(" ")
        earlier = [name for name, stamp in self._stamps.items() if stamp.origin.startswith(f"{site} ")]
        if earlier and not is_mapped:
            raise Unreadable(
                "has lost its sitemap, so its pages stay as they were. "
                f"If that is for good, run `pawl kb remove '{address_of('/', earlier[0])}*'{self._base.flag}`"
            )
        return pages, lambda origin: origin.startswith(f"{site} ")

    def _list_path(self, source: Source) -> Listing:
        if not (path := path_of(source.path).resolve()).exists():
            raise Unreadable("is not there. Check the path")
        ignored = set(self._ignored_in(path) if path.is_dir() else ())

        def is_gone(origin: str) -> bool:
            """A link that is passed over may have taken its place."""
            inner = origin.removeprefix(f"{path}/")
            return inner != origin and (
                is_excluded(inner, source.exclude)
                or _is_deleted(origin)
                or os.path.realpath(origin) != origin
                or not ignored.isdisjoint([Path(origin), *Path(origin).parents])
            )

        return list(
            files_in(path, source.exclude, ignored, lambda file: self.report.skipped.append(str(file)))
        ), is_gone

    def _take(self, given: Input, source: Source, span: tuple[float, float], only_adds_records: bool) -> bool:
        """Whether the documents that it did not give this time are to go."""
        self._share = span[0]
        if not (loaded := given.load()):
            return True
        if reader := RECORD_READERS.get(loaded.suffix):
            is_whole = self._take_records(given, list(reader(loaded.data)), source, span, reader is read_json_lines)
            return is_whole and not (only_adds_records and reader is read_json_lines)
        name, fingerprint = self._id_for(given), self._fingerprint(hashlib.sha256(loaded.data).hexdigest(), source)
        if not self._is_unchanged(name, given.origin, fingerprint):
            content = READERS.get(loaded.suffix, read_text)(loaded.data, given.url)
            if given.url and not content.text.strip():
                raise Unreadable("has no text without JavaScript. Add the files that it is made from, or exclude it")
            if f"{content.title}{content.text}".strip():
                self._put(name, given, content, source, fingerprint)
        return True

    def _take_records(
        self, given: Input, records: list[Record], source: Source, span: tuple[float, float], has_own_ids: bool
    ) -> bool:
        """Of two with one id, the later counts. A table's ids are only the table's."""
        is_whole, prefix, last = True, self._id_for(given), {record.id: record.line for record in records}
        for number, record in enumerate(records):
            self._share = span[0] + span[1] * number / len(records)
            try:
                if isinstance(content := record.content, Unreadable):
                    raise content
                fingerprint = self._fingerprint(content, source)
                name = str(record.id) if has_own_ids else f"{prefix}#{record.id or digest_of(content)[:10]}"
                is_replaced = has_own_ids and last[record.id] != record.line
                if not has_own_ids and name in self._seen:
                    name = f"{name}-{digest_of(content)[:10]}"
                if not is_replaced and not self._is_unchanged(name, given.origin, fingerprint):
                    self._put(name, given, content, source, fingerprint)
            except Unreadable as error:
                is_whole = False
                self._complain(f"{given.url or given.origin}:{record.line}", error)
        return is_whole

    def _fingerprint(self, content: object, source: Source) -> str:
        return digest_of(
            content, source.meta, CHUNKING, self._enricher and self._enricher.key, *source.defaults.items()
        )

    def _id_for(self, given: Input) -> str:
        """The one that it has. A new file takes as much of its path as tells it from others that still exist."""
        if given.url:
            return given.url
        for name in self._by_origin.get(given.origin, [])[:1]:
            for stem in filter(None, (name, name.rpartition("#")[0])):
                if given.origin.endswith(stem):
                    return stem
        parts = PurePosixPath(given.origin).parts
        longer = ("/".join(parts[-count:]) for count in range(len(PurePosixPath(given.name).parts), len(parts)))
        return next((name for name in longer if self._claim(name, given.origin)), given.origin)

    def _claim(self, name: str, origin: str) -> bool:
        holder = self._holders.get(name, origin)
        if is_free := holder == origin or (holder.startswith("/") and _is_deleted(holder)):
            self._holders[name] = origin
        return is_free

    def _is_unchanged(self, name: str, origin: str, fingerprint: str) -> bool:
        if self._seen.get(name, origin) != origin and not origin.endswith(name):
            raise Unreadable(f"has the id {name}, as has {self._seen[name]}. Rename one")
        if name not in self._seen and self._stamps.get(name) != (origin, fingerprint):
            return False
        self.report.unchanged += name not in self._seen
        self._seen[name] = origin
        return True

    def _put(self, name: str, given: Input, content: Content, source: Source, fingerprint: str) -> None:
        link = {"url": address_of(str(content.metadata.get("url", "")), given.url) or given.url} if given.url else {}
        file = PurePosixPath(given.name)
        title = content.title.strip() or (given.name if content.format == "code" or given.url else file.stem)
        metadata = {**source.defaults, **content.metadata, **link, **source.meta}
        try:
            document = checked(Document(name, title, content.text, metadata, content.format, given.origin, fingerprint))
        except ValueError as error:
            raise Unreadable(str(error)) from None
        forebears = [each for each in (name, self._by_fingerprint.get(fingerprint)) if each in self._stamps]
        self._writer.put(self._enriched(document), forebears)
        self._seen[name] = given.origin
        self.report.updated += name in self._stamps
        self.report.added += name not in self._stamps
        self._show()

    def _enriched(self, document: Document) -> Document:
        try:
            return self._enricher(document) if self._enricher else document
        except Unreadable as error:
            self._complain(document.id, error)
            return replace(document, fingerprint="")  # So that the next pass tries again.

    def add_all(self, sources: Iterable[Source], only_adds_records: bool = False) -> Report:
        try:
            for source in sources:
                self._add(source, only_adds_records and not path_of(source.path).is_dir())
        except PawlError:
            if self._enricher:  # What a model was paid for is kept.
                self._writer.flush()
            raise
        self._remove_stale()
        if self.report.added or self.report.updated or self.report.removed:
            self._base.store.tidy()
        self.report.embedded = self._writer.embedded
        return self.report


def _is_deleted(path: str) -> bool:
    """A folder that may not be entered says nothing of its files."""
    try:
        os.lstat(path)
    except OSError as error:
        return isinstance(error, FileNotFoundError | NotADirectoryError)
    return False
