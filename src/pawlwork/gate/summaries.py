"""What a verdict sums up: how the tests changed, and which lines they reach and prove.

These models are stored in journals and printed by `--json`, so fields keep their names, and new ones need defaults.
"""

from pydantic import Field

from pawlwork.engine.state import FrozenModel
from pawlwork.quantities import count_of


class TestChanges(FrozenModel):
    """Test ids, grouped by how they differ from the base. A test that passes on both sides is in no list."""

    fixed: list[str] = Field(default_factory=list)
    broken: list[str] = Field(default_factory=list)
    still_failing: list[str] = Field(default_factory=list)
    added: list[str] = Field(default_factory=list)
    removed: list[str] = Field(default_factory=list)
    skipped: list[str] = Field(default_factory=list)
    flaky: list[str] = Field(default_factory=list)

    @property
    def groups(self) -> dict[str, list[str]]:
        """The lists that are not empty, by a name for display. A new test is in only one of them."""
        lists: dict[str, list[str]] = dict(self)
        listed_elsewhere = {*self.fixed, *self.broken, *self.skipped}
        lists["added"] = [test for test in self.added if test not in listed_elsewhere]
        return {name.replace("_", " "): tests for name, tests in lists.items() if tests}


class Reach(FrozenModel):
    """Counts the changed lines that have a statement."""

    lines: int
    reached: int
    unreached: dict[str, list[int]] = Field(default_factory=dict)  # By path.
    unmeasured: list[str] = Field(default_factory=list)  # Paths whose reach could not be recorded.


class Proof(FrozenModel):
    lines: int
    proved: int  # A test failed when the line was made wrong, and no mutant of it survived.
    without_mutants: int  # Lines that tests reach, and that had no telling way to be wrong.
    mutants: int
    left_out: dict[str, list[int]] = Field(default_factory=dict)  # Lines for which the time ran out, by path.

    def __str__(self) -> str:
        return f"{self.proved} of {count_of(self.lines, 'changed line')} proved"
