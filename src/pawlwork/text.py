"""Decodes the files that people save, and cuts or cleans text for display."""

import codecs
import re
from pathlib import Path
from typing import NamedTuple

from pawlwork.errors import PawlError

MAX_USER_FILE_BYTES = 1_000_000

_BOM = "\ufeff"
_TERMINAL_ESCAPES = re.compile(r"\x1b\[[0-?]*[ -/]*[@-~]|\x1b\][^\x07\x1b\n]*(?:\x07|\x1b\\)")
_CONTROL_CHARACTERS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


class DecodedText(NamedTuple):
    """A file's text, with what is needed to save it in the same form."""

    text: str
    encoding: str = "utf-8"
    bom: bytes = b""

    def encode(self, text: str) -> bytes:
        return self.bom + text.encode(self.encoding)


def decode(data: bytes) -> DecodedText | None:
    """The text in `data`, such that encoding it gives the same bytes again. None for binary data."""
    # Valid UTF-8 is never left to a guess. Latin-1 can hold any bytes, so that an edit keeps all the others.
    return _decode_as(data, "utf-8") or _decode_as(data, _detect_encoding(data)) or _decode_as(data, "latin-1")


def _detect_encoding(data: bytes) -> str:
    import chardet

    result = chardet.detect(data, encoding_era=chardet.EncodingEra.MODERN_WEB, prefer_superset=True, compat_names=False)
    encoding = result["encoding"] or "latin-1"
    if encoding in ("utf-16", "utf-32"):  # These codecs would write the text back in this machine's byte order.
        encoding += "-le" if data.startswith(codecs.BOM_LE) else "-be"
    return encoding


def _decode_as(data: bytes, encoding: str) -> DecodedText | None:
    try:
        text = data.decode(encoding)
    except UnicodeError:
        return None
    if text.encode(encoding) != data:
        return None
    if text.startswith(_BOM):
        return DecodedText(text.removeprefix(_BOM), encoding, _BOM.encode(encoding))
    if "\0" in text:
        return None
    return DecodedText(text, encoding)


def decode_with_lf(data: bytes) -> str | None:
    """The text in `data`, with every line ending in LF. None for binary data."""
    decoded = decode(data)
    if decoded is None:
        return None
    return re.sub(r"\r\n?", "\n", decoded.text)


def read_user_file(path: Path, limit: int = MAX_USER_FILE_BYTES) -> str:
    """Read a settings, prompt or progress file, whatever its encoding and line ends."""
    try:
        with path.open("rb") as file:
            data = file.read(limit + 1)
    except OSError as error:
        raise PawlError(f"Cannot read {path}: {error.strerror}. Check the path.") from None
    if len(data) > limit:
        raise PawlError(f"{path} is over the limit of {limit:,} bytes. Shorten it.")
    text = decode_with_lf(data)
    if text is None:
        raise PawlError(f"{path} is not a text file. Save it as UTF-8.")
    return text


def replace_surrogates(text: str) -> str:
    """File names and models produce lone surrogates, which JSON cannot hold."""
    return text.encode("utf-8", "replace").decode()


def printable(text: str) -> str:
    """`text` without the escape sequences and control characters that a terminal would act on."""
    text = _TERMINAL_ESCAPES.sub("", replace_surrogates(text))
    return _CONTROL_CHARACTERS.sub("", text)


def clip(text: str, limit: int) -> str:
    """At most about `limit` characters: a third from the start, and the rest from the end, where errors are."""
    if len(text) <= limit:
        return text
    omitted = len(text) - limit
    head_length = limit // 3
    head = text[:head_length]
    tail = text[head_length + omitted :]
    return f"{head}\n[... {omitted:,} characters left out ...]\n{tail}"


def one_line(text: str, limit: int = 100) -> str:
    """`text` as one printable line of at most `limit` characters."""
    line = " ".join(printable(text[: limit * 20]).split())
    if len(line) <= limit:
        return line
    return line[: limit - 1] + "…"
