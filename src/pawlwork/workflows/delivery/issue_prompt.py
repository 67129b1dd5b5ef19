"""`pawl run --issue N`: builds a prompt from an issue on the forge."""

import re

from pawlwork.config.settings import Settings
from pawlwork.errors import PawlError, TryLater, Unavailable
from pawlwork.templates import render
from pawlwork.text import one_line, printable
from pawlwork.workflows.delivery.publish.destination import open_forge_connection
from pawlwork.workspace.git.repository import Repository

# Someone who reads the issue sees neither HTML comments nor Unicode tag characters, and so has not agreed to
# what they say. The first group matches code, where both are visible, and is kept.
_HIDDEN_TEXT = re.compile(r"(?s)(```.*?```|`[^`\n]*`)|<!--.*?(?:-->|\Z)|[\U000e0000-\U000e007f]")


def parse_issue_number(text: str) -> int:
    match = re.fullmatch(r"#?([1-9]\d{0,9})", text.strip(), re.ASCII)
    if not match:
        raise PawlError(f"Bad value '{one_line(text, 60)}' for --issue: expected the issue's number.")
    return int(match[1])


async def prompt_from_issue(repository: Repository, settings: Settings, number: int, extra_prompt: str) -> str:
    try:
        connection = await open_forge_connection(repository, settings.model_copy(update={"create_repo": False}))
        issue = await connection.forge.get_issue(number)
    except (Unavailable, TryLater) as error:
        raise PawlError(f"Issue {number} cannot be read. {error} Try again later.") from None
    comments = [comment._replace(text=_visible_text(comment.text)) for comment in issue.comments]
    visible = issue._replace(title=one_line(issue.title, 500), body=_visible_text(issue.body), comments=comments)
    return render(__package__, "issue", issue=visible, also=extra_prompt.strip())


def _visible_text(text: str) -> str:
    without_hidden = _HIDDEN_TEXT.sub(lambda match: match[1] or "", text)
    return printable(without_hidden).strip()
