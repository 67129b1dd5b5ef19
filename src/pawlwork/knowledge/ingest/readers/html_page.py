"""Turns HTML into Markdown, without what surrounds a page's own words."""

import re
import warnings
from contextlib import suppress
from typing import Any
from urllib.parse import urljoin

from bs4 import BeautifulSoup, ProcessingInstruction, Tag
from markdownify import MarkdownConverter

from pawlwork.knowledge.ingest.readers.hidden_text import is_hidden

_FURNITURE = "title, script, style, noscript, template, svg, iframe, nav, [role=navigation], a.headerlink, a.hash-link"
_FACTS = {"url": ("link[rel=canonical]", "href"), "summary": ("meta[name=description]", "content")}
_BLOCKS = "p div section article aside header footer nav main h1 h2 h3 h4 h5 h6 ul ol dl pre blockquote table hr"
# The open tags that a start tag ends, and those beyond which it ends none.
_IMPLIED_ENDS = {
    **dict.fromkeys(_BLOCKS.split(), (("p",), ("table", "button", "object", "template"))),
    "li": (("li",), ("ul", "ol", "menu", "table")),
    **dict.fromkeys(("dt", "dd"), (("dt", "dd"), ("dl", "table"))),
    **dict.fromkeys(("td", "th"), (("td", "th"), ("table",))),
    "tr": (("tr", "caption", "colgroup"), ("table",)),
    **dict.fromkeys(
        ("thead", "tbody", "tfoot"), (("thead", "tbody", "tfoot", "tr", "caption", "colgroup"), ("table",))
    ),
}
_OPTIONS: dict[str, Any] = {
    "heading_style": "atx",
    "strip": ["img"],
    "escape_asterisks": False,
    "escape_underscores": False,
    "table_infer_header": True,
    "sup_symbol": "^",  # Else 2 to the 10th reads as 210.
}


class _Page(BeautifulSoup):
    """HTML lets many end tags be left out, and Python's parser would nest all that follows."""

    def handle_starttag(self, name: str, *arguments: Any, **options: Any) -> Tag | None:
        if name in _IMPLIED_ENDS:
            ended, bounds = _IMPLIED_ENDS[name]
            for tag in self.tagStack[::-1]:
                if tag.name in bounds:
                    break
                if tag.name in ended:
                    self.handle_endtag(tag.name)
        return super().handle_starttag(name, *arguments, **options)


def _undo_layout(table: Tag) -> None:
    """Markdown has a cell on one line, so a table that lays out a page would flatten its headings and code."""
    frames = len(table.find_all("tr")) == 1 and table.select_one("pre, h1, h2, h3")
    if frames or table.find("table") or table.get("role") == "presentation":
        for each in table.select("thead, tbody, tfoot, tr, td, th"):
            if each.find_parent("table") is table:
                each.name = "div"
        table.name = "div"


def from_html(html: str, url: str) -> tuple[str, str, dict[str, str]]:
    """Its title, text and metadata."""
    with warnings.catch_warnings(action="ignore", category=UserWarning):  # Its advice is for programmers.
        page = _Page(html, "html.parser")
    metadata = {key: str(tag[name]) for key, (at, name) in _FACTS.items() if (tag := page.select_one(f"{at}[{name}]"))}
    named = title.get_text() if (title := page.select_one("title:not(svg title)")) else ""
    for each in [*page.select(_FURNITURE), *(each for each in page if isinstance(each, ProcessingInstruction))]:
        each.extract()
    for element in page.select("[hidden], [style]"):
        if element.name not in ("html", "body") and is_hidden(element.attrs):  # A script shows a whole page.
            element.extract()
    main = next((each for each in page.select("main, [role=main]") if each.get_text().strip()), page)
    for each in page.select("body > header, footer") if main is page else []:
        each.extract()
    for table in main.select("table"):
        _undo_layout(table)
    for link in main.select("a[href]"):
        with suppress(ValueError):
            link["href"] = urljoin(url, str(link["href"]))
    heading = main.select_one("article h1") or main.find("h1")  # The first of a page may be the site's name.
    text = re.sub(r"\n{3,}", "\n\n", MarkdownConverter(**_OPTIONS).convert_soup(main)).strip()
    return (heading and heading.get_text().strip()) or named, text, metadata
