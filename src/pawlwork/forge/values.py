"""What a forge reports, in the same terms for every forge."""

from collections.abc import Sequence
from datetime import datetime
from typing import Literal, NamedTuple

from pawlwork.engine.state import FrozenModel

# A halted job was cancelled, or waits for someone's approval. A skipped job ended without passing or failing.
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
    """A pull request with its current title, description and head commit."""

    pull_request: PullRequest
    title: str
    body: str
    head: str
    target: str


class CiJob(FrozenModel):
    name: str
    state: JobState
    url: str = ""
    summary: str = ""
    log_id: int | None = None


class ForgeComment(NamedTuple):
    id: str  # Its kind, a hyphen, and the forge's number for it.
    author: str
    text: str
    created_at: datetime
    updated_at: datetime
    is_by_bot: bool = False
    reply_to: str = ""  # What a reply is attached to, where the forge has threads within a pull request.
    location: str = ""  # For a comment on the diff, its file and line.
    hunk: str = ""  # For a comment on the diff, the lines that it refers to.


class Topic(NamedTuple):
    """An issue or a pull request. GitLab numbers each kind separately."""

    number: int
    is_pull_request: bool = False


class TopicDetails(NamedTuple):
    topic: Topic
    title: str
    body: str
    author: str
    is_open: bool
    labels: Sequence[str]
    updated_at: datetime


class Labelling(NamedTuple):
    user: str
    at: datetime
