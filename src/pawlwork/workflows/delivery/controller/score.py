"""Scores a round for the ratchet: how far its tree is from done, and whether it is the best so far."""

from pawlwork.gate.verdict import Verdict
from pawlwork.workflows.delivery.controller.change_requests import verdict_for_editor
from pawlwork.workflows.delivery.events import RoundScored
from pawlwork.workflows.delivery.progress.todos import open_todos
from pawlwork.workflows.delivery.state import DeliveryState, Score


def unticked_todos(state: DeliveryState) -> list[str]:
    if state.settings.complete_when_checks_pass:
        return []
    return open_todos(state.progress)


def unconfirmed_contract_todos(state: DeliveryState) -> list[str]:
    if state.settings.complete_when_checks_pass:
        return []
    done = {todo.name for todo in state.ticks if todo.name in state.confirmed}
    return [todo.name for todo in state.contract if not todo.ticked and todo.name not in done]


def todos_left(state: DeliveryState) -> list[str]:
    """Every TODO that holds up delivery."""
    return list(dict.fromkeys([*unconfirmed_contract_todos(state), *unticked_todos(state)]))


def score_of(state: DeliveryState, verdict: Verdict, is_base: bool = False) -> Score:
    verdict = verdict_for_editor(state, verdict)
    todos = _count_todos(state)
    if any(finding.definition.is_cheat for finding in verdict.objections):
        return Score.disqualified(todos)

    blocking = verdict.blocking_checks
    if is_base:
        blocking = [check for check in blocking if check.required]
    failed_tests = sum(check.failures for check in blocking)
    if blocking or verdict.objections:
        # These lists also hold tests that could not run, and failures that an edited test hides.
        failed_tests = max(failed_tests, len(verdict.tests.broken) + len(verdict.tests.still_failing))

    # A check that has no result counts as failed.
    not_run = sum(not verdict.result_of(check.command) for check in state.checks)
    failed_checks = len(blocking) + not_run
    if verdict.objections:
        failed_checks = max(failed_checks, 1)
    return Score(failed_checks, failed_tests + not_run + len(verdict.objections), todos)


def _count_todos(state: DeliveryState) -> int:
    """The editor can delete its own TODOs, so having fewer shows nothing. Together they count as one."""
    from_contract = unconfirmed_contract_todos(state)
    has_own_todos = bool(set(unticked_todos(state)) - set(from_contract))
    return len(from_contract) + int(has_own_todos)


def score_base(state: DeliveryState) -> RoundScored:
    """The base sets the score to beat, unless it is green or empty: no unfinished round could beat that."""
    if state.baseline and not state.is_new_project:
        score = score_of(state, state.baseline, is_base=True)
        if not score.is_done:
            return RoundScored(best=score, best_round=0, failures=0)
    return RoundScored(best=None, failures=0)


def score_round(state: DeliveryState, verdict: Verdict) -> RoundScored:
    score = score_of(state, verdict)
    best = state.best
    if best is not None and score < best:
        return RoundScored(best=score, best_round=state.round.number, failures=0)

    failures = state.failures + 1
    if _is_setback(state, verdict, score):
        setbacks = state.setbacks
        if not _is_recovering(state, score):
            setbacks += 1
        best_round = state.best_round
        if not best_round:
            best_round = None if state.is_new_project else 0
        return RoundScored(best=best, best_round=best_round, failures=failures, setbacks=setbacks)

    # Of two rounds that are equally good, the later is kept.
    if best is None and not score.is_done:
        best = score
    return RoundScored(best=best, best_round=state.round.number, failures=failures)


def _is_setback(state: DeliveryState, verdict: Verdict, score: Score) -> bool:
    if score.is_disqualified or state.round.stall:
        return True
    if state.best:
        return score.fails_more_than(state.best)
    return _breaks_a_green_base(verdict_for_editor(state, verdict))


def _is_recovering(state: DeliveryState, score: Score) -> bool:
    """Whether the round follows a setback and improves on it."""
    previous_verdict = state.previous.verdict
    if not state.setbacks or not previous_verdict:
        return False
    return score < score_of(state, previous_verdict)


def _breaks_a_green_base(verdict: Verdict) -> bool:
    """A new test that still fails is unfinished work, and does not count as damage."""
    for check in verdict.blocking_checks:
        if check.passed_on_base and check.judged_by == "exit status":
            return True
    return bool(set(verdict.tests.broken) - set(verdict.tests.added))


def score_passing_round(state: DeliveryState, verdict: Verdict) -> RoundScored:
    """For a tree that goes on to review, so that the run can return to it if the reviewer's advice breaks it."""
    if verdict_for_editor(state, verdict).passed and not todos_left(state):
        return RoundScored(best=Score(0, 0, 0), best_round=state.round.number, failures=0)
    return score_round(state, verdict)


def score_confirmed_ticks(state: DeliveryState) -> RoundScored:
    """A confirmed tick is progress, whatever else the round left undone."""
    assert state.round.verdict
    score = score_of(state, state.round.verdict)
    if score.is_disqualified:
        return RoundScored(
            best=state.best, best_round=state.best_round, failures=state.failures, setbacks=state.setbacks
        )
    return RoundScored(best=score, best_round=state.round.number, failures=0)
