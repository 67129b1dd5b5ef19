"""The best round so far, and how long the run has gone without improving on it."""

from typing import NamedTuple

from pydantic import Field

from pawlwork.workflows.delivery.state.rounds import RoundState

_DISQUALIFIED = 10**6


class Score(NamedTuple):
    """How far a tree is from done. Scores compare field by field, and the smaller is the better.

    It is stored as a list of three numbers.
    """

    failed_checks: int
    failures: int  # Failed tests and findings.
    todos: int

    @classmethod
    def disqualified(cls, todos: int) -> "Score":
        """For a tree that cheats. It is worse than any honest one, however many tests pass in it."""
        return cls(failed_checks=_DISQUALIFIED, failures=0, todos=todos)

    @property
    def is_disqualified(self) -> bool:
        return self.failed_checks == _DISQUALIFIED

    @property
    def is_done(self) -> bool:
        return not any(self)

    def fails_more_than(self, other: "Score") -> bool:
        """TODOs do not count here: with more of them, the editor may only have planned further."""
        return (self.failed_checks, self.failures) > (other.failed_checks, other.failures)


class RatchetState(RoundState):
    best: Score | None = None  # The score to beat.
    best_round: int | None = None  # The round whose tree is the best. 0 is the base.
    earliest_round: int = 0  # Trees from before it lack commits that were merged in since.
    failures: int = 0  # Rounds in a row that brought no improvement.
    setbacks: int = 0  # Rounds in a row that were worse than the best.
    stagnant_rounds: int = 0  # Rounds that broke a stall rule since the last improvement.

    own_commits: list[str] = Field(default_factory=list)  # Commits of unfinished work. The last is on the branch.
    round_on_branch: int | None = None

    @property
    def has_reached_max_failures(self) -> bool:
        limit = self.settings.max_failures
        return limit is not None and self.failures >= limit

    @property
    def has_reached_max_rounds(self) -> bool:
        limit = self.settings.max_rounds
        return limit is not None and self.round.number >= limit

    @property
    def is_out_of_rounds(self) -> bool:
        """An instruction that the editor has not read always gets one more round."""
        if self.has_unread_instructions("editor"):
            return False
        return self.has_reached_max_failures or self.has_reached_max_rounds

    def reset_stall_counts(self) -> None:
        self.stagnant_rounds = 0
        self.restarts.pop("editor", None)
