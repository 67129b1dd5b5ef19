"""Chooses the files to show a model that has no tools to look for itself."""

import re
from collections import Counter
from collections.abc import Sequence
from pathlib import PurePosixPath

from pawlwork.editor.files import WorktreeFiles
from pawlwork.editor.read_tools import list_visible_paths
from pawlwork.gate.changes.file_kinds import is_test
from pawlwork.toolchains.detection import match_globs

_SOURCE = re.compile(r"\.(py|[cm]?[jt]sx?|go|rs|java|rb|sh|c|cc|cpp|h)$")
_MOST_FILES = 4


def choose_relevant_files(
    files: WorktreeFiles, goal: str, globs: Sequence[str], failing: Sequence[str], room: int
) -> dict[str, str]:
    """The likeliest files with their text, as many as fit `room` characters. Each token costs time."""
    paths = list_visible_paths(files)
    sources = [path for path in paths if _SOURCE.search(path) and not is_test(path)]
    words = set(re.findall(r"[\w./-]*\w", goal))
    named = [path for path in paths if path in words] or [p for p in paths if PurePosixPath(p).name in words]
    clues = [*named, *match_globs(paths, globs), *failing]
    chosen = [path for path in clues if not is_test(path) or (path in named and path not in failing)]
    if all(map(is_test, chosen)):
        chosen += _by_association(files, sources, goal, [path for path in clues if is_test(path)])
    shown: dict[str, str] = {}
    for path in dict.fromkeys(chosen):
        text = files.text_or_none(path)
        if text is not None and len(text) <= room and len(shown) < _MOST_FILES:
            shown[path] = text
            room -= len(text)
    return shown


def _by_association(files: WorktreeFiles, sources: list[str], goal: str, tests: list[str]) -> list[str]:
    """Source files whose names the goal or a failing test uses; in a tiny repository, all of them."""
    text = " ".join([goal, *tests, *(files.text_or_none(path) or "" for path in dict.fromkeys(tests))])
    mentions = Counter(re.findall(r"\w+", text.replace("test_", " ")))
    scores = {path: mentions[PurePosixPath(path).stem] for path in sources}
    best = max(scores.values(), default=0)
    if best:
        return sorted((path for path in sources if scores[path] * 2 > best), key=lambda path: -scores[path])
    return sources if len(sources) <= _MOST_FILES else []
