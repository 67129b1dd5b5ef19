"""Packs that hold one commit's history and nothing else of the repository, for sandboxes to read.

A history is packed once, in layers. A commit's layer holds what the layers of its ancestors lack, so a new base costs
only its new objects. Trees get hard links to the packs, which stay valid when the cache is removed.
"""

import hashlib
import os
import shutil
import tempfile
import time
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path

from pawlwork.engine.locks import exclusive_lock, try_lock
from pawlwork.workspace.filesystem import remove_path
from pawlwork.workspace.git.command import Git
from pawlwork.workspace.git.repository import Repository

# The first layers end this many commits back, so that they also serve a later base that is older or on another branch.
_FIRST_LAYER_DEPTHS = (1000, 30)
_MAX_BASES = 200
_MAX_IDLE_SECONDS = 14 * 24 * 3600
# A replacement ref could lead out of the history.
_NO_REPLACE_REFS = {"GIT_NO_REPLACE_OBJECTS": "1"}


def link_history(home: Path, repository: Repository, commit: str, objects: Path) -> bytes:
    """Put the history of `commit` into the object folder `objects`. Returns its tags, as lines of `packed-refs`."""
    git = repository.git
    cache = _cache_folder(home, git)
    cache.parent.mkdir(parents=True, exist_ok=True)
    all_tags = git.raw("show-ref", "--tags", "--dereference", ok=(0, 1))
    base_folder = cache / "bases" / _digest([commit.encode(), all_tags, *_promisor_packs(git)])
    with exclusive_lock(cache.with_suffix(".lock")):
        if not base_folder.exists():
            _prepare_cache(home, cache)
            _pack_base(repository, commit, all_tags, base_folder, cache / "layers")
        cache.touch()
        _link_packs(base_folder, objects)
        for tip in (base_folder / "layers").read_text().split():
            _link_packs(cache / "layers" / tip, objects)
        return (base_folder / "tags").read_bytes()


def pack_objects(git: Git, revisions: Sequence[str], objects: Path, *options: str) -> None:
    """Pack what `revisions` reach into the object folder `objects`. What a partial clone lacks is not fetched."""
    query = ["rev-list", "--objects", "--no-object-names", "--missing=allow-any", *options, "--stdin"]
    object_names = git.raw(*query, stdin=_join_lines(revisions), variables=_NO_REPLACE_REFS)
    if not object_names:
        return
    # Git writes a pack in its own object folder first, and cannot move it from there to another disk.
    with tempfile.TemporaryDirectory(dir=objects) as draft:
        Path(draft, "info").mkdir()
        Path(draft, "info/alternates").write_bytes(os.fsencode(git.folder / "objects") + b"\n")
        # With no window, git keeps the deltas that it has and looks for no others.
        command = ["pack-objects", "--quiet", "--window=0", "--delta-base-offset", f"{draft}/pack/pack"]
        git.raw(*command, stdin=object_names, variables={"GIT_OBJECT_DIRECTORY": draft})
        _link_packs(Path(draft), objects)


def remove_idle_histories(home: Path, idle_seconds: float = 0) -> None:
    for cache in filter(Path.is_dir, (home / "history").glob("*")):
        lock = try_lock(cache.with_suffix(".lock"))
        if not lock:
            continue
        with lock, suppress(FileNotFoundError):
            if time.time() - cache.stat().st_mtime >= idle_seconds:
                _remove_cache(cache)


def _cache_folder(home: Path, git: Git) -> Path:
    """The key includes the boundary of a shallow clone, since deepening the clone changes a commit's history."""
    shallow_file = git.folder / "shallow"
    boundary = shallow_file.read_bytes() if shallow_file.exists() else b""
    clone_kind = b"partial" if _promisor_packs(git) else b"whole"
    return home / "history" / _digest([os.fsencode(git.folder), boundary, clone_kind])


def _promisor_packs(git: Git) -> list[bytes]:
    """A partial clone has one of these for each fetch."""
    return sorted(os.fsencode(file.name) for file in git.folder.glob("objects/pack/*.promisor"))


def _prepare_cache(home: Path, cache: Path) -> None:
    remove_idle_histories(home, _MAX_IDLE_SECONDS)
    if len(list(cache.glob("bases/*"))) >= _MAX_BASES:
        _remove_cache(cache)
    for name in ("bases", "layers"):
        (cache / name).mkdir(parents=True, exist_ok=True)


def _remove_cache(cache: Path) -> None:
    """It is renamed first. Layers depend on each other, so a kill must not leave only some of them in use."""
    trash = cache.with_suffix(".removed")
    remove_path(trash)
    with suppress(FileNotFoundError):
        cache.rename(trash)
    remove_path(trash)


def _pack_base(repository: Repository, commit: str, all_tags: bytes, base_folder: Path, layers_folder: Path) -> None:
    """Create the folder for one base: the list of its layers, its tags, and the objects that only it needs."""
    git = repository.git
    history = set(git.raw("rev-list", commit, "--", variables=_NO_REPLACE_REFS).decode().split())
    layer_tips = _pack_layers(repository, commit, history, layers_folder)

    draft = _new_draft_folder(base_folder.parent)
    tags = _tags_within(history, all_tags)
    annotated_tags = set(tags.values()) - history
    if annotated_tags:
        pack_objects(git, sorted(annotated_tags), draft, "--no-walk", "--filter=tree:0")
    if _promisor_packs(git):  # The base's files may have been fetched after their layer was packed.
        pack_objects(git, [repository.tree_of(commit)], draft)
    (draft / "tags").write_bytes(_join_lines(f"{target} {ref}" for ref, target in tags.items()))
    (draft / "layers").write_bytes(_join_lines(layer_tips))
    draft.rename(base_folder)


def _pack_layers(repository: Repository, commit: str, history: set[str], layers_folder: Path) -> list[str]:
    """Pack the layers that are missing. Returns the tips of all layers that make up the commit's history."""
    tips = [layer.name for layer in layers_folder.iterdir() if layer.name in history]
    new_tips = []
    if not tips and len(history) > min(_FIRST_LAYER_DEPTHS):
        for depth in _FIRST_LAYER_DEPTHS:
            ancestor = repository.resolve(f"{commit}~{depth}")
            if ancestor and ancestor in history:
                new_tips.append(ancestor)
    if commit not in tips:
        new_tips.append(commit)

    for tip in new_tips:
        draft = _new_draft_folder(layers_folder)
        exclusions = [f"^{packed_tip}" for packed_tip in tips]
        pack_objects(repository.git, [tip, *exclusions], draft)
        draft.rename(layers_folder / tip)
        tips.append(tip)
    return tips


def _tags_within(history: set[str], listing: bytes) -> dict[str, str]:
    """The object of each tag in the history, by its ref. `listing` is from `git show-ref --dereference`."""
    targets = {}
    for line in listing.splitlines():
        target, ref = os.fsdecode(line).split(" ", 1)
        targets[ref] = target
    tags = {}
    for ref, target in targets.items():
        commit = targets.get(ref + "^{}", target)
        if commit in history and not ref.endswith("^{}"):
            tags[ref] = target
    return tags


def _new_draft_folder(parent: Path) -> Path:
    draft = parent / "draft"
    remove_path(draft)
    draft.mkdir()
    return draft


def _link_packs(source: Path, objects: Path) -> None:
    (objects / "pack").mkdir(exist_ok=True)
    for file in source.glob("pack/*"):
        target = objects / "pack" / file.name
        if target.exists():
            continue
        try:
            target.hardlink_to(file)
        except OSError:  # It is on another disk, or on one without hard links.
            shutil.copyfile(file, target)
        target.chmod(0o444)  # Under Landlock, a command may have changed the mode.


def _join_lines(lines: Iterable[str]) -> bytes:
    return b"".join(os.fsencode(line) + b"\n" for line in lines)


def _digest(parts: Sequence[bytes]) -> str:
    return hashlib.sha256(b"\0".join(parts)).hexdigest()[:24]
