"""Text as people really save it, and text cut or cleaned for display."""

import codecs
import re
from pathlib import Path
from typing import NamedTuple

from pawlwork.errors import PawlError

MAX_USER_FILE_BYTES = 1_000_000

# UTF-32 comes first: its little-endian mark starts with that of UTF-16.
_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32-le"),
    (codecs.BOM_UTF32_BE, "utf-32-be"),
    (codecs.BOM_UTF8, "utf-8"),
    (codecs.BOM_UTF16_LE, "utf-16-le"),
    (codecs.BOM_UTF16_BE, "utf-16-be"),
)
# Offered every code page, the detector reads a line of French as Mac Greek.
_LEGACY_ENCODINGS = ("cp1252", "gb18030", "big5", "cp932", "cp949", "cp1250", "cp1251")
_ESCAPES = re.compile(r"\x1b\[[0-?]*[ -/]*[@-~]|\x1b\][^\x07\x1b\n]*(?:\x07|\x1b\\)")
_CONTROLS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


class DecodedText(NamedTuple):
    """A file's text, with what it takes to write the same bytes back."""

    text: str
    encoding: str = "utf-8"
    bom: bytes = b""

    def encode(self, text: str) -> bytes:
        return self.bom + text.encode(self.encoding)


def decode(data: bytes) -> DecodedText | None:
    """The text in `data`, such that encoding it gives `data` again. None for binary data."""
    for mark, encoding in _MARKS:
        if data.startswith(mark) and (text := _exactly(data[len(mark) :], encoding)) is not None:
            return DecodedText(text, encoding, mark)
    if b"\0" in data:
        return _detect(data, ("utf-16-le", "utf-16-be"))
    if (text := _exactly(data, "utf-8")) is not None:
        return DecodedText(text)
    return _detect(data, _LEGACY_ENCODINGS) or DecodedText(data.decode("latin-1"), "latin-1")


def _detect(data: bytes, candidates: tuple[str, ...]) -> DecodedText | None:
    import chardet

    encoding = chardet.detect(data, include_encodings=candidates, no_match_encoding=candidates[0])["encoding"]
    if encoding and (text := _exactly(data, encoding)) is not None and "\0" not in text:
        return DecodedText(text, encoding)
    return None


def _exactly(data: bytes, encoding: str) -> str | None:
    try:
        text = data.decode(encoding)
    except UnicodeError:
        return None
    return text if text.encode(encoding) == data else None


def decode_with_lf(data: bytes) -> str | None:
    """The text in `data` with every line ending in LF. None for binary data."""
    decoded = decode(data)
    return None if decoded is None else re.sub(r"\r\n?", "\n", decoded.text)


def read_user_file(path: Path, limit: int = MAX_USER_FILE_BYTES) -> str:
    """A settings, prompt or progress file, whatever its encoding and line ends."""
    try:
        with path.open("rb") as file:
            data = file.read(limit + 1)
    except OSError as error:
        raise PawlError(f"Cannot read {path}: {error.strerror}. Check the path.") from None
    if len(data) > limit:
        raise PawlError(f"{path} is over the limit of {limit:,} bytes. Shorten it.")
    if (text := decode_with_lf(data)) is None:
        raise PawlError(f"{path} is not a text file. Save it as UTF-8.")
    return text


def replace_surrogates(text: str) -> str:
    """`text` without lone surrogates, which file names and models produce and JSON cannot hold."""
    return text.encode("utf-8", "replace").decode()


def printable(text: str) -> str:
    """`text` without anything that a terminal would obey."""
    return _CONTROLS.sub("", _ESCAPES.sub("", replace_surrogates(text)))


def clip(text: str, limit: int) -> str:
    """At most about `limit` characters: the start, and more of the end, where errors are."""
    if len(text) <= limit:
        return text
    head = limit // 3
    return f"{text[:head]}\n[... {len(text) - limit:,} characters left out ...]\n{text[len(text) - limit + head :]}"


def one_line(text: str, limit: int = 100) -> str:
    line = " ".join(printable(text[: limit * 20]).split())
    return line if len(line) <= limit else line[: limit - 1] + "…"
