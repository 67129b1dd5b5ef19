"""What the user asked for, and where the run works."""

from pydantic import Field

from pawlwork.config.settings import Settings
from pawlwork.engine.state import FrozenModel, RunState


class RepositoryOrigin(FrozenModel):
    """Where any machine can clone a repository from, and the commit that the run starts on."""

    url: str
    commit: str


class SetupState(RunState):
    goal: str = ""
    settings: Settings = Settings()
    approves_itself: bool = False  # The user approved the plan in advance, with --yes.
    issue: int | None = None
    started_by: str = ""  # A login on the forge, or on the machine.
    watched: str | None = None  # The repository, as HOST/PATH, if `pawl watch` looks after the run.
    image_names: list[str] = Field(default_factory=list)  # The images themselves are only in their event.
    schedule: str | None = None  # The same for all runs of one `--every`.

    checkout: str = ""
    base: str = ""
    base_tree: str = ""
    started_on: str = ""  # The checkout's branch, by its name on the remote.
    left_out: int = 0  # How many uncommitted paths the checkout had.
    started_with: int = 0  # How many uncommitted paths the base includes. It is then a commit of the run's own.
    is_new_project: bool = False
    has_detected_checks: bool = False  # The user named none, so those in the settings are guesses until they are tried.

    branch: str = ""
    worktree: str = ""
    hook: str | None = None  # The path of the run's copy of the pre-commit hook.
    message_hook: str | None = None  # The same for the commit-msg hook.

    submitted_from: str = ""  # In a cluster, the user's checkout. `checkout` is then a clone in PAWL_HOME.
    origins: dict[str, RepositoryOrigin] = Field(default_factory=dict)  # By the path of each clone.

    @property
    def local_checkout(self) -> str | None:
        return None if self.queue else self.checkout

    @property
    def user_checkout(self) -> str:
        return self.submitted_from or self.checkout

    @property
    def delivery_phase(self) -> str:
        """The name of the phase that commits the work."""
        return "commit" if self.workflow == "goal" else "draft_pr"
