"""What a forge tells, in the same terms for every forge."""

from typing import Literal, NamedTuple

from pawlwork.engine.state import FrozenModel

# Halted: cancelled, or waiting for someone's consent. Skipped: over, with neither a pass nor a failure.
JobState = Literal["pending", "passed", "failed", "halted", "skipped"]


class ForgeProject(NamedTuple):
    default_branch: str
    url: str
    clone_url: str
    is_private: bool


class PullRequest(FrozenModel):
    number: int
    url: str
    state: Literal["open", "closed", "merged"]
    draft: bool


class PullRequestDetails(NamedTuple):
    """A pull request as it is now."""

    pull_request: PullRequest
    body: str
    head: str


class CiJob(FrozenModel):
    name: str
    state: JobState
    url: str = ""
    summary: str = ""
    log_id: int | None = None


class ForgeComment(NamedTuple):
    id: str
    author: str
    text: str
    location: str = ""  # The file and line of a comment on the diff,
    hunk: str = ""  # and the lines that it was written at.


class ForgeIssue(NamedTuple):
    title: str
    body: str
    comments: list[ForgeComment]
