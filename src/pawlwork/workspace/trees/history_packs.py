"""Packs that hold one commit's history and nothing else of the repository, for sandboxes to read.

A history is packed once, in layers. The layer of a commit holds what the layers of its ancestors lack, so a new
base costs only its new objects. Trees get hard links, which stay valid when the cache is removed.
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

# Layers this far back serve later bases that are older, or on another branch.
_FIRST_LAYERS = ("~1000", "~30")
_MAX_BASES = 200
_MAX_IDLE_SECONDS = 14 * 24 * 3600
# A replacement ref could lead out of the history.
_AS_STORED = {"GIT_NO_REPLACE_OBJECTS": "1"}


def link_history(home: Path, repository: Repository, commit: str, objects: Path) -> bytes:
    """Put the history of `commit` into the object folder `objects`. Returns its tags, as lines of `packed-refs`."""
    git = repository.git
    cache = _cache_folder(home, git)
    cache.parent.mkdir(parents=True, exist_ok=True)
    tags = git.raw("show-ref", "--tags", "--dereference", ok=(0, 1))
    base = cache / "bases" / _digest([commit.encode(), tags, *_partial_fetches(git)])
    with exclusive_lock(cache.with_suffix(".lock")):
        if not base.exists():
            _prune(home, cache)
            _pack_base(repository, commit, tags, base, cache / "layers")
        cache.touch()
        layers = [cache / "layers" / tip for tip in (base / "layers").read_text().split()]
        for source in (base, *layers):
            _link_packs(source, objects)
        return (base / "tags").read_bytes()


def pack_objects(git: Git, revisions: Sequence[str], objects: Path, *options: str) -> None:
    """Pack what `revisions` reach into the object folder `objects`. What a partial clone lacks is not fetched."""
    query = ["rev-list", "--objects", "--no-object-names", "--missing=allow-any", *options, "--stdin"]
    names = git.raw(*query, stdin=_lines(revisions), variables=_AS_STORED)
    if not names:
        return
    # git drafts a pack in its own object folder, from which it cannot move it to another disk.
    with tempfile.TemporaryDirectory(dir=objects) as draft:
        Path(draft, "info").mkdir()
        Path(draft, "info/alternates").write_bytes(os.fsencode(git.folder / "objects") + b"\n")
        # With no window git keeps the deltas that it has, and looks for no others.
        packing = ["pack-objects", "--quiet", "--window=0", "--delta-base-offset", f"{draft}/pack/pack"]
        git.raw(*packing, stdin=names, variables={"GIT_OBJECT_DIRECTORY": draft})
        _link_packs(Path(draft), objects)


def remove_idle_histories(home: Path, idle_seconds: float = 0) -> None:
    for cache in filter(Path.is_dir, (home / "history").glob("*")):
        lock = try_lock(cache.with_suffix(".lock"))
        if not lock:
            continue
        with lock, suppress(FileNotFoundError):
            if time.time() - cache.stat().st_mtime >= idle_seconds:
                _discard(cache)


def _cache_folder(home: Path, git: Git) -> Path:
    """Deepening a shallow clone changes what a commit's history is."""
    shallow = git.folder / "shallow"
    boundary = shallow.read_bytes() if shallow.exists() else b""
    kind = b"partial" if _partial_fetches(git) else b"whole"
    return home / "history" / _digest([os.fsencode(git.folder), boundary, kind])


def _partial_fetches(git: Git) -> list[bytes]:
    return sorted(os.fsencode(file.name) for file in git.folder.glob("objects/pack/*.promisor"))


def _prune(home: Path, cache: Path) -> None:
    remove_idle_histories(home, _MAX_IDLE_SECONDS)
    if len(list(cache.glob("bases/*"))) >= _MAX_BASES:
        _discard(cache)
    for name in ("bases", "layers"):
        (cache / name).mkdir(parents=True, exist_ok=True)


def _discard(cache: Path) -> None:
    """Layers depend on each other, so a kill must not leave some of them in use."""
    trash = cache.with_suffix(".removed")
    remove_path(trash)
    with suppress(FileNotFoundError):
        cache.rename(trash)
    remove_path(trash)


def _pack_base(repository: Repository, commit: str, all_tags: bytes, base: Path, layers: Path) -> None:
    git = repository.git
    history = set(git.raw("rev-list", commit, "--", variables=_AS_STORED).decode().split())
    tips = [layer.name for layer in layers.iterdir() if layer.name in history]
    wanted = [commit]
    if not tips and len(history) > 30:
        ancestors = [repository.resolve(commit + steps) for steps in _FIRST_LAYERS]
        wanted = [*(ancestor for ancestor in ancestors if ancestor and ancestor in history), commit]
    for tip in wanted:
        if tip not in tips:
            draft = _new_draft(layers)
            pack_objects(git, [tip, *(f"^{packed}" for packed in tips)], draft)
            draft.rename(layers / tip)
            tips.append(tip)

    draft = _new_draft(base.parent)
    tags = _tags_within(history, all_tags)
    if annotated := set(tags.values()) - history:
        pack_objects(git, sorted(annotated), draft, "--no-walk", "--filter=tree:0")
    if _partial_fetches(git):  # The base's files may have been fetched after their layer was packed.
        pack_objects(git, [repository.tree_of(commit)], draft)
    (draft / "tags").write_bytes(_lines(f"{target} {ref}" for ref, target in tags.items()))
    (draft / "layers").write_bytes(_lines(tips))
    draft.rename(base)


def _tags_within(history: set[str], listing: bytes) -> dict[str, str]:
    """Each tag's object by its ref, from the output of `git show-ref --dereference`."""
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


def _new_draft(parent: Path) -> Path:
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
        except OSError:  # Another disk, or one without hard links.
            shutil.copyfile(file, target)
        target.chmod(0o444)  # Landlock lets a command change a mode.


def _lines(lines: Iterable[str]) -> bytes:
    return b"".join(os.fsencode(line) + b"\n" for line in lines)


def _digest(parts: Sequence[bytes]) -> str:
    return hashlib.sha256(b"\0".join(parts)).hexdigest()[:24]
