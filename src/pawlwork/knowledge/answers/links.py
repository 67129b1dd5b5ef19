"""Checks whether the links in a claim occur in its source, however each of them spells a link."""

import re
import unicodedata
from contextlib import suppress
from urllib.parse import unquote, urljoin

_COMMON_TLDS = "com|net|org|io|co|app|dev|ai|info|biz|me|shop|store|site|online|xyz|top|link|example|cn|de|uk|fr|ru|ly"
_URL_CHARACTER = r"[^\s<>\"'`\])\u3000-\u303f\uff00-\uffef]"
_LINK = re.compile(
    # A URL with a scheme or `www.`
    rf"(?:\b[a-z][\w+-]{{1,20}}://|\bwww\.|\b(?:mailto|javascript|tel):(?=\S)){_URL_CHARACTER}+"
    # The target of a Markdown link
    r"|(?<=\]\()[^\s)]+"
    # A mail address
    r"|(?<![\w.+-])[\w.+-]+@[\w-]+(?:\.[\w-]+)+"
    # A bare domain, which needs a common ending or a path
    r"|(?<![\w@./-])(?:[a-z0-9-]+\.)+"
    rf"(?:(?:{_COMMON_TLDS})\b(?:/{_URL_CHARACTER}*)?|(?!js/)[a-z]{{2,}}/{_URL_CHARACTER}+)",
    re.I | re.A,
)
# The scheme and `www.` in front of a link, and text in another script that follows it without a space.
_LINK_SURROUNDINGS = re.compile(r"(?i)^(https?://|mailto:)?(www\.)?|(?<![/=])(?<=[!-~])[^\x00-\x7f].*")
_MAIL_ADDRESS = re.compile(r"[\w.+-]+@[\w-]+(?:\.[\w-]+)+", re.A)


def without_links(text: str) -> str:
    return _LINK.sub(" ", text)


def find_mail_addresses(text: str) -> list[str]:
    return _MAIL_ADDRESS.findall(text)


def find_missing_links(claim: str, source: str) -> list[str]:
    """Return the claim's links that the source lacks. A link in the source also covers its site and its anchors."""
    known = _normalized_links(source)
    known |= {link.partition("#")[0].rstrip("/") for link in known}
    known |= {link.partition("/")[0].rpartition("@")[2] for link in known}
    known.discard("")
    missing = []
    for link in sorted(_normalized_links(claim) - known):
        if link.startswith("tel:"):
            is_known = re.sub(r"\D", "", link) in re.sub(r"[ ().-]", "", source)
        else:
            is_known = re.sub(r"/?#[\w-]+$", "", link) in known
        if not is_known:
            missing.append(link)
    return missing


def page_urls(text: str, url: str) -> list[str]:
    """Return a page's own URL, and the URLs that its relative links resolve to."""
    urls = [url]
    for relative_link in re.findall(r"\]\(([^\s):]+)\)", text):
        with suppress(ValueError):
            urls.append(urljoin(url, relative_link))
    return urls


def _normalized_links(text: str) -> set[str]:
    """Return the text's links without their scheme and without the punctuation that follows them."""
    links = set()
    for link in _LINK.findall(unicodedata.normalize("NFKC", text)):
        bare = _LINK_SURROUNDINGS.sub("", link) or link
        bare = re.sub(r"\[\d{1,2}$", "", bare)  # A citation may follow without a space.
        links.add(unquote(bare).rstrip(".,;:!?*_/").casefold())
    return links
