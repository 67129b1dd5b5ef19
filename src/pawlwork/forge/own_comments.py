"""Pawlwork's own comments. Each starts with a hidden key, by which it is found again, and so is never written twice."""

import re
from collections.abc import Sequence
from typing import TYPE_CHECKING

from pawlwork.forge.description_sections import MAX_BODY_BYTES, truncate_markdown
from pawlwork.forge.values import ForgeComment, Topic

if TYPE_CHECKING:  # The HTTP client is slow to import.
    from pawlwork.forge.base import Forge

_MARKER = re.compile(r"<!-- pawlwork (?P<key>\S+)(?: (?P<version>\w+))? -->")
_TRUNCATION_NOTE = "\n\n*Cut to fit.*"
_ROOM_FOR_THE_MARKER = 500


def is_by_a_person(comment: ForgeComment) -> bool:
    """The token may be a person's own, so the author does not tell Pawlwork's comments from theirs."""
    return not comment.is_by_bot and not _MARKER.match(comment.text)


def version_of(comment: ForgeComment) -> str | None:
    marker = _MARKER.match(comment.text)
    return marker["version"] if marker else None


class OwnComments:
    """`comments` is always the topic's comments, as they were just read."""

    def __init__(self, forge: "Forge") -> None:
        self._forge = forge
        self._login: str | None = None

    async def login(self) -> str:
        """Empty for an app's token. Any other must tell its user, or no comment would be found again."""
        from pawlwork.forge.client import ForgeRefusal  # It is slow to import.

        if self._login is None:
            try:
                self._login = await self._forge.current_user()
            except ForgeRefusal as refusal:
                if refusal.status != 403 or not self._forge.has_app_tokens:
                    raise
                self._login = ""
        return self._login

    async def find(self, comments: Sequence[ForgeComment], key: str) -> ForgeComment | None:
        """Anyone can write a marker, so the author counts too."""
        for comment in comments:
            marker = _MARKER.match(comment.text)
            if marker and marker["key"] == key and await self._is_own(comment):
                return comment
        return None

    async def post_once(
        self, topic: Topic, comments: Sequence[ForgeComment], key: str, text: str, reply_to: str = ""
    ) -> None:
        if not await self.find(comments, key):
            await self._forge.post_comment(topic, _with_marker(key, text), reply_to)

    async def keep_current(
        self, topic: Topic, comments: Sequence[ForgeComment], key: str, text: str, version: str = ""
    ) -> None:
        text = _with_marker(f"{key} {version}".strip(), text)
        existing = await self.find(comments, key)
        if not existing:
            await self._forge.post_comment(topic, text)
        elif existing.text.split() != text.split():
            await self._forge.edit_comment(topic, existing, text)

    async def _is_own(self, comment: ForgeComment) -> bool:
        login = await self.login()
        return comment.author == login if login else comment.is_by_bot


def _with_marker(marker: str, text: str) -> str:
    body = truncate_markdown(text, MAX_BODY_BYTES - _ROOM_FOR_THE_MARKER, _TRUNCATION_NOTE)
    return f"<!-- pawlwork {marker} -->\n{body}"
