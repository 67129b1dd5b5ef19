"""A person's hand in a run: an instruction, or edits of their own in the worktree."""

from pawlwork.errors import PawlError
from pawlwork.runs.engine import Engine
from pawlwork.runs.run import Run
from pawlwork.runs.workflow import End
from pawlwork.templates import render
from pawlwork.workflows.delivery.controller import DECISION
from pawlwork.workflows.delivery.human_events import HandEdited, Reopened
from pawlwork.workflows.delivery.job import Job
from pawlwork.workflows.delivery.state import DeliveryState
from pawlwork.workflows.delivery.todos import todos_in

MAX_INSTRUCTION_CHARACTERS = 20_000
MAX_INSTRUCTIONS = 100


def checked_instruction(text: str, earlier: int) -> str:
    if not 0 < len(text.strip()) <= MAX_INSTRUCTION_CHARACTERS:
        raise PawlError(f"Give the instruction in quotes, in at most {MAX_INSTRUCTION_CHARACTERS:,} characters.")
    if earlier >= MAX_INSTRUCTIONS:
        raise PawlError(f"A run takes {MAX_INSTRUCTIONS} instructions at most. Start a new one from its branch.")
    return text.strip()


async def take_up_instruction(engine: Engine, run: Run[DeliveryState]) -> bool:
    """Whether the run is to go on now. One that a person stopped, or whose plan waits, only keeps it for later."""
    state = run.state
    waits_with_work = state.awaited and state.awaited.signal == DECISION and state.round.number
    if state.status == "delivered" or waits_with_work:
        await _reopen(engine, run, "implementation")
        return True
    return state.status == "failed" or (state.status == "waiting" and state.reason != "approval")


class Visit:
    """A person's time in the worktree. Whatever differs afterwards is theirs."""

    def __init__(self, engine: Engine, run: Run[DeliveryState]) -> None:
        self._engine, self._job, self._state = engine, Job(run), run.state
        if not run.state.branch:
            raise PawlError(f"Run {run.state.id} has no worktree yet. Resume it first.")
        self._tip = self._job.worktree.tip

    async def begin(self) -> None:
        bench = self._job.open_workbench()
        if self._state.is_mid_round:  # What the editor has done so far is its own.
            await self._job.run.record(bench.close_round().saved)
            self._job.keep(self._state.tree, "latest")
        await bench.set_up(self._job.confinement)

    async def end(self) -> bool:
        """Whether the person changed anything. If there has been a round, the run is then ready to go on."""
        job, state = self._job, self._state
        snapshot, saved = job.open_workbench().snapshot()
        for why in snapshot.refused:
            await job.run.note(f"Left out: {why}.")
        edited = self._edits(saved.tree, saved.progress)
        if (edited.tree, edited.progress, edited.commit) == (state.tree, state.progress, None):
            return False
        job.keep(edited.tree, f"by-hand-{state.length}")
        if edited.commit:
            job.keep(edited.commit, f"committed-by-hand-{state.length}")
        if state.round.number and not state.is_mid_round:
            await _reopen(self._engine, job.run, "draft_gate", edited)
            return True
        await job.run.record(edited)
        if state.is_mid_round:
            paths = edited.paths or [job.settings.progress_file]
            await job.run.journal.post(state.id, render(__package__, "hand_edits", paths=paths))
        return True

    def _edits(self, tree: str, progress: str) -> HandEdited:
        """The person may add to the contract, strike from it, and tick."""
        state, tip = self._state, self._job.worktree.tip
        before, now = ({todo.name: todo for todo in todos_in(text)} for text in (state.progress, progress))
        ticked = [name for name, todo in now.items() if todo.ticked and not (name in before and before[name].ticked)]
        contract = [todo for todo in state.contract if todo.name in now]
        contract += [todo for name, todo in now.items() if name not in before]
        return HandEdited(
            tree=tree,
            progress=progress,
            paths=self._job.repository.changed(state.tree, tree),
            contract=[
                now[todo.name].model_copy(update={"ticked": todo.ticked or todo.name in ticked}) for todo in contract
            ],
            ticked=ticked,
            commit=tip if tip != self._tip else None,
        )


async def _reopen(engine: Engine, run: Run[DeliveryState], phase: str, *events: HandEdited) -> None:
    """A resume then goes on from the start of `phase`, even if the run was delivered."""
    first = [Reopened()] if run.state.status == "delivered" else []
    await engine.settle(
        run, End("stopped", "paused", "A person steps in.", resume_phase=phase, events=[*first, *events])
    )
