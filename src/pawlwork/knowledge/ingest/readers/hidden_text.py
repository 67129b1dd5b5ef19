"""Takes out of a page's source what its readers would not see: comments and hidden elements. Code keeps both."""

import re
from bisect import bisect_right
from collections.abc import Mapping
from itertools import accumulate

_ATTRIBUTES = r"""(?:"[^"]*"|'[^']*'|[^<>"'])*"""
_OPENING = re.compile(
    r"(?P<escaped>\\[\\`<{])|(?P<ticks>`+)|(?P<html><!--)|(?P<mdx>\{\s*/\*)|(?P<liquid>\{%-?\s*comment\s*-?%\})"
    r"|(?P<link>^ {0,3}\[[^\]\n]*\]:[ \t]*(?:#|<>)[ \t]+[(\"'].*$)"
    rf"|<(?P<tag>[a-zA-Z][\w-]*)(?P<attributes>(?:\s{_ATTRIBUTES})?)>",
    re.M,
)
_CLOSING = {
    "html": re.compile(r"--!?>"),
    "mdx": re.compile(r"\*/\s*\}"),
    "liquid": re.compile(r"\{%-?\s*endcomment\s*-?%\}"),
}
_ATTRIBUTE = re.compile(r"""([\w:-]+)(?:\s*=\s*("[^"]*"|'[^']*'|\{\{.*?\}\}|[^\s>]+))?""", re.S)
_INVISIBLE = re.compile(r"""display\s*:\s*["']?none|visibility\s*:\s*["']?hidden""", re.I)
_NEVER_SHOWN = ("script", "style", "template")
_WITHOUT_CONTENT = ("img", "input", "br", "hr", "meta", "link", "source")
# By suffix. The first group is what stays, such as a listing.
_LINE_COMMENTS = {
    ".rst": r"()^\.\.(?![ \t]+(?:[_\[|]|[\w:+.-]+ ?::))(?:[ \t].*)?$(?:\n+[ \t]+.*)*",
    ".adoc": r"(^(-{4,}|\.{4,})\n(?s:.*?)\n\2$)|^/{4,}\n(?s:.*?)\n/{4,}$|^//(?!/).*",
    ".org": r"(?i)(^#\+begin_(?:src|example)(?s:.*?)^#\+end_)|^#\+begin_comment(?s:.*?)^#\+end_comment|^[ \t]*# .*",
}


def is_hidden(attributes: Mapping[str, object]) -> bool:
    """A tab or an answer that is folded away is hidden too, and is what a reader came for."""
    if attributes.get("role") in ("tabpanel", "region") or attributes.get("hidden") in ("until-found", "{false}"):
        return False
    return "hidden" in attributes or bool(_INVISIBLE.search(str(attributes.get("style", ""))))


def without_line_comments(text: str, suffix: str) -> str:
    return re.sub(_LINE_COMMENTS[suffix], lambda match: match[1] or "", text, flags=re.M)


def without_hidden_parts(markdown: str, is_mdx: bool = False) -> str:
    if not any(match.lastgroup not in ("escaped", "ticks") for match in _OPENING.finditer(markdown)):
        return markdown
    code = _CodeBlocks(markdown, is_mdx)
    unclosed: set[str] = set()  # Kinds whose end is not looked for again.
    kept = []
    start = 0
    position = 0
    while opening := _OPENING.search(markdown, position):
        position = opening.end()
        if end := code.end_of_block_at(opening.start()):
            position = end
        elif opening["ticks"]:
            position = _end_of_code_span(markdown, opening)
        elif end := _end_of_hidden_part(markdown, opening, unclosed):
            kept.append(markdown[start : opening.start()])
            start = end
            position = end
    return "".join([*kept, markdown[start:]])


class _CodeBlocks:
    def __init__(self, markdown: str, is_mdx: bool) -> None:
        from markdown_it import MarkdownIt

        # With `html`, a fence within a comment is no code.
        parser = MarkdownIt("commonmark", {"html": True}).disable(["inline", "text_join"])
        lines = markdown.split("\n")
        offsets = [0, *accumulate(len(line) + 1 for line in lines)]
        self._spans: list[tuple[int, int]] = []
        # A fence right under a component's tag, as MDX has them, is code all the same.
        untagged = re.sub(r"(?m)^[ \t]*</?[A-Za-z][^<>\n]*>[ \t]*$", "<!---->", markdown)
        for token in parser.parse(untagged):
            if not token.map or token.type not in ("fence", "code_block"):
                continue
            first, last = token.map
            start = offsets[first]
            end = offsets[min(last, len(lines))]
            if token.type == "fence" or not (is_mdx or _is_nested_text(lines, first)):
                self._spans.append((start, end))
            else:
                fences = re.finditer(r"(?ms)^[ \t]*(`{3,}|~{3,}).*?^[ \t]*\1", markdown[start:end])
                self._spans += [(start + fence.start(), start + fence.end()) for fence in fences]

    def end_of_block_at(self, position: int) -> int | None:
        number = bisect_right(self._spans, position, key=lambda span: span[0])
        if number and position < self._spans[number - 1][1]:
            return self._spans[number - 1][1]
        return None


def _is_nested_text(lines: list[str], first: int) -> bool:
    """What is indented within an element, or under one of MkDocs' notes or tabs, is no code."""
    for number in range(first - 1, -1, -1):
        line = lines[number]
        if line.strip() and not line.startswith(("    ", "\t")):
            return bool(re.match(r"\s*(!!!|\?\?\?|===|<[A-Za-z])", line))
    return False


def _end_of_code_span(markdown: str, opening: re.Match[str]) -> int:
    """Ticks that nothing closes within their paragraph are plain text."""
    closing = re.compile(rf"(?<!`)({opening[0]})(?!`)|\n[ \t]*\n").search(markdown, opening.end())
    return closing.end() if closing and closing[1] else opening.end()


def _end_of_hidden_part(markdown: str, opening: re.Match[str], unclosed: set[str]) -> int | None:
    if opening["link"]:
        return opening.end()
    if opening["tag"]:
        return _end_of_hidden_element(markdown, opening)
    kind = opening.lastgroup or ""
    if kind in _CLOSING and kind not in unclosed:
        if closing := _CLOSING[kind].search(markdown, opening.start() + 2):
            return closing.end()
        unclosed.add(kind)
    # A browser hides all that follows a comment which starts a line and is never closed.
    return len(markdown) if opening["html"] and _starts_a_line(markdown, opening.start()) else None


def _starts_a_line(markdown: str, position: int) -> bool:
    return not markdown[markdown.rfind("\n", 0, position) + 1 : position].strip()


def _end_of_hidden_element(markdown: str, opening: re.Match[str]) -> int | None:
    name = opening["tag"].lower()
    attributes = {key.lower(): value.strip("\"'") for key, value in _ATTRIBUTE.findall(opening["attributes"])}
    if name not in _NEVER_SHOWN and not is_hidden(attributes):
        return None
    if name in _WITHOUT_CONTENT or opening[0].endswith("/>"):
        return opening.end()
    depth = 1
    for tag in re.compile(rf"<(/?){name}(?:\s{_ATTRIBUTES})?>", re.I).finditer(markdown, opening.end()):
        depth += -1 if tag[1] else 1
        if not depth:
            return tag.end()
    return None  # Prose that speaks of a tag.
