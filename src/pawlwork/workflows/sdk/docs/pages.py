"""Parses a Markdown page into its code blocks and its sections on parameters and errors."""

import re
from itertools import pairwise
from typing import NamedTuple

from markdown_it import MarkdownIt
from markdown_it.token import Token

_PARAMETERS_TITLE = re.compile("param|argument|option|field|参数", re.I)
_EXPLICIT_PARAMETERS_TITLE = re.compile("param|参数", re.I)
_ERRORS_TITLE = re.compile("error|raise|throw|exception|错误", re.I)
_OUTPUT_TITLE = re.compile("respons|repl(y|ies)|return|result|output|example|返回|响应|示例", re.I)


class CodeBlock(NamedTuple):
    language: str
    line: int  # The number of its first line of code.
    code: str


class PageLine(NamedTuple):
    number: int
    text: str


class _Heading(NamedTuple):
    start: int  # The index of its line.
    tag: str  # From h1 to h6.
    title: str


class DocPage:
    def __init__(self, path: str, text: str) -> None:
        self.path = path
        self.code_blocks: list[CodeBlock] = []
        self.sections: dict[str, list[PageLine]] = {"parameters": [], "errors": []}  # Without their code blocks.
        self.heading_lines: dict[str, int] = {}  # Where each section first starts.

        tokens = MarkdownIt("commonmark").parse(text)
        code_indexes: set[int] = set()
        for token in tokens:
            if token.type == "fence" and token.map:
                start, end = token.map
                language = re.split(r"[\s,{]", token.info)[0].lower()
                self.code_blocks.append(CodeBlock(language, start + 2, token.content))
                code_indexes.update(range(start, end))
        headings = _find_headings(tokens)[1:]  # The first is the page's title.
        self._read_sections(headings, text.split("\n"), code_indexes)

    def _read_sections(self, headings: list[_Heading], lines: list[str], code_indexes: set[int]) -> None:
        """A section continues under its subheadings, such as "Required" or "404"."""
        open_sections: dict[str, list[str]] = {}  # By the tag of each enclosing heading, outermost first.
        end_of_page = _Heading(len(lines), "", "")
        for heading, next_heading in pairwise([*headings, end_of_page]):
            open_sections = {tag: names for tag, names in open_sections.items() if tag < heading.tag}
            names = _sections_titled(heading.title)
            if not names and open_sections and not _OUTPUT_TITLE.search(heading.title):
                names = open_sections[max(open_sections)]
            open_sections[heading.tag] = names
            for name in names:
                self.heading_lines.setdefault(name, heading.start + 1)
                for index in range(heading.start, next_heading.start):
                    if index not in code_indexes:
                        self.sections[name].append(PageLine(index + 1, lines[index]))


def _find_headings(tokens: list[Token]) -> list[_Heading]:
    headings = []
    for token, following in pairwise(tokens):
        if token.type == "heading_open" and token.map:
            headings.append(_Heading(token.map[0], token.tag, following.content))
    return headings


def _sections_titled(title: str) -> list[str]:
    """The fields of a response or of an error are not parameters."""
    is_about_errors = bool(_ERRORS_TITLE.search(title))
    is_about_output = is_about_errors or bool(_OUTPUT_TITLE.search(title))
    parameters_title = _EXPLICIT_PARAMETERS_TITLE if is_about_output else _PARAMETERS_TITLE
    names = []
    if parameters_title.search(title):
        names.append("parameters")
    if is_about_errors:
        names.append("errors")
    return names
