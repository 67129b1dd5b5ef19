"""The editor's rounds: the latest snapshot of the work, and the gate's verdicts on it."""

from typing import NamedTuple

from pydantic import Field

from pawlwork.engine.state import FrozenModel
from pawlwork.gate.check import CheckResult
from pawlwork.gate.verdict import Verdict
from pawlwork.workflows.delivery.state.review import ReviewRecord, TickReview
from pawlwork.workflows.delivery.state.setup import SetupState


class WorkSnapshot(NamedTuple):
    tree: str
    progress: str  # The text of the progress file, which is in no tree.


class Round(FrozenModel):
    """What is known about one round. The editor's next prompt is made from it."""

    number: int = 0
    heard_before: int = 0  # How many instructions the editor had been given in earlier rounds.
    tree: str | None = None  # The snapshot, once the editor is done.
    said: str = ""  # The editor's last reply.
    fault: str | None = None  # Why the editor did not finish normally.
    refused: list[str] = Field(default_factory=list)  # What the snapshot left out, and why.
    verdict: Verdict | None = None
    review: ReviewRecord | None = None
    reflection: str = ""
    restored: list[str] = Field(default_factory=list)  # TODOs of the contract that the editor had altered.
    is_by_hand: bool = False
    is_judged_again: bool = False  # The gate's settings changed after its first verdict.
    is_merge: bool = False  # The tree is a reviewed one, with other people's commits merged in.
    stall: str | None = None  # The evidence, if a stall rule halted the editor.
    was_halted: bool = False  # That happened during the round, and not after its verdict.
    nudge: str = ""  # The evidence, if a stall rule only warned the editor.
    ticks: TickReview | None = None
    message_refusal: str = ""  # What the commit-msg hook said against the round's description.
    undone: str = ""  # Why the tree was rewound to an earlier round's.
    undone_briefly: str = ""  # The same for a small model's prompt, if it is shorter.


class RoundState(SetupState):
    round: Round = Round()
    previous: Round = Round()
    tree: str = ""  # The latest snapshot.
    progress: str = ""
    checkpoint: tuple[str, str] | None = None  # In a cluster, the tree and the progress file from within a round.

    baseline: Verdict | None = None  # The checks' results on the base.
    last_verdict: Verdict | None = None
    judged_anew: list[str] | None = None  # The trees judged since the gate's settings changed. None if they never did.
    found: dict[str, CheckResult] = Field(default_factory=dict)  # The last result of each check that the base lacks.
    raised: list[str] = Field(default_factory=list)  # The findings that the editor has been shown.

    @property
    def latest(self) -> WorkSnapshot:
        if self.checkpoint:
            return WorkSnapshot(*self.checkpoint)
        return WorkSnapshot(self.tree, self.progress)

    @property
    def is_mid_round(self) -> bool:
        return self.round.number > 0 and self.round.tree is None

    @property
    def is_verdict_stale(self) -> bool:
        """Whether the latest verdict was reached under other settings of the gate."""
        if not self.last_verdict or self.judged_anew is None:
            return False
        return self.last_verdict.tree not in self.judged_anew

    @property
    def verdict(self) -> Verdict | None:
        """The latest verdict, unless it is stale."""
        return None if self.is_verdict_stale else self.last_verdict

    def update_round(self, **changes: object) -> None:
        self.round = self.round.model_copy(update=changes)
