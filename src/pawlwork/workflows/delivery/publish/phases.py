"""The `draft_pr` and `commit` phase: commit the tree that passed, push it, and open or update its pull request."""

from pawlwork.engine.storage.database import LeaseLost
from pawlwork.engine.workflow import Next, Outcome
from pawlwork.errors import PawlError, TransientError, Unavailable
from pawlwork.forge import description_sections
from pawlwork.forge.values import PullRequestDetails
from pawlwork.workflows.delivery.events import CommitPushed, DescriptionSent, PublishAttempted, PullRequestSeen
from pawlwork.workflows.delivery.job import DeliveryJob
from pawlwork.workflows.delivery.publish import comments, consent, description, routes
from pawlwork.workflows.delivery.publish.commit import commit_locally
from pawlwork.workflows.delivery.publish.commit_message import change_title
from pawlwork.workflows.delivery.publish.completeness import require_complete_snapshot
from pawlwork.workflows.delivery.publish.destination import (
    Destination,
    NoRemote,
    NoTargetBranch,
    chosen_remote,
    find_destination,
)
from pawlwork.workflows.delivery.publish.message_check import require_accepted_message
from pawlwork.workflows.delivery.publish.remote_merge import merge_remote_changes
from pawlwork.workflows.delivery.state import DeliveryState
from pawlwork.workspace.git.command import GitError
from pawlwork.workspace.git.remote import PushRejected, Remote
from pawlwork.workspace.git.repository import SigningError


async def deliver(job: DeliveryJob) -> Outcome:
    state = job.state
    detour = (
        consent.outcome_of_refusal(job)
        or await routes.reopen_for_instructions(job)
        or require_complete_snapshot(job)
        or await require_accepted_message(job)
    )
    if detour:
        return detour

    why_local = ""
    if job.settings.wants_pull_request:
        try:
            publish_detour = await _publish(job)
            if publish_detour:
                return publish_detour
        except (PawlError, Unavailable) as error:
            if not _may_stay_local(state, error):
                raise
            problem = "It is pushed. It has no pull request" if state.is_commit_pushed else "It is not pushed"
            why_local = f"{problem}. {error}"

    if job.settings.deploy:
        question = await consent.require_consent(job)
        if question:
            return question
    await commit_locally(job)
    await job.run.record(PublishAttempted(why_local=why_local))
    return await routes.reopen_for_instructions(job) or _next_step(state)


def _next_step(state: DeliveryState) -> Outcome:
    if routes.should_follow(state):
        return Next("ci")
    return routes.deploy_or_finish(state)


def _may_stay_local(state: DeliveryState, error: Exception) -> bool:
    """Whether the run is still delivered, as a local branch, after this failure to publish it."""
    if isinstance(error, LeaseLost | SigningError):
        return False
    if state.has_open_pull_request:  # Someone is reviewing it, so a repair that did not reach it is not delivered.
        return False
    # A branch on a cluster's worker or a watcher's machine is of no use to anyone, so the run tries again.
    return not ((state.queue or state.watched) and isinstance(error, Unavailable | TransientError))


async def _publish(job: DeliveryJob) -> Outcome | None:
    """None once the commit is in its pull request. Otherwise, what must happen first."""
    state = job.state
    try:
        destination = await find_destination(job)
    except (PawlError, Unavailable) as error:
        is_only_the_forge_missing = not isinstance(error, NoRemote | NoTargetBranch) and not job.settings.create_repo
        if not is_only_the_forge_missing or not _may_stay_local(state, error):
            raise
        return await _push_without_a_forge(job, error)
    existing = await _find_pull_request(job, destination)
    if existing and existing.pull_request.state != "open":
        if state.is_commit_pushed:
            return None
        pull_request = existing.pull_request
        raise PawlError(f"{pull_request.url} is {pull_request.state}, and a run opens only one. Start a new run.")

    detour = await _push(job, destination.remote, destination.target)
    if detour:
        return detour

    # The status is set after the description: by its absence, `pawl follow` knows that this step was cut off.
    if existing:
        await description.update_on_forge(job, destination)
    await description.set_gate_status(job, destination)
    await comments.answer_comments(job, destination)
    if not existing:
        await _open_draft(job, destination)
    return None


async def _find_pull_request(job: DeliveryJob, destination: Destination) -> PullRequestDetails | None:
    """Without a recorded one it is looked up by its branch, so that a run never opens two."""
    known = job.state.pull_request
    details: PullRequestDetails | None
    if known:
        details = await destination.forge.get_pull_request(known.number)
    else:
        details = await destination.forge.find_pull_request(job.state.branch)
    if details and details.pull_request != known:
        await job.run.record(PullRequestSeen(pull=details.pull_request))
    return details


async def _push_without_a_forge(job: DeliveryJob, why_no_forge: Exception) -> Outcome:
    """Returns only what must happen first. Once the branch is pushed, it raises why there is no pull request."""
    try:
        detour = await _push(job, chosen_remote(job.repository, job.settings), job.state.started_on)
    except GitError as error:
        raise type(error)(f"{why_no_forge} {error}") from None
    if not detour:
        raise why_no_forge
    return detour


async def _push(job: DeliveryJob, remote: Remote, target: str) -> Outcome | None:
    """None once the commit is on the remote. Otherwise, what must happen first."""
    state = job.state
    detour = await consent.require_consent(job, to_push=True) or await merge_remote_changes(job, remote, target)
    if detour:
        return detour
    await commit_locally(job)
    assert state.commit
    try:
        await remote.push(state.commit, state.branch)
    except PushRejected:
        merged = await merge_remote_changes(job, remote, target)
        if not merged:
            raise
        return merged
    if not state.is_commit_pushed:
        await job.run.record(CommitPushed(commit=state.commit, remote=remote.name))
    return None


async def _open_draft(job: DeliveryJob, destination: Destination) -> None:
    branch = job.state.branch
    sections = description.render_sections(job)
    title = change_title(job)
    body = description_sections.update_sections("", sections, {})
    try:
        opened = await destination.forge.open_draft(branch, destination.target, title, body)
    except PawlError as error:
        compare_url = f"{destination.project.url}{destination.forge.compare_path}/{destination.target}...{branch}"
        raise PawlError(f"{error} Open one yourself at {compare_url}") from None
    await job.run.record(
        PullRequestSeen(pull=opened.pull_request),
        DescriptionSent(digests=description_sections.section_digests(sections), title=title),
    )
    if not opened.pull_request.draft:
        await job.run.note("The forge does not show it as a draft. Mark it as one by hand.")
