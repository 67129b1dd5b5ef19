"""Removes what a page's readers would not see from its source: comments and hidden elements. Code keeps both."""

import re
from bisect import bisect_right
from collections.abc import Mapping
from itertools import accumulate
from typing import NamedTuple

_ATTRIBUTES = r"""(?:"[^"]*"|'[^']*'|[^<>"'])*"""
# The start of something that may be hidden, or of something that protects what follows it (`escaped` and `ticks`).
_OPENING = re.compile(
    r"(?P<escaped>\\[\\`<{])|(?P<ticks>`+)|(?P<html><!--)|(?P<mdx>\{\s*/\*)|(?P<liquid>\{%-?\s*comment\s*-?%\})"
    r"|(?P<link>^ {0,3}\[[^\]\n]*\]:[ \t]*(?:#|<>)[ \t]+[(\"'].*$)"
    rf"|<(?P<tag>[a-zA-Z][\w-]*)(?P<attributes>(?:\s{_ATTRIBUTES})?)>",
    re.M,
)
_COMMENT_ENDS = {
    "html": re.compile(r"--!?>"),
    "mdx": re.compile(r"\*/\s*\}"),
    "liquid": re.compile(r"\{%-?\s*endcomment\s*-?%\}"),
}
_ATTRIBUTE = re.compile(r"""([\w:-]+)(?:\s*=\s*("[^"]*"|'[^']*'|\{\{.*?\}\}|[^\s>]+))?""", re.S)
_INVISIBLE_STYLE = re.compile(r"""display\s*:\s*["']?none|visibility\s*:\s*["']?hidden""", re.I)
_NEVER_SHOWN_ELEMENTS = ("script", "style", "template")
_VOID_ELEMENTS = ("img", "input", "br", "hr", "meta", "link", "source")
_TAG_ON_ITS_OWN_LINE = re.compile(r"(?m)^[ \t]*</?[A-Za-z][^<>\n]*>[ \t]*$")
_INDENTED_FENCE = re.compile(r"(?ms)^[ \t]*(`{3,}|~{3,}).*?^[ \t]*\1")
# By file suffix. Whatever the first group matches, such as a code listing, is kept.
_MARKUP_COMMENTS = {
    ".adoc": r"(^(-{4,}|\.{4,})\n(?s:.*?)\n\2$)|^/{4,}\n(?s:.*?)\n/{4,}$|^//(?!/).*",
    ".org": r"(?i)(^#\+begin_(?:src|example)(?s:.*?)^#\+end_)|^#\+begin_comment(?s:.*?)^#\+end_comment|^[ \t]*# .*",
}


def is_hidden(attributes: Mapping[str, object]) -> bool:
    """Return whether an HTML element is hidden. A tab or a collapsed answer is not: readers come for those."""
    if attributes.get("role") in ("tabpanel", "region") or attributes.get("hidden") in ("until-found", "{false}"):
        return False
    return "hidden" in attributes or bool(_INVISIBLE_STYLE.search(str(attributes.get("style", ""))))


def without_markup_comments(text: str, suffix: str) -> str:
    """Remove the comments of AsciiDoc or Org."""
    return re.sub(_MARKUP_COMMENTS[suffix], lambda match: match[1] or "", text, flags=re.M)


def without_hidden_parts(markdown: str, is_mdx: bool = False) -> str:
    if all(opening.lastgroup in ("escaped", "ticks") for opening in _OPENING.finditer(markdown)):
        return markdown  # Most pages have nothing to remove, and need no parsing.

    code_blocks = _CodeBlocks(markdown, is_mdx)
    unclosed_kinds: set[str] = set()
    visible_parts = []
    visible_from = 0
    position = 0
    while opening := _OPENING.search(markdown, position):
        end_of_code = code_blocks.end_of_block_at(opening.start())
        if not end_of_code and opening["ticks"]:
            end_of_code = _end_of_code_span(markdown, opening)
        if end_of_code:
            position = end_of_code
            continue
        end_of_hidden = _end_of_hidden_part(markdown, opening, unclosed_kinds)
        if end_of_hidden:
            visible_parts.append(markdown[visible_from : opening.start()])
            visible_from = end_of_hidden
        position = end_of_hidden or opening.end()
    visible_parts.append(markdown[visible_from:])
    return "".join(visible_parts)


class _CodeSpan(NamedTuple):
    start: int
    end: int


class _CodeBlocks:
    def __init__(self, markdown: str, is_mdx: bool) -> None:
        from markdown_it import MarkdownIt

        # With `html` on, a fence inside a comment does not count as code.
        parser = MarkdownIt("commonmark", {"html": True}).disable(["inline", "text_join"])
        # A fence directly under a component's tag, as is usual in MDX, does count. The parser would take it for HTML.
        without_lone_tags = _TAG_ON_ITS_OWN_LINE.sub("<!---->", markdown)
        lines = markdown.split("\n")
        line_offsets = [0, *accumulate(len(line) + 1 for line in lines)]
        self._spans: list[_CodeSpan] = []
        for token in parser.parse(without_lone_tags):
            if not token.map or token.type not in ("fence", "code_block"):
                continue
            first_line, end_line = token.map
            start = line_offsets[first_line]
            end = line_offsets[min(end_line, len(lines))]
            is_indented_prose = token.type == "code_block" and (is_mdx or _is_nested_text(lines, first_line))
            if not is_indented_prose:
                self._spans.append(_CodeSpan(start, end))
                continue
            for fence in _INDENTED_FENCE.finditer(markdown[start:end]):
                self._spans.append(_CodeSpan(start + fence.start(), start + fence.end()))

    def end_of_block_at(self, position: int) -> int | None:
        spans_started = bisect_right(self._spans, position, key=lambda span: span.start)
        if not spans_started:
            return None
        end = self._spans[spans_started - 1].end
        return end if position < end else None


def _is_nested_text(lines: list[str], first_line: int) -> bool:
    """Text that is indented inside an element, or under one of MkDocs' notes or tabs, is not code."""
    for number in range(first_line - 1, -1, -1):
        line = lines[number]
        if line.strip() and not line.startswith(("    ", "\t")):
            return bool(re.match(r"\s*(!!!|\?\?\?|===|<[A-Za-z])", line))
    return False


def _end_of_code_span(markdown: str, opening: re.Match[str]) -> int:
    """Backticks that are not closed within their paragraph are plain text."""
    ticks_or_paragraph_end = re.compile(rf"(?<!`)({opening[0]})(?!`)|\n[ \t]*\n")
    closing = ticks_or_paragraph_end.search(markdown, opening.end())
    if closing and closing[1]:
        return closing.end()
    return opening.end()


def _end_of_hidden_part(markdown: str, opening: re.Match[str], unclosed_kinds: set[str]) -> int | None:
    """`unclosed_kinds` collects the kinds of comment that have no end, so that it is not searched for again."""
    if opening["link"]:
        return opening.end()
    if opening["tag"]:
        return _end_of_hidden_element(markdown, opening)
    kind = opening.lastgroup or ""
    if kind in _COMMENT_ENDS and kind not in unclosed_kinds:
        closing = _COMMENT_ENDS[kind].search(markdown, opening.start() + 2)
        if closing:
            return closing.end()
        unclosed_kinds.add(kind)
    # A browser hides everything after a comment that starts a line and is never closed.
    if opening["html"] and _starts_a_line(markdown, opening.start()):
        return len(markdown)
    return None


def _starts_a_line(markdown: str, position: int) -> bool:
    line_start = markdown.rfind("\n", 0, position) + 1
    return not markdown[line_start:position].strip()


def _end_of_hidden_element(markdown: str, opening: re.Match[str]) -> int | None:
    name = opening["tag"].lower()
    attributes = {key.lower(): value.strip("\"'") for key, value in _ATTRIBUTE.findall(opening["attributes"])}
    if name not in _NEVER_SHOWN_ELEMENTS and not is_hidden(attributes):
        return None
    if name in _VOID_ELEMENTS or opening[0].endswith("/>"):
        return opening.end()
    same_tag = re.compile(rf"<(?P<closes>/?){name}(?:\s{_ATTRIBUTES})?>", re.I)
    depth = 1
    for tag in same_tag.finditer(markdown, opening.end()):
        depth += -1 if tag["closes"] else 1
        if depth == 0:
            return tag.end()
    return None  # The tag is never closed, so this is prose that mentions it.
