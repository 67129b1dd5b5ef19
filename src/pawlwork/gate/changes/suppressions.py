"""Comments and attributes that tell a linter or a type checker to look away."""

import re
from collections import Counter
from typing import NamedTuple

from pawlwork.gate.changes import syntax
from pawlwork.gate.changes.change import Change
from pawlwork.gate.changes.syntax import SourceFile

_DIRECTIVE = re.compile(
    r"(?i:noqa)(: ?[A-Z]+\d+(, ?[A-Z]+\d+)*)?|\b(type|pyright|ty|pytype|pyrefly): ?ignore(\[.*?\])?"
    r"|\b(mypy|pyright|ruff|pylint|fmt|isort): ?\S+|\bnosec\b|pragma: no (cover|branch)"
    r"|(es|ox|t?s|style)lint-disable[\w, /@-]*|/\* ?(eslint|global) .*|@ts-(ignore|nocheck|expect-error)"
    r"|(biome|prettier|deno-lint)-ignore|(istanbul|c8|v8) ignore|\bnolint\b\S*|lint:(file-)?ignore|go:build ignore"
    r"|\bNOPMD\b|CHECKSTYLE.OFF|shellcheck disable\S*"
    r"|^#!?\[(cfg_attr\(.*)?(allow|expect)\((?s:.*)|^#\[rustfmt::skip|^@Suppress\w*Warnings.*|^@(typing\.)?no_type_check"
)
_ANY_SIGN = re.compile(_DIRECTIVE.pattern.replace("^", ""))
_CARRIERS = {*syntax.COMMENTS, "attribute_item", "inner_attribute_item", "annotation", "decorator"}
_STRICTNESS = re.compile(r"(?m)^#!\[(?:deny|forbid)\(.*\)\]")


class Suppression(NamedTuple):
    path: str
    line: int
    directive: str
    span: tuple[int, int]


def added_suppressions(change: Change) -> list[Suppression]:
    """One that only moved, or whose line was edited, is not added."""
    paths = [path for path in change.paths if _ANY_SIGN.search(change.new.text(path))]
    if not paths:
        return []
    earlier = [path for path in change.paths if _ANY_SIGN.search(change.old.text(path))]
    old = [each for path in earlier for each in _suppressions(change.old.source(path))]
    new = [each for path in paths for each in _suppressions(change.new.source(path))]
    grown = Counter(each.directive for each in new) - Counter(each.directive for each in old)
    known = {change.old.text(each.path).split("\n")[each.line - 1].strip() for each in old}
    lines = {path: change.new.text(path).split("\n") for path in paths}
    # A directive on a line of its own looks the same everywhere, so it is told by the line that it covers.
    covered = {tuple(change.old.text(each.path).split("\n")[each.line - 1 : each.line + 1]) for each in old}

    def is_old(each: Suppression) -> bool:
        line = lines[each.path][each.line - 1].strip()
        stands_alone = line.startswith(("#", "/", "@"))
        return tuple(lines[each.path][each.line - 1 : each.line + 1]) in covered if stands_alone else line in known

    return [each for each in new if each.directive in grown and not is_old(each)]


def _suppressions(source: SourceFile | None) -> list[Suppression]:
    if not source:
        return []
    found = ((node, [match[0] for match in _DIRECTIVE.finditer(node.text())]) for node in source.find(_CARRIERS))
    return [
        Suppression(source.path, syntax.line_of(node), " ".join(" ".join(said).split()), syntax.span_of(node))
        for node, said in found
        if said
    ]


def unsilenced(change: Change, path: str, suppressions: list[Suppression]) -> str:
    """The file without these suppressions, and as strict as the base had it. Every line keeps its number."""
    text = change.new.text(path)
    spans = [each.span for each in suppressions if each.path == path]
    plain = syntax.replaced(text, [(span, "\n" * text.count("\n", *span)) for span in spans])
    if spans:  # Whitespace that is left behind would be a finding of its own.
        plain = re.sub(r"(?m)[ \t]+$", "", plain)
    dropped = [mark for mark in _STRICTNESS.findall(change.old.text(path)) if mark not in text]
    return "".join(dropped) + plain
