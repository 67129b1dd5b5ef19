"""Which phase follows once the work is committed, and the message that a delivered run ends with."""

from pawlwork.engine.workflow import End, Next
from pawlwork.gate.report import headline
from pawlwork.gate.verdict import Verdict
from pawlwork.quantities import count_of
from pawlwork.workflows.delivery.events import reopen_if_published
from pawlwork.workflows.delivery.job import DeliveryJob
from pawlwork.workflows.delivery.state import ALL_SKIPPED, DeliveryState

_CI_RESULTS = {
    "passed": "(CI passes).",
    "skipped": f"(CI did not run: {ALL_SKIPPED}).",
    "none": "(no CI has reported on it).",
}


async def reopen_for_instructions(job: DeliveryJob) -> Next | None:
    """Go back to the editor if the user has given an instruction that it has not read."""
    await job.run.read_inbox()
    if not job.state.has_unread_instructions("editor"):
        return None
    return Next("implementation", reopen_if_published(job.state))


def is_under_review(state: DeliveryState) -> bool:
    """Whether the latest delivery is in an open pull request."""
    return state.has_open_pull_request and state.settings.wants_pull_request and not state.why_local


def should_follow(state: DeliveryState) -> bool:
    return state.settings.follow and is_under_review(state)


def should_deploy(state: DeliveryState) -> bool:
    if not state.settings.deploy or state.is_verified:
        return False
    if state.pull_request and state.pull_request.state == "closed":
        return False
    return not _has_missed_ci(state)


def _has_missed_ci(state: DeliveryState) -> bool:
    return state.settings.follow and bool(state.why_local)


def deploy_or_finish(state: DeliveryState) -> Next | End:
    if should_deploy(state):
        return Next("deploy")
    return finish(state)


def finish(state: DeliveryState) -> End:
    assert state.round.verdict
    sentences = [
        describe_verdict(state.round.verdict),
        _describe_location(state),
        _describe_ci(state),
        _describe_deployment(state),
    ]
    return End("delivered", message=" ".join(sentence for sentence in sentences if sentence))


def describe_verdict(verdict: Verdict) -> str:
    if verdict.passed:
        return headline(verdict)
    actions = []
    if verdict.objections:
        actions.append(f"accepted {count_of(len(verdict.objections), 'finding')}")
    if verdict.blocking_checks:
        actions.append(f"waived {count_of(len(verdict.blocking_checks), 'check')} of the plan")
    return f"A person {' and '.join(actions)}."


def _describe_location(state: DeliveryState) -> str:
    pull_request = state.pull_request
    if state.queue and not state.is_commit_pushed:
        return f"`pawl apply {state.id}` brings the work. {state.why_local}".rstrip()
    if not state.commit:
        return f"The patch is {state.patch}; nothing was committed."
    if not pull_request or state.why_local or not state.is_commit_pushed:
        return f"The work is on {state.branch}. {state.why_local}".rstrip()
    if pull_request.state != "open":
        return f"The pull request is {pull_request.state}: {pull_request.url}"
    if pull_request.draft:
        return f"The draft pull request is {pull_request.url}"
    return f"The pull request is {pull_request.url}"


def _describe_ci(state: DeliveryState) -> str:
    if not state.ci or state.ci.commit != state.commit:
        return ""
    return _CI_RESULTS.get(state.ci.state, "")


def _describe_deployment(state: DeliveryState) -> str:
    if state.is_verified:
        return "It is deployed and verified, and stays up."
    if state.settings.deploy and _has_missed_ci(state):
        return "It is not deployed, since CI has not seen it."
    if state.last_deployment and state.last_deployment.is_torn_down:
        return "Its deployment is torn down."
    return ""
