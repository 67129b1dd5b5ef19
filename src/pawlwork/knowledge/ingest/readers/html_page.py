"""Converts an HTML page to Markdown, without the menus, scripts and other parts that surround its content."""

import re
import warnings
from contextlib import suppress
from typing import Any, NamedTuple
from urllib.parse import urljoin

from bs4 import BeautifulSoup, ParserRejectedMarkup, ProcessingInstruction, Tag
from markdownify import MarkdownConverter

from pawlwork.knowledge.documents import MAX_DOCUMENT_CHARACTERS
from pawlwork.knowledge.ingest.readers.content import ParsedContent, UnreadableInput, decode_text
from pawlwork.knowledge.ingest.readers.hidden_text import is_hidden
from pawlwork.knowledge.ingest.readers.html_tables import convert_table, spell_out_icons, unwrap_layout_tables
from pawlwork.text import one_line

_BOILERPLATE = """title, script, style, noscript, template, svg, iframe, nav, [role=navigation], [role=search],
    a.headerlink, a.hash-link, a.header-anchor, .navheader, .navfooter, td.linenos, span.linenos"""
_SITE_FRAME = "body > header, footer, [role=banner], [role=contentinfo], #footer, #breadcrumb-section, .page-metadata"
# It tells in a second what converting would take a minute to find.
_NOT_TEXT = re.compile(r"(?is)<(script|style|svg)\b.*?(?:</\1>|\Z)|<[^<>]*>|(?<=\s)\s+")
_HEADING_TAG = re.compile("^h[1-6]$")
_FILE_NAME = re.compile(r"\S+\.(?:png|jpe?g|gif|svg|webp)", re.I)  # Generators put that where there is no description.
_MARKDOWN_OPTIONS: dict[str, Any] = {
    "heading_style": "atx",
    "escape_asterisks": False,
    "escape_underscores": False,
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


class _Converter(MarkdownConverter):
    def __init__(self) -> None:
        super().__init__(**_MARKDOWN_OPTIONS)
        self._cell_texts: dict[int, str] = {}

    def convert_hN(self, level: int, element: Tag, text: str, parent_tags: set[str]) -> str:
        """The anchor is written as Markdown's dialects write it."""
        anchor = _anchor_of(element)
        if anchor and text.strip() and "_inline" not in parent_tags:
            text = f"{text.strip()} {{#{anchor}}}"
        return str(super().convert_hN(level, element, text, parent_tags))  # type: ignore[misc]

    def convert_img(self, element: Tag, text: str, parent_tags: set[str]) -> str:
        description = str(element.get("alt") or "").strip()
        return "" if _FILE_NAME.fullmatch(description) or not description else f" {description} "

    def convert_td(self, element: Tag, text: str, parent_tags: set[str]) -> str:
        self._cell_texts[id(element)] = text.strip()
        return f" {text} "

    convert_th = convert_td

    def convert_tr(self, element: Tag, text: str, parent_tags: set[str]) -> str:
        return f"{text}\n"

    def convert_table(self, element: Tag, text: str, parent_tags: set[str]) -> str:
        return f"\n\n{convert_table(element, self._cell_texts) or text}\n\n"


def read_html(data: bytes, url: str = "") -> ParsedContent:
    return convert_page(decode_text(data), url)


def convert_fragment(html: str) -> str:
    return convert_page(html, "").text


def parse_html(html: str) -> BeautifulSoup:
    try:
        with warnings.catch_warnings(action="ignore", category=UserWarning):  # Its warnings are for programmers.
            return _HtmlDocument(html, "html.parser")
    except ParserRejectedMarkup as error:
        raise _bad_markup(error) from None


def convert_page(html: str, url: str) -> ParsedContent:
    if len(html) > MAX_DOCUMENT_CHARACTERS and len(_NOT_TEXT.sub("", html)) > MAX_DOCUMENT_CHARACTERS:
        raise UnreadableInput(f"has over {MAX_DOCUMENT_CHARACTERS:,} characters of text. Split it")
    document = parse_html(html)
    metadata = _read_metadata(document)
    title_tag = document.select_one("title:not(svg title)")
    window_title = title_tag.get_text() if title_tag else ""

    spell_out_icons(document)
    _remove_boilerplate(document)
    content = _main_content(document)
    unwrap_layout_tables(content)
    for link in content.select("a[href]"):
        with suppress(ValueError):
            link["href"] = urljoin(url, str(link["href"]))
        if link.find_parent(_HEADING_TAG):
            link.name = "span"

    heading = content.select_one("article h1") or content.find("h1")  # A page's first h1 may be the site's name.
    heading_text = heading.get_text().strip() if heading else ""
    try:
        markdown = _Converter().convert_soup(content)
    except ValueError as error:
        raise _bad_markup(error) from None
    return ParsedContent(heading_text or window_title, re.sub(r"\n{3,}", "\n\n", markdown).strip(), metadata)


def _bad_markup(error: Exception) -> UnreadableInput:
    cause = one_line(str(error).rpartition("\n")[2], 80)
    return UnreadableInput(f"has markup that cannot be read ({cause}). Correct it, or exclude it")


def _anchor_of(heading: Tag) -> str:
    """It is on the heading, inside it, or on the section that the heading opens."""
    candidates = [heading, *heading.select("a[id], a[name]")]
    section = heading.parent
    if (
        section
        and section.find(_HEADING_TAG) is heading
        and "section" in (section.name, *section.get_attribute_list("class"))
    ):
        candidates.append(section)
    anchors = (str(candidate.get("id") or candidate.get("name") or "") for candidate in candidates)
    return next((anchor for anchor in anchors if re.fullmatch(r"[^\s{}]{1,200}", anchor)), "")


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
    for element in document.select(_SITE_FRAME):
        element.extract()
    return document
