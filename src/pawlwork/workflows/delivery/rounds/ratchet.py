"""Going back to an earlier round's tree, and leaving the best one on the branch."""

from typing import NamedTuple

from pawlwork.engine.events import RunEnded
from pawlwork.engine.workflow import End
from pawlwork.errors import PawlError
from pawlwork.gate.runners.failures import error_lines
from pawlwork.gate.verdict import Verdict
from pawlwork.text import one_line
from pawlwork.workflows.delivery.controller import next_step
from pawlwork.workflows.delivery.events import (
    DeliveryRequested,
    RoundEnded,
    RoundStarted,
    SnapshotSaved,
    TicksJudged,
    TreeJudged,
    TreeRewound,
    UnfinishedWorkCommitted,
)
from pawlwork.workflows.delivery.events.publish import RemoteMerged
from pawlwork.workflows.delivery.events.steering import DeliveryReopened, ManuallyEdited
from pawlwork.workflows.delivery.job import DeliveryJob
from pawlwork.workflows.delivery.progress.progress_file import known_issues, with_known_issues
from pawlwork.workflows.delivery.progress.todos import restore_contract
from pawlwork.workspace.git.repository import SigningError

_NAMES_SHOWN = 5


class RoundResult(NamedTuple):
    """Where a round left things. Round 0 is the base."""

    tree: str
    progress: str
    verdict: Verdict | None
    confirmed: tuple[str, ...] = ()


async def round_results(job: DeliveryJob) -> dict[int, RoundResult]:
    found, number, latest = {}, 0, RoundResult("", "", None)
    for event in await job.run.journal.events(job.state.id):
        match event:
            case DeliveryRequested():
                found[0] = RoundResult(event.base_tree, event.progress, None)
            case RoundStarted():
                number = event.number
            case SnapshotSaved():
                latest = RoundResult(event.tree, event.progress, None, latest.confirmed)
            case ManuallyEdited():
                found[number] = latest = RoundResult(event.tree, event.progress, None, tuple(event.confirmed))
            case RemoteMerged():
                found[number] = latest = RoundResult(event.tree, event.progress, None, latest.confirmed)
            case TreeRewound():
                latest = latest._replace(confirmed=tuple(event.confirmed))
            case TicksJudged():
                confirmed = tuple(name for name in (*latest.confirmed, *event.confirmed) if name not in event.refused)
                found[number] = latest = found[number]._replace(progress=event.progress, confirmed=confirmed)
            case RoundEnded():
                found[number] = latest
            case TreeJudged():
                found[number] = found[number]._replace(tree=event.verdict.tree, verdict=event.verdict)
    return found


async def rewind_to_best(job: DeliveryJob) -> None:
    state, number = job.state, job.state.best_round
    assert number is not None and state.round.verdict
    attempt = (await round_results(job))[number]
    advised = any(record.tree == attempt.tree and record.blocking for record in state.reviews)
    files = one_line(", ".join(job.repository.changed_paths(attempt.tree, state.tree)), 300)
    lesson = (
        f"Round {state.round.number} {'followed the review, ' if advised else ''}changed {files} "
        f"and made things worse: {_damage(state.round.verdict)}. "
        f"That was undone, back to {_name(number)}. Try another way."
    )
    said = f' Its editor said: "{one_line(state.round.said, 300)}"' if state.round.said.strip() else ""
    await job.run.record(_go_back(job, number, attempt, lesson + said, state.failures))


async def rewind_after_stall(job: DeliveryJob, evidence: str) -> TreeRewound:
    state = job.state
    number = state.round.number if state.best_round is None else state.best_round
    undone = f" Its work was undone, back to {_name(number)}." if number != state.round.number else ""
    lesson = f"Round {state.round.number} went in circles. {evidence.rstrip('.')}.{undone} Try another way."
    return _go_back(job, number, (await round_results(job))[number], lesson, state.failures)


async def rewind(job: DeliveryJob, number: int) -> End:
    """At a person's word. What is undone stays in the repository, under a ref."""
    state, earlier = job.state, await round_results(job)
    if (state.final and not (state.pushed and state.status == "delivered")) or not state.round.number:
        why = f"is {state.status} for good" if state.final else "has had no round yet"
        raise PawlError(f"Run {state.id} {why}, so it cannot be rewound. See `pawl status {state.id}`.")
    if number not in earlier:
        raise PawlError(f"Run {state.id} has no finished round {number}. Give one from 0 to {max(earlier)}.")
    if number < state.earliest_round:
        raise PawlError(f"Round {number} lacks others' work that was merged in. Give {state.earliest_round} or later.")
    if not job.repository.resolve(f"{earlier[number].tree}^{{tree}}"):
        raise PawlError(f"Git no longer has round {number}, which `pawl clean` let go. Ask for it with `pawl tell`.")
    if state.is_published:  # In one step, since the phases after a delivery cannot go on without it.
        message = "A rewind was cut off. Rewind it again."
        cut_off = RunEnded(status="stopped", reason="rewound", message=message, resume_phase="implementation")
        await job.run.record(DeliveryReopened(), cut_off)
    snapshot, saved = job.open_workspace().snapshot()
    job.keep_ref(snapshot.tree, f"before-rewind-{state.length}")
    await job.run.record(saved)
    files = one_line(", ".join(job.repository.changed_paths(earlier[number].tree, state.tree)), 300)
    lesson = f"A person undid the work since {_name(number)}, in {files}. Try another way." if files else ""
    await _leave_on_branch(job, number)
    events = [_go_back(job, number, earlier[number], lesson, failures=0)]
    return End(
        "stopped", "rewound", f"Its tree is back at {_name(number)}.", resume_phase="implementation", events=events
    )


def _go_back(job: DeliveryJob, number: int, attempt: RoundResult, lesson: str, failures: int) -> TreeRewound:
    """The files move first. After a kill in between, they are moved again."""
    agreed, _ = restore_contract(attempt.progress, job.state.contract)
    progress = with_known_issues(agreed, [*known_issues(job.state.progress), *filter(None, [lesson])])
    job.open_workspace().check_out(attempt.tree, progress)
    verdict = attempt.verdict if number else job.state.baseline
    best = verdict and next_step.distance(
        job.state.model_copy(update={"progress": progress, "confirmed": attempt.confirmed}), verdict, not number
    )
    return TreeRewound(
        to=number,
        tree=attempt.tree,
        progress=progress,
        verdict=attempt.verdict,
        lesson=lesson,
        confirmed=list(attempt.confirmed),
        best=best if best and (number or any(best)) else None,
        failures=failures,
    )


async def leave_best_on_branch(job: DeliveryJob) -> None:
    """A branch that holds an earlier delivery keeps it."""
    if job.state.best_round is not None and not job.state.commit and not job.state.deliveries:
        await _leave_on_branch(job, job.state.best_round)


async def _leave_on_branch(job: DeliveryJob, number: int) -> None:
    state, tree = job.state, (await round_results(job))[number].tree
    if job.settings.checkpoint_only or (tree == state.base_tree and not state.own_commits and not state.commit):
        return
    body = f"This is round {number} of a run that was not delivered."
    message = f"Unfinished: {one_line(state.title, 60)}\n\n{body}\n\nPawlwork-Run: {state.id}\n"
    alike = (each for each in (state.parent_commit, *state.own_commits) if job.repository.tree_of(each) == tree)
    try:
        commit = next(alike, None) or job.repository.commit(tree, state.parent_commit, message, sign_if_configured=True)
    except SigningError as error:
        await job.run.note(f"The tree of {_name(number)} is not on the branch. {error}")
        return
    job.keep_ref(commit, f"unfinished-{state.length}")
    await job.run.record(UnfinishedWorkCommitted(commit=commit, round=number))
    try:
        job.worktree.deliver(commit, [*state.own_commits, *filter(None, [state.commit])])
    except PawlError as error:
        await job.run.note(f"The tree of {_name(number)} is not on the branch. {error}")


def _name(number: int) -> str:
    return f"round {number}" if number else "the base"


def _damage(verdict: Verdict) -> str:
    if broken := verdict.tests.broken:
        return f"it broke {one_line(', '.join(broken[:_NAMES_SHOWN]), 400)}{' and more' * (len(broken) > _NAMES_SHOWN)}"
    for check in verdict.blocking_checks:
        return f"`{one_line(check.command)}` failed ({'; '.join(error_lines(check.output, 1)) or check.ending})"
    return "; ".join(one_line(finding.message, 200).rstrip(".") for finding in verdict.blocking_findings[:2])
