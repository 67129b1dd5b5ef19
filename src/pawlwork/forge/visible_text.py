"""Someone who reads an issue or a comment has agreed only to what the forge shows of it."""

import re

from pawlwork.text import printable

_TAG_CHARACTER = re.compile(r"[\U000e0000-\U000e007f]")
_LINK_AS_COMMENT = r"^ {0,3}\[[^\]\n]+\]: *(?:#|<>) +[(\"'][^\n]*"  # As in `[//]: # (text)`.
# The first group matches code, where comments are visible, and is kept.
_COMMENT = re.compile(rf"(?sm)(```.*?```|`[^`\n]*`)|<!--.*?(?:-->|\Z)|{_LINK_AS_COMMENT}")


def visible_text(markdown: str) -> str:
    return visible_characters(_COMMENT.sub(lambda match: match[1] or "", markdown)).strip()


def visible_characters(text: str) -> str:
    return printable(_TAG_CHARACTER.sub("", text))
