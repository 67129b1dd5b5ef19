"""What a forge reports, in the same terms for every forge."""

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
    location: str = ""  # For a comment on the diff, its file and line.
    hunk: str = ""  # For a comment on the diff, the lines that it refers to.


class ForgeIssue(NamedTuple):
    title: str
    body: str
    comments: list[ForgeComment]
