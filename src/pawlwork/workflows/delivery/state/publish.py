"""What a run knows about its work once that has left the sandbox."""

from typing import Any, Literal

from pydantic import Field

from pawlwork.engine.state import FrozenModel
from pawlwork.forge.values import CiJob, JobState
from pawlwork.text import one_line

RepairSource = Literal["ci", "deploy", "comment", "merge"]
ALL_SKIPPED = "every job was skipped"
_BY_CONCERN: tuple[JobState, ...] = ("failed", "pending", "halted", "passed", "skipped")


class Repair(FrozenModel):
    """A trouble, and the delivery that answered it."""

    source: RepairSource
    title: str
    gist: str
    commit: str | None
    is_changed: bool
    said: str
    edited: list[str] = Field(default_factory=list)
    recoveries: list[str] = Field(default_factory=list)


class RepairRequest(FrozenModel):
    """Something that came back from outside, and that the editor must answer."""

    source: RepairSource
    title: str
    text: str = ""
    gist: str = ""
    paths: list[str] = Field(default_factory=list)  # Those that conflict.
    round: int = 0
    repeats: int = 0  # How often it had failed in just this way before.

    @property
    def is_failure(self) -> bool:
        return self.source in ("ci", "deploy")

    def to_repair(
        self, commit: str | None, is_changed: bool, said: str, edited: list[str], recoveries: list[str]
    ) -> Repair:
        facts = self.model_dump(include={"source", "title", "gist"})
        facts |= {"edited": edited, "recoveries": recoveries if self.source == "deploy" else []}
        return Repair(**facts, commit=commit, is_changed=is_changed, said=one_line(said, 500))


class CiReport(FrozenModel):
    commit: str
    jobs: list[CiJob]

    def job_names(self, state: JobState) -> list[str]:
        return [job.name for job in self.jobs if job.state == state]

    @property
    def state(self) -> JobState | Literal["none"]:
        return next((state for state in _BY_CONCERN if self.job_names(state)), "none")

    @property
    def jobs_by_concern(self) -> list[CiJob]:
        return sorted(self.jobs, key=lambda job: _BY_CONCERN.index(job.state))

    @property
    def ran(self) -> set[str]:
        return {job.name for job in self.jobs if job.state != "skipped"}

    def summary(self) -> dict[str, Any]:
        jobs = [job.model_dump(include={"name", "state", "url"}) for job in self.jobs]
        return {"commit": self.commit, "state": self.state, "jobs": jobs}


class Deployment(FrozenModel):
    commit: str
    tree: str
    result: Literal["unknown", "verified", "failed"] = "unknown"
    detail: str = ""
    is_torn_down: bool = False

    @property
    def works(self) -> bool:
        return self.result == "verified" and not self.is_torn_down


class LiveCommandResult(FrozenModel):
    """A diagnostic or recovery command that the editor called for."""

    name: str
    ending: str = "interrupted"
    output: str = ""
