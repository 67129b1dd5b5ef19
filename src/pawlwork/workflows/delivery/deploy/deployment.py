"""The `deploy` phase, which deploys a delivery, waits until it is ready and verifies it; and teardown."""

from typing import Any

from pawlwork.engine.events import Event, RunEnded, WarningAdded
from pawlwork.engine.workflow import End, Next, Outcome
from pawlwork.errors import PawlError
from pawlwork.gate.runners.failures import error_lines
from pawlwork.quantities import format_duration
from pawlwork.text import one_line
from pawlwork.workflows.delivery.deploy.live_system import LiveSystem
from pawlwork.workflows.delivery.events import DeployEnded, DeploymentTornDown, DeployStarted, SettingsChanged
from pawlwork.workflows.delivery.job import DeliveryJob
from pawlwork.workflows.delivery.publish import consent, description, routes
from pawlwork.workflows.delivery.publish.destination import connect_job_to_forge
from pawlwork.workflows.delivery.publish.repairs import start_repair
from pawlwork.workflows.delivery.state import RepairRequest
from pawlwork.workspace.process.host_command import HostCommandResult

_FORGE_WARNING = "The pull request was not told"
_TEARDOWN_FAILED = "teardown-failed"


async def deploy(job: DeliveryJob) -> Outcome:
    state = job.state
    detour = consent.outcome_of_refusal(job) or await routes.reopen_for_instructions(job)
    if detour:
        return detour
    if not job.settings.deploy:  # The run was resumed without --deploy.
        return routes.finish(state)
    question = await consent.require_consent(job, to_deploy=True)
    if question:
        return question

    if not _has_deployed_in_this_phase(job):
        assert state.commit
        system = LiveSystem(job)
        system.check_out(state.tree)
        await job.run.record(DeployStarted(commit=state.commit))
        await job.run.record(DeployEnded(failure=await _deploy_and_verify(job, system)))
    failure = job.run.recorded(DeployEnded)[-1].failure
    await _report(job, failure)
    if failure:
        return await start_repair(job, [failure])

    reopened = await routes.reopen_for_instructions(job)
    if reopened:
        return reopened
    if routes.should_follow(state) and job.settings.review_wait:
        return Next("ci")
    return routes.finish(state)


def _has_deployed_in_this_phase(job: DeliveryJob) -> bool:
    """A deployment that was cut off, or that has been torn down since, must be made again."""
    if not job.run.recorded(DeployEnded):
        return False
    deployment = job.state.deployments[-1]
    return deployment.result != "unknown" and not deployment.is_torn_down


async def _deploy_and_verify(job: DeliveryJob, system: LiveSystem) -> RepairRequest | None:
    """Returns the failure, if there is one."""
    result = await system.run("run")
    if not result.succeeded:
        cause = result.exit_description
        if result.timed_out:
            cause += "; it must return once the service is started"
        return await _failure_request(system, "run", result, f"The deploy command failed ({cause})")

    ready_timeout = format_duration(job.settings.deploy_ready_timeout)
    if "ready" in system.commands:
        await job.run.note(f"waiting until it is ready, for up to {ready_timeout}", "detail")
        result = await system.poll_until_success("ready")
        if not result.succeeded:
            title = f"The deployment was not ready within {ready_timeout}"
            return await _failure_request(system, "ready", result, title)
        result = await system.run("verify")
    else:
        await job.run.note(f"verifying, for up to {ready_timeout}", "detail")
        result = await system.poll_until_success("verify", job.settings.deploy_timeout)

    if result.succeeded:
        return None
    title = f"The deployment failed its verification ({result.exit_description})"
    return await _failure_request(system, "verify", result, title)


async def _failure_request(system: LiveSystem, step: str, result: HostCommandResult, title: str) -> RepairRequest:
    logs = ""
    if "logs" in system.commands:
        logs = (await system.run("logs")).output
    text = f"$ {system.commands[step]}\n{result.output}"
    if logs:
        text += f"\n\n$ {system.commands['logs']}\n{logs}"

    # A log grows, so its last error is the one that belongs to this deployment.
    logs_newest_first = "\n".join(reversed(logs.splitlines()[-200:]))
    errors = [*error_lines(result.output, 100)[-1:], *error_lines(logs_newest_first, 1)]
    return RepairRequest(source="deploy", title=title, text=text, gist="; ".join(errors))


async def _report(job: DeliveryJob, failure: RepairRequest | None) -> None:
    description.write_to_file(job)
    if not routes.is_under_review(job.state):
        return
    summary = failure.title if failure else "Verified."
    async with description.warn_on_failure(job, _FORGE_WARNING):
        connection = await connect_job_to_forge(job)
        await description.set_commit_status(job, connection, "deploy", not failure, summary)
        await description.update_on_forge(job, connection)


async def tear_down_on_request(job: DeliveryJob) -> None:
    """`pawl teardown`. It also turns `deploy` off, so that the deployment comes back only if the user asks."""
    state = job.state
    await _tear_down(job)
    settings = job.settings.model_copy(update={"deploy": False})
    events: list[Event[Any]] = [DeploymentTornDown(), SettingsChanged(settings=settings)]
    if state.status == "delivered":
        message = state.message
        if state.is_verified:  # The message says that the deployment is up.
            message = routes.finish(job.run.state_after(events)).message
        events.append(RunEnded(status="delivered", message=message, final=True))
    await job.run.record(*events)

    description.write_to_file(job)
    if state.is_published and routes.is_under_review(state):
        async with description.warn_on_failure(job, _FORGE_WARNING):
            await description.update_on_forge(job, await connect_job_to_forge(job))


async def tear_down_if_broken(job: DeliveryJob, ending: End) -> None:
    """A deployment that works stays up. So does one that the user has paused the run to look at."""
    deployment = job.state.last_deployment
    if not deployment or deployment.works or deployment.is_torn_down:
        return
    if ending.reason in ("paused", "rewound"):
        return
    try:
        await _tear_down(job)
        await job.run.record(DeploymentTornDown())
    except (PawlError, OSError) as error:
        if _TEARDOWN_FAILED not in job.state.warning_keys:
            warning = f"A deployment that does not work may still be up. {error}"
            await job.run.record(WarningAdded(text=warning, key=_TEARDOWN_FAILED))


async def _tear_down(job: DeliveryJob) -> None:
    state = job.state
    if not state.last_deployment or state.last_deployment.is_torn_down:
        raise PawlError(f"Run {state.id} has no deployment that is up. See `pawl status {state.id}`.")
    if "teardown" not in state.deploy_commands:
        raise PawlError("The run has no teardown command. Take the deployment down by hand.")
    result = await LiveSystem(job).run("teardown")
    if not result.succeeded:
        cause = one_line("; ".join(error_lines(result.output, 1)) or result.exit_description, 200)
        raise PawlError(f"The teardown command failed ({cause}). Try again with `pawl teardown {state.id}`.")
