"""Comments and attributes that turn off a linter or a type checker, such as `noqa`."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from pawlwork.gate.changes import syntax
from pawlwork.gate.changes.change import Change, ChangeSide
from pawlwork.gate.changes.syntax import TextEdit, TextRange

_DIRECTIVE = re.compile(
    r"(?i:noqa)(: ?[A-Z]+\d+(, ?[A-Z]+\d+)*)?|\b(type|pyright|ty|pytype|pyrefly): ?ignore(\[.*?\])?"
    r"|\b(mypy|pyright|ruff|pylint|fmt|isort): ?\S+|\bnosec\b|pragma: no (cover|branch)"
    r"|(es|ox|t?s|style)lint-disable[\w, /@-]*|/\* ?(eslint|global) .*|@ts-(ignore|nocheck|expect-error)"
    r"|(biome|prettier|deno-lint)-ignore|(istanbul|c8|v8) ignore|\bnolint\b\S*|lint:(file-)?ignore|go:build ignore"
    r"|\bNOPMD\b|CHECKSTYLE.OFF|shellcheck disable\S*"
    r"|^#!?\[(cfg_attr\(.*)?(allow|expect)\((?s:.*)|^#\[rustfmt::skip|^@Suppress\w*Warnings.*|^@(typing\.)?no_type_check"
)
# A quick search of a whole file, which saves parsing most files.
_DIRECTIVE_ANYWHERE = re.compile(_DIRECTIVE.pattern.replace("^", ""))
_DIRECTIVE_NODES = {*syntax.COMMENTS, "attribute_item", "inner_attribute_item", "annotation", "decorator"}
_RUST_STRICTNESS = re.compile(r"(?m)^#!\[(?:deny|forbid)\(.*\)\]")


@dataclass(frozen=True)
class Suppression:
    path: str
    line: int
    directive: str
    span: TextRange
    line_text: str
    next_line_text: str | None


def added_suppressions(change: Change) -> list[Suppression]:
    """A suppression that only moved, or whose line was edited, does not count as added."""
    new = _suppressions_in(change.new, change.paths)
    if not new:
        return []
    old = _suppressions_in(change.old, change.paths)

    old_counts = Counter(suppression.directive for suppression in old)
    more_frequent = Counter(suppression.directive for suppression in new) - old_counts
    old_lines = {suppression.line_text.strip() for suppression in old}
    old_line_pairs = {(suppression.line_text, suppression.next_line_text) for suppression in old}

    added = []
    for suppression in new:
        line = suppression.line_text.strip()
        if line.startswith(("#", "/", "@")):
            # A directive on a line of its own looks the same everywhere, so the line that it covers identifies it.
            existed = (suppression.line_text, suppression.next_line_text) in old_line_pairs
        else:
            existed = line in old_lines
        if suppression.directive in more_frequent and not existed:
            added.append(suppression)
    return added


def without_suppressions(change: Change, path: str, suppressions: Sequence[Suppression]) -> str:
    """The new file without these suppressions, and as strict as it was on the base. Every line keeps its number."""
    original = change.new.text(path)
    edits = []
    for suppression in suppressions:
        if suppression.path == path:
            span = suppression.span
            edits.append(TextEdit(span, "\n" * original.count("\n", span.start, span.end)))

    text = syntax.apply_edits(original, edits)
    if edits:  # A linter would report the trailing whitespace that is left behind.
        text = re.sub(r"(?m)[ \t]+$", "", text)

    strictness = _RUST_STRICTNESS.findall(change.old.text(path))
    dropped = [attribute for attribute in strictness if attribute not in original]
    return "".join(dropped) + text


def _suppressions_in(side: ChangeSide, paths: Sequence[str]) -> list[Suppression]:
    suppressions = []
    for path in paths:
        source = side.source(path)
        if not source or not _DIRECTIVE_ANYWHERE.search(source.text):
            continue
        lines = source.text.split("\n")
        for node in source.find(_DIRECTIVE_NODES):
            directives = [match[0] for match in _DIRECTIVE.finditer(node.text())]
            if not directives:
                continue
            line = syntax.line_of(node)
            suppression = Suppression(
                path=path,
                line=line,
                directive=" ".join(" ".join(directives).split()),
                span=syntax.span_of(node),
                line_text=lines[line - 1],
                next_line_text=lines[line] if line < len(lines) else None,
            )
            suppressions.append(suppression)
    return suppressions
