"""`pawl run --issue N`: a prompt out of an issue."""

import re

from pawlwork.config.settings import Settings
from pawlwork.errors import PawlError, TryLater, Unavailable
from pawlwork.templates import render
from pawlwork.text import one_line, printable
from pawlwork.workflows.delivery.publish.destination import open_forge_connection
from pawlwork.workspace.git.repository import Repository

# A person who reads the issue does not see these, and so has not agreed to what they say.
_UNSEEN = re.compile(r"(?s)(```.*?```|`[^`\n]*`)|<!--.*?(?:-->|\Z)|[\U000e0000-\U000e007f]")


def issue_number(text: str) -> int:
    if not (number := re.fullmatch(r"#?([1-9]\d{0,9})", text.strip(), re.A)):
        raise PawlError(f"Bad value '{one_line(text, 60)}' for --issue: expected the issue's number.")
    return int(number[1])


async def prompt_from_issue(repository: Repository, settings: Settings, number: int, also: str) -> str:
    try:
        link = await open_forge_connection(repository, settings.model_copy(update={"create_repo": False}))
        issue = await link.forge.get_issue(number)
    except (Unavailable, TryLater) as error:
        raise PawlError(f"Issue {number} cannot be read. {error} Try again later.") from None
    comments = [each._replace(text=_as_shown(each.text)) for each in issue.comments]
    shown = issue._replace(title=one_line(issue.title, 500), body=_as_shown(issue.body), comments=comments)
    return render(__package__, "issue", issue=shown, also=also.strip())


def _as_shown(text: str) -> str:
    return printable(_UNSEEN.sub(lambda match: match[1] or "", text)).strip()
