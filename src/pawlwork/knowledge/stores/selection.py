"""Decides which index a command means: the one that the settings name, or else that of the current project."""

from contextlib import closing, suppress
from pathlib import Path
from typing import Literal, NamedTuple

from pawlwork.config.settings import Settings
from pawlwork.errors import PawlError
from pawlwork.home import DEFAULT_INDEX, index_file
from pawlwork.knowledge.provenance import Provenance
from pawlwork.knowledge.stores.default_index import DefaultIndex, owner_in_id
from pawlwork.knowledge.stores.factory import open_store
from pawlwork.knowledge.stores.ownership import PROJECT_INDEX, IndexOwner, Ownership
from pawlwork.knowledge.stores.sqlite import SqliteStore
from pawlwork.knowledge.stores.store import DocumentStamp, Store

IndexPurpose = Literal["reading", "adding", "run"]

# A run sends what it finds to a model without asking, so it gets no document whose owner is unknown.
_VISIBLE_TO_A_RUN: tuple[Ownership, ...] = ("ours", "copied")
_VISIBLE_TO_A_USER: tuple[Ownership, ...] = ("ours", "copied", "unknown")


class SelectedIndex(NamedTuple):
    name: str  # The name that `--index` takes.
    stored_in: str  # The same name, except for a project whose documents are in `default`.
    store: Store

    @property
    def names(self) -> list[str]:
        """The names under which its support turns and customer notes may have been stored, the current one first."""
        return list(dict.fromkeys([self.name, self.stored_in]))


def select_index(settings: Settings, folder: Path, purpose: IndexPurpose = "reading") -> SelectedIndex:
    name = settings.kb_index
    if settings.kb_store:  # A store that the user names is shared: with other clones, with workers or with a team.
        name = name or DEFAULT_INDEX
        return SelectedIndex(name, name, open_store(settings.kb_store, name))
    if name not in ("", DEFAULT_INDEX) and not PROJECT_INDEX.fullmatch(name):
        return SelectedIndex(name, name, open_store(None, name))

    project = _select_project(name, folder, purpose)
    if not project:
        return SelectedIndex(DEFAULT_INDEX, DEFAULT_INDEX, DefaultIndex(index_file(DEFAULT_INDEX), None))
    return _open_project_index(project, purpose)


def working_copy_name(index: str) -> str:
    """Return the name of the index that `pawl kb reembed` fills."""
    return f"{index}--reembedded"


def list_project_indexes() -> list[str]:
    """Return the index names of all projects on this machine."""
    names = set()
    for file in index_file(DEFAULT_INDEX).parent.glob("project-*.sqlite3"):
        if PROJECT_INDEX.fullmatch(file.stem):
            names.add(file.stem)
    for stored_id in _stamps_in_default():
        owner = owner_in_id(stored_id)
        if owner:
            names.add(owner)
    return sorted(names)


def _select_project(index: str, folder: Path, purpose: IndexPurpose) -> IndexOwner | None:
    """`index` is empty, `default`, or the name of a project's index."""
    if index == DEFAULT_INDEX:
        return None
    current = IndexOwner.of_folder(folder)
    if index and (not current or current.index != index):
        return IndexOwner(index)
    if not current and purpose == "reading":
        return _only_project()
    return current


def _only_project() -> IndexOwner | None:
    """Return the only project that has an index, unless `default` is in use as an index of its own.

    MCP clients start their servers outside any checkout, and this lets such a server find the project.
    """
    names = list_project_indexes()
    if len(names) != 1:
        return None
    unowned = [stamp for stored_id, stamp in _stamps_in_default().items() if not owner_in_id(stored_id)]
    if any(Provenance.parse(stamp.fingerprint).reader_version for stamp in unowned):
        return None
    if unowned and index_file(names[0]).exists():
        return None
    return IndexOwner(names[0])


def _open_project_index(project: IndexOwner, purpose: IndexPurpose) -> SelectedIndex:
    """A project that already has documents in `default` keeps using that. Any other gets its own file."""
    project_file = index_file(project.index)
    if not project_file.exists():
        visible = _VISIBLE_TO_A_RUN if purpose == "run" else _VISIBLE_TO_A_USER
        shared = DefaultIndex(index_file(DEFAULT_INDEX), project, visible)
        # While `pawl kb reembed` copies `default` back, any of its documents may be missing.
        if _may_have_documents(shared) or _is_default_being_copied_back():
            return SelectedIndex(project.index, DEFAULT_INDEX, shared)
        shared.close()
    return SelectedIndex(project.index, project.index, SqliteStore(project_file))


def _may_have_documents(store: Store) -> bool:
    try:
        return bool(store.manifest() and store.count([]))
    except PawlError:
        return True  # The index is damaged. The command that uses it will say so.


def _is_default_being_copied_back() -> bool:
    with closing(SqliteStore(index_file(working_copy_name(DEFAULT_INDEX)))) as copy:
        manifest = copy.manifest()
    return manifest is not None and manifest.is_whole_copy


def _stamps_in_default() -> dict[str, DocumentStamp]:
    with suppress(PawlError), closing(SqliteStore(index_file(DEFAULT_INDEX))) as store:
        if store.manifest():
            return store.stamps()
    return {}
