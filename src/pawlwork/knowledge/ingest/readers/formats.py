"""Parses one file's bytes into a title, Markdown and metadata. To support a new kind of file, add it to `READERS`."""

import codecs
import io
import json
import re
import tomllib
import zipfile
from collections.abc import Callable
from contextlib import closing, suppress
from functools import partial
from typing import Any, Literal, NamedTuple

from pawlwork.knowledge.ingest.readers.hidden_text import without_hidden_parts, without_markup_comments
from pawlwork.text import decode, decode_with_lf, one_line

_MAX_UNPACKED_BYTES = 500_000_000
_FRONT_MATTER = re.compile(r"\s*(---|\+\+\+)[ \t]*\n(.{0,50000}?\n)??(?:\1|\.\.\.)[ \t]*(?:\n|\Z)", re.S)
_LEADING_HEADING = re.compile(r"\s*(?:# +([^\n]+)|([^\n]+)\n={3,}\s)", re.S)
_META_CHARSET = re.compile(rb"""<meta[^>]{1,100}charset=["']?([\w-]+)""", re.I)
_CONTROL_CHARACTER = re.compile(r"[\x00-\x08\x0e-\x1a\x1c-\x1f\ufffd]")
_PDF_SOFT_HYPHEN = re.compile("[\x02\ufffe](?:\r\n)?")
_CODE_SUFFIXES = """.py .pyi .js .jsx .mjs .cjs .ts .tsx .go .rs .java .kt .scala .c .h .cc .cpp .hpp .cs .swift .rb
    .php .lua .sh .bash .sql .proto .graphql .tf .vue .svelte .css .yaml .yml .toml"""


class UnreadableInput(Exception):
    """One input cannot be indexed. The message completes a sentence that starts with the input's name."""


class ParsedContent(NamedTuple):
    """A record's fingerprint is a digest of these fields, so a new field makes every record count as changed."""

    title: str
    text: str
    metadata: dict[str, Any]
    format: Literal["markdown", "code"] = "markdown"


def parse_file(data: bytes, suffix: str, url: str = "") -> ParsedContent:
    """A file with an unknown suffix is read as plain text. Relative links are resolved against `url`."""
    reader = READERS.get(suffix, _read_plain_text)
    return reader(data, url)


def decode_text(data: bytes) -> str:
    text = decode_with_lf(data)
    if text is None or _has_many_control_characters(text[:10_000]):
        raise UnreadableInput("is not text, or is damaged")
    return text


def _has_many_control_characters(sample: str) -> bool:
    return len(_CONTROL_CHARACTER.findall(sample)) * 50 > max(len(sample), 50)


def _read_plain_text(data: bytes, url: str = "") -> ParsedContent:
    return ParsedContent("", decode_text(data), {})


def _read_markup(suffix: str, data: bytes, url: str = "") -> ParsedContent:
    return ParsedContent("", without_markup_comments(decode_text(data), suffix), {})


def _read_code(data: bytes, url: str = "") -> ParsedContent:
    return ParsedContent("", decode_text(data), {}, "code")


# Markdown


def read_markdown(data: bytes, url: str = "", is_mdx: bool = False) -> ParsedContent:
    front_matter, body = split_front_matter(decode_text(data))
    metadata = front_matter or {}
    body = without_hidden_parts(body, is_mdx)
    title = metadata.pop("title", "") or _leading_heading(body)
    return ParsedContent(str(title), body, metadata)


def split_front_matter(text: str) -> tuple[dict[str, Any] | None, str]:
    """Return the front matter and the rest of the text. Front matter that is not valid stays part of the text."""
    match = _FRONT_MATTER.match(text)
    if match:
        metadata = _parse_front_matter(delimiter=match[1], text=match[2] or "")
        if metadata is None:
            return None, text
        return metadata, text[match.end() :]
    if re.match(r'\{\s*"', text):  # Hugo also accepts JSON.
        with suppress(ValueError, RecursionError):
            metadata, end = json.JSONDecoder().raw_decode(text)
            if text[end:].strip():
                return metadata, text[end:]
    return None, text


def _parse_front_matter(delimiter: str, text: str) -> dict[str, Any] | None:
    import yaml

    with suppress(yaml.YAMLError, ValueError, TypeError, RecursionError):
        values = tomllib.loads(text) if delimiter == "+++" else _parse_yaml(text)
        if isinstance(values, dict):
            return dict(json.loads(json.dumps(values, default=str)))  # Dates and the like become strings.
    return None


def _parse_yaml(text: str) -> object:
    import yaml

    if any(isinstance(event, yaml.AliasEvent) for event in yaml.parse(text)):
        return None  # Aliases can make a few lines expand to gigabytes.
    if not text.strip():
        return {}

    class Loader(yaml.SafeLoader):
        pass

    for kind in ("bool", "int", "float", "timestamp"):
        Loader.add_constructor(f"tag:yaml.org,2002:{kind}", lambda _, node: _scalar_as_written(node.value))
    return yaml.load(text, Loader)


def _scalar_as_written(scalar: str) -> object:
    """Convert a scalar only if that loses nothing, since a filter names a value as the file writes it.

    YAML would turn `2.10` into 2.1, `01234` into 668 and `no` into false.
    """
    with suppress(ValueError):
        value = json.loads(scalar.lower())
        if json.dumps(value) == scalar.lower():
            return value
    return scalar


def _leading_heading(markdown: str) -> str:
    match = _LEADING_HEADING.match(markdown[:5000])
    if not match:
        return ""
    heading = (match[1] or match[2]).strip()
    return re.sub(r" #+$", "", heading).strip()


# HTML, Word and PDF


def read_html(data: bytes, url: str = "") -> ParsedContent:
    declared = _META_CHARSET.search(data[:4000])
    if declared:
        data = recode_to_utf8(data, declared[1].decode())
    return _convert_html(decode_text(data), url)


def recode_to_utf8(data: bytes, declared_charset: str) -> bytes:
    """Bytes that are already Unicode stay as they are, because files get converted while their labels do not."""
    decoded = decode(data)
    if decoded and decoded.encoding.startswith("utf"):
        return data
    with suppress(LookupError, ValueError):
        # Browsers read Latin-1 as Windows-1252, so pages with that code page's quotes are often labelled Latin-1.
        is_latin_1 = codecs.lookup(declared_charset).name == "iso8859-1"
        return data.decode("cp1252" if is_latin_1 else declared_charset).encode()
    return data


def _convert_html(html: str, url: str) -> ParsedContent:
    from bs4 import ParserRejectedMarkup

    from pawlwork.knowledge.ingest.readers.html_page import convert_page

    try:
        page = convert_page(html, url)
    except (ParserRejectedMarkup, ValueError) as error:
        cause = one_line(str(error).rpartition("\n")[2], 80)
        raise UnreadableInput(f"has markup that cannot be read ({cause}). Correct it, or exclude it") from None
    return ParsedContent(page.title, page.markdown, page.metadata)


def _read_docx(data: bytes, url: str = "") -> ParsedContent:
    import mammoth

    try:
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            unpacked_bytes = sum(member.file_size for member in archive.infolist())
        if unpacked_bytes > _MAX_UNPACKED_BYTES:
            raise ValueError(f"it unpacks to over {_MAX_UNPACKED_BYTES // 10**6} MB")
        style_map = "p[style-name='Title'] => h1:fresh"
        html = mammoth.convert_to_html(io.BytesIO(data), style_map=style_map, convert_image=lambda image: []).value
    except Exception as error:  # noqa: BLE001 - a damaged archive fails in a dozen ways.
        raise UnreadableInput(f"is not a readable Word document ({one_line(str(error), 80)})") from None
    return _convert_html(html, url)


def _read_pdf(data: bytes, url: str = "") -> ParsedContent:
    """Bookmarks become headings. They are all that a PDF says about its structure."""
    import pypdfium2

    try:
        with closing(pypdfium2.PdfDocument(data)) as pdf:
            heading_levels = {_single_spaced(bookmark.get_title()): bookmark.level + 1 for bookmark in pdf.get_toc()}
            pages = [page.get_textpage().get_text_bounded() for page in pdf]
            title = pdf.get_metadata_value("Title")
    except pypdfium2.PdfiumError as error:
        raise UnreadableInput(f"is damaged, or needs a password ({one_line(str(error), 80)})") from None

    lines = []
    for raw_line in _PDF_SOFT_HYPHEN.sub("", "\n\n".join(pages)).splitlines():
        line = _single_spaced(raw_line)
        if line and line in heading_levels:
            line = f"\n{'#' * min(heading_levels[line], 6)} {line}\n"
        lines.append(line)
    if not any(lines):
        raise UnreadableInput("holds no text. If it is a scan, put it through OCR first")
    return ParsedContent(title, "\n".join(lines), {})


def _single_spaced(text: str) -> str:
    return " ".join(text.split())


FileReader = Callable[[bytes, str], ParsedContent]  # It gets the file's bytes and its URL, if it has one.
READERS: dict[str, FileReader] = {
    ".md": read_markdown,
    ".markdown": read_markdown,
    ".mdx": partial(read_markdown, is_mdx=True),
    ".txt": _read_plain_text,
    ".text": _read_plain_text,
    ".rst": partial(_read_markup, ".rst"),
    ".adoc": partial(_read_markup, ".adoc"),
    ".org": partial(_read_markup, ".org"),
    ".html": read_html,
    ".htm": read_html,
    ".xhtml": read_html,
    ".docx": _read_docx,
    ".pdf": _read_pdf,
    **dict.fromkeys(_CODE_SUFFIXES.split(), _read_code),
}
