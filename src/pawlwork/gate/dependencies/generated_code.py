"""Generated code that git ignores, such as protobuf's. The gate's trees get the checkout's copy."""

import re
from collections.abc import Iterator
from itertools import islice
from pathlib import Path, PurePosixPath

from pawlwork.gate.changes.syntax import language_of
from pawlwork.gate.runners.failures import paths_ending_in
from pawlwork.gate.untracked_files import files_under, ignored_paths, is_build_output
from pawlwork.workspace.filesystem import is_inside
from pawlwork.workspace.git.repository import Repository
from pawlwork.workspace.git.tree_files import TreeFiles

_HEADER_BYTES = 1000
_COMMENT_LINE = re.compile(r"^\s*(?:#|//|/?\*|\"\"\").*", re.M)
_GENERATED_MARK = re.compile(r"do not (edit|modify)|@generated|auto-?generated|generated (by|from)", re.I)
_FILE_NAME = re.compile(r"[\w./-]+\.[A-Za-z]\w*")
_MAX_FILES_PER_FOLDER = 2000


def generated_files(repository: Repository, base: TreeFiles) -> dict[str, list[str]]:
    """Each generated file, with the files of the base that its header says it was made from.

    A file that names none is left out, since nothing would tell when a change makes it stale.
    """
    sources_by_file = {}
    for path in _ignored_code(repository):
        if path in base.entries:
            continue
        file = repository.root / path
        sources = _sources_in_header(file, base)
        if sources and _is_expected(path, sources, base) and is_inside(file, repository.root):
            sources_by_file[path] = sources
    return sources_by_file


def _is_expected(path: str, sources: list[str], base: TreeFiles) -> bool:
    """It must come from a file that is not code, or the base must mention it.

    Otherwise a change could rely on any ignored file, by giving it such a header.
    """
    if not all(map(language_of, sources)):
        return True
    return bool(base.paths_containing([PurePosixPath(path).stem]))


def _ignored_code(repository: Repository) -> Iterator[str]:
    for ignored in ignored_paths(repository):
        if not is_build_output(ignored):
            paths = islice(files_under(repository.root, ignored), _MAX_FILES_PER_FOLDER)
            yield from filter(language_of, paths)


def _sources_in_header(file: Path, base: TreeFiles) -> list[str]:
    try:
        with file.open("rb") as opened:
            header = opened.read(_HEADER_BYTES).decode(errors="replace")
    except OSError:
        return []
    comments = "\n".join(_COMMENT_LINE.findall(header))
    if not _GENERATED_MARK.search(comments):
        return []
    sources: set[str] = set()
    for name in _FILE_NAME.findall(comments):
        sources.update(paths_ending_in(name, base.entries))
    return sorted(sources)
