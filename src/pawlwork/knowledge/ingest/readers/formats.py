"""Names the reader for each kind of file. A reader gives one document, or one for each of the file's records."""

import re
from collections.abc import Callable, Iterator
from functools import partial

from pawlwork.knowledge.ingest.readers.content import FileRecord, ParsedContent, decode_text
from pawlwork.knowledge.ingest.readers.csv_records import read_table
from pawlwork.knowledge.ingest.readers.hidden_text import without_markup_comments
from pawlwork.knowledge.ingest.readers.html_page import read_html
from pawlwork.knowledge.ingest.readers.json_records import read_json_export, read_json_lines
from pawlwork.knowledge.ingest.readers.mail import read_mail, read_mailbox, read_outlook_mail
from pawlwork.knowledge.ingest.readers.markdown import leading_heading, read_markdown
from pawlwork.knowledge.ingest.readers.notebook import read_notebook
from pawlwork.knowledge.ingest.readers.office import read_office
from pawlwork.knowledge.ingest.readers.pdf import read_pdf
from pawlwork.knowledge.ingest.readers.rst import read_rst
from pawlwork.knowledge.ingest.readers.xml_records import read_xml_export

FileReader = Callable[[bytes, str], ParsedContent]  # It gets the file's bytes and its URL, if it has one.
RecordReader = Callable[[bytes], Iterator[FileRecord]]

JSON_LINES_SUFFIXES = (".jsonl", ".ndjson")
OFFICE_SUFFIXES = ".docx .docm .doc .odt .rtf .pptx .pptm .ppsx .ppt .odp .xlsx .xlsm .xlsb .xls .ods .epub"
_CODE_SUFFIXES = """.py .pyi .js .jsx .mjs .cjs .ts .tsx .go .rs .java .kt .scala .c .h .cc .cpp .hpp .cs .swift .rb
    .php .lua .sh .bash .sql .proto .graphql .tf .vue .svelte .css .yaml .yml .toml"""
_ASCIIDOC_LISTING_OR_HEADING = re.compile(r"(?ms)^(-{4,}|\.{4,})\n(?P<code>.*?)\n\1$|^(?P<level>={1,6})(?= \S)")


def parse_file(data: bytes, suffix: str, url: str = "") -> ParsedContent:
    """A file with an unknown suffix is read as plain text. Relative links are resolved against `url`."""
    reader = READERS.get(suffix, _read_plain_text)
    return reader(data, url)


def has_reader(suffix: str) -> bool:
    return suffix in READERS or suffix in RECORD_READERS


def _read_plain_text(data: bytes, url: str = "") -> ParsedContent:
    return ParsedContent("", decode_text(data), {})


def _read_code(data: bytes, url: str = "") -> ParsedContent:
    return ParsedContent("", decode_text(data), {}, "code")


def _read_org(data: bytes, url: str = "") -> ParsedContent:
    return ParsedContent("", without_markup_comments(decode_text(data), ".org"), {})


def _read_asciidoc(data: bytes, url: str = "") -> ParsedContent:
    def as_markdown(match: re.Match[str]) -> str:
        return "#" * len(match["level"]) if match["level"] else f"```\n{match['code']}\n```"

    text = _ASCIIDOC_LISTING_OR_HEADING.sub(as_markdown, without_markup_comments(decode_text(data), ".adoc"))
    return ParsedContent(leading_heading(text), text, {})


READERS: dict[str, FileReader] = {
    ".md": read_markdown,
    ".markdown": read_markdown,
    ".mdx": partial(read_markdown, is_mdx=True),
    **dict.fromkeys([".txt", ".text", ".tex", ".vtt"], _read_plain_text),
    **dict.fromkeys([".adoc", ".asciidoc"], _read_asciidoc),
    ".org": _read_org,
    ".rst": read_rst,
    **dict.fromkeys([".html", ".htm", ".xhtml"], read_html),
    ".pdf": read_pdf,
    **{suffix: partial(read_office, suffix=suffix) for suffix in OFFICE_SUFFIXES.split()},
    ".ipynb": read_notebook,
    ".eml": read_mail,
    ".msg": read_outlook_mail,
    **dict.fromkeys(_CODE_SUFFIXES.split(), _read_code),
}
RECORD_READERS: dict[str, RecordReader] = {
    **dict.fromkeys(JSON_LINES_SUFFIXES, read_json_lines),
    **dict.fromkeys([".csv", ".tsv"], read_table),
    ".json": read_json_export,
    ".xml": read_xml_export,
    ".mbox": read_mailbox,
}
