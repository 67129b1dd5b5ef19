"""Reads sample files with Pawlwork and with markitdown, and counts by format how many keep their words.

    python benchmarks/formats.py MARKITDOWN_PROGRAM FOLDER...

A file's words come from the XML inside it, from PDFium, or from its bytes. A file is read if 97% of its distinct words
are in the result. Equations are not counted, since each reader spells them in its own way.
"""

import csv
import email.policy
import html
import io
import re
import subprocess
import sys
import unicodedata
import zipfile
from collections import Counter, defaultdict
from pathlib import Path

import pypdfium2

from pawlwork.knowledge.ingest.readers.content import ParsedContent, UnreadableInput
from pawlwork.knowledge.ingest.readers.formats import RECORD_READERS, parse_file
from pawlwork.text import decode_with_lf

SUFFIXES = (".docx", ".xlsx", ".pptx", ".odt", ".ods", ".odp", ".epub", ".pdf", ".html", ".csv", ".eml")
MIN_SHARE = 0.97
TEXT_PARTS = re.compile(
    r"(word/(document|header\d*|footer\d*|footnotes|endnotes)|ppt/slides/[^/]*|xl/sharedStrings|content)\.xml|.*\.x?html"
)
NOT_TEXT = re.compile(
    r"(?s)<!--.*?-->|<(w:instrText|w:delText|wp:posOffset|wp14:pct\w+|wp:align|a:tableStyleId|rPh|p:attrName|m:oMath"
    r"|head|style|script|nav|svg|noscript)\b[^>]*>.*?</\1>"
)
JOINING_TAG = re.compile(r"</?(?:(?:w|a):(?!(?:p|tab|br)\b)[^>]*|(?:r|t|text:span|b|i|em|strong|span|a)(?:\s[^>]*)?)>")


def words_of(text: str) -> set[str]:
    text = re.sub(r"\*\*?|~~|</?u>", "", unicodedata.normalize("NFKC", text))
    return set(re.findall(r"[^\W_]{3,}", text.lower()))


def text_of_markup(markup: str) -> str:
    return html.unescape(re.sub(r"<[^>]+>", " ", JOINING_TAG.sub("", NOT_TEXT.sub("", markup))))


def true_text(file: Path) -> str:
    data = file.read_bytes()
    if file.suffix == ".pdf":
        text = " ".join(page.get_textpage().get_text_range() for page in pypdfium2.PdfDocument(data))
        return re.sub("[\x02\ufffe](?:\r\n)?", "", text)
    if file.suffix == ".eml":
        return str(email.message_from_bytes(data, policy=email.policy.default).get_body(("plain",)).get_content())
    if data.startswith(b"PK"):
        with zipfile.ZipFile(file) as archive:
            parts = [archive.read(name).decode() for name in archive.namelist() if TEXT_PARTS.fullmatch(name)]
        return " ".join(map(text_of_markup, parts))
    text = decode_with_lf(data) or ""
    if file.suffix == ".csv":
        return " ".join(cell for row in list(csv.reader(io.StringIO(text)))[1:] for cell in row)
    main = re.search(r"(?s)<main\b.*</main>", text)
    return text_of_markup(main[0] if main else text)


def read_with_pawlwork(file: Path) -> str | None:
    """None if it is refused."""
    try:
        if file.suffix in RECORD_READERS:
            contents = [record.content for record in RECORD_READERS[file.suffix](file.read_bytes())]
        else:
            contents = [parse_file(file.read_bytes(), file.suffix)]
    except UnreadableInput:
        return None
    return " ".join(f"{item.title} {item.text}" for item in contents if isinstance(item, ParsedContent))


def read_with_markitdown(program: str, file: Path) -> str | None:
    done = subprocess.run([program, file], capture_output=True, text=True, check=False)
    return None if done.returncode else done.stdout


def outcome_of(text: str | None, wanted: set[str]) -> str:
    if text is None:
        return "refused"
    return "read" if text.strip() and len(words_of(text) & wanted) >= MIN_SHARE * len(wanted) else "lost"


def main(program: str, *folders: str) -> None:
    counts: dict[str, Counter[str]] = defaultdict(Counter)
    for file in sorted(file for folder in folders for file in Path(folder).iterdir() if file.suffix in SUFFIXES):
        try:
            wanted = words_of(true_text(file))
        except pypdfium2.PdfiumError:
            wanted = set()
        text = read_with_pawlwork(file)
        ours = outcome_of(text, wanted)
        theirs = outcome_of(read_with_markitdown(program, file), wanted)
        if ours != "read":
            print(file.name, ours, sorted(wanted - words_of(text or ""))[:20], file=sys.stderr)
        for group in ("OpenDocument" if file.suffix.startswith(".od") else file.suffix[1:], "all"):
            counts[group].update(["files", f"ours {ours}", f"theirs {theirs}"])
    for group, count in sorted(counts.items()):
        cells = [count[f"{reader} {kind}"] for reader in ("ours", "theirs") for kind in ("read", "refused", "lost")]
        print(f"| {group} | {count['files']} | {' | '.join(map(str, cells))} |")


if __name__ == "__main__":
    main(*sys.argv[1:])
