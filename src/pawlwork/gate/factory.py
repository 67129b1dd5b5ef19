"""Makes a gate, and the sandbox that it runs in, out of the settings."""

from collections.abc import Callable, Sequence
from pathlib import Path

from pawlwork.config.settings import Settings
from pawlwork.gate.execution.hidden_checks import refuse_exposed
from pawlwork.gate.execution.workdir import Announce, GateContext
from pawlwork.gate.gate import Gate
from pawlwork.gate.projects import all_projects, project_check
from pawlwork.gate.verdict import Check
from pawlwork.home import expand_path
from pawlwork.toolchains.detection import detect_checks, detect_file_checks
from pawlwork.workspace.git.repository import Repository, TreeFiles
from pawlwork.workspace.host_access import HostAccess
from pawlwork.workspace.sandbox.base import ResourceLimits
from pawlwork.workspace.sandbox.host_view import build_host_view
from pawlwork.workspace.sandbox.selection import choose_sandbox
from pawlwork.workspace.shell import SandboxConfig


def with_detected_checks(settings: Settings, repository: Repository, base: TreeFiles, require: str) -> Settings:
    """Fills in what was left open. `require` is the command's default."""
    refuse_exposed(settings.hidden_checks, repository, _readable(settings, repository.root))
    files = not settings.checks if settings.deployment_checks is None else settings.deployment_checks
    chosen = {
        "checks": settings.checks or detect_checks(base),
        "deployment_checks": files,
        "detect_checks": (not settings.checks or files) if settings.detect_checks is None else settings.detect_checks,
        "require": settings.require or require,
    }
    return settings.model_copy(update=chosen)


def has_checks(settings: Settings, files: TreeFiles) -> bool:
    """A project below the root gets its check once a change touches it."""
    if settings.checks or settings.hidden_checks or (settings.deployment_checks and detect_file_checks(files)):
        return True
    if not settings.detect_checks:
        return False
    return bool(detect_checks(files)) or any(project_check(project, files) for project in all_projects(files))


def configured_checks(settings: Settings, criteria: Sequence[str] = ()) -> list[Check]:
    """A criterion must pass, whatever is required of the project's own checks."""
    return [
        Check(
            command=command,
            kind="check" if command in settings.checks else "criterion",
            required=settings.require == "green" or command in criteria,
        )
        for command in dict.fromkeys([*settings.checks, *criteria])
    ]


def build_sandbox_config(
    settings: Settings, repository: Repository, home: Path, on_line: Callable[[str], None]
) -> SandboxConfig:
    # Only the user's own commands widen what is shown; a plan's are a model's.
    commands = [*settings.checks, settings.setup or "", settings.agent_command or ""]
    host = build_host_view(commands, _readable(settings, repository.root), repository.root)
    loan = HostAccess.from_settings(repository, settings.check_env, settings.check_files, settings.check_ports)
    limits = ResourceLimits(settings.sandbox_memory, settings.sandbox_processes)
    return SandboxConfig(choose_sandbox(settings.sandbox), host, home, settings.network, on_line, loan, limits)


def _readable(settings: Settings, checkout: Path) -> list[Path]:
    return [checkout / expand_path(path) for path in settings.readable]


def build_gate(
    settings: Settings, repository: Repository, confinement: SandboxConfig, base: str, say: Announce
) -> Gate:
    return Gate(
        GateContext(repository, confinement, base, settings.setup, settings.check_timeout, settings.reruns, say),
        configured_checks(settings),
        settings.hidden_checks,
        detects_checks=bool(settings.detect_checks),
        checks_files=bool(settings.deployment_checks),
        all_required=settings.require == "green",
        allowed_test_changes=settings.allow_test_changes,
    )
