"""The phase that deploys a delivery, waits until it is ready and verifies it; and taking a broken one down."""

from typing import Any

from pawlwork.engine.events import Event, RunEnded, WarningAdded
from pawlwork.engine.workflow import End, Next, Outcome
from pawlwork.errors import PawlError
from pawlwork.gate.runners.failures import error_lines
from pawlwork.quantities import format_duration
from pawlwork.text import one_line
from pawlwork.workflows.delivery.deploy.live_system import LiveSystem, commands_of
from pawlwork.workflows.delivery.events import SettingsChanged
from pawlwork.workflows.delivery.events.publish import DeployEnded, DeploymentTornDown, DeployStarted
from pawlwork.workflows.delivery.job import DeliveryJob
from pawlwork.workflows.delivery.publish import consent, description, routes
from pawlwork.workflows.delivery.publish.destination import connect_job_to_forge
from pawlwork.workflows.delivery.publish.repairs import send_to_repair
from pawlwork.workflows.delivery.state.publish import RepairRequest
from pawlwork.workspace.process.host_command import HostCommandResult


async def deploy(job: DeliveryJob) -> Outcome:
    state = job.state
    if steered := consent.refusal(job) or await routes.reopen_for_instructions(job):
        return steered
    if not job.settings.deploy:  # It was resumed without.
        return routes.finish(state)
    if question := await consent.obtain(job, to_deploy=True):
        return question
    assert state.commit
    if (
        not job.run.recorded(DeployEnded)
        or state.deployments[-1].result == "unknown"
        or state.deployments[-1].is_torn_down
    ):
        live = LiveSystem(job)
        live.place(state.tree)
        await job.run.record(DeployStarted(commit=state.commit))
        await job.run.record(DeployEnded(failure=await _attempt(job, live)))
    failure = job.run.recorded(DeployEnded)[-1].failure
    await _report(job, failure)
    if failure:
        return await send_to_repair(job, [failure])
    if steered := await routes.reopen_for_instructions(job):
        return steered
    return Next("ci") if routes.is_to_be_followed(state) and job.settings.review_wait else routes.finish(state)


async def _attempt(job: DeliveryJob, live: LiveSystem) -> RepairRequest | None:
    """Without a command that tells whether it is ready, the verification is tried until it passes."""
    patience = format_duration(job.settings.deploy_ready_timeout)
    if not (ran := await live.run("run")).succeeded:
        hint = "; it must return once the service is started" if ran.exit_description.startswith("timed out") else ""
        return await _failure(live, "run", ran, f"The deploy command failed ({ran.exit_description}{hint})")
    if "ready" not in live.commands:
        await job.run.note(f"verifying, for up to {patience}", "detail")
        ran = await live.run_until_it_passes("verify", job.settings.deploy_timeout)
    else:
        await job.run.note(f"waiting until it is ready, for up to {patience}", "detail")
        if not (ran := await live.run_until_it_passes("ready", None)).succeeded:
            return await _failure(live, "ready", ran, f"The deployment was not ready within {patience}")
        ran = await live.run("verify")
    if ran.succeeded:
        return None
    return await _failure(live, "verify", ran, f"The deployment failed its verification ({ran.exit_description})")


async def _failure(live: LiveSystem, step: str, ran: HostCommandResult, title: str) -> RepairRequest:
    logs = (await live.run("logs")).output if "logs" in live.commands else ""
    parts = [f"$ {live.commands[step]}\n{ran.output}", *([f"$ {live.commands['logs']}\n{logs}"] if logs else [])]
    # A log grows, so its last error is the one that belongs to this deployment.
    gist = [*error_lines(ran.output, 100)[-1:], *error_lines("\n".join(reversed(logs.splitlines()[-200:])), 1)]
    return RepairRequest(source="deploy", title=title, text="\n\n".join(parts), gist="; ".join(gist))


async def _report(job: DeliveryJob, failure: RepairRequest | None) -> None:
    description.write_to_file(job)
    if routes.is_under_review(job.state):
        async with description.noting_failure(job, "The pull request was not told"):
            link = await connect_job_to_forge(job)
            await description.set_status(job, link, "deploy", not failure, failure.title if failure else "Verified.")
            await description.update(job, link)


async def tear_down_on_request(job: DeliveryJob) -> None:
    """What a person took down comes back only if they ask for it."""
    state = job.state
    await _tear_down(job)
    events: list[Event[Any]] = [
        DeploymentTornDown(),
        SettingsChanged(settings=job.settings.model_copy(update={"deploy": False})),
    ]
    if state.status == "delivered":
        message = state.message.replace(routes.STAYS_UP, routes.TORN_DOWN)
        events.append(RunEnded(status="delivered", message=message, final=True))
    await job.run.record(*events)
    description.write_to_file(job)
    if state.is_published and routes.is_under_review(state):
        async with description.noting_failure(job, "The pull request was not told"):
            await description.update(job, await connect_job_to_forge(job))


async def _tear_down(job: DeliveryJob) -> None:
    state = job.state
    if not state.deployments or state.deployments[-1].is_torn_down:
        raise PawlError(f"Run {state.id} has no deployment that is up. See `pawl status {state.id}`.")
    if "teardown" not in commands_of(state):
        raise PawlError("The run has no teardown command. Take the deployment down by hand.")
    ran = await LiveSystem(job).run("teardown")
    if not ran.succeeded:
        cause = one_line("; ".join(error_lines(ran.output, 1)) or ran.exit_description, 200)
        raise PawlError(f"The teardown command failed ({cause}). Try again with `pawl teardown {state.id}`.")


async def tear_down_if_broken(job: DeliveryJob, end: End) -> None:
    """One that works stays up. So does one that a person has stepped in to look at."""
    last = job.state.deployments[-1] if job.state.deployments else None
    if not last or last.works or last.is_torn_down or end.reason in ("paused", "rewound"):
        return
    try:
        await _tear_down(job)
        await job.run.record(DeploymentTornDown())
    except (PawlError, OSError) as error:
        if (warning := f"A deployment that does not work may still be up. {error}") not in job.state.warnings:
            await job.run.record(WarningAdded(text=warning))
