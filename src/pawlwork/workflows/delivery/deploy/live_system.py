"""Runs the deployment's commands on the host, in a folder of their own that holds the deployed tree."""

import asyncio
import os
import time

from pawlwork.log_excerpts import excerpt_log, redact_log
from pawlwork.redaction import find_secrets
from pawlwork.workflows.delivery.job import DeliveryJob
from pawlwork.workspace.host_access import resolve_variables, uncommitted_secrets
from pawlwork.workspace.process.host_command import HostCommandResult, run_on_host
from pawlwork.workspace.trees.tree import Tree

_INHERITED_VARIABLES = ("PATH", "HOME", "LANG")
_OUTPUT_CHARACTERS = 8000
_MIN_ATTEMPT_SECONDS = 5
_FIRST_PAUSE_SECONDS = 0.1
_MAX_PAUSE_SECONDS = 3


class LiveSystem:
    def __init__(self, job: DeliveryJob) -> None:
        self.commands = job.state.deploy_commands
        self._run = job.run
        self._settings = job.settings
        folder = job.run.folder / "deployment"
        self._tree = Tree(job.repository, folder / "tree", folder)
        self._variables = resolve_variables(job.settings.deploy_env, "deploy_env")

        # A variable given as NAME=VALUE is in the settings, and so is no secret.
        passed_on = [(name, self._variables[name]) for name in job.settings.deploy_env if name in self._variables]
        self._secrets = [
            *uncommitted_secrets(job.repository.head_files(), find_secrets(passed_on, True)),
            *job.known_secrets(),
        ]

    def check_out(self, tree: str) -> None:
        """What earlier commands left in the folder stays, such as a process id, a database or a build."""
        self._tree.path.mkdir(parents=True, exist_ok=True)
        self._tree.check_out(tree)

    async def run(self, name: str, timeout: float | None = None) -> HostCommandResult:
        """The whole output goes to a log file and an excerpt is returned, both with secrets masked."""
        result = await run_on_host(
            self.commands[name],
            cwd=self._tree.path,
            environment=self._environment(),
            timeout=timeout or self._settings.deploy_timeout,
            on_line=lambda line: self._run.observer.on_progress(redact_log(line, self._secrets)),
        )
        output = redact_log(result.output, self._secrets)
        log_folder = self._run.folder / "logs" / f"deploy-{len(self._run.state.deployments)}"
        log_folder.mkdir(parents=True, exist_ok=True)
        (log_folder / f"{name}.log").write_text(output, encoding="utf-8")
        return result._replace(output=excerpt_log(output, _OUTPUT_CHARACTERS))

    async def poll_until_success(self, name: str, attempt_timeout: float | None = None) -> HostCommandResult:
        """Returns the last result if `deploy_ready_timeout` passes first. By default one attempt may take all of it."""
        deadline = time.monotonic() + self._settings.deploy_ready_timeout
        pause = _FIRST_PAUSE_SECONDS
        while True:
            timeout = attempt_timeout or max(deadline - time.monotonic(), _MIN_ATTEMPT_SECONDS)
            result = await self.run(name, timeout)
            seconds_left = deadline - time.monotonic()
            if result.succeeded or seconds_left <= 0:
                return result
            await asyncio.sleep(min(pause, seconds_left))
            pause = min(pause * 2, _MAX_PAUSE_SECONDS)

    def _environment(self) -> dict[str, str]:
        state = self._run.state
        inherited = {name: os.environ[name] for name in _INHERITED_VARIABLES if name in os.environ}
        return {**inherited, **self._variables, "PAWL_RUN": state.id, "PAWL_COMMIT": state.deployments[-1].commit}
