"""The phase that commits a tree that passed, pushes it, and opens the pull request or brings it up to date."""

from pawlwork.engine.storage.database import LeaseLost
from pawlwork.engine.workflow import Next, Outcome
from pawlwork.errors import PawlError, TransientError, Unavailable
from pawlwork.forge import description_sections
from pawlwork.templates import defuse_forge_keywords
from pawlwork.text import one_line
from pawlwork.workflows.delivery.events.publish import CommitPushed, DescriptionSent, PublishAttempted, PullRequestSeen
from pawlwork.workflows.delivery.job import DeliveryJob
from pawlwork.workflows.delivery.publish import completeness, consent, description, routes
from pawlwork.workflows.delivery.publish.commit import commit_locally
from pawlwork.workflows.delivery.publish.destination import Destination, find_destination
from pawlwork.workflows.delivery.publish.remote_merge import merge_remote_changes
from pawlwork.workspace.git.remote import PushRejected
from pawlwork.workspace.git.repository import SigningError


async def delivery(job: DeliveryJob) -> Outcome:
    state, why_local = job.state, ""
    if steered := consent.refusal(job) or await routes.reopen_for_instructions(job):
        return steered
    if incomplete := completeness.require_whole_work(job):
        return incomplete
    if job.settings.wants_pull_request:
        try:
            if detour := await _send(job):
                return detour
        except (PawlError, Unavailable) as error:
            if isinstance(error, LeaseLost | SigningError):
                raise
            # A reviewer is looking at an open pull request, so a repair that did not reach it is not delivered.
            if state.pull_request and state.pull_request.state == "open":
                raise
            if state.queue and isinstance(
                error, Unavailable | TransientError
            ):  # A worker's local branch serves nobody.
                raise
            is_pushed = state.pushed and state.pushed == state.commit
            why_local = f"{'It has no pull request' if is_pushed else 'It is not pushed'}. {error}"
    if job.settings.deploy and (question := await consent.obtain(job)):
        return question
    await commit_locally(job)
    await job.run.record(PublishAttempted(why_local=why_local))
    if steered := await routes.reopen_for_instructions(job):
        return steered
    return Next("ci") if routes.is_to_be_followed(state) else routes.deploy_or_finish(state)


async def _send(job: DeliveryJob) -> Outcome | None:
    state, to = job.state, await find_destination(job)
    pull = state.pull_request
    found = await (to.forge.get_pull_request(pull.number) if pull else to.forge.find_pull_request(state.branch))
    if found and found.pull_request != pull:
        await job.run.record(PullRequestSeen(pull=found.pull_request))
    if found and found.pull_request.state != "open":
        if state.commit and state.pushed == state.commit:
            return None
        raise PawlError(
            f"{found.pull_request.url} is {found.pull_request.state}, and a run opens only one. Start a new run."
        )
    if detour := await consent.obtain(job, to_push=True) or await merge_remote_changes(job, to):
        return detour
    await commit_locally(job)
    assert state.commit and state.round.verdict
    try:
        await to.remote.push(state.commit, state.branch)
    except PushRejected:
        if detour := await merge_remote_changes(job, to):
            return detour
        raise
    if state.pushed != state.commit:
        await job.run.record(CommitPushed(commit=state.commit, remote=to.remote.name))
    if found:  # Before the status, by whose absence `pawl follow` knows that this step was cut off.
        await description.update(job, to)
    await description.set_status(job, to, "gate", True, routes.standing(state.round.verdict))
    if not found:
        await _open(job, to)
    return None


async def _open(job: DeliveryJob, to: Destination) -> None:
    state, sections = job.state, description.sections_of(job)
    title = defuse_forge_keywords(one_line(job.run.journal.redactor.mask(state.title), 200))
    try:
        opened = await to.forge.open_draft(
            state.branch, to.target, title, description_sections.update_sections("", sections, {})
        )
    except PawlError as error:
        raise PawlError(f"{error} Open one yourself at {to.project.url}/compare/{to.target}...{state.branch}") from None
    await job.run.record(
        PullRequestSeen(pull=opened.pull_request),
        DescriptionSent(digests=description_sections.section_digests(sections)),
    )
    if not opened.pull_request.draft:
        await job.run.note("The forge does not show it as a draft. Mark it as one by hand.")
