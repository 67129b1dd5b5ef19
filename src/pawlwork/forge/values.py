"""What a forge tells, in the same terms for every forge."""

from typing import Literal, NamedTuple

from pawlwork.runs.state import Value

# Halted: cancelled, or waiting for someone's consent. Skipped: over, with neither a pass nor a failure.
JobState = Literal["pending", "passed", "failed", "halted", "skipped"]


class Project(NamedTuple):
    default_branch: str
    url: str
    clone_url: str
    is_private: bool


class PullRequest(Value):
    number: int
    url: str
    state: Literal["open", "closed", "merged"]
    draft: bool


class Proposal(NamedTuple):
    """A pull request as it is now."""

    pull: PullRequest
    body: str
    head: str


class CiJob(Value):
    name: str
    state: JobState
    url: str = ""
    summary: str = ""
    log_id: int | None = None


class Comment(NamedTuple):
    id: str
    author: str
    text: str
    place: str = ""  # The file and line of a comment on the diff,
    hunk: str = ""  # and the lines that it was written at.


class Issue(NamedTuple):
    title: str
    body: str
    comments: list[Comment]
