"""Runs the project's own formatters on the files of a change, so that formatting never costs a round."""

import shlex
from collections.abc import Mapping
from pathlib import Path

from pawlwork.gate.changes.change import Change
from pawlwork.gate.context import GateContext
from pawlwork.gate.execution.workdir import Workdir
from pawlwork.text import one_line
from pawlwork.toolchains.discovery import all_languages
from pawlwork.toolchains.globs import match_globs
from pawlwork.workspace.git.tree_files import TreeEntry

_MAX_FILES = 500
# The bytes of these files are what a test expects, or were written by a tool.
_UNTOUCHABLE = [
    "*fixture*",
    "*testdata*",
    "*snapshot*",
    "*golden*",
    "*expected*",
    "*lock*.json",
    "*lock.yaml",
    "*vendor/*",
]


def formatter_commands(change: Change) -> dict[str, list[str]]:
    """Each formatter that the base uses, with the changed files that it would format."""
    paths = [path for path, entry in change.new.entries.items() if entry.is_regular_file]
    untouchable = set(match_globs(paths, _UNTOUCHABLE))
    paths = [path for path in paths if path not in untouchable][:_MAX_FILES]
    commands = {}
    for language in all_languages():
        for formatter in language.formatters:
            matching = match_globs(paths, formatter.formats)
            if matching and formatter.applies(change.old.files):
                commands[formatter.command] = matching
                break
    return commands


async def format_change(context: GateContext, workdir: Workdir, change: Change, log: Path) -> str:
    """Returns the formatted tree, which is then checked out. The change's own tree must be checked out first.

    A file that was not formatted on the base is left alone, since formatting it would bury the change in other edits.
    """
    commands = formatter_commands(change)
    tree = change.new.files.tree
    formatted = await _format(context, workdir, commands, log)
    if not formatted:
        return tree

    repository = context.repository
    on_base = {path: change.old.entries[path] for path in formatted if path in change.old.entries}
    if on_base:
        await workdir.check_out(repository.edit_tree(tree, dict(on_base)))
        only_those = {command: [path for path in paths if path in on_base] for command, paths in commands.items()}
        for path in await _format(context, workdir, only_those, log):
            del formatted[path]
    if formatted:
        await context.announce(f"formatted {one_line(', '.join(formatted), 200)}")
    tree = repository.edit_tree(tree, dict(formatted))
    await workdir.check_out(tree)
    return tree


async def _format(
    context: GateContext, workdir: Workdir, commands: Mapping[str, list[str]], log: Path
) -> dict[str, TreeEntry]:
    """The new content of those files that a formatter changed. A formatter that is missing or fails changes none."""
    folder = workdir.shell.tree
    wanted = set()
    for command, paths in commands.items():
        if paths:
            arguments = shlex.join(f"./{path}" for path in paths)
            await workdir.shell.run(f"{command} {arguments}", log, context.timeout)
            wanted.update(paths)
    modified = folder.modified_paths() if wanted else []
    if not wanted.intersection(modified):
        folder.restore(modified)
        return {}
    entries = context.repository.files(folder.snapshot(context.base, leave_out=folder.untracked_paths()).tree).entries
    return {path: entries[path] for path in modified if path in wanted and path in entries}
