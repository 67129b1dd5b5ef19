"""Names that a change replaced in its source. The base's tests are fair to it only under the new names."""

import difflib
import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import PurePosixPath

from ast_grep_py import SgNode

from pawlwork.gate.changes import syntax
from pawlwork.gate.changes.change import Change, ChangeSide
from pawlwork.gate.changes.syntax import SourceFile

_DEFINING = re.compile(r"(_definition|_declaration|_declarator|_item|_spec|_signature|^assignment|^enum_\w+)$")
_MODULE = re.compile(
    r"""(?:(?<=from ["'])|(?<=require\(["']))[^"']+|(?<=^from )[\w.]+(?= import)|(?<=^import )[\w.]+(?=\.[A-Z]\w*;)"""
)
_EXTENSION = re.compile(r"(/index)?(\.[cm]?[jt]sx?)?$")
_WORD = re.compile(r"\w+")


def renamed_names(change: Change, sources: Sequence[str], tests: Sequence[str]) -> dict[str, str]:
    """The new name by the old. It counts if the source defined the one, defines the other, and a test swapped them."""
    swaps = {swap for path in tests for swap in _swaps(change.old.text(path), change.new.text(path))}
    if not swaps:
        return {}
    before, after = _defined(change.old, sources), _defined(change.new, sources)
    known = set(_WORD.findall(" ".join(map(change.old.text, tests))))
    return {old: new for old, new in sorted(swaps) if old in before - after and new in after - before - known}


def _edited_lines(old: str, new: str) -> Iterator[tuple[str, str]]:
    olds, news = old.splitlines(), new.splitlines()
    for action, start, end, first, last in difflib.SequenceMatcher(None, olds, news).get_opcodes():
        yield from zip(olds[start:end], news[first:last], strict=False) if action == "replace" else []


def _swaps(old: str, new: str) -> Iterator[tuple[str, str]]:
    for was, is_now in _edited_lines(old, new):
        if len(words := _WORD.findall(was)) == len(others := _WORD.findall(is_now)):
            yield from (pair for pair in zip(words, others, strict=True) if pair[0] != pair[1])


def with_new_imports(change: Change, sources: Sequence[str], path: str) -> str:
    """The base's test, importing from where the source went. Pointing it at other code that stayed is no such edit."""
    text, gone = change.old.text(path), [PurePosixPath(each) for each in sources if each not in change.new.entries]
    moved = {each.parent.name if each.stem in ("__init__", "index", "mod") else each.stem for each in gone}
    targets = {
        _MODULE.sub("", line): match for line in change.new.text(path).splitlines() if (match := _MODULE.search(line))
    }
    for line in text.splitlines():
        if (old := _MODULE.search(line)) and (new := targets.get(_MODULE.sub("", line))) and old[0] != new[0]:
            is_respelled = _EXTENSION.sub("", old[0]) == _EXTENSION.sub("", new[0])
            if is_respelled or re.split(r"[./]", _EXTENSION.sub("", old[0]))[-1] in moved:
                text = text.replace(line, line.replace(old[0], new[0], 1))
    return text


def _defined(version: ChangeSide, paths: Sequence[str]) -> set[str]:
    """Modules are named by their files."""
    names = {PurePosixPath(path).stem for path in paths if path in version.entries}
    for source in filter(None, map(version.source, paths)):
        for node in syntax.walk(source.root):
            if _DEFINING.search(node.kind()) and not _is_local(node):
                names.add(syntax.field_text(node, "name", "left").rpartition(".")[2])
    return names


def _is_local(node: SgNode) -> bool:
    return "." not in syntax.field_text(node, "left") and any(up.kind() in syntax.FUNCTIONS for up in node.ancestors())


def with_new_names(source: SourceFile, names: Mapping[str, str]) -> str:
    """Strings stay as they are, since they may be expectations."""
    words = (node for node in syntax.walk(source.root) if "identifier" in node.kind() and node.is_leaf())
    edits = [(syntax.span_of(word), names[word.text()]) for word in words if word.text() in names]
    return syntax.replaced(source.text, edits)
