"""The ratchet: rewinding to an earlier round's tree, and leaving the best tree on the branch when a run fails."""

from collections.abc import Mapping
from typing import NamedTuple

from pawlwork.engine.events import RunEnded
from pawlwork.engine.workflow import End
from pawlwork.errors import PawlError
from pawlwork.gate.runners.failures import error_lines
from pawlwork.gate.verdict import Verdict
from pawlwork.text import one_line
from pawlwork.workflows.delivery.controller.score import score_of
from pawlwork.workflows.delivery.events import (
    ChangeDescribed,
    DeliveryReopened,
    DeliveryRequested,
    ManuallyEdited,
    RemoteMerged,
    RoundEnded,
    RoundStarted,
    SnapshotSaved,
    TicksJudged,
    TreeJudged,
    TreeRewound,
    UnfinishedWorkCommitted,
)
from pawlwork.workflows.delivery.job import DeliveryJob
from pawlwork.workflows.delivery.progress.progress_file import known_issues, with_known_issues
from pawlwork.workflows.delivery.progress.todos import restore_contract
from pawlwork.workflows.delivery.state import DeliveryState, DescribedChange, Score
from pawlwork.workspace.git.repository import SigningError

_MAX_TESTS_NAMED = 5


class RoundResult(NamedTuple):
    """What a round left behind. Round 0 is the base."""

    tree: str
    progress: str
    confirmed: list[str]
    verdict: Verdict | None = None
    change: DescribedChange | None = None


async def round_results(job: DeliveryJob) -> dict[int, RoundResult]:
    """Every finished round by its number, read from the journal."""
    results = {}
    number = 0
    latest = RoundResult(tree="", progress="", confirmed=[])
    change = None
    for event in await job.run.journal.events(job.state.id):
        match event:
            case ChangeDescribed():
                change = event.change
            case DeliveryRequested():
                results[0] = RoundResult(event.base_tree, event.progress, confirmed=[])
            case RoundStarted():
                number = event.number
            case SnapshotSaved():
                latest = RoundResult(event.tree, event.progress, latest.confirmed)
            case RoundEnded():
                results[number] = latest._replace(change=change)
            case TreeJudged():
                results[number] = results[number]._replace(tree=event.verdict.tree, verdict=event.verdict)
            case TicksJudged():
                confirmed = event.confirmed_after(latest.confirmed)
                latest = results[number]._replace(progress=event.progress, confirmed=confirmed)
                results[number] = latest
            case ManuallyEdited():
                latest = RoundResult(event.tree, event.progress, event.confirmed, change=change)
                results[number] = latest
            case RemoteMerged():
                latest = RoundResult(event.tree, event.progress, latest.confirmed, change=change)
                results[number] = latest
            case TreeRewound():
                change = event.change
                latest = latest._replace(confirmed=event.confirmed)
    return results


async def rewind_to_best(job: DeliveryJob) -> None:
    """Undo rounds that made things worse, and tell the editor what they broke."""
    state = job.state
    number = state.best_round
    assert number is not None and state.round.verdict
    best = (await round_results(job))[number]

    action = f"changed {_files_changed_since(job, best)}"
    if any(record.tree == best.tree and record.blocking for record in state.reviews):
        action = f"followed the review, {action}"
    lesson = (
        f"Round {state.round.number} {action} and made things worse: {_describe_damage(state.round.verdict)}. "
        f"That was undone, back to {_round_name(number)}. Try another way."
    )
    full_lesson = lesson
    if state.round.said.strip():
        full_lesson += f' Its editor said: "{one_line(state.round.said, 300)}"'
    rewound = _rewind_files(job, number, best, full_lesson, state.failures)
    await job.run.record(rewound.model_copy(update={"brief_lesson": lesson}))


async def rewind_after_stall(job: DeliveryJob, evidence: str) -> TreeRewound:
    state = job.state
    number = state.round.number if state.best_round is None else state.best_round
    lesson = f"Round {state.round.number} went in circles. {evidence.rstrip('.')}."
    if number != state.round.number:
        lesson += f" Its work was undone, back to {_round_name(number)}."
    results = await round_results(job)
    return _rewind_files(job, number, results[number], f"{lesson} Try another way.", state.failures)


async def rewind(job: DeliveryJob, number: int) -> End:
    """`pawl rewind`. What is undone stays in the repository, under a ref."""
    state = job.state
    results = await round_results(job)
    _require_rewindable(job, number, results)
    if state.is_published:
        # Both are recorded in one step, since the phases after a delivery cannot continue once it is reopened.
        message = "A rewind was cut off. Rewind it again."
        interrupted = RunEnded(status="stopped", reason="rewound", message=message, resume_phase="implementation")
        await job.run.record(DeliveryReopened(), interrupted)

    snapshot, saved = job.open_workspace().snapshot()
    job.keep_ref(snapshot.tree, f"before-rewind-{state.length}")
    await job.run.record(saved)

    lesson = ""
    files = _files_changed_since(job, results[number])
    if files:
        lesson = f"A person undid the work since {_round_name(number)}, in {files}. Try another way."
    await _put_on_branch(job, number)
    rewound = _rewind_files(job, number, results[number], lesson, failures=0)
    message = f"Its tree is back at {_round_name(number)}."
    return End("stopped", "rewound", message, resume_phase="implementation", events=[rewound])


def _require_rewindable(job: DeliveryJob, number: int, results: Mapping[int, RoundResult]) -> None:
    state = job.state
    is_pushed_delivery = state.pushed and state.status == "delivered"
    if (state.final and not is_pushed_delivery) or not state.round.number:
        reason = f"is {state.status} for good" if state.final else "has had no round yet"
        raise PawlError(f"Run {state.id} {reason}, so it cannot be rewound. See `pawl status {state.id}`.")
    if number not in results:
        raise PawlError(f"Run {state.id} has no finished round {number}. Give one from 0 to {max(results)}.")
    if number < state.earliest_round:
        raise PawlError(f"Round {number} lacks others' work that was merged in. Give {state.earliest_round} or later.")
    if not job.repository.has_tree(results[number].tree):
        raise PawlError(f"Git no longer has round {number}, which `pawl clean` let go. Ask for it with `pawl tell`.")


def _rewind_files(job: DeliveryJob, number: int, target: RoundResult, lesson: str, failures: int) -> TreeRewound:
    """Check out the round's files, and return the event to record. After a kill in between, this is repeated."""
    progress, _ = restore_contract(target.progress, job.state.contract)
    issues = known_issues(job.state.progress)
    if lesson:
        issues.append(lesson)
    progress = with_known_issues(progress, issues)
    job.open_workspace().check_out(target.tree, progress)

    change = target.change
    if change and not change.tree:
        change = change.model_copy(update={"tree": target.tree})
    state_after = job.state.model_copy(update={"progress": progress, "confirmed": target.confirmed})
    return TreeRewound(
        to=number,
        tree=target.tree,
        progress=progress,
        verdict=target.verdict,
        lesson=lesson,
        confirmed=target.confirmed,
        best=_score_to_beat(state_after, number, target.verdict),
        failures=failures,
        change=change,
    )


def _score_to_beat(state: DeliveryState, number: int, verdict: Verdict | None) -> Score | None:
    if number:
        return score_of(state, verdict) if verdict else None
    if not state.baseline:
        return None
    score = score_of(state, state.baseline, is_base=True)
    return None if score.is_done else score  # No unfinished round could beat a green base.


async def leave_best_on_branch(job: DeliveryJob) -> None:
    """For a run that fails. A branch that holds an earlier delivery keeps that instead."""
    state = job.state
    if state.best_round is not None and not state.commit and not state.deliveries:
        await _put_on_branch(job, state.best_round)


async def _put_on_branch(job: DeliveryJob, number: int) -> None:
    state = job.state
    tree = (await round_results(job))[number].tree
    is_branch_untouched = not state.own_commits and not state.commit
    if job.settings.checkpoint_only or (tree == state.base_tree and is_branch_untouched):
        return

    failure_note = f"The tree of {_round_name(number)} is not on the branch."
    try:
        commit = _commit_unfinished_work(job, tree, number)
    except SigningError as error:
        await job.run.note(f"{failure_note} {error}")
        return
    job.keep_ref(commit, f"unfinished-{state.length}")
    await job.run.record(UnfinishedWorkCommitted(commit=commit, round=number))

    replaceable = list(state.own_commits)
    if state.commit:
        replaceable.append(state.commit)
    try:
        job.worktree.deliver(commit, replaceable)
    except PawlError as error:
        await job.run.note(f"{failure_note} {error}")


def _commit_unfinished_work(job: DeliveryJob, tree: str, number: int) -> str:
    state = job.state
    for commit in [state.parent_commit, *state.own_commits]:
        if job.repository.tree_of(commit) == tree:
            return commit
    body = f"This is round {number} of a run that was not delivered."
    message = f"Unfinished: {one_line(state.title, 60)}\n\n{body}\n\nPawlwork-Run: {state.id}\n"
    return job.repository.commit(tree, state.parent_commit, message, sign_if_configured=True)


def _round_name(number: int) -> str:
    return f"round {number}" if number else "the base"


def _files_changed_since(job: DeliveryJob, result: RoundResult) -> str:
    paths = job.repository.changed_paths(result.tree, job.state.tree)
    return one_line(", ".join(paths), 300)


def _describe_damage(verdict: Verdict) -> str:
    broken = verdict.tests.broken
    if broken:
        text = f"it broke {one_line(', '.join(broken[:_MAX_TESTS_NAMED]), 400)}"
        if len(broken) > _MAX_TESTS_NAMED:
            text += " and more"
        return text
    if verdict.blocking_checks:
        check = verdict.blocking_checks[0]
        cause = "; ".join(error_lines(check.output, 1)) or check.ending
        return f"`{one_line(check.command)}` failed ({cause})"
    return "; ".join(one_line(finding.message, 200).rstrip(".") for finding in verdict.objections[:2])
