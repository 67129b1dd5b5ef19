"""Tells which index a command means: the one that is named, or else that of the project in which it runs."""

from contextlib import closing, suppress
from pathlib import Path
from typing import Literal, NamedTuple

from pawlwork.config.settings import Settings
from pawlwork.errors import PawlError
from pawlwork.home import DEFAULT_INDEX, index_file
from pawlwork.knowledge.provenance import Provenance
from pawlwork.knowledge.stores.default_index import DefaultIndex, owner_of
from pawlwork.knowledge.stores.factory import open_store
from pawlwork.knowledge.stores.ownership import PROJECT_INDEX, IndexOwner, Ownership
from pawlwork.knowledge.stores.sqlite import SqliteStore
from pawlwork.knowledge.stores.store import DocumentStamp, Store

IndexPurpose = Literal["reading", "adding", "run"]

# A run sends what it finds to a model unasked, so it gets nothing whose owner is unknown.
_SEEN_BY_A_RUN: tuple[Ownership, ...] = ("ours", "copied")
_SEEN_BY_A_PERSON: tuple[Ownership, ...] = (*_SEEN_BY_A_RUN, "unknown")


class SelectedIndex(NamedTuple):
    name: str  # As `--index` takes it.
    stored_in: str  # The same, unless it is a project whose documents are in `default`.
    store: Store

    @property
    def names(self) -> list[str]:
        """Those under which its support turns and notes may have been kept, the present one first."""
        return list(dict.fromkeys([self.name, self.stored_in]))


def select_index(settings: Settings, folder: Path, purpose: IndexPurpose = "reading") -> SelectedIndex:
    name = settings.kb_index
    if settings.kb_store:  # To name a store is to share it: with other clones, with workers, with a team.
        name = name or DEFAULT_INDEX
        return SelectedIndex(name, name, open_store(settings.kb_store, name))
    if name not in ("", DEFAULT_INDEX) and not PROJECT_INDEX.fullmatch(name):
        return SelectedIndex(name, name, open_store(None, name))
    project = None if name == DEFAULT_INDEX else IndexOwner.around(folder)
    if PROJECT_INDEX.fullmatch(name) and (not project or project.index != name):
        project = IndexOwner(name)
    if not name and not project and purpose == "reading":
        project = _only_project()
    if not project:
        return SelectedIndex(DEFAULT_INDEX, DEFAULT_INDEX, DefaultIndex(index_file(DEFAULT_INDEX), None))
    return _index_of(project, purpose)


def _index_of(project: IndexOwner, purpose: IndexPurpose) -> SelectedIndex:
    own_file = index_file(project.index)
    if not own_file.exists():
        standings = _SEEN_BY_A_RUN if purpose == "run" else _SEEN_BY_A_PERSON
        shared = DefaultIndex(index_file(DEFAULT_INDEX), project, standings)
        # While `default` is being embedded again, it may lack any of its documents.
        if _has_documents(shared) or _is_being_copied_back():
            return SelectedIndex(project.index, DEFAULT_INDEX, shared)
        shared.close()
    return SelectedIndex(project.index, project.index, SqliteStore(own_file))


def _has_documents(store: Store) -> bool:
    """A damaged index may have, so the command that needs it says what is wrong."""
    with suppress(PawlError):
        return bool(store.manifest() and store.count([]))
    return True


def _is_being_copied_back() -> bool:
    with closing(SqliteStore(index_file(copy_of(DEFAULT_INDEX)))) as copy:
        manifest = copy.manifest()
    return bool(manifest and manifest.is_whole_copy)


def copy_of(name: str) -> str:
    """The index that `reembed` fills."""
    return f"{name}--reembedded"


def _stamps_in_default() -> dict[str, DocumentStamp]:
    with suppress(PawlError), closing(SqliteStore(index_file(DEFAULT_INDEX))) as store:
        if store.manifest():
            return store.stamps()
    return {}


def project_indexes() -> list[str]:
    """The names of all that are on this machine."""
    files = index_file(DEFAULT_INDEX).parent.glob("project-*.sqlite3")
    names = {file.stem for file in files if PROJECT_INDEX.fullmatch(file.stem)}
    names.update(filter(None, map(owner_of, _stamps_in_default())))
    return sorted(names)


def _only_project() -> IndexOwner | None:
    """For a server that is started outside any checkout, as MCP clients do, unless `default` is in use itself."""
    names = project_indexes()
    if len(names) != 1:
        return None
    unowned = [stamp for name, stamp in _stamps_in_default().items() if not owner_of(name)]
    if any(Provenance.of(stamp.fingerprint).reading for stamp in unowned):
        return None
    if unowned and index_file(names[0]).exists():
        return None
    return IndexOwner(names[0])
