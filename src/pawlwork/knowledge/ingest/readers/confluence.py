"""Converts Confluence's storage format, which is HTML with macros."""

import html
import re

from pawlwork.knowledge.ingest.readers.html_page import convert_fragment, parse_html

_CDATA = re.compile(r"(?s)<!\[CDATA\[(.*?)\]\] ?>")
_HTML_NAMES = {"ac:plain-text-body": "pre", "ac:rich-text-body": "div", "ac:task-list": "ul", "ac:task": "li"}
_SETTINGS = ("ac:task-id", "ac:task-uuid", "ac:placeholder", "ac:adf-attribute", "ac:adf-fallback")
_EMOTICONS = {"tick": "✓", "cross": "✗"}


def convert_storage_format(storage: str) -> str:
    document = parse_html(_CDATA.sub(lambda match: html.escape(match[1]), storage))
    for element in document.find_all(re.compile("^(ac:|time$)")):
        name = str(element.get("ac:name"))
        if element.name in _SETTINGS or (element.name == "ac:parameter" and name != "title"):
            element.extract()
        elif element.name == "ac:emoticon":
            element.string = _EMOTICONS.get(name, "")
        elif element.name == "time" and not element.get_text():
            element.string = str(element.get("datetime", ""))
        elif element.name == "ac:link" and not element.get_text() and (page := element.find("ri:page")):
            element.string = str(page.get("ri:content-title", ""))
        elif element.name == "ac:task-status":
            element.string = "[x] " if element.get_text() == "complete" else "[ ] "
        element.name = _HTML_NAMES.get(element.name, element.name)
    return convert_fragment(str(document))
