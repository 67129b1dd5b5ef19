"""Brings an index in line with files, folders and sites."""

import hashlib
import os
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable
from contextlib import ExitStack, closing
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path, PurePosixPath
from typing import Protocol

from pawlwork.config.settings import SourceSetting
from pawlwork.errors import PawlError
from pawlwork.home import expand_path
from pawlwork.knowledge.base import KnowledgeBase
from pawlwork.knowledge.documents import Document, digest_of, normalize_document
from pawlwork.knowledge.ingest.chunking import CHUNKING
from pawlwork.knowledge.ingest.readers.drafts import PAGE_SUFFIXES, PublishingRules, is_marked_as_draft
from pawlwork.knowledge.ingest.readers.formats import READERS, ParsedContent, UnreadableInput, read_text
from pawlwork.knowledge.ingest.readers.inputs import IndexInput, address_of, files_in, is_excluded
from pawlwork.knowledge.ingest.readers.records import RECORD_READERS, FileRecord, read_json_lines
from pawlwork.knowledge.ingest.relocation import Relocation, is_deleted
from pawlwork.knowledge.ingest.writer import IndexWriter
from pawlwork.knowledge.provenance import READER_VERSION, CheckoutLookup, Provenance, SourceCheckout
from pawlwork.text import replace_surrogates


class Enricher(Protocol):
    key: str  # Another key makes documents new again.

    def __call__(self, document: Document) -> Document:
        """Raises Unreadable if the model's answer is of no use."""


@dataclass
class IndexReport:
    added: int = 0
    updated: int = 0
    unchanged: int = 0
    removed: int = 0
    embedded: int = 0  # Chunks.
    skipped: list[str] = field(default_factory=list)  # Files of a kind that is not read, and what is ignored.
    ignored: list[str] = field(default_factory=list)  # Of those, what git ignores.
    unpublished: list[str] = field(default_factory=list)  # Drafts, and what else a docs site would leave out.
    problems: list[dict[str, str]] = field(default_factory=list)


OnIndexProgress = Callable[[IndexReport, float], None]  # With the share of the present source that is done.
IgnoredPathFinder = Callable[[Path], Collection[Path]]  # The files and folders within a folder that are not to be read.
Listing = tuple[list[IndexInput], Callable[[str], bool]]  # With whether an origin that is not among them was once one.


class Indexer:
    def __init__(
        self,
        base: KnowledgeBase,
        on_progress: OnIndexProgress = lambda *_: None,
        enricher: Enricher | None = None,
        ignored_in: IgnoredPathFinder = lambda folder: (),
        home_of: CheckoutLookup = lambda path: None,
    ) -> None:
        self._base, self._on_progress, self._enricher, self._ignored_in = base, on_progress, enricher, ignored_in
        self._home_of = cache(home_of)
        self.report, self._share = IndexReport(), 0.0
        self._writer = IndexWriter(base, self._show)
        self._publishing = PublishingRules()
        self._stamps = base.guarded(base.store.stamps)
        self._provenances = {name: Provenance.of(stamp.fingerprint) for name, stamp in self._stamps.items()}
        self._by_digest = {provenance.digest: name for name, provenance in self._provenances.items()}
        self._origins = {name: stamp.origin for name, stamp in self._stamps.items()}  # As they are now.
        self._holders: dict[str, str] = {}  # Which file each id belongs to. A table's rows count under the table's.
        self._arrange(self._origins)
        self._seen: dict[str, str] = {}  # Where each id of this pass came from.
        self._tried: set[str] = set()  # Paths and addresses.
        # The origins that a source has, that were read whole, and that a source no longer has.
        self._listed: set[str] = set()
        self._read: set[str] = set()
        self._gone: set[str] = set()
        self._withdrawn: set[str] = set()  # Records that have become drafts.
        # Of the present source.
        self._path = ""
        self._home: SourceCheckout | None = None

    def _arrange(self, origins: dict[str, str]) -> None:
        self._origins |= origins
        for name, origin in origins.items():
            self._holders[name] = origin
            self._holders[name.rpartition("#")[0]] = origin
        self._by_origin: dict[str, list[str]] = defaultdict(list)
        for name, origin in self._origins.items():
            self._by_origin[origin].append(name)

    def _show(self) -> None:
        self.report.embedded = self._writer.embedded
        self._on_progress(self.report, self._share)

    def _complain(self, place: str, error: UnreadableInput | RecursionError) -> None:
        problem = error if isinstance(error, UnreadableInput) else "is nested too deeply"
        self.report.problems.append({"source": place, "problem": f"{problem}."})
        self._show()

    def _add(self, source: SourceSetting, only_adds_records: bool) -> None:
        """What could not be read this time stays as it is. Of two sources that hold one file, the first counts."""
        with ExitStack() as stack:
            try:
                inputs, is_gone = self._list_site(source, stack) if source.is_url else self._list_path(source)
            except UnreadableInput as error:
                self._complain(source.path, error)
                return
            for number, each in enumerate(inputs):
                if (place := each.url or each.origin) in self._tried:
                    continue
                self._tried.add(place)
                try:
                    if self._take(each, source, (number / len(inputs), 1 / len(inputs)), only_adds_records):
                        self._read.add(each.origin)
                except (UnreadableInput, RecursionError) as error:
                    self._complain(place, error)
        self._writer.flush()
        self._listed.update(each.origin for each in inputs)
        self._gone.update(each for each in self._by_origin if each not in self._listed and is_gone(each))

    def _remove_stale(self) -> None:
        """Only after the last source, since what one excludes another may hold."""
        origins = self._read | (self._gone - self._listed)
        stale = set(self._withdrawn)
        for origin in origins:
            stale.update(self._by_origin.get(origin, []))
        stale -= self._seen.keys()
        if stale:
            self._base.delete(stale)
            self.report.removed += len(stale)

    def _list_site(self, source: SourceSetting, stack: ExitStack) -> Listing:
        from pawlwork.knowledge.ingest.readers.site import SiteReader

        self._path = ""
        self._home = None
        pages = stack.enter_context(closing(SiteReader(source.path))).pages(source.exclude)
        site, is_mapped, _ = pages[0].origin.partition(" ")
        earlier = [name for name, stamp in self._stamps.items() if stamp.origin.startswith(f"{site} ")]
        if earlier and not is_mapped:
            raise UnreadableInput(
                "has lost its sitemap, so its pages stay as they were. "
                f"If that is for good, run `pawl kb remove '{address_of('/', earlier[0])}*'{self._base.index_flag}`"
            )
        return pages, lambda origin: origin.startswith(f"{site} ")

    def _list_path(self, source: SourceSetting) -> Listing:
        if not (path := expand_path(source.path).resolve()).exists():
            raise UnreadableInput("is not there. Check the path")
        ignored = set(self._ignored_in(path) if path.is_dir() else ())
        unpublished = set()
        inputs = []
        for given in files_in(path, source.exclude, ignored, lambda file: self._skip(file, file in ignored)):
            if path.is_dir() and self._publishing.leaves_out(Path(given.origin), Path(replace_surrogates(str(path)))):
                unpublished.add(given.origin)
                self.report.unpublished.append(given.origin)
            else:
                inputs.append(given)
        self._path = replace_surrogates(str(path))
        self._home = self._home_of(path)
        self._relocate(inputs)

        def is_gone(origin: str) -> bool:
            """A link that is passed over may have taken its place."""
            inner = origin.removeprefix(f"{self._path}/")
            if inner == origin:
                return False
            if is_excluded(inner, source.exclude) or is_deleted(origin) or os.path.realpath(origin) != origin:
                return True
            return self._is_left_out(origin, ignored, origin in unpublished)

        return inputs, is_gone

    def _skip(self, file: Path, is_ignored: bool) -> None:
        self.report.skipped.append(str(file))
        if is_ignored:
            self.report.ignored.append(str(file))

    def _is_left_out(self, origin: str, ignored: Collection[Path], is_unpublished: bool) -> bool:
        """What was named outright stays: the file itself, or the folder that is ignored or unpublished."""
        places = [Path(origin), *Path(origin).parents]
        depth = self._provenances[self._by_origin[origin][0]].depth
        if is_unpublished:
            return depth is None or (depth > 0 and self._publishing.leaves_out(places[0], places[depth]))
        heights = [height for height, place in enumerate(places) if place in ignored]
        return bool(heights) and (depth is None or depth > max(heights))

    def _relocate(self, inputs: list[IndexInput]) -> None:
        unseen = {name: stamp for name, stamp in self._stamps.items() if name not in self._seen}
        found = Relocation(self._base, self._path, self._home_of, inputs).origins(unseen)
        origins = {name: origin or f"elsewhere:{self._stamps[name].origin}" for name, origin in found.items()}
        if any(self._origins[name] != origin for name, origin in origins.items()):
            self._arrange(origins)

    def _take(
        self, given: IndexInput, source: SourceSetting, span: tuple[float, float], only_adds_records: bool
    ) -> bool:
        """Whether the documents that it did not give this time are to go."""
        self._share = span[0]
        if not (loaded := given.load()):
            return True
        if reader := RECORD_READERS.get(loaded.suffix):
            is_whole = self._take_records(given, list(reader(loaded.data)), source, span, reader is read_json_lines)
            return is_whole and not (only_adds_records and reader is read_json_lines)
        if loaded.suffix in PAGE_SUFFIXES and self._publishing.is_draft(loaded.data, given.origin):
            self.report.unpublished.append(given.url or given.origin)
            return True
        name = self._id_for(given)
        provenance = self._provenance(hashlib.sha256(loaded.data).hexdigest(), given, source)
        if not self._is_unchanged(name, given.origin, provenance.fingerprint):
            content = READERS.get(loaded.suffix, read_text)(loaded.data, given.url)
            if given.url and not content.text.strip():
                raise UnreadableInput(
                    "has no text without JavaScript. Add the files that it is made from, or exclude it"
                )
            if f"{content.title}{content.text}".strip():
                self._put(name, given, content, source, provenance)
        return True

    def _take_records(
        self,
        given: IndexInput,
        records: list[FileRecord],
        source: SourceSetting,
        span: tuple[float, float],
        has_own_ids: bool,
    ) -> bool:
        """Of two with one id, the later counts. A table's ids are only the table's."""
        is_whole, prefix, last = True, self._id_for(given), {record.id: record.line for record in records}
        for number, record in enumerate(records):
            self._share = span[0] + span[1] * number / len(records)
            try:
                if isinstance(content := record.content, UnreadableInput):
                    raise content
                provenance = self._provenance(content, given, source)
                name = str(record.id) if has_own_ids else f"{prefix}#{record.id or digest_of(content)[:10]}"
                is_replaced = has_own_ids and last[record.id] != record.line
                if not has_own_ids and name in self._seen:
                    name = f"{name}-{digest_of(content)[:10]}"
                if is_replaced:
                    continue
                if is_marked_as_draft(content.metadata):
                    self.report.unpublished.append(f"{given.url or given.origin}:{record.line}")
                    if self._origins.get(name) == given.origin:
                        self._withdrawn.add(name)
                elif not self._is_unchanged(name, given.origin, provenance.fingerprint):
                    self._put(name, given, content, source, provenance)
            except UnreadableInput as error:
                is_whole = False
                self._complain(f"{given.url or given.origin}:{record.line}", error)
        return is_whole

    def _provenance(self, content: object, given: IndexInput, source: SourceSetting) -> Provenance:
        enriching = self._enricher and self._enricher.key
        provenance = Provenance(
            digest_of(content, source.meta, CHUNKING, enriching, *source.defaults.items()), READER_VERSION
        )
        if self._path:
            provenance = provenance._replace(depth=given.origin.removeprefix(self._path).count("/"))
        if self._home:
            provenance = provenance.within(self._home, given.origin)
        return provenance

    def _id_for(self, given: IndexInput) -> str:
        """The one that it has. A new file takes as much of its path as tells it from others."""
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
        """A file that is missing may be another project's, on another machine. Only one of this source frees its id."""
        holder = self._holders.get(name, origin)
        is_free = holder == origin or (holder.startswith(f"{self._path}/") and is_deleted(holder))
        if is_free:
            self._holders[name] = origin
        return is_free

    def _is_unchanged(self, name: str, origin: str, fingerprint: str) -> bool:
        if self._seen.get(name, origin) != origin and not origin.endswith(name):
            raise UnreadableInput(f"has the id {name}, as has {self._seen[name]}. Rename one")
        if name not in self._seen and self._stamps.get(name) != (origin, fingerprint):
            return False
        self.report.unchanged += name not in self._seen
        self._seen[name] = origin
        return True

    def _put(
        self, name: str, given: IndexInput, content: ParsedContent, source: SourceSetting, provenance: Provenance
    ) -> None:
        fingerprint = provenance.fingerprint
        link = {"url": address_of(str(content.metadata.get("url", "")), given.url) or given.url} if given.url else {}
        file = PurePosixPath(given.name)
        title = content.title.strip() or (given.name if content.format == "code" or given.url else file.stem)
        metadata = {**source.defaults, **content.metadata, **link, **source.meta}
        try:
            document = normalize_document(
                Document(name, title, content.text, metadata, content.format, given.origin, fingerprint)
            )
        except ValueError as error:
            raise UnreadableInput(str(error)) from None
        self._seen[name] = given.origin
        if stored := self._stored_alike(document, provenance):
            self._writer.put(replace(stored, origin=given.origin, fingerprint=fingerprint), [name])
            self.report.unchanged += 1
        else:
            forebears = [known for known in (name, self._by_digest.get(provenance.digest)) if known in self._stamps]
            self._writer.put(self._enriched(document), forebears)
            self.report.updated += name in self._stamps
            self.report.added += name not in self._stamps
        self._show()

    def _stored_alike(self, document: Document, provenance: Provenance) -> Document | None:
        """The stored one, if only its place or its provenance has changed. No model is paid for it again."""
        if document.id not in self._stamps or self._provenances[document.id].digest != provenance.digest:
            return None
        stored = self._base.store.documents([document.id]).get(document.id)
        if stored and (stored.document.original or stored.document.text) == document.text:
            return stored.document
        return None

    def _enriched(self, document: Document) -> Document:
        try:
            return self._enricher(document) if self._enricher else document
        except UnreadableInput as error:
            self._complain(document.id, error)
            unfinished = Provenance.of(document.fingerprint)._replace(digest="")  # So that the next pass tries again.
            return replace(document, fingerprint=unfinished.fingerprint)

    def add_all(self, sources: Iterable[SourceSetting], only_adds_records: bool = False) -> IndexReport:
        try:
            for source in sources:
                self._add(source, only_adds_records and not expand_path(source.path).is_dir())
        except PawlError:
            if self._enricher:  # What a model was paid for is kept.
                self._writer.flush()
            raise
        self._remove_stale()
        if self.report.added or self.report.updated or self.report.removed:
            self._base.compact()
        self.report.embedded = self._writer.embedded
        return self.report
