"""Chooses the files to show to a model that has no tools to look for them itself."""

import re
from collections import Counter
from collections.abc import Sequence
from pathlib import PurePosixPath

from pawlwork.editor.files import WorktreeFiles
from pawlwork.editor.read_tools import list_visible_paths
from pawlwork.toolchains.file_kinds import is_test_path, source_globs
from pawlwork.toolchains.globs import match_globs

_MAX_FILES = 4  # A small model reads slowly, so every token costs time.


def choose_relevant_files(
    files: WorktreeFiles, goal: str, globs: Sequence[str], failing: Sequence[str], room: int
) -> dict[str, str]:
    """The most relevant files with their text, as many as fit `room` characters.

    `globs` are the files that the plan names, and `failing` are those that the failures point to.
    """
    chosen: dict[str, str] = {}
    for path in dict.fromkeys(_rank_paths(files, goal, globs, failing)):
        text = files.text_or_none(path)
        if text is not None and len(text) <= room and len(chosen) < _MAX_FILES:
            chosen[path] = text
            room -= len(text)
    return chosen


def _rank_paths(files: WorktreeFiles, goal: str, globs: Sequence[str], failing: Sequence[str]) -> list[str]:
    paths = list_visible_paths(files)
    named_in_goal = _paths_named_in(goal, paths)
    candidates = [*named_in_goal, *match_globs(paths, globs), *failing]
    ranked = []
    for path in candidates:
        # A test is shown only if the goal is about it, and not because it fails.
        is_subject_of_goal = path in named_in_goal and path not in failing
        if not is_test_path(path) or is_subject_of_goal:
            ranked.append(path)
    if all(is_test_path(path) for path in ranked):
        sources = [path for path in match_globs(paths, [*source_globs(), "*.sh"]) if not is_test_path(path)]
        tests = [path for path in candidates if is_test_path(path)]
        ranked += _sources_mentioned(files, sources, goal, tests)
    return ranked


def _paths_named_in(goal: str, paths: list[str]) -> list[str]:
    """The paths that the goal gives in full, or else those whose file name it gives."""
    words = set(re.findall(r"[\w./-]*\w", goal))
    full_matches = [path for path in paths if path in words]
    return full_matches or [path for path in paths if PurePosixPath(path).name in words]


def _sources_mentioned(files: WorktreeFiles, sources: list[str], goal: str, tests: list[str]) -> list[str]:
    """The source files whose names the goal and the tests use most. In a tiny repository, all of them will do."""
    test_texts = [files.text_or_none(path) or "" for path in dict.fromkeys(tests)]
    text = " ".join([goal, *tests, *test_texts]).replace("test_", " ")
    word_counts = Counter(re.findall(r"\w+", text))
    scores = {path: word_counts[PurePosixPath(path).stem] for path in sources}
    best_score = max(scores.values(), default=0)
    if best_score:
        near_best = [path for path in sources if scores[path] * 2 > best_score]
        return sorted(near_best, key=lambda path: -scores[path])
    if len(sources) <= _MAX_FILES:
        return sources
    return []
