"""Builds a gate, and the sandbox that it runs in, from the settings."""

from collections.abc import Callable, Sequence
from pathlib import Path

from pawlwork.config.settings import Settings
from pawlwork.gate.check import Check
from pawlwork.gate.context import Announce, GateContext
from pawlwork.gate.execution.hidden_checks import refuse_exposed_files
from pawlwork.gate.gate import Gate
from pawlwork.gate.projects import all_projects, project_check
from pawlwork.home import expand_path
from pawlwork.toolchains.commands import usual_spelling
from pawlwork.toolchains.detection import detect_checks, detect_file_checks
from pawlwork.workspace.git.repository import Repository
from pawlwork.workspace.git.tree_files import TreeFiles
from pawlwork.workspace.host_access import HostAccess
from pawlwork.workspace.sandbox.base import ResourceLimits
from pawlwork.workspace.sandbox.host_view import build_host_view
from pawlwork.workspace.sandbox.selection import choose_sandbox
from pawlwork.workspace.shell import SandboxConfig


def build_gate(
    settings: Settings, repository: Repository, sandbox_config: SandboxConfig, base: str, say: Announce
) -> Gate:
    context = GateContext(
        repository=repository,
        sandbox_config=sandbox_config,
        base=base,
        setup=settings.setup,
        timeout=settings.check_timeout,
        reruns=settings.reruns,
        announce=say,
    )
    return Gate(
        context,
        configured_checks(settings),
        settings.hidden_checks,
        detects_checks=bool(settings.detect_checks),
        checks_files=bool(settings.deployment_checks),
        all_required=settings.require == "green",
        allowed_test_changes=settings.allow_test_changes,
        seconds_to_prove=settings.prove_timeout if settings.prove else None,
    )


def build_sandbox_config(
    settings: Settings, repository: Repository, home: Path, on_line: Callable[[str], None], base: str | None = None
) -> SandboxConfig:
    """`base` is for a change that HEAD may hold already. A secret stays one although the change commits it."""
    # Only the user's own commands can make more of the host visible. A plan's commands were written by a model.
    user_commands = [*settings.checks, settings.setup or "", settings.agent_command or ""]
    host = build_host_view(user_commands, _readable_paths(settings, repository.root), repository.root)
    host_access = HostAccess.from_settings(
        repository, base, settings.check_env, settings.check_files, settings.check_ports
    )
    limits = ResourceLimits(settings.sandbox_memory, settings.sandbox_processes)
    return SandboxConfig(choose_sandbox(settings.sandbox), host, home, settings.network, on_line, host_access, limits)


def configured_checks(settings: Settings, criteria: Sequence[str] = ()) -> list[Check]:
    """A plan's criterion must always pass, even if the project's own checks only have to be no worse."""
    checks = []
    spellings: dict[str, str] = {}
    for command in settings.checks:
        spellings.setdefault(usual_spelling(command), command)
    for command in dict.fromkeys([*spellings.values(), *criteria]):
        check = Check(
            command=command,
            kind="check" if command in settings.checks else "criterion",
            required=settings.require == "green" or command in criteria,
        )
        checks.append(check)
    return checks


def checks_are_guesses(settings: Settings, base: TreeFiles) -> bool:
    """True if the user named none, or left those that `pawl init` wrote."""
    if not settings.checks:
        return True
    return bool(settings.detect_checks) and list(settings.checks) == detect_checks(base)


def as_detected(checks: Sequence[Check]) -> list[Check]:
    """For guesses, which have yet to be tried on the base."""
    return [check.model_copy(update={"is_detected": check.kind == "check"}) for check in checks]


def with_detected_checks(settings: Settings, repository: Repository, base: TreeFiles, require: str) -> Settings:
    """Fills in the check settings that the user left unset. `require` is the command's default for that setting."""
    refuse_exposed_files(settings.hidden_checks, repository, _readable_paths(settings, repository.root))

    checks_deployment_files = settings.deployment_checks
    if checks_deployment_files is None:
        checks_deployment_files = not settings.checks

    detects_checks = settings.detect_checks
    if detects_checks is None:
        detects_checks = not settings.checks or checks_deployment_files

    filled_in = {
        "checks": settings.checks or detect_checks(base),
        "deployment_checks": checks_deployment_files,
        "detect_checks": detects_checks,
        "require": settings.require or require,
    }
    return settings.model_copy(update=filled_in)


def has_checks(settings: Settings, files: TreeFiles) -> bool:
    if settings.checks or settings.hidden_checks:
        return True
    if settings.deployment_checks and detect_file_checks(files):
        return True
    if not settings.detect_checks:
        return False
    if detect_checks(files):
        return True
    # A project below the root gets its check once a change touches it.
    return any(project_check(project, files) for project in all_projects(files))


def _readable_paths(settings: Settings, checkout: Path) -> list[Path]:
    return [checkout / expand_path(path) for path in settings.readable]
