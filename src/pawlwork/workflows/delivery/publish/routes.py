"""Which step follows which once the work is committed, and the words that a delivered run ends with."""

from pawlwork.engine.workflow import End, Next
from pawlwork.gate.report import headline
from pawlwork.gate.verdict import Verdict
from pawlwork.quantities import count_of
from pawlwork.workflows.delivery.events.steering import reopen_if_published
from pawlwork.workflows.delivery.job import DeliveryJob
from pawlwork.workflows.delivery.state import DeliveryState
from pawlwork.workflows.delivery.state.publish import ALL_SKIPPED

STAYS_UP = "It is deployed and verified, and stays up."
TORN_DOWN = "Its deployment is torn down."


async def reopen_for_instructions(job: DeliveryJob) -> Next | None:
    await job.run.read_inbox()
    return (
        Next("implementation", reopen_if_published(job.state)) if job.state.has_unread_instructions("editor") else None
    )


def is_to_be_followed(state: DeliveryState) -> bool:
    return state.settings.follow and is_under_review(state)


def is_under_review(state: DeliveryState) -> bool:
    pull = state.pull_request
    return bool(pull and pull.state == "open" and state.settings.wants_pull_request and not state.why_local)


def is_to_be_deployed(state: DeliveryState) -> bool:
    is_turned_down = state.pull_request and state.pull_request.state == "closed"
    return state.settings.deploy and not state.is_verified and not is_turned_down and not _has_missed_ci(state)


def _has_missed_ci(state: DeliveryState) -> bool:
    return state.settings.follow and bool(state.why_local)


def deploy_or_finish(state: DeliveryState) -> Next | End:
    return Next("deploy") if is_to_be_deployed(state) else finish(state)


def finish(state: DeliveryState) -> End:
    assert state.round.verdict
    words = [standing(state.round.verdict), _place(state), _ci(state), _deployment(state)]
    return End("delivered", message=" ".join(filter(None, words)))


def standing(verdict: Verdict) -> str:
    accepted = f"accepted {count_of(len(verdict.blocking_findings), 'finding')}" if verdict.blocking_findings else ""
    waived = f"waived {count_of(len(verdict.blocking_checks), 'check')} of the plan" if verdict.blocking_checks else ""
    return headline(verdict) if verdict.passed else f"A person {' and '.join(filter(None, [accepted, waived]))}."


def _place(state: DeliveryState) -> str:
    pull = state.pull_request
    if state.queue and not (state.commit and state.pushed == state.commit):
        return f"`pawl apply {state.id}` brings the work. {state.why_local}".rstrip()
    if not state.commit:
        return f"The patch is {state.patch}; nothing was committed."
    if not pull or state.why_local or state.pushed != state.commit:
        return f"The work is on {state.branch}. {state.why_local}".rstrip()
    if pull.state != "open":
        return f"The pull request is {pull.state}: {pull.url}"
    return f"The {'draft ' if pull.draft else ''}pull request is {pull.url}"


def _ci(state: DeliveryState) -> str:
    if not state.ci or state.ci.commit != state.commit:
        return ""
    words = {
        "passed": "(CI passes).",
        "skipped": f"(CI did not run: {ALL_SKIPPED}).",
        "none": "(no CI has reported on it).",
    }
    return words.get(state.ci.state, "")


def _deployment(state: DeliveryState) -> str:
    if state.is_verified:
        return STAYS_UP
    if state.settings.deploy and _has_missed_ci(state):
        return "It is not deployed, since CI has not seen it."
    return TORN_DOWN if state.deployments and state.deployments[-1].is_torn_down else ""
