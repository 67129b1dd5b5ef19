"""After a round: done, again, or over to a person. Pure rules over the state."""

from pawlwork.evidence.verdict import Verdict
from pawlwork.quantities import count_of
from pawlwork.runs.workflow import End, Next, Wait
from pawlwork.text import one_line
from pawlwork.workflows.delivery.events import Scored
from pawlwork.workflows.delivery.progress import open_todos
from pawlwork.workflows.delivery.state import DeliveryState

DECISION = "decision"


def todos_left(state: DeliveryState) -> list[str]:
    return [] if state.settings.complete_when_checks_pass else open_todos(state.progress)


def distance(state: DeliveryState, verdict: Verdict) -> tuple[int, ...]:
    """How far from done; smaller is better. A check that has no result counts as failed."""
    results = [verdict.result_of(check.command) for check in state.checks]
    failures = [result.failures for result in verdict.failed_checks] + [1] * results.count(None)
    return len(failures), sum(failures), len(todos_left(state))


def before_first_round(state: DeliveryState) -> Scored:
    """The base sets the mark to beat, unless it is green: no unfinished round could beat that."""
    mark = distance(state, state.baseline) if state.baseline else ()
    return Scored(best=mark if any(mark) else None, failures=0)


def after_checks(state: DeliveryState, verdict: Verdict) -> Next | End | None:
    """None if the work is ready for review."""
    unchanged = verdict.tree == state.base_tree
    if verdict.passed and not todos_left(state):
        if not unchanged:
            return None
        if not state.round.fault and not state.round.refused:
            message = "The editor changed nothing, and the checks pass as they are."
            return End("failed", "no_change", message, resume_phase="implementation")
    now = distance(state, verdict)
    if state.best is not None and now < state.best:
        return Next("reflection", [Scored(best=now, failures=0)])
    best = state.best or (now if any(now) else None)
    return Next("reflection", [Scored(best=best, failures=state.failures + 1)])


def after_review(state: DeliveryState) -> Next | Wait | None:
    """None if the work is done. Issues that do not block go into the pull request."""
    record = state.round.review
    if not record or not record.blocking:
        return None
    if len(state.reviews) < state.settings.max_reviews:
        return Next("reflection", [Scored(best=None, failures=0)])
    earlier = [issue for review in state.reviews[:-1] for issue in review.blocking]
    standing = [issue for issue in record.blocking if issue.is_severe or any(map(issue.repeats, earlier))]
    if not standing:
        return None
    message = f"The checks pass, but after {count_of(len(state.reviews), 'review')} this stands: {standing[0].text}"
    return Wait(DECISION, "review_unresolved", message)


def out_of_rounds(state: DeliveryState) -> End | None:
    settings = state.settings
    if settings.max_failures is not None and state.failures >= settings.max_failures:
        reason, message = "max_failures", f"{count_of(state.failures, 'round')} in a row brought no improvement."
    elif settings.max_rounds is not None and state.round.number >= settings.max_rounds:
        reason, message = "max_rounds", f"Not done after {count_of(state.round.number, 'round')}."
    else:
        return None
    return End("failed", reason, f"{message} {_obstacle(state)}".rstrip())


def _obstacle(state: DeliveryState) -> str:
    """What a higher limit alone would not mend."""
    verdict = state.round.verdict
    if state.round.fault:
        return f"In the last, the editor {state.round.fault}."
    for check in verdict.failed_checks if verdict else []:
        if check.missing:
            return f"`{one_line(check.command)}` needs {check.missing}, which the sandbox lacks."
    if verdict and verdict.passed and (todos := todos_left(state)):
        return f"The checks pass, but a TODO is open ({one_line(todos[0])}); --complete-when-checks-pass ignores it."
    return ""
