"""Generated code that git ignores, such as protobuf's. The gate's trees get the checkout's copy."""

import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path, PurePosixPath

from pawlwork.gate.changes.syntax import language_of
from pawlwork.gate.runners.failures import paths_ending_in
from pawlwork.gate.untracked_files import files_under, ignored_paths, is_build_output
from pawlwork.workspace.filesystem import is_inside
from pawlwork.workspace.git.repository import Repository, TreeFiles

_HEADER_BYTES = 1000
_MARK = re.compile(r"(?i)do not (edit|modify)|@generated|auto-?generated|generated (by|from)")
_FILE_NAME = re.compile(r"[\w./-]+\.[A-Za-z]\w*")
_MOST_FILES_A_FOLDER = 2000


def generated_files(repository: Repository, base: TreeFiles) -> dict[str, list[str]]:
    """Each with the files of the base that its header says it was made from.

    One that names none is left out, since nothing would tell when a change makes it stale.
    """
    found = {}
    for path in _ignored_code(repository):
        sources = _sources_named(repository.root / path, base) if path not in base.entries else []
        # Otherwise a change could lean on any ignored file, by giving it such a header.
        is_expected = not all(map(language_of, sources)) or (
            sources and base.paths_containing([PurePosixPath(path).stem])
        )
        if is_expected and is_inside(repository.root / path, repository.root):
            found[path] = sources
    return found


def _ignored_code(repository: Repository) -> Iterator[str]:
    for top in ignored_paths(repository):
        if not is_build_output(top):
            yield from filter(language_of, islice(files_under(repository.root, top), _MOST_FILES_A_FOLDER))


def _sources_named(file: Path, base: TreeFiles) -> list[str]:
    header = ""
    with suppress(OSError), file.open("rb") as opened:
        header = opened.read(_HEADER_BYTES).decode(errors="replace")
    comments = "\n".join(re.findall(r"(?m)^\s*(?:#|//|/?\*|\"\"\").*", header))
    if not _MARK.search(comments):
        return []
    return sorted({path for name in _FILE_NAME.findall(comments) for path in paths_ending_in(name, base.entries)})
