"""`pawl init`."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from pawlwork.cli.command import Command, Section
from pawlwork.cli.output import (
    DONE,
    show,
)
from pawlwork.errors import PawlError


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--skill", action="store_true", help="also install the `loop` skill for opencode and Claude Code"
    )
    parser.add_argument(
        "--hook",
        choices=("claude", "codex", "gemini", "opencode"),
        help="only add `pawl hook` to this agent's settings",
    )
    parser.add_argument("--remove", action="store_true", help="with --hook: take the hook out again")


def handle(arguments: Namespace) -> int:
    if arguments.remove and not arguments.hook:
        raise PawlError("--remove needs --hook, with the agent whose hook is to go.")
    if arguments.hook and arguments.skill:
        raise PawlError("--hook and --skill are separate steps. Run `pawl init` once with each.")
    return _set_up_hook(arguments) if arguments.hook else _set_up_project(arguments)


def _set_up_hook(arguments: Namespace) -> int:
    from pawlwork.workflows.stop_hook.installation import AGENTS, install_hook, remove_hook
    from pawlwork.workspace.git.repository import Repository

    root = Repository.find(Path.cwd()).root
    agent = AGENTS[arguments.hook]
    path = root / agent.settings_file
    if arguments.remove:
        has_changed = remove_hook(root, agent)
        text = f"Removed the hook from {path}." if has_changed else f"{path} does not have the hook."
    else:
        has_changed = install_hook(root, agent)
        text = f"Added the hook to {path}. {agent.next_step}" if has_changed else f"{path} has the hook already."
    show({"hook": arguments.hook, "path": str(path), "written": has_changed}, text, arguments.json)
    return DONE


def _set_up_project(arguments: Namespace) -> int:
    from pawlwork.config.writer import toml_value
    from pawlwork.workflows.project_setup import install_loop_skill, write_project_settings
    from pawlwork.workspace.git.repository import Repository

    repository = Repository.find(Path.cwd())
    setup = write_project_settings(repository)
    lines = [_describe_write(setup.file.path, setup.file.is_new), *setup.opencode.remarks]
    lines += [f"Detected check: {check}" for check in setup.checks]
    if not setup.checks:
        lines.append("No check was found in the committed files. Add one to `checks`, or let a plan propose them.")
    if setup.linters:
        linters = ", ".join(toml_value(linter) for linter in setup.linters)
        lines.append(f"Linters run only if you add them to `checks`: {linters}")

    skill_path = None
    if arguments.skill:
        skill = install_loop_skill(repository)
        skill_path = str(skill.path)
        lines.append(_describe_write(skill.path, skill.is_new))
    lines.append('Next: `pawl doctor`, then `pawl run "PROMPT"`.')

    value = {
        "path": str(setup.file.path),
        "written": setup.file.is_new,
        "checks": setup.checks,
        "from_opencode": list(setup.opencode.settings),
        "skill": skill_path,
    }
    show(value, "\n".join(lines), arguments.json)
    return DONE


def _describe_write(path: Path, is_new: bool) -> str:
    if is_new:
        return f"Wrote {path}."
    return f"{path} exists, and was left as it is."


COMMAND = Command(
    name="init",
    summary="detect this project's checks, and write pawl.toml",
    handler=handle,
    add_arguments=add_arguments,
    section=Section.SET_UP,
    position=1,
)
