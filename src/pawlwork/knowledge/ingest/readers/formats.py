"""Reads one file's bytes into a title, Markdown and metadata, by the kind of file."""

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

from pawlwork.knowledge.ingest.readers.hidden_text import without_hidden_parts, without_line_comments
from pawlwork.text import decode, decode_with_lf, one_line

_MOST_UNPACKED_BYTES = 500_000_000
_FRONT_MATTER = re.compile(r"\s*(---|\+\+\+)[ \t]*\n(.{0,50000}?\n)??(?:\1|\.\.\.)[ \t]*(?:\n|\Z)", re.S)
_TITLE = re.compile(r"\s*(?:# +([^\n]+)|([^\n]+)\n={3,}\s)", re.S)
_CHARSET = re.compile(rb"""<meta[^>]{1,100}charset=["']?([\w-]+)""", re.I)
_CONTROLS = re.compile(r"[\x00-\x08\x0e-\x1a\x1c-\x1f\ufffd]")
_CODE = """.py .pyi .js .jsx .mjs .cjs .ts .tsx .go .rs .java .kt .scala .c .h .cc .cpp .hpp .cs .swift .rb .php .lua
    .sh .bash .sql .proto .graphql .tf .vue .svelte .css .yaml .yml .toml"""


class UnreadableInput(Exception):
    """This one input cannot be indexed. The message goes on from its name."""


class ParsedContent(NamedTuple):
    title: str
    text: str
    metadata: dict[str, Any]
    format: Literal["markdown", "code"] = "markdown"


def text_in(data: bytes) -> str:
    text = decode_with_lf(data)
    if text is None or len(_CONTROLS.findall(sample := text[:10_000])) * 50 > max(len(sample), 50):
        raise UnreadableInput("is not text, or is damaged")
    return text


def read_markdown(data: bytes, url: str = "", is_mdx: bool = False) -> ParsedContent:
    metadata, text = front_matter_of(text_in(data))
    metadata = metadata or {}
    text = without_hidden_parts(text, is_mdx)
    return ParsedContent(str(metadata.pop("title", "") or _first_heading(text)), text, metadata)


def front_matter_of(text: str) -> tuple[dict[str, Any] | None, str]:
    """With the rest of the text."""
    if front := _FRONT_MATTER.match(text):
        metadata = _front_matter(front[1], front[2] or "")
        return metadata, text if metadata is None else text[front.end() :]
    if re.match(r'\{\s*"', text):  # Hugo also takes JSON.
        with suppress(ValueError, RecursionError):
            metadata, end = json.JSONDecoder().raw_decode(text)
            if text[end:].strip():
                return metadata, text[end:]
    return None, text


def _first_heading(markdown: str) -> str:
    match = _TITLE.match(markdown[:5000])
    return re.sub(r" #+$", "", (match[1] or match[2]).strip()).strip() if match else ""


def _front_matter(mark: str, text: str) -> dict[str, Any] | None:
    """None if it is none after all, and so stays part of the text."""
    import yaml

    class Loader(yaml.SafeLoader):
        pass

    for kind in ("bool", "int", "float", "timestamp"):
        Loader.add_constructor(f"tag:yaml.org,2002:{kind}", lambda _, node: _as_written(node.value))
    with suppress(yaml.YAMLError, ValueError, TypeError, RecursionError):
        # An alias can make a few lines stand for gigabytes.
        if mark == "+++" or not any(isinstance(event, yaml.AliasEvent) for event in yaml.parse(text)):
            values = tomllib.loads(text) if mark == "+++" or not text.strip() else yaml.load(text, Loader)
            return dict(json.loads(json.dumps(values, default=str))) if isinstance(values, dict) else None
    return None


def _as_written(scalar: str) -> object:
    """A filter names a value as the file has it. YAML would make 2.1 of `2.10`, 668 of `01234` and false of `no`."""
    with suppress(ValueError):
        if json.dumps(value := json.loads(scalar.lower())) == scalar.lower():
            return value
    return scalar


def read_text(data: bytes, url: str = "") -> ParsedContent:
    return ParsedContent("", text_in(data), {})


def _read_markup(suffix: str, data: bytes, url: str = "") -> ParsedContent:
    return ParsedContent("", without_line_comments(text_in(data), suffix), {})


def read_code(data: bytes, url: str = "") -> ParsedContent:
    return ParsedContent("", text_in(data), {}, "code")


def as_declared(data: bytes, charset: str) -> bytes:
    """In UTF-8. A label counts only if the bytes are not that already, since files are converted and labels are not."""
    if not ((decoded := decode(data)) and decoded.encoding.startswith("utf")):
        with suppress(LookupError, ValueError):
            # Browsers take Latin-1 for Windows' code page, and so pages with its quotes are labelled that way.
            return data.decode("cp1252" if codecs.lookup(charset).name == "iso8859-1" else charset).encode()
    return data


def read_html(data: bytes, url: str = "") -> ParsedContent:
    declared = _CHARSET.search(data[:4000])
    return _from_html(text_in(as_declared(data, declared[1].decode()) if declared else data), url)


def _from_html(html: str, url: str) -> ParsedContent:
    from bs4 import ParserRejectedMarkup

    from pawlwork.knowledge.ingest.readers.html_page import from_html

    try:
        return ParsedContent(*from_html(html, url))
    except (ParserRejectedMarkup, ValueError) as error:
        cause = one_line(str(error).rpartition("\n")[2], 80)
        raise UnreadableInput(f"has markup that cannot be read ({cause}). Correct it, or exclude it") from None


def read_docx(data: bytes, url: str = "") -> ParsedContent:
    import mammoth

    try:
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            if sum(each.file_size for each in archive.infolist()) > _MOST_UNPACKED_BYTES:
                raise ValueError(f"it unpacks to over {_MOST_UNPACKED_BYTES // 10**6} MB")
        styles = "p[style-name='Title'] => h1:fresh"
        html = mammoth.convert_to_html(io.BytesIO(data), style_map=styles, convert_image=lambda image: []).value
    except Exception as error:  # noqa: BLE001 - a damaged archive fails in a dozen ways.
        raise UnreadableInput(f"is no Word document that can be read ({one_line(str(error), 80)})") from None
    return _from_html(html, url)


def read_pdf(data: bytes, url: str = "") -> ParsedContent:
    """Its bookmarks become headings. A PDF tells nothing else of its structure."""
    import pypdfium2

    try:
        with closing(pypdfium2.PdfDocument(data)) as pdf:
            levels = {" ".join(each.get_title().split()): each.level + 1 for each in pdf.get_toc()}
            pages = [page.get_textpage().get_text_bounded() for page in pdf]
            title = pdf.get_metadata_value("Title")
    except pypdfium2.PdfiumError as error:
        raise UnreadableInput(f"is damaged, or needs a password ({one_line(str(error), 80)})") from None
    lines = [" ".join(line.split()) for line in re.sub("[\x02\ufffe](?:\r\n)?", "", "\n\n".join(pages)).splitlines()]
    if not any(lines):
        raise UnreadableInput("holds no text. If it is a scan, put it through OCR first")
    marked = [f"\n{'#' * min(levels[line], 6)} {line}\n" if line and line in levels else line for line in lines]
    return ParsedContent(title, "\n".join(marked), {})


Reader = Callable[[bytes, str], ParsedContent]
READERS: dict[str, Reader] = {
    **dict.fromkeys((".md", ".markdown"), read_markdown),
    ".mdx": partial(read_markdown, is_mdx=True),
    **dict.fromkeys((".txt", ".text"), read_text),
    **{suffix: partial(_read_markup, suffix) for suffix in (".rst", ".adoc", ".org")},
    **dict.fromkeys((".html", ".htm", ".xhtml"), read_html),
    **dict.fromkeys(_CODE.split(), read_code),
    ".docx": read_docx,
    ".pdf": read_pdf,
}
