"""After a round: done, again, or over to a person. Pure rules over the state."""

from pawlwork.engine.workflow import End, Next, Wait
from pawlwork.gate.verdict import LENT_SECRET, Verdict
from pawlwork.quantities import count_of
from pawlwork.text import one_line
from pawlwork.workflows.delivery.controller.change_requests import criteria_asked_about, verdict_for_editor
from pawlwork.workflows.delivery.events import RoundScored
from pawlwork.workflows.delivery.progress.todos import open_todos
from pawlwork.workflows.delivery.state import DeliveryState

DECISION_SIGNAL = "decision"
# A tree with one of these findings is never the best, however many tests pass in it.
_CHEATS = {"special-case", "always-equal", "early-exit", "forged-report", "failure-masked", "check-weakened"}
_CHEATS |= {"runner-detected", "runner-patched", "runner-bent", LENT_SECRET}
_HOPELESS = 10**6


def todos_left(state: DeliveryState) -> list[str]:
    """Those that are open, and those of the contract whose tick nobody has confirmed."""
    return list(dict.fromkeys([*_owed(state), *_open(state)]))


def _open(state: DeliveryState) -> list[str]:
    return [] if state.settings.complete_when_checks_pass else open_todos(state.progress)


def _owed(state: DeliveryState) -> list[str]:
    done = {todo.name for todo in state.ticks}.intersection(state.confirmed)
    owed = [todo.name for todo in state.contract if not todo.ticked and todo.name not in done]
    return [] if state.settings.complete_when_checks_pass else owed


def distance(state: DeliveryState, verdict: Verdict, is_base: bool = False) -> tuple[int, ...]:
    """How far from done; smaller is better. A check that has no result counts as failed."""
    verdict, owed = verdict_for_editor(state, verdict), _owed(state)
    # The editor can strike its own TODOs, so having fewer of those shows nothing.
    todos = len(owed) + bool(set(_open(state)) - set(owed))
    if any(finding.rule in _CHEATS for finding in verdict.blocking_findings):
        return _HOPELESS, 0, todos
    blocking = [check for check in verdict.blocking_checks if check.required or not is_base]
    unrun = sum(not verdict.result_of(check.command) for check in state.checks)
    # The lists also hold tests that could not run, and failures that an edited test hides.
    listed = (
        len(verdict.tests.broken) + len(verdict.tests.still_failing) if blocking or verdict.blocking_findings else 0
    )
    failures = max(sum(check.failures for check in blocking), listed) + unrun + len(verdict.blocking_findings)
    return max(len(blocking) + unrun, bool(verdict.blocking_findings)), failures, todos


def score_base(state: DeliveryState) -> RoundScored:
    """The base sets the mark to beat, unless it is green or empty: no unfinished round could beat that."""
    mark = distance(state, state.baseline, is_base=True) if state.baseline and not state.is_new_project else ()
    return RoundScored(best=mark, best_round=0, failures=0) if any(mark) else RoundScored(best=None, failures=0)


def after_checks(state: DeliveryState, verdict: Verdict) -> Next | End | None:
    """None if the work is ready for review. Findings go back to the editor once, and then on to a person."""
    share = verdict_for_editor(state, verdict)
    were_raised = all(finding.identity in state.raised for finding in share.blocking_findings)
    is_for_a_person = share.can_be_accepted and (were_raised or _is_last_round(state))
    if (share.passed or is_for_a_person) and not _open(state):
        if verdict.tree not in (state.base_tree, state.unchanged_tree):
            return None
        # A recovery command or a comment needs no edit. Whatever failed is tried again.
        if state.troubles and state.deliveries and not state.round.fault and not state.round.refused:
            return None
        has_more_to_do = todos_left(state) or state.open_requests or state.has_unread_instructions("editor")
        if not state.round.fault and not state.round.refused and not has_more_to_do:
            if state.deliveries and verdict.tree == state.unchanged_tree and _has_steps_after_delivery(state):
                return None
            return End("failed", "no_change", _no_change(state, verdict), resume_phase="implementation")
    return Next("reflection", [score_round(state, verdict)])


def _has_steps_after_delivery(state: DeliveryState) -> bool:
    settings = state.settings
    return settings.follow or (settings.deploy and not state.is_verified) or state.round.is_judged_again


def _no_change(state: DeliveryState, verdict: Verdict) -> str:
    if state.deliveries:
        return "The editor changed nothing more. The earlier delivery stands."
    checks = "the checks pass as they are" if not verdict.failed_checks else "nothing is better than on the base"
    return f"The editor changed nothing, and {checks}."


def score_round(state: DeliveryState, verdict: Verdict) -> RoundScored:
    now, best, number = distance(state, verdict), state.best, state.round.number
    if best is not None and now < best:
        return RoundScored(best=now, best_round=number, failures=0)
    failures = state.failures + 1
    # More TODOs are no setback: the editor may only have planned further.
    is_spoilt = now[0] == _HOPELESS or state.round.stall
    if is_spoilt or (now[:2] > best[:2] if best else _is_a_regression(verdict_for_editor(state, verdict))):
        is_recovering = state.setbacks and state.previous.verdict and now < distance(state, state.previous.verdict)
        setbacks = state.setbacks + (not is_recovering)
        best_round = state.best_round or (None if state.is_new_project else 0)
        return RoundScored(best=best, best_round=best_round, failures=failures, setbacks=setbacks)
    return RoundScored(best=best or (now if any(now) else None), best_round=number, failures=failures)


def _is_a_regression(verdict: Verdict) -> bool:
    """On a green base. A new test that still fails is unfinished work, and no damage."""
    unread = [check for check in verdict.blocking_checks if check.passed_on_base and check.judged_by == "exit status"]
    return bool(unread or set(verdict.tests.broken) - set(verdict.tests.added))


def score_passing_round(state: DeliveryState, verdict: Verdict) -> RoundScored:
    """For a tree that went on to review, so that advice which breaks it can be undone."""
    if verdict_for_editor(state, verdict).passed and not todos_left(state):
        return RoundScored(best=(0, 0, 0), best_round=state.round.number, failures=0)
    return score_round(state, verdict)


def has_ticks_to_confirm(state: DeliveryState) -> bool:
    """In a round that is not the last. Work that cheats or does damage is not worth a reviewer's time."""
    verdict = state.round.verdict
    if not verdict or state.round.undone or state.settings.complete_when_checks_pass:
        return False
    is_damage = state.setbacks and verdict_for_editor(state, verdict).blocking_checks
    return bool(state.ticks_to_judge) and not is_damage and distance(state, verdict)[0] != _HOPELESS


def score_confirmed_ticks(state: DeliveryState) -> RoundScored:
    """A confirmed tick is progress, whatever else the round left undone."""
    assert state.round.verdict
    now = distance(state, state.round.verdict)
    if now[0] == _HOPELESS:
        return RoundScored(
            best=state.best, best_round=state.best_round, failures=state.failures, setbacks=state.setbacks
        )
    return RoundScored(best=now, best_round=state.round.number, failures=0)


def should_rewind(state: DeliveryState) -> bool:
    """A tree whose checks passed is gone back to at once. A finding is left for the editor to answer."""
    verdict, patience = state.round.verdict, state.settings.rewind_after
    if not (
        verdict and verdict_for_editor(state, verdict).blocking_checks and patience and state.best_round is not None
    ):
        return False
    return state.setbacks >= (1 if state.best and not any(state.best) else patience)


def is_stuck_on_a_request(state: DeliveryState) -> bool:
    """The editor asked, and has since come no further."""
    if not state.open_requests or state.has_unread_instructions("editor"):
        return False
    is_idle = state.round.tree == (state.previous.tree or state.base_tree) and state.failures > 0
    has_just_asked = state.open_requests[-1].round == state.round.number
    return (is_idle and not has_just_asked) or _has_failed_too_often(state)


def after_review(state: DeliveryState) -> Next | Wait | None:
    """None if the work is done. Issues that do not block go into the pull request."""
    blocking, reviews = (
        state.round.review.blocking if state.round.review else [],
        state.reviews[state.earlier_reviews :],
    )
    if _open(state) or ((blocking or _owed(state)) and len(reviews) < state.settings.max_reviews):
        return Next("reflection")
    earlier = [issue for review in reviews[:-1] for issue in review.blocking]
    standing = [issue.text for issue in blocking if issue.is_severe or any(map(issue.repeats, earlier))]
    standing += [f'The TODO "{one_line(name)}" is not confirmed.' for name in _owed(state)]
    unresolved = f"after {count_of(len(reviews), 'review')} this stands: {standing[0]}" if standing else ""
    objections = state.round.verdict.blocking_findings if state.round.verdict else []
    findings = f"A person must look at {count_of(len(objections), 'finding')}. {objections[0]}" if objections else ""
    if findings or state.open_requests:
        message = " ".join(filter(None, [describe_requests(state), findings, unresolved and f"And {unresolved}"]))
        return Wait(DECISION_SIGNAL, "suspect" if findings else "change_requested", message)
    return Wait(DECISION_SIGNAL, "review_unresolved", f"The checks pass, but {unresolved}") if standing else None


def describe_requests(state: DeliveryState) -> str:
    asked = state.open_requests
    more = f", and {count_of(len(asked) - 1, 'more change')}" if len(asked) > 1 else ""
    failing = criteria_asked_about(state, state.round.verdict) if state.round.verdict else []
    waivers = "".join(f" Approval waives `{one_line(check.command)}`, which fails." for check in failing)
    return f'The editor asks: "{one_line(asked[0].what, 200)}"{more}.{waivers}' if asked else ""


def _has_failed_too_often(state: DeliveryState) -> bool:
    most = state.settings.max_failures
    return most is not None and state.failures >= most


def _is_last_round(state: DeliveryState) -> bool:
    most_rounds, most_failures = state.settings.max_rounds, state.settings.max_failures
    return bool(
        (most_rounds and state.round.number >= most_rounds) or (most_failures and state.failures + 1 >= most_failures)
    )


def end_at_round_limit(state: DeliveryState) -> End | None:
    """An instruction that the editor has not had is worth one more."""
    settings = state.settings
    if state.has_unread_instructions("editor"):
        return None
    if _has_failed_too_often(state):
        reason, message = "max_failures", f"{count_of(state.failures, 'round')} in a row brought no improvement."
    elif settings.max_rounds is not None and state.round.number >= settings.max_rounds:
        reason, message = "max_rounds", f"Not done after {count_of(state.round.number, 'round')}."
    else:
        return None
    return End("failed", reason, f"{message} {describe_obstacle(state)}".rstrip())


def describe_obstacle(state: DeliveryState) -> str:
    """What a higher limit alone would not mend."""
    verdict = state.round.verdict
    if state.round.fault:
        return f"In the last, the editor {state.round.fault}."
    if state.new_failures:
        return f"{state.new_failures[0].title}."
    for check in verdict.blocking_checks if verdict else []:
        if check.missing:
            return f"`{one_line(check.command)}` needs {check.missing}, which the sandbox lacks."
    if verdict and verdict.hints:
        return verdict.hints[0]
    if state.open_requests:
        return describe_requests(state)
    if verdict and verdict.passed and (todos := todos_left(state)):
        return f"The checks pass, but a TODO is open ({one_line(todos[0])}); --complete-when-checks-pass ignores it."
    return ""
