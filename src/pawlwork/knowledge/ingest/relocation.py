"""Recognises the documents of a source that was last read at another path: moved, or another worktree or clone."""

import os
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path, PurePosixPath

from pawlwork.knowledge.base import KnowledgeBase
from pawlwork.knowledge.ingest.readers.formats import READERS, UnreadableInput, read_text
from pawlwork.knowledge.ingest.readers.inputs import IndexInput
from pawlwork.knowledge.provenance import CheckoutLookup, Provenance
from pawlwork.knowledge.stores.ownership import PROJECT_INDEX, holds
from pawlwork.knowledge.stores.store import DocumentStamp

_MOST_COMPARED = 20


class Relocation:
    """For one file or folder. A checkout is known by its project or its upstream, and other folders by their files."""

    def __init__(self, base: KnowledgeBase, path: str, home_of: CheckoutLookup, inputs: Sequence[IndexInput]) -> None:
        self._base = base
        self._path = path
        self._home_of = home_of
        self._home = home_of(Path(path))
        self._inputs = {given.origin.removeprefix(path): given for given in inputs}  # By the end of the path.

    def origins(self, stamps: Mapping[str, DocumentStamp]) -> dict[str, str | None]:
        """Where the files of these documents are now, by id. None for another project's that were read at this path."""
        found: dict[str, str | None] = {}
        doubtful: dict[str, str] = {}
        ending = f"/{PurePosixPath(self._path).name}" if "" in self._inputs else ""  # Of a single file.
        for name, stamp in stamps.items():
            if not stamp.origin.startswith("/") or not stamp.origin.endswith(ending):
                continue
            provenance = self._provenance_of(stamp)
            is_here = _is_within(stamp.origin, self._path)
            if self._home and provenance.is_from(self._home):
                origin = f"{self._home.root.rstrip('/')}/{provenance.path}"
                if _is_within(origin, self._path):
                    found[name] = origin
                elif not is_here:
                    doubtful[name] = origin  # Its folder may have been renamed.
            elif self._home and provenance.project:
                if is_here:
                    found[name] = None
                if is_here and not self._has_another_remote(provenance):
                    doubtful[name] = stamp.origin
            elif not is_here:
                doubtful[name] = stamp.origin
        for members in self._former_places(doubtful):
            if self._has_the_same_files(members):
                found |= {name: self._path + ending for name, ending in members.items()}
        return found

    def _provenance_of(self, stamp: DocumentStamp) -> Provenance:
        """A document that was stored without one may be from a worktree or a clone that is still there."""
        provenance = Provenance.of(stamp.fingerprint)
        if provenance.reading or not self._home:
            return provenance
        home = self._home_of(Path(stamp.origin).parent)
        if home and provenance.within(home, stamp.origin).is_from(self._home):
            return provenance.within(home, stamp.origin)
        return provenance

    def _has_another_remote(self, provenance: Provenance) -> bool:
        assert self._home
        return not any(map(PROJECT_INDEX.fullmatch, (provenance.upstream, self._home.upstream)))

    def _former_places(self, origins: Mapping[str, str]) -> Iterator[dict[str, str]]:
        """For each path that is gone and had files of the same names: the end of each of its documents' paths."""
        places = set()
        for origin in set(origins.values()):
            for place, ending in _splits(origin):
                if ending in self._inputs:
                    places.add(place)
        for place in sorted(places):
            if place == self._path or is_deleted(place):
                yield {name: path.removeprefix(place) for name, path in origins.items() if _is_within(path, place)}

    def _has_the_same_files(self, members: Mapping[str, str]) -> bool:
        """Names alone say little: any folder of docs may have an index.md."""
        shared = {ending: name for name, ending in sorted(members.items()) if ending in self._inputs}
        if len(shared) * 2 < min(len(self._inputs), len(set(members.values()))):
            return False
        sample = dict(list(shared.items())[:_MOST_COMPARED])
        documents = self._base.guarded(lambda: self._base.store.documents(list(sample.values())))
        same = 0
        for ending, name in sample.items():
            same += name in documents and holds(_text_of(self._inputs[ending]), documents[name])
        return same * 2 >= len(sample)


def _text_of(given: IndexInput) -> str:
    try:
        loaded = given.load()
        if not loaded:
            return ""
        return READERS.get(loaded.suffix, read_text)(loaded.data, "").text
    except (UnreadableInput, RecursionError):
        return ""


def _splits(origin: str) -> Iterator[tuple[str, str]]:
    yield origin, ""
    for position in range(1, len(origin)):
        if origin[position] == "/":
            yield origin[:position], origin[position:]


def _is_within(origin: str, path: str) -> bool:
    return origin == path or origin.startswith(f"{path}/")


def is_deleted(path: str) -> bool:
    """A folder that may not be entered says nothing of its files."""
    try:
        os.lstat(path)
    except OSError as error:
        return isinstance(error, FileNotFoundError | NotADirectoryError)
    return False
