"""What the editor says about its change.

The docstring of `ChangeDescription` and the descriptions of its fields are what the editor reads.
"""

from pydantic import ConfigDict, Field

from pawlwork.engine.state import FrozenModel, RunState


class ChangeDescription(FrozenModel):
    """Describe the whole change as it now stands, for its commit and its pull request. A later call replaces this."""

    model_config = ConfigDict(str_max_length=20_000)

    title: str = Field(description="The commit's subject, in at most 72 characters")
    summary: str = Field(description="What changed and why, for someone who will read the diff")
    caveats: list[str] = Field(
        default_factory=list, max_length=50, description="What is untested, assumed, left out or risky"
    )
    sections: dict[str, str] = Field(
        default_factory=dict, max_length=50, description="Answers for the pull request template, by heading"
    )
    checked: list[str] = Field(
        default_factory=list, max_length=100, description="The items of its checklist that are true"
    )


class DescribedChange(ChangeDescription):
    round: int
    tree: str = ""  # The tree that it is about, once the round has ended.
    is_inferred: bool = False  # It is a last message that did not have the form that was asked for.


class ChangeState(RunState):
    change: DescribedChange | None = None
    reworded_titles: dict[str, str] = Field(default_factory=dict)  # What the commit-msg hook accepted for each.
