"""The phase that commits a tree that passed, pushes it, and opens the pull request or brings it up to date."""

from pawlwork.errors import Passing, PawlError, Unavailable
from pawlwork.forge import body
from pawlwork.runs.database import LeaseLost
from pawlwork.runs.workflow import Next, Outcome
from pawlwork.templates import defused
from pawlwork.text import one_line
from pawlwork.workflows.delivery.job import Job
from pawlwork.workflows.delivery.shipping import completeness, consent, course, describing
from pawlwork.workflows.delivery.shipping.catching_up import catch_up
from pawlwork.workflows.delivery.shipping.committing import commit_locally
from pawlwork.workflows.delivery.shipping.destination import Destination, destination_of
from pawlwork.workflows.delivery.shipping.events import Described, PullRequestSeen, Pushed, Sent
from pawlwork.workspace.remote import Overtaken
from pawlwork.workspace.repository import SigningError


async def delivery(job: Job) -> Outcome:
    state, why_local = job.state, ""
    if steered := consent.refusal(job) or await course.heed_instructions(job):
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
            if state.queue and isinstance(error, Unavailable | Passing):  # A worker's local branch serves nobody.
                raise
            is_pushed = state.pushed and state.pushed == state.commit
            why_local = f"{'It has no pull request' if is_pushed else 'It is not pushed'}. {error}"
    if job.settings.deploy and (question := await consent.obtain(job)):
        return question
    await commit_locally(job)
    await job.run.record(Sent(why_local=why_local))
    if steered := await course.heed_instructions(job):
        return steered
    return Next("ci") if course.is_to_be_followed(state) else course.deploy_or_finish(state)


async def _send(job: Job) -> Outcome | None:
    state, to = job.state, await destination_of(job)
    pull = state.pull_request
    found = await (to.forge.pull(pull.number) if pull else to.forge.find_pull(state.branch))
    if found and found.pull != pull:
        await job.run.record(PullRequestSeen(pull=found.pull))
    if found and found.pull.state != "open":
        if state.commit and state.pushed == state.commit:
            return None
        raise PawlError(f"{found.pull.url} is {found.pull.state}, and a run opens only one. Start a new run.")
    if detour := await consent.obtain(job, to_push=True) or await catch_up(job, to):
        return detour
    await commit_locally(job)
    assert state.commit and state.round.verdict
    try:
        await to.remote.push(state.commit, state.branch)
    except Overtaken:
        if detour := await catch_up(job, to):
            return detour
        raise
    if state.pushed != state.commit:
        await job.run.record(Pushed(commit=state.commit, remote=to.remote.name))
    if found:  # Before the status, by whose absence `pawl follow` knows that this step was cut off.
        await describing.update(job, to)
    await describing.set_status(job, to, "gate", True, course.standing(state.round.verdict))
    if not found:
        await _open(job, to)
    return None


async def _open(job: Job, to: Destination) -> None:
    state, sections = job.state, describing.sections_of(job)
    title = defused(one_line(job.run.journal.redactor.mask(state.title), 200))
    try:
        opened = await to.forge.open_draft(state.branch, to.target, title, body.updated("", sections, {}))
    except PawlError as error:
        raise PawlError(f"{error} Open one yourself at {to.project.url}/compare/{to.target}...{state.branch}") from None
    await job.run.record(PullRequestSeen(pull=opened.pull), Described(digests=body.digests(sections)))
    if not opened.pull.draft:
        await job.run.note("The forge does not show it as a draft. Mark it as one by hand.")
