"""The TODOs of the progress file, and which of the editor's ticks have been confirmed."""

from typing import Any

from pydantic import Field

from pawlwork.workflows.delivery.progress.todos import Todo, parse_todos
from pawlwork.workflows.delivery.state.rounds import RoundState


class TodoState(RoundState):
    contract: list[Todo] = Field(default_factory=list)  # The TODOs that the editor cannot remove or reword.
    confirmed: list[str] = Field(default_factory=list)  # The ticks that no longer hold up the run.
    unreviewed: list[str] = Field(default_factory=list)  # Those of `confirmed` that no reviewer has seen.

    @property
    def ticks(self) -> list[Todo]:
        """The TODOs that were ticked during this run. One in the contract is given as the contract has it."""
        contract = {todo.name: todo for todo in self.contract}
        ticks = []
        for todo in parse_todos(self.progress):
            if not todo.ticked:
                continue
            if todo.name not in contract:
                ticks.append(todo.model_copy(update={"ticked": False}))
            elif not contract[todo.name].ticked:
                ticks.append(contract[todo.name])
        return ticks

    @property
    def claims(self) -> list[str]:
        """The ticks that rest on the editor's word alone."""
        reviewed = set(self.confirmed) - set(self.unreviewed)
        return [todo.name for todo in self.ticks if todo.name not in reviewed]

    @property
    def ticks_to_judge(self) -> list[str]:
        return [todo.name for todo in self.ticks if todo.name not in self.confirmed]

    @property
    def todos(self) -> list[dict[str, Any]]:
        """Every TODO, as the run's summary shows it."""
        claims = set(self.claims)
        contract = {todo.name for todo in self.contract}
        todos = []
        for todo in parse_todos(self.progress):
            if todo.name in claims:
                status = "ticked"
            elif todo.ticked:
                status = "done"
            else:
                status = "open"
            todos.append({"text": todo.name, "status": status, "contract": todo.name in contract})
        return todos
