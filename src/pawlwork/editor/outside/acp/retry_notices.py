"""Claude Code and Gemini CLI retry a refused key or an empty balance for minutes. Their notices tell at once."""

import re
from typing import Any

from pawlwork.models.error_texts import NO_CREDIT, REFUSED_KEY
from pawlwork.toolchains.tables import table_at

_GEMINI_NOTICE = re.compile(r"\[Retry \d+/\d+\] (?P<cause>.*)\. Retrying in ", re.S)


def find_hopeless_retry(notification: Any) -> str | None:
    """The provider's refusal, if the notification says that the agent retries one that only the user can fix."""
    cause = _cause_from_claude(notification) or _cause_from_gemini(notification)
    if REFUSED_KEY.search(cause) or NO_CREDIT.search(cause):
        return cause
    return None


def _cause_from_claude(notification: Any) -> str:
    message = table_at(notification, "message")
    if message.get("subtype") != "api_retry" or message.get("attempt") == 1:  # The first retry may renew a token.
        return ""
    return f"HTTP {message.get('error_status')}: {message.get('error')}"


def _cause_from_gemini(notification: Any) -> str:
    if table_at(notification, "update").get("sessionUpdate") != "agent_thought_chunk":
        return ""
    notice = _GEMINI_NOTICE.match(str(table_at(notification, "update", "content").get("text")))
    return notice["cause"] if notice else ""
