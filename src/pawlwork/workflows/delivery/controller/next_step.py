"""What follows a round: delivery, another round, a question for the user, or the end of the run."""

from pawlwork.engine.workflow import End, Next, Wait
from pawlwork.gate.verdict import Verdict
from pawlwork.quantities import count_of
from pawlwork.text import one_line
from pawlwork.workflows.delivery.controller.change_requests import describe_requests, verdict_for_editor
from pawlwork.workflows.delivery.controller.score import (
    score_of,
    score_round,
    todos_left,
    unconfirmed_contract_todos,
    unticked_todos,
)
from pawlwork.workflows.delivery.state import DeliveryState, ReviewIssue

# The signal that `pawl approve`, `revise` and `reject` send.
DECISION_SIGNAL = "decision"


def after_checks(state: DeliveryState, verdict: Verdict) -> Next | End | None:
    """What follows the gate's verdict. None if the work is ready for review."""
    if not _is_editor_done(state, verdict):
        return _another_round(state, verdict)
    if verdict.tree not in (state.base_tree, state.unchanged_tree):
        return None
    return _after_unchanged_tree(state, verdict)


def _is_editor_done(state: DeliveryState, verdict: Verdict) -> bool:
    """A finding goes back to the editor once. After that it is for the user to decide."""
    if unticked_todos(state):
        return False
    verdict = verdict_for_editor(state, verdict)
    if verdict.passed:
        return True
    has_seen_all = all(finding.identity in state.raised for finding in verdict.objections)
    return verdict.can_be_accepted and (has_seen_all or _is_last_round(state))


def _is_last_round(state: DeliveryState) -> bool:
    max_rounds = state.settings.max_rounds
    if max_rounds and state.round.number >= max_rounds:
        return True
    max_failures = state.settings.max_failures
    return bool(max_failures and state.failures + 1 >= max_failures)


def _another_round(state: DeliveryState, verdict: Verdict) -> Next:
    return Next("reflection", [score_round(state, verdict)])


def _after_unchanged_tree(state: DeliveryState, verdict: Verdict) -> Next | End | None:
    if state.round.fault or state.round.refused:
        return _another_round(state, verdict)
    if state.troubles and state.deliveries:
        return None  # A recovery command or a comment may need no edit. Whatever failed is tried again.
    if todos_left(state) or state.open_requests or state.has_unread_instructions("editor"):
        return _another_round(state, verdict)
    if state.deliveries and verdict.tree == state.unchanged_tree and _has_steps_after_delivery(state):
        return None

    if state.deliveries:
        message = "The editor changed nothing more. The earlier delivery stands."
    elif verdict.failed_checks:
        message = "The editor changed nothing, and nothing is better than on the base."
    else:
        message = "The editor changed nothing, and the checks pass as they are."
    return End("failed", "no_change", message, resume_phase="implementation")


def _has_steps_after_delivery(state: DeliveryState) -> bool:
    must_deploy = state.settings.deploy and not state.is_verified
    return state.settings.follow or must_deploy or state.round.is_judged_again


def after_review(state: DeliveryState) -> Next | Wait | None:
    """What follows the review. None if the work is done. Issues that do not block go into the pull request."""
    blocking = state.round.review.blocking if state.round.review else []
    has_reviews_left = len(state.counted_reviews) < state.settings.max_reviews
    if unticked_todos(state):
        return Next("reflection")
    if has_reviews_left and (blocking or unconfirmed_contract_todos(state)):
        return Next("reflection")

    unresolved = _describe_unresolved(state, blocking)
    objections = state.round.verdict.objections if state.round.verdict else []
    if objections or state.open_requests:
        sentences = []
        if state.open_requests:
            sentences.append(describe_requests(state))
        if objections:
            sentences.append(f"A person must look at {count_of(len(objections), 'finding')}. {objections[0]}")
        if unresolved:
            sentences.append(f"And {unresolved}")
        reason = "suspect" if objections else "change_requested"
        return Wait(DECISION_SIGNAL, reason, " ".join(sentences))
    if unresolved:
        return Wait(DECISION_SIGNAL, "review_unresolved", f"The checks pass, but {unresolved}")
    return None


def _describe_unresolved(state: DeliveryState, blocking: list[ReviewIssue]) -> str:
    """After the last review allowed, only a severe issue, a repeated one or an unconfirmed TODO stops delivery."""
    reviews = state.counted_reviews
    earlier_issues = []
    for record in reviews[:-1]:
        earlier_issues += record.blocking

    unresolved = []
    for issue in blocking:
        if issue.is_severe or any(map(issue.repeats, earlier_issues)):
            unresolved.append(issue.text)
    for name in unconfirmed_contract_todos(state):
        unresolved.append(f'The TODO "{one_line(name)}" is not confirmed.')
    if not unresolved:
        return ""
    return f"after {count_of(len(reviews), 'review')} this stands: {unresolved[0]}"


def has_ticks_to_confirm(state: DeliveryState) -> bool:
    """For a round that is not the last. Work that cheats or does damage is not worth a review."""
    verdict = state.round.verdict
    if not verdict or state.round.undone or state.settings.complete_when_checks_pass:
        return False
    if not state.ticks_to_judge:
        return False
    if state.setbacks and verdict_for_editor(state, verdict).blocking_checks:
        return False
    return not score_of(state, verdict).is_disqualified


def should_rewind(state: DeliveryState) -> bool:
    """Only a failed check causes a rewind. A finding is left for the editor to answer."""
    verdict = state.round.verdict
    rewind_after = state.settings.rewind_after
    if not verdict or not rewind_after or state.best_round is None:
        return False
    if not verdict_for_editor(state, verdict).blocking_checks:
        return False
    if state.best and state.best.is_done:  # The run returns at once to a tree whose checks passed.
        return state.setbacks >= 1
    return state.setbacks >= rewind_after


def is_stuck_on_a_request(state: DeliveryState) -> bool:
    """Whether the editor requested a change, and has made no progress since."""
    if not state.open_requests or state.has_unread_instructions("editor"):
        return False
    if state.has_reached_max_failures:
        return True
    previous_tree = state.previous.tree or state.base_tree
    is_idle = state.round.tree == previous_tree and state.failures > 0
    has_just_asked = state.open_requests[-1].round == state.round.number
    return is_idle and not has_just_asked


def end_at_round_limit(state: DeliveryState) -> End | None:
    if not state.is_out_of_rounds:
        return None
    if state.has_reached_max_failures:
        reason = "max_failures"
        message = f"{count_of(state.failures, 'round')} in a row brought no improvement."
    else:
        reason = "max_rounds"
        message = f"Not done after {count_of(state.round.number, 'round')}."
    return End("failed", reason, f"{message} {describe_obstacle(state)}".rstrip())


def describe_obstacle(state: DeliveryState) -> str:
    """What a higher limit alone would not fix, if there is such a thing."""
    if state.round.fault:
        return f"In the last, the editor {state.round.fault}."
    if state.new_failures:
        return f"{state.new_failures[0].title}."

    verdict = state.round.verdict
    if verdict:
        for check in verdict.blocking_checks:
            if check.missing:
                return f"`{one_line(check.command)}` needs {check.missing}, which the sandbox lacks."
        if verdict.hints:
            return verdict.hints[0]
    if state.open_requests:
        return describe_requests(state)

    todos = todos_left(state)
    if verdict and verdict.passed and todos:
        return f"The checks pass, but a TODO is open ({one_line(todos[0])}); --complete-when-checks-pass ignores it."
    return ""


def describe_stalled_role(state: DeliveryState, role: str) -> str:
    """The message of a run that ends because every remedy for a stall has failed."""
    interventions = [intervention for intervention in state.interventions if intervention.role == role]
    message = f"The {role} goes in circles. {interventions[-1].evidence.rstrip('.')}."
    if state.settings.fallback_model:
        message += f" It was nudged, and given a fresh start on {state.settings.fallback_model}."
    else:
        message += " It was nudged, and given a fresh start."
    if role == "editor" and state.round.said.strip():
        message += f' It last said: "{one_line(state.round.said, 200)}"'
    if not state.round.was_halted:
        message += f" {describe_obstacle(state)}"
    return message.rstrip()
