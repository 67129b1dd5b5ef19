"""Reads Confluence's XML export and feeds, such as WordPress's export, with a document for each page."""

import re
from collections.abc import Iterator
from xml.etree import ElementTree

from pawlwork.knowledge.ingest.readers.confluence import convert_storage_format
from pawlwork.knowledge.ingest.readers.content import FileRecord, NotAnExport, ParsedContent, UnreadableInput
from pawlwork.knowledge.ingest.readers.record_fields import as_markdown

_KNOWN_ROOT = re.compile(rb"<(hibernate-generic|rss|feed)\b")
_FORBIDDEN_IN_XML = re.compile(rb"[\x01-\x08\x0b\x0c\x0e-\x1f]")  # Confluence writes them all the same.


def read_xml_export(data: bytes) -> Iterator[FileRecord]:
    if not _KNOWN_ROOT.search(data[:5000]):
        raise NotAnExport
    try:
        root = ElementTree.fromstring(_FORBIDDEN_IN_XML.sub(b"", data).lstrip())
    except (ElementTree.ParseError, ValueError, LookupError) as error:
        raise UnreadableInput(f"is not valid XML ({error}). Export it again") from None
    return _confluence_pages(root) if root.tag == "hibernate-generic" else _feed_entries(root)


def _confluence_pages(root: ElementTree.Element) -> Iterator[FileRecord]:
    """Earlier versions are in the export too. A page that not everyone may view counts as unpublished."""

    def value(element: ElementTree.Element, name: str, below: str = "") -> str:
        return element.findtext(f"property[@name='{name}']{below}") or ""

    bodies = {value(body, "content", "/id"): value(body, "body") for body in root.iterfind("*[@class='BodyContent']")}
    permissions = root.iterfind("*[@class='ContentPermissionSet']")
    restricted = {value(item, "owningContent", "/id") for item in permissions if value(item, "type") == "View"}
    pages = {page.findtext("id") or "": page for page in root if page.get("class") in ("Page", "BlogPost")}
    for page_id, page in pages.items():
        if value(page, "originalVersion", "/id") or value(page, "originalVersionId"):
            continue
        lineage = [page_id]
        while (parent := value(pages[lineage[-1]], "parent", "/id")) in pages and parent not in lineage:
            lineage.append(parent)
        is_public = value(page, "contentStatus") in ("", "current") and restricted.isdisjoint(lineage)
        text = convert_storage_format(bodies.get(page_id, ""))
        content = ParsedContent(value(page, "title"), text, {} if is_public else {"published": False})
        yield FileRecord(content.title, page_id, content)


def _feed_entries(root: ElementTree.Element) -> Iterator[FileRecord]:
    for entry in [*root.iterfind(".//{*}item"), *root.iterfind("{*}entry")]:
        title = entry.findtext("{*}title") or ""
        bodies = [entry.find(f"{{*}}{name}") for name in ("encoded", "content", "description", "summary")]
        text = next(filter(None, ("".join(body.itertext()) for body in bodies if body is not None)), "")
        link = entry.find("{*}link")
        metadata: dict[str, object] = {"url": link.get("href") or link.text} if link is not None else {}
        if entry.findtext("{*}status") not in (None, "publish") or entry.findtext("{*}post_password"):
            metadata["published"] = False
        entry_id = entry.findtext("{*}guid") or entry.findtext("{*}id") or ""
        yield FileRecord(title, entry_id[-200:] or None, ParsedContent(title, as_markdown(text), metadata))
