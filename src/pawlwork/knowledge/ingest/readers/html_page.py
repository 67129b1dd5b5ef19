"""Converts an HTML page to Markdown, without the menus, scripts and other parts that surround its content."""

import re
import warnings
from contextlib import suppress
from typing import Any, NamedTuple
from urllib.parse import urljoin

from bs4 import BeautifulSoup, ProcessingInstruction, Tag
from markdownify import MarkdownConverter

from pawlwork.knowledge.ingest.readers.hidden_text import is_hidden

_BOILERPLATE = (
    "title, script, style, noscript, template, svg, iframe, nav, [role=navigation], a.headerlink, a.hash-link"
)
_MARKDOWN_OPTIONS: dict[str, Any] = {
    "heading_style": "atx",
    "strip": ["img"],
    "escape_asterisks": False,
    "escape_underscores": False,
    "table_infer_header": True,
    "sup_symbol": "^",  # Otherwise 2 to the 10th power would read as 210.
}


class _ImpliedEnd(NamedTuple):
    closes: tuple[str, ...]  # The open elements that a start tag closes.
    stops_at: tuple[str, ...]  # It closes nothing outside the nearest of these.


_BLOCK_TAGS = "p div section article aside header footer nav main h1 h2 h3 h4 h5 h6 ul ol dl pre blockquote table hr"
_ROW_GROUP_TAGS = ("thead", "tbody", "tfoot")
_IMPLIED_ENDS = {
    **dict.fromkeys(_BLOCK_TAGS.split(), _ImpliedEnd(("p",), ("table", "button", "object", "template"))),
    "li": _ImpliedEnd(("li",), ("ul", "ol", "menu", "table")),
    **dict.fromkeys(("dt", "dd"), _ImpliedEnd(("dt", "dd"), ("dl", "table"))),
    **dict.fromkeys(("td", "th"), _ImpliedEnd(("td", "th"), ("table",))),
    "tr": _ImpliedEnd(("tr", "caption", "colgroup"), ("table",)),
    **dict.fromkeys(_ROW_GROUP_TAGS, _ImpliedEnd((*_ROW_GROUP_TAGS, "tr", "caption", "colgroup"), ("table",))),
}


class ConvertedPage(NamedTuple):
    title: str
    markdown: str
    metadata: dict[str, str]


class _HtmlDocument(BeautifulSoup):
    """HTML allows many end tags to be left out. Python's parser would nest everything that follows such an element."""

    def handle_starttag(self, name: str, *arguments: Any, **options: Any) -> Tag | None:
        implied_end = _IMPLIED_ENDS.get(name)
        if implied_end:
            for open_tag in self.tagStack[::-1]:
                if open_tag.name in implied_end.stops_at:
                    break
                if open_tag.name in implied_end.closes:
                    self.handle_endtag(open_tag.name)
        return super().handle_starttag(name, *arguments, **options)


def convert_page(html: str, url: str) -> ConvertedPage:
    with warnings.catch_warnings(action="ignore", category=UserWarning):  # The parser's warnings are for programmers.
        document = _HtmlDocument(html, "html.parser")
    metadata = _read_metadata(document)
    title_tag = document.select_one("title:not(svg title)")
    window_title = title_tag.get_text() if title_tag else ""

    _remove_boilerplate(document)
    content = _main_content(document)
    for table in content.select("table"):
        if _is_layout_table(table):
            _unwrap_table(table)
    for link in content.select("a[href]"):
        with suppress(ValueError):
            link["href"] = urljoin(url, str(link["href"]))

    heading = content.select_one("article h1") or content.find("h1")  # A page's first h1 may be the site's name.
    heading_text = heading.get_text().strip() if heading else ""
    markdown = MarkdownConverter(**_MARKDOWN_OPTIONS).convert_soup(content)
    return ConvertedPage(heading_text or window_title, re.sub(r"\n{3,}", "\n\n", markdown).strip(), metadata)


def _read_metadata(document: Tag) -> dict[str, str]:
    metadata = {}
    canonical_link = document.select_one("link[rel=canonical][href]")
    if canonical_link:
        metadata["url"] = str(canonical_link["href"])
    description = document.select_one("meta[name=description][content]")
    if description:
        metadata["summary"] = str(description["content"])
    return metadata


def _remove_boilerplate(document: Tag) -> None:
    instructions = [node for node in document if isinstance(node, ProcessingInstruction)]
    for node in (*document.select(_BOILERPLATE), *instructions):
        node.extract()
    for element in document.select("[hidden], [style]"):
        # A page that is hidden as a whole is shown by a script.
        if element.name not in ("html", "body") and is_hidden(element.attrs):
            element.extract()


def _main_content(document: Tag) -> Tag:
    """Return the first main element that has text, or else the whole page without its header and footer."""
    for main in document.select("main, [role=main]"):
        if main.get_text().strip():
            return main
    for element in document.select("body > header, footer"):
        element.extract()
    return document


def _is_layout_table(table: Tag) -> bool:
    is_a_frame = len(table.find_all("tr")) == 1 and table.select_one("pre, h1, h2, h3") is not None
    return is_a_frame or table.find("table") is not None or table.get("role") == "presentation"


def _unwrap_table(table: Tag) -> None:
    """Markdown puts each cell on one line, which would flatten the headings and code inside a layout table."""
    for part in table.select("thead, tbody, tfoot, tr, td, th"):
        if part.find_parent("table") is table:
            part.name = "div"
    table.name = "div"
