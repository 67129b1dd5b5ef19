"""Runs the deployment's commands on the host, in a folder of their own that holds the deployed tree."""

import asyncio
import os
import time
from typing import TYPE_CHECKING

from pawlwork.config.settings import Settings
from pawlwork.log_excerpts import excerpt_log, redact_log
from pawlwork.redaction import find_secrets
from pawlwork.workflows.delivery.state import DeliveryState
from pawlwork.workspace.host_access import resolve_variables, uncommitted_secrets
from pawlwork.workspace.process.host_command import HostCommandResult, run_on_host
from pawlwork.workspace.trees.tree import Tree

if TYPE_CHECKING:
    from pawlwork.workflows.delivery.job import DeliveryJob

OUTPUT_CHARACTERS = 8000
_SHORTEST_TRY = 5


def needs_planned_commands(settings: Settings) -> bool:
    """Whether they are to come from the plan."""
    return settings.deploy and not settings.deploy_run


def commands_of(state: DeliveryState) -> dict[str, str]:
    """Each step of a deployment by its name, and each diagnostic or recovery command by `kind.name`."""
    settings = state.settings
    planned = dict(state.plan.deploy) if state.plan and state.plan.deploy and not settings.deploy_run else {}
    steps = {name: getattr(settings, f"deploy_{name}") for name in ("run", "ready", "verify", "logs", "teardown")}
    named = {f"diagnose.{name}": command for name, command in settings.deploy_diagnose.items()}
    named |= {f"recover.{name}": command for name, command in settings.deploy_recover.items()}
    return {name: command for name, own in steps.items() if (command := own or planned.get(name))} | named


class LiveSystem:
    def __init__(self, job: "DeliveryJob") -> None:
        self._run, self._settings, self.commands = job.run, job.settings, commands_of(job.state)
        folder = job.run.folder / "deployment"
        self._tree = Tree(job.repository, folder / "tree", folder)
        self._variables = resolve_variables(job.settings.deploy_env, "deploy_env")
        private = [(name, self._variables[name]) for name in job.settings.deploy_env if name in self._variables]
        self._secrets = [*uncommitted_secrets(job.repository, find_secrets(private, True)), *job.known_secrets()]

    def place(self, tree: str) -> None:
        """What earlier commands left there stays: a process id, a database, a build."""
        self._tree.path.mkdir(parents=True, exist_ok=True)
        self._tree.check_out(tree)

    async def run(self, name: str, timeout: float | None = None) -> HostCommandResult:
        """The whole output goes to a log and an excerpt is returned, both without secrets."""
        state = self._run.state
        usual = {each: os.environ[each] for each in ("PATH", "HOME", "LANG") if each in os.environ}
        ran = await run_on_host(
            self.commands[name],
            cwd=self._tree.path,
            environment={**usual, **self._variables, "PAWL_RUN": state.id, "PAWL_COMMIT": state.deployments[-1].commit},
            timeout=timeout or self._settings.deploy_timeout,
            on_line=lambda line: self._run.observer.on_progress(redact_log(line, self._secrets)),
        )
        output = redact_log(ran.output, self._secrets)
        log = self._run.folder / "logs" / f"deploy-{len(state.deployments)}" / f"{name}.log"
        log.parent.mkdir(parents=True, exist_ok=True)
        log.write_text(output, encoding="utf-8")
        return ran._replace(output=excerpt_log(output, OUTPUT_CHARACTERS))

    async def run_until_it_passes(self, name: str, timeout_of_each: float | None) -> HostCommandResult:
        deadline, pause = time.monotonic() + self._settings.deploy_ready_timeout, 0.05
        while True:
            ran = await self.run(name, timeout_of_each or max(deadline - time.monotonic(), _SHORTEST_TRY))
            if ran.succeeded or (left := deadline - time.monotonic()) <= 0:
                return ran
            await asyncio.sleep(min(pause := min(pause * 2, 3), left))
