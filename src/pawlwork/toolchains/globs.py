"""Matches a tree's paths against globs. Here `*` also crosses folders."""

import fnmatch
import re
from collections.abc import Iterable, Mapping, Sequence

_WILDCARD = re.compile(r"[*?[]")


def match_globs(paths: Iterable[str], globs: Sequence[str]) -> list[str]:
    if isinstance(paths, Mapping) and not any(map(_WILDCARD.search, globs)):
        # Looking up plain names saves a pass over a large tree.
        return sorted(glob for glob in set(globs) if glob in paths)
    return list(filter(_as_regex(globs).match, paths))


def any_path_matches(paths: Mapping[str, object], globs: Sequence[str]) -> bool:
    """Stops at the first match, which matters in a large tree."""
    if any(glob in paths for glob in globs):
        return True
    wildcards = list(filter(_WILDCARD.search, globs))
    return bool(wildcards) and any(map(_as_regex(wildcards).match, paths))


def match_user_globs(paths: Iterable[str], globs: Sequence[str]) -> list[str]:
    """For globs as people write them: `./` in front, a folder for all in it, and `**/` for any depth or none."""
    spellings = []
    for written in globs:
        glob = written.strip().removeprefix("./").rstrip("/")
        at_no_depth = glob.replace("**/", "")
        with_literal_brackets = glob.replace("[", "[[]")
        for spelling in (glob, at_no_depth, with_literal_brackets):
            spellings += [spelling, f"{spelling}/*"]
        if glob == ".":
            spellings.append("*")
    return match_globs(paths, spellings)


def _as_regex(globs: Sequence[str]) -> re.Pattern[str]:
    return re.compile("|".join(map(fnmatch.translate, globs)) or "(?!)")
