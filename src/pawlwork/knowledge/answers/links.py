"""Tells whether the links in a claim occur in its source, however each writes them."""

import re
import unicodedata
from contextlib import suppress
from urllib.parse import unquote, urljoin

_DOMAINS = "com|net|org|io|co|app|dev|ai|info|biz|me|shop|store|site|online|xyz|top|link|example|cn|de|uk|fr|ru|ly"
_PATH = r"[^\s<>\"'`\])\u3000-\u303f\uff00-\uffef]"
_LINK = re.compile(
    rf"(?:\b[a-z][\w+-]{{1,20}}://|\bwww\.|\b(?:mailto|javascript|tel):(?=\S)){_PATH}+"
    r"|(?<=\]\()[^\s)]+|(?<![\w.+-])[\w.+-]+@[\w-]+(?:\.[\w-]+)+"
    rf"|(?<![\w@./-])(?:[a-z0-9-]+\.)+(?:(?:{_DOMAINS})\b(?:/{_PATH}*)?|(?!js/)[a-z]{{2,}}/{_PATH}+)",
    re.I | re.A,
)
_MAIL_ADDRESS = re.compile(r"[\w.+-]+@[\w-]+(?:\.[\w-]+)+", re.A)


def without_links(text: str) -> str:
    return _LINK.sub(" ", text)


def links_in(text: str) -> set[str]:
    """With its scheme or without, and at the end of a sentence."""
    found = set()
    for link in _LINK.findall(unicodedata.normalize("NFKC", text)):
        plain = re.sub(r"(?i)^(https?://|mailto:)?(www\.)?|(?<![/=])(?<=[!-~])[^\x00-\x7f].*", "", link) or link
        plain = re.sub(r"\[\d{1,2}$", "", plain)  # A citation may follow without a space.
        found.add(unquote(plain).rstrip(".,;:!?*_/").casefold())
    return found


def links_missing(claim: str, source: str) -> list[str]:
    """A source's link also stands for its site, and for each part of its page."""
    known = links_in(source)
    known |= {link.partition("#")[0].rstrip("/") for link in known}
    known |= {link.partition("/")[0].rpartition("@")[2] for link in known}
    known.discard("")
    missing = []
    for link in sorted(links_in(claim) - known):
        if link.startswith("tel:"):
            is_known = re.sub(r"\D", "", link) in re.sub(r"[ ().-]", "", source)
        else:
            is_known = re.sub(r"/?#[\w-]+$", "", link) in known
        if not is_known:
            missing.append(link)
    return missing


def mail_addresses_in(text: str) -> list[str]:
    return _MAIL_ADDRESS.findall(text)


def addresses_of(text: str, url: str) -> list[str]:
    """Those of a page: its own, and where its relative links lead."""
    addresses = [url]
    for link in re.findall(r"\]\(([^\s):]+)\)", text):
        with suppress(ValueError):
            addresses.append(urljoin(url, link))
    return addresses
