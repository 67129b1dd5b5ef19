"""Names that a change replaced in its source. The base's tests are fair to it only under the new names."""

import difflib
import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import PurePosixPath

from ast_grep_py import SgNode

from pawlwork.evidence.changes import syntax
from pawlwork.evidence.changes.change import Change, Version
from pawlwork.evidence.changes.syntax import Source

_DEFINING = re.compile(r"(_definition|_declaration|_declarator|_item|_spec|_signature|^assignment|^enum_\w+)$")
_IMPORT_PATH = re.compile(r"""(?:from|import|require\(|mock\()\s*["'][^"'\n]*/([\w-]+)(?:\.\w+)?["']""")
_WORD = re.compile(r"\w+")


def renamed_names(change: Change, sources: Sequence[str], tests: Sequence[str]) -> dict[str, str]:
    """The new name by the old. It counts if the source defined the one, defines the other, and a test swapped them."""
    swaps = {swap for path in tests for swap in _swaps(change.old.text(path), change.new.text(path))}
    if not swaps:
        return {}
    before, after = _defined(change.old, sources), _defined(change.new, sources)
    known = set(_WORD.findall(" ".join(map(change.old.text, tests))))
    return {old: new for old, new in sorted(swaps) if old in before - after and new in after - before - known}


def _swaps(old: str, new: str) -> Iterator[tuple[str, str]]:
    olds, news = old.splitlines(), new.splitlines()
    for action, start, end, first, last in difflib.SequenceMatcher(None, olds, news).get_opcodes():
        for was, is_now in zip(olds[start:end], news[first:last], strict=False) if action == "replace" else []:
            if len(words := _WORD.findall(was)) == len(others := _WORD.findall(is_now)):
                yield from (pair for pair in zip(words, others, strict=True) if pair[0] != pair[1])


def _defined(version: Version, paths: Sequence[str]) -> set[str]:
    """Modules are named by their files."""
    names = {PurePosixPath(path).stem for path in paths if path in version.entries}
    for source in filter(None, map(version.source, paths)):
        for node in syntax.walk(source.root):
            if _DEFINING.search(node.kind()) and not _is_local(node):
                names.add(syntax.field_text(node, "name", "left").rpartition(".")[2])
    return names


def _is_local(node: SgNode) -> bool:
    return "." not in syntax.field_text(node, "left") and any(up.kind() in syntax.FUNCTIONS for up in node.ancestors())


def with_new_names(source: Source, names: Mapping[str, str]) -> str:
    """Strings stay as they are, since they may be expectations. The paths of imports do not."""
    words = (node for node in syntax.walk(source.root) if "identifier" in node.kind() and node.is_leaf())
    edits = [(syntax.span_of(word), names[word.text()]) for word in words if word.text() in names]
    edits += [(match.span(1), names[match[1]]) for match in _IMPORT_PATH.finditer(source.text) if match[1] in names]
    return syntax.replaced(source.text, edits)
