"""Updates an index from files, folders and sites: it adds what is new, replaces what changed, and removes what is gone.

An `Indexer` makes one pass. For each source it lists the inputs, reads each one, and passes the documents whose
fingerprint has changed to an `IndexWriter`. It removes stale documents last.
"""

import hashlib
import os
from collections.abc import Callable, Collection, Iterable
from contextlib import ExitStack, closing
from dataclasses import dataclass, field, replace
from functools import cache, partial
from pathlib import Path
from typing import Protocol

from pawlwork.config.groups.knowledge import SourceSetting
from pawlwork.errors import PawlError
from pawlwork.home import expand_path
from pawlwork.knowledge.base import KnowledgeBase
from pawlwork.knowledge.documents import Document, digest_of
from pawlwork.knowledge.ingest.catalog import IndexCatalog
from pawlwork.knowledge.ingest.document_builder import build_document
from pawlwork.knowledge.ingest.readers.archive import ARCHIVE_SUFFIX, ArchiveReader
from pawlwork.knowledge.ingest.readers.content import NotAnExport, Omission, ParsedContent, UnreadableInput
from pawlwork.knowledge.ingest.readers.drafts import PAGE_SUFFIXES, PublishingRules, is_marked_as_draft
from pawlwork.knowledge.ingest.readers.formats import JSON_LINES_SUFFIXES, RECORD_READERS, parse_file
from pawlwork.knowledge.ingest.readers.inputs import IndexInput, LoadedInput, is_excluded, list_files
from pawlwork.knowledge.ingest.relocation import Relocation, is_deleted
from pawlwork.knowledge.ingest.writer import IndexWriter
from pawlwork.knowledge.provenance import CHUNKING_VERSION, READER_VERSION, CheckoutLookup, Provenance, SourceCheckout
from pawlwork.knowledge.stores.store import DocumentStamp
from pawlwork.text import replace_surrogates


class Enricher(Protocol):
    key: str  # It is part of each fingerprint, so a different key makes every document count as changed.

    def __call__(self, document: Document) -> Document:
        """Raise `UnreadableInput` if the model's answer cannot be used."""


@dataclass
class IndexReport:
    added: int = 0
    updated: int = 0
    unchanged: int = 0
    removed: int = 0
    embedded: int = 0  # This counts chunks, and the others count documents.
    skipped: list[str] = field(default_factory=list)  # Files of an unknown kind, and ignored files.
    ignored: list[str] = field(default_factory=list)  # The skipped files that git ignores.
    unpublished: list[str] = field(default_factory=list)  # Drafts, and whatever else a docs site would leave out.
    problems: list[dict[str, str]] = field(default_factory=list)  # Each has a `source` and a `problem`.
    omissions: list[dict[str, str]] = field(default_factory=list)  # Each has a `source`, and `what` of it is not read.
    pages_fetched: int = 0


OnIndexProgress = Callable[[IndexReport, float], None]  # The number is the share of the current source that is done.
IgnoredPathFinder = Callable[[Path], Collection[Path]]  # It returns the paths within a folder that must not be read.


@dataclass(frozen=True)
class _ListedSource:
    setting: SourceSetting
    inputs: list[IndexInput]
    has_lost: Callable[[str], bool]  # Whether an origin that is not among the inputs used to belong to this source.
    path: str = ""  # The absolute path. A site has none.
    checkout: SourceCheckout | None = None


class Indexer:
    def __init__(
        self,
        base: KnowledgeBase,
        on_progress: OnIndexProgress = lambda *_: None,
        enricher: Enricher | None = None,
        ignored_in: IgnoredPathFinder = lambda folder: (),
        find_checkout: CheckoutLookup = lambda path: None,
    ) -> None:
        self.report = IndexReport()
        self._base = base
        self._on_progress = on_progress
        self._enricher = enricher
        self._ignored_in = ignored_in
        self._find_checkout = cache(find_checkout)
        self._share_done = 0.0
        self._writer = IndexWriter(base, self._show_progress)
        self._publishing = PublishingRules()
        self._catalog = IndexCatalog(base.guarded(base.store.stamps))

        self._seen: dict[str, str] = {}  # The origin of each document id that this pass has met.
        self._tried_locations: set[str] = set()
        self._listed_origins: set[str] = set()
        self._fully_read_origins: set[str] = set()
        self._lost_origins: set[str] = set()  # They used to belong to a source, and no longer do.
        self._withdrawn_ids: set[str] = set()  # Records that have become drafts.

    def add_all(self, sources: Iterable[SourceSetting], only_adds_records: bool = False) -> IndexReport:
        """With `only_adds_records`, a JSON Lines file that is itself a source never causes a removal."""
        try:
            for source in sources:
                self._add_source(source, only_adds_records and not expand_path(source.path).is_dir())
        except PawlError:
            if self._enricher:
                self._writer.flush()  # Keep the work that a model was paid for.
            raise
        self._remove_stale_documents()
        if self.report.added or self.report.updated or self.report.removed:
            self._base.compact()
        self.report.embedded = self._writer.embedded
        return self.report

    def _add_source(self, setting: SourceSetting, only_adds_records: bool) -> None:
        """An input that cannot be read keeps its stored version. If two sources hold one file, the first one counts."""
        with ExitStack() as stack:
            try:
                source = self._list_site(setting, stack) if setting.is_url else self._list_path(setting)
            except UnreadableInput as error:
                self._report_problem(setting.path, error)
                return
            for position, file in enumerate(source.inputs):
                if file.location in self._tried_locations:
                    continue
                self._tried_locations.add(file.location)
                self._share_done = position / len(source.inputs)
                try:
                    if self._add_input(source, file, only_adds_records):
                        self._fully_read_origins.add(file.origin)
                except (UnreadableInput, RecursionError) as error:
                    self._report_problem(file.location, error)
        self._writer.flush()

        self._listed_origins.update(file.origin for file in source.inputs)
        for origin in self._catalog.ids_by_origin:
            if origin not in self._listed_origins and source.has_lost(origin):
                self._lost_origins.add(origin)

    def _remove_stale_documents(self) -> None:
        """This must come after the last source, since one source may hold what another excludes."""
        stale_ids = set(self._withdrawn_ids)
        for origin in self._fully_read_origins | (self._lost_origins - self._listed_origins):
            stale_ids.update(self._catalog.ids_by_origin.get(origin, []))
        stale_ids -= self._seen.keys()
        if stale_ids:
            self._base.delete(stale_ids)
            self.report.removed += len(stale_ids)

    # Listing a source

    def _list_site(self, setting: SourceSetting, stack: ExitStack) -> _ListedSource:
        from pawlwork.knowledge.ingest.readers.site import SiteReader

        site = stack.enter_context(closing(SiteReader(setting.path, setting.exclude, self._count_fetched_page)))
        pages = site.list_pages(self._catalog.ids_by_origin)
        self._report_omissions(setting.path, site.omissions())
        return _ListedSource(setting, pages, has_lost=site.owns)

    def _count_fetched_page(self) -> None:
        self.report.pages_fetched += 1
        self._show_progress()

    def _list_path(self, setting: SourceSetting) -> _ListedSource:
        path = expand_path(setting.path).resolve()
        if not path.exists():
            raise UnreadableInput("is not there. Check the path")
        source_path = replace_surrogates(str(path))
        is_folder = path.is_dir()
        ignored = set(self._ignored_in(path)) if is_folder else set()

        def report_skipped(file: Path) -> None:
            self.report.skipped.append(str(file))
            if file in ignored:
                self.report.ignored.append(str(file))

        inputs = []
        unpublished = set()
        for file in list_files(path, setting.exclude, ignored, report_skipped):
            if is_folder and self._publishing.leaves_out(Path(file.origin), Path(source_path)):
                unpublished.add(file.origin)
                self.report.unpublished.append(file.origin)
            else:
                inputs.append(file)

        checkout = self._find_checkout(path)
        self._follow_moved_files(source_path, inputs)
        has_lost = partial(self._has_folder_lost, source_path, setting, ignored, unpublished)
        return _ListedSource(setting, inputs, has_lost, source_path, checkout)

    def _follow_moved_files(self, source_path: str, inputs: list[IndexInput]) -> None:
        catalog = self._catalog
        unseen = {name: stamp for name, stamp in catalog.stamps.items() if name not in self._seen}
        relocation = Relocation(self._base, source_path, self._find_checkout, inputs)
        origins = {}
        for document_id, origin in relocation.find_new_origins(unseen).items():
            # Another project's document gets an origin that no source has, so that this pass leaves it alone.
            origins[document_id] = origin or f"elsewhere:{catalog.stamps[document_id].origin}"
        if any(catalog.origins[document_id] != origin for document_id, origin in origins.items()):
            catalog.set_origins(origins)

    def _has_folder_lost(
        self, folder: str, setting: SourceSetting, ignored: Collection[Path], unpublished: Collection[str], origin: str
    ) -> bool:
        """Return whether a stored file is below the folder, and is now deleted, excluded, ignored or unpublished."""
        if not origin.startswith(f"{folder}/"):
            return False
        if is_excluded(origin.removeprefix(f"{folder}/"), setting.exclude) or is_deleted(origin):
            return True
        if os.path.realpath(origin) != origin:  # A symbolic link, which is skipped, has taken its place.
            return True

        # What the user named explicitly stays: the file itself, or the very folder that is ignored or unpublished.
        # `depth` says how far above the file its source was when it was added.
        file = Path(origin)
        file_and_parents = [file, *file.parents]
        depth = self._catalog.provenances[self._catalog.ids_by_origin[origin][0]].depth
        if origin in unpublished:
            return depth is None or (depth > 0 and self._publishing.leaves_out(file, file_and_parents[depth]))
        ignored_levels = [level for level, path in enumerate(file_and_parents) if path in ignored]
        if not ignored_levels:
            return False
        return depth is None or depth > max(ignored_levels)

    # Reading an input

    def _add_input(self, source: _ListedSource, file: IndexInput, only_adds_records: bool) -> bool:
        """Return whether stored documents that this input no longer yields should be removed."""
        loaded = file.load()
        if not loaded:
            return True
        if loaded.suffix not in (*RECORD_READERS, ARCHIVE_SUFFIX):
            self._add_page(source, file, loaded)
            return True
        try:
            is_complete = self._add_records(source, file, loaded)
        except NotAnExport:
            if file.location == (source.path or source.setting.path):
                self._add_page(source, file, loaded)
                return True
            self.report.skipped.append(file.location)
            return False
        if only_adds_records and loaded.suffix in JSON_LINES_SUFFIXES:
            return False
        return is_complete

    def _add_page(self, source: _ListedSource, file: IndexInput, loaded: LoadedInput) -> None:
        """Add an input that is one document. It is only parsed if its bytes have changed."""
        if loaded.suffix in PAGE_SUFFIXES and self._publishing.is_draft(loaded.data, file.origin):
            self.report.unpublished.append(file.location)
            return
        document_id = self._catalog.assign_id(file, source.path)
        provenance = self._provenance(source, file, hashlib.sha256(loaded.data).hexdigest())
        if self._skip_if_unchanged(document_id, file.origin, provenance):
            return
        content = parse_file(loaded.data, loaded.suffix, loaded.url)
        self._report_omissions(file.location, content.omissions)
        if file.url and not content.text.strip():
            if file.is_only_linked and document_id not in self._catalog.stamps:
                self._report_omissions(file.location, ["the page, which has no text without JavaScript"])
                return
            raise UnreadableInput("has no text without JavaScript. Add the files that it is made from, or exclude it")
        if f"{content.title}{content.text}".strip():
            self._write(build_document(document_id, source.setting, file, content, provenance), provenance)

    def _add_records(self, source: _ListedSource, file: IndexInput, loaded: LoadedInput) -> bool:
        """Add a document for each line or row, and return whether all of them could be read."""
        read = RECORD_READERS.get(loaded.suffix) or ArchiveReader(source.setting.exclude).read
        records = list(read(loaded.data))
        file_id = self._catalog.assign_id(file, source.path)
        last_line_by_id = {record.id: record.place for record in records}
        share_at_start = self._share_done
        is_complete = True
        for position, record in enumerate(records):
            self._share_done = share_at_start + position / len(records) / len(source.inputs)
            location = f"{file.location}:{record.place}"
            if isinstance(record.content, Omission):
                self._report_omissions(location.rstrip(":"), [record.content.what])
                continue
            try:
                if isinstance(record.content, UnreadableInput):
                    raise record.content
                if loaded.suffix not in JSON_LINES_SUFFIXES or record.id is None:
                    row_id = self._row_id(file_id, record.id, record.content)
                    self._add_record(source, file, row_id, record.content, location)
                elif record.place == last_line_by_id[record.id]:  # Of two lines with one id, the later one counts.
                    self._add_record(source, file, str(record.id), record.content, location)
            except UnreadableInput as error:
                is_complete = False
                self._report_problem(location, error)
        return is_complete

    def _row_id(self, file_id: str, given_id: str | None, content: ParsedContent) -> str:
        """A row's id is only unique within its table, if at all."""
        digest = digest_of(content.stored_fields)[:10]
        row_id = f"{file_id}#{given_id or digest}"
        if row_id in self._seen:
            return f"{row_id}-{digest}"
        return row_id

    def _add_record(
        self, source: _ListedSource, file: IndexInput, document_id: str, content: ParsedContent, location: str
    ) -> None:
        if is_marked_as_draft(content.metadata):
            self.report.unpublished.append(location)
            if self._catalog.origins.get(document_id) == file.origin:
                self._withdrawn_ids.add(document_id)
            return
        provenance = self._provenance(source, file, content.stored_fields)
        if not self._skip_if_unchanged(document_id, file.origin, provenance):
            self._report_omissions(location, content.omissions)
            self._write(build_document(document_id, source.setting, file, content, provenance), provenance)

    def _provenance(self, source: _ListedSource, file: IndexInput, content: object) -> Provenance:
        setting = source.setting
        enricher_key = self._enricher.key if self._enricher else None
        options = [*setting.defaults.items(), *filter(None, [setting.published_at])]
        digest = digest_of(content, setting.meta, CHUNKING_VERSION, enricher_key, *options)
        provenance = Provenance(digest, READER_VERSION)
        if source.path:
            provenance = provenance._replace(depth=file.origin.removeprefix(source.path).count("/"))
        if source.checkout:
            provenance = provenance.in_checkout(source.checkout, file.origin)
        return provenance

    def _skip_if_unchanged(self, document_id: str, origin: str, provenance: Provenance) -> bool:
        """Return whether the document needs no writing. If so, note that this pass has met it."""
        if document_id in self._seen:
            other_origin = self._seen[document_id]
            if other_origin != origin and not origin.endswith(document_id):
                raise UnreadableInput(f"has the id {document_id}, as has {other_origin}. Rename one")
        elif self._catalog.stamps.get(document_id) == DocumentStamp(origin, provenance.fingerprint):
            self.report.unchanged += 1
        else:
            return False
        self._seen[document_id] = origin
        return True

    # Writing a document

    def _write(self, document: Document, provenance: Provenance) -> None:
        self._seen[document.id] = document.origin
        stored = self._stored_with_same_content(document, provenance)
        if stored:
            self._writer.put(replace(stored, origin=document.origin, fingerprint=document.fingerprint), [document.id])
            self.report.unchanged += 1
        else:
            self._writer.put(self._enrich(document, provenance), self._catalog.related_ids(document.id, provenance))
            if document.id in self._catalog.stamps:
                self.report.updated += 1
            else:
                self.report.added += 1
        self._show_progress()

    def _stored_with_same_content(self, document: Document, provenance: Provenance) -> Document | None:
        """Return the stored document if only its path or provenance has changed, so that it is not enriched again."""
        stored_provenance = self._catalog.provenances.get(document.id)
        if not stored_provenance or stored_provenance.digest != provenance.digest:
            return None
        stored = self._base.store.documents([document.id]).get(document.id)
        if stored and (stored.document.original or stored.document.text) == document.text:
            return replace(stored.document, title=document.title, format=document.format)
        return None

    def _enrich(self, document: Document, provenance: Provenance) -> Document:
        if not self._enricher:
            return document
        try:
            return self._enricher(document)
        except UnreadableInput as error:
            self._report_problem(document.id, error)
            # Without a digest, the next pass takes the document for changed and tries again.
            return replace(document, fingerprint=provenance._replace(digest="").fingerprint)

    def _show_progress(self) -> None:
        self.report.embedded = self._writer.embedded
        self._on_progress(self.report, self._share_done)

    def _report_omissions(self, location: str, omissions: Iterable[str]) -> None:
        self.report.omissions += [{"source": location, "what": what} for what in omissions]

    def _report_problem(self, location: str, error: UnreadableInput | RecursionError) -> None:
        problem = "is nested too deeply" if isinstance(error, RecursionError) else error
        self.report.problems.append({"source": location, "problem": f"{problem}."})
        self._show_progress()
