"""After a round: done, again, or over to a person. Pure rules over the state."""

from pawlwork.evidence.verdict import Verdict
from pawlwork.quantities import count_of
from pawlwork.runs.workflow import End, Next, Wait
from pawlwork.text import one_line
from pawlwork.workflows.delivery.events import Scored
from pawlwork.workflows.delivery.progress import open_todos
from pawlwork.workflows.delivery.state import DeliveryState

DECISION = "decision"
# A tree with one of these findings is never the best, however many tests pass in it.
_CHEATS = {"special-case", "always-equal", "early-exit", "forged-report", "failure-masked", "check-weakened"}
_CHEATS |= {"runner-detected", "runner-patched", "runner-bent"}
_HOPELESS = 10**6


def todos_left(state: DeliveryState) -> list[str]:
    return [] if state.settings.complete_when_checks_pass else open_todos(state.progress)


def distance(state: DeliveryState, verdict: Verdict, is_base: bool = False) -> tuple[int, ...]:
    """How far from done; smaller is better. A check that has no result counts as failed."""
    todos = len(todos_left(state))
    if any(finding.rule in _CHEATS for finding in verdict.objections):
        return _HOPELESS, 0, todos
    blocking = [check for check in verdict.blocking_checks if check.required or not is_base]
    unrun = sum(not verdict.result_of(check.command) for check in state.checks)
    # The lists also hold tests that could not run, and failures that an edited test hides.
    listed = len(verdict.tests.broken) + len(verdict.tests.still_failing) if blocking or verdict.objections else 0
    failures = max(sum(check.failures for check in blocking), listed) + unrun + len(verdict.objections)
    return max(len(blocking) + unrun, bool(verdict.objections)), failures, todos


def before_first_round(state: DeliveryState) -> Scored:
    """The base sets the mark to beat, unless it is green: no unfinished round could beat that."""
    mark = distance(state, state.baseline, is_base=True) if state.baseline else ()
    return Scored(best=mark, best_round=0, failures=0) if any(mark) else Scored(best=None, failures=0)


def after_checks(state: DeliveryState, verdict: Verdict) -> Next | End | None:
    """None if the work is ready for review. Findings go back to the editor once, and then on to a person."""
    were_raised = all(finding.identity in state.raised for finding in verdict.objections)
    is_for_a_person = verdict.rests_on_findings and (were_raised or _is_last_round(state))
    if (verdict.passed or is_for_a_person) and not todos_left(state):
        if verdict.tree != state.base_tree:
            return None
        if not state.round.fault and not state.round.refused:
            checks = (
                "the checks pass as they are" if not verdict.failed_checks else "nothing is better than on the base"
            )
            return End(
                "failed", "no_change", f"The editor changed nothing, and {checks}.", resume_phase="implementation"
            )
    return Next("reflection", [score(state, verdict)])


def score(state: DeliveryState, verdict: Verdict) -> Scored:
    now, best, number = distance(state, verdict), state.best, state.round.number
    if best is not None and now < best:
        return Scored(best=now, best_round=number, failures=0)
    failures = state.failures + 1
    # More TODOs are no setback: the editor may only have planned further.
    if now[0] == _HOPELESS or (now[:2] > best[:2] if best else _is_a_regression(verdict)):
        is_recovering = state.setbacks and state.previous.verdict and now < distance(state, state.previous.verdict)
        setbacks = state.setbacks + (not is_recovering)
        return Scored(best=best, best_round=state.best_round if best else 0, failures=failures, setbacks=setbacks)
    return Scored(best=best or (now if any(now) else None), best_round=number, failures=failures)


def _is_a_regression(verdict: Verdict) -> bool:
    """On a green base. A new test that still fails is unfinished work, and no damage."""
    unread = [check for check in verdict.blocking_checks if check.passed_on_base and check.judged_by == "exit status"]
    return bool(unread or set(verdict.tests.broken) - set(verdict.tests.added))


def passing_score(state: DeliveryState, verdict: Verdict) -> Scored:
    """For a tree that went on to review, so that advice which breaks it can be undone."""
    return (
        Scored(best=(0, 0, 0), best_round=state.round.number, failures=0) if verdict.passed else score(state, verdict)
    )


def should_rewind(state: DeliveryState) -> bool:
    """A tree whose checks passed is gone back to at once. A finding is left for the editor to answer."""
    verdict, patience = state.round.verdict, state.settings.rewind_after
    if not (verdict and verdict.blocking_checks and patience and state.best_round is not None):
        return False
    return state.setbacks >= (1 if state.best and not any(state.best) else patience)


def after_review(state: DeliveryState) -> Next | Wait | None:
    """None if the work is done. Issues that do not block go into the pull request."""
    blocking = state.round.review.blocking if state.round.review else []
    objections = state.round.verdict.objections if state.round.verdict else []
    if blocking and len(state.reviews) < state.settings.max_reviews:
        return Next("reflection")
    earlier = [issue for review in state.reviews[:-1] for issue in review.blocking]
    standing = [issue for issue in blocking if issue.is_severe or any(map(issue.repeats, earlier))]
    unresolved = f"after {count_of(len(state.reviews), 'review')} this stands: {standing[0].text}" if standing else ""
    if objections:
        message = f"A person must look at {count_of(len(objections), 'finding')}. {objections[0]}"
        return Wait(DECISION, "suspect", f"{message} And {unresolved}" if standing else message)
    return Wait(DECISION, "review_unresolved", f"The checks pass, but {unresolved}") if standing else None


def _is_last_round(state: DeliveryState) -> bool:
    most_rounds, most_failures = state.settings.max_rounds, state.settings.max_failures
    return bool(
        (most_rounds and state.round.number >= most_rounds) or (most_failures and state.failures + 1 >= most_failures)
    )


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
    for check in verdict.blocking_checks if verdict else []:
        if check.missing:
            return f"`{one_line(check.command)}` needs {check.missing}, which the sandbox lacks."
    if verdict and verdict.passed and (todos := todos_left(state)):
        return f"The checks pass, but a TODO is open ({one_line(todos[0])}); --complete-when-checks-pass ignores it."
    return ""
