"""`pawl run --issue N`: builds a prompt from an issue on the forge."""

import re
from collections.abc import Sequence
from pathlib import Path

from pawlwork.config.settings import Settings
from pawlwork.engine.checkouts import Checkout
from pawlwork.engine.summaries import RunSummary, list_project_runs
from pawlwork.errors import PawlError, TryLater, Unavailable
from pawlwork.forge.own_comments import is_by_a_person
from pawlwork.forge.values import ForgeComment, TopicDetails
from pawlwork.forge.visible_text import visible_characters, visible_text
from pawlwork.home import state_folder
from pawlwork.templates import render
from pawlwork.text import one_line
from pawlwork.workflows.delivery.publish.destination import ForgeConnection, open_forge_connection
from pawlwork.workspace.git.repository import Repository


def parse_issue_number(text: str) -> int:
    match = re.fullmatch(r"#?([1-9]\d{0,9})", text.strip(), re.ASCII)
    if not match:
        raise PawlError(f"Bad value '{one_line(text, 60)}' for --issue: expected the issue's number.")
    return int(match[1])


def claim_ref(number: int) -> str:
    """The ref on the remote by which a watcher claims an issue."""
    return f"refs/pawl/issues/{number}"


def find_issue_run(home: Path, repository: Repository, number: int) -> RunSummary | None:
    """The newest run of this project for the issue, unless it was rejected or its pull request is no longer open."""
    for run in list_project_runs(home, Checkout(repository.root)):
        is_over = run["reason"] == "rejected" or (run["pull_request"] or {}).get("state", "open") != "open"
        if run.get("issue") == number and not is_over:
            return run
    return None


async def prompt_from_issue(
    repository: Repository, settings: Settings, number: int, extra_prompt: str, is_forced: bool
) -> str:
    """Unless `is_forced`, an issue that is closed, or that has a run, is refused."""
    existing = None if is_forced else find_issue_run(state_folder(), repository, number)
    if existing:
        run_id = existing["id"]
        raise PawlError(f"Issue {number} has run {run_id}. See `pawl status {run_id}`, or pass --force for another.")
    try:
        connection = await open_forge_connection(repository, settings.model_copy(update={"create_repo": False}))
        forge = connection.forge
        issue = await forge.get_issue(number)
        if not is_forced:
            await _require_free_issue(connection, issue)
        comments = list(filter(is_by_a_person, await forge.comments(issue.topic)))
        trusted_users = [issue.author, *settings.trusted_users]
        trusted = [item for item in comments if await forge.trusts(item.author, trusted_users)]
    except (Unavailable, TryLater) as error:
        raise PawlError(f"Issue {number} cannot be read. {error} Try again later.") from None
    return format_issue(issue, trusted, extra_prompt)


async def _require_free_issue(connection: ForgeConnection, issue: TopicDetails) -> None:
    number = issue.topic.number
    if not issue.is_open:
        raise PawlError(f"Issue {number} is closed. Reopen it, or pass --force to work on it all the same.")
    if await connection.remote.tip_of(claim_ref(number)):
        raise PawlError(f"A watcher has taken issue {number}. Read its comment there, or pass --force for another run.")


def format_issue(issue: TopicDetails, comments: Sequence[ForgeComment], extra_prompt: str) -> str:
    visible = issue._replace(title=one_line(visible_characters(issue.title), 500), body=visible_text(issue.body))
    comments = [comment._replace(text=visible_text(comment.text)) for comment in comments]
    return render(__package__, "issue", issue=visible, comments=comments, also=extra_prompt.strip())
