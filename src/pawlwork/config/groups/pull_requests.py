"""Settings for pushing a result, opening its pull request and following it."""

from typing import Annotated

from pydantic import AfterValidator, BaseModel, Field

from pawlwork.config.fields import Name, OneOrMany, Seconds, SecondsOrNone, Url
from pawlwork.config.forge_names import forge_names


def _validate_forge(value: str) -> str:
    names = forge_names()
    if value not in names:
        raise ValueError(f"it should be one of {', '.join(names)}")
    return value


class PullRequestSettings(BaseModel, defer_build=True):
    pr: bool | None = None
    """Default: true; for `goal`, false. Push the branch and open a draft [pull request](pull-requests.md)."""

    remote: Annotated[Name, Field(pattern=r"^\w[\w./-]*$")] | None = None
    """Default: detected. The git remote to push to."""

    forge: Annotated[str, AfterValidator(_validate_forge)] | None = None
    """Default: detected. The software that hosts the repository, such as `github`, `gitlab`, `gitea` or `forgejo`."""

    forge_url: Url | None = None
    """Default: detected. The web address of the forge."""

    create_repo: bool = False
    """Create a private repository on the forge if there is none. Not allowed in `pawl.toml`."""

    protected_files: Annotated[list[Name], Field(max_length=500), OneOrMany] = []
    """More globs of files whose change [waits for a person](pull-requests.md#ci-and-deployment-files)."""

    follow: bool = False
    """Wait for CI and for comments, and repair what they report."""

    ci_start: Seconds = 120
    """How long CI may take to start on a commit."""

    ci_timeout: Seconds = 3600
    """How long CI may take to finish."""

    review_wait: SecondsOrNone = None
    """How long to wait for comments once CI passes."""

    trusted_users: Annotated[list[Name], Field(max_length=500), OneOrMany] = []
    """Users whose comments count even if they have no write access."""
