"""Settings for how a run works towards its result."""

from pathlib import PurePosixPath
from typing import Annotated

from pydantic import AfterValidator, BaseModel, Field

from pawlwork.config.fields import Command, InnerPath

_TEXT_SUFFIXES = ("", ".md", ".markdown", ".txt", ".org", ".rst")


def _validate_progress_file(value: str) -> str:
    if PurePosixPath(value).suffix.lower() not in _TEXT_SUFFIXES:
        raise ValueError("expected a text file such as TODO.md, since changes to it are never delivered")
    return value


class DeliverySettings(BaseModel, defer_build=True):
    review: bool = True
    """Have the change reviewed once its checks pass."""

    review_first: bool = False
    """Audit the code and write [TODOs](todos.md) before any work."""

    progress_file: Annotated[InnerPath, AfterValidator(_validate_progress_file)] = ".pawl-progress.md"
    """The file that holds the TODOs, relative to the repository's root."""

    complete_when_checks_pass: bool = False
    """Finish once the checks pass, even if TODOs are open."""

    checkpoint_only: bool = False
    """Keep the snapshots and the patch, and commit nothing."""

    learn: bool = True
    """Store and recall [corrections](knowledge.md#corrections)."""

    notify: Command | None = None
    """The command that sends [notifications](runs.md#notify)."""

    queue: Annotated[str, Field(pattern=r"^[\w.-]{1,100}$")] = "pawlwork"
    """The task queue to use in a [cluster](cluster.md)."""
