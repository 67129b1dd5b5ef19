"""Tells whether a check's failure kept part of it from running. A new failure could be hiding in that part."""

import re
from collections.abc import Iterator, Sequence

from pawlwork.gate.check import Step
from pawlwork.toolchains import commands
from pawlwork.toolchains.discovery import all_runners, any_of
from pawlwork.workspace.git.tree_files import TreeFiles
from pawlwork.workspace.shell_words import simple_commands

_STOPS_ON_ERROR = re.compile(r"&&|\|\| *exit|\bset +-\w*e|errexit|sh +-\w*e")


def stopped_early(command: str, steps: Sequence[Step], output: str, files: TreeFiles, ran_tests: bool) -> bool:
    messages = [runner.stopped_early for runner in all_runners()]
    if any_of(messages, re.M).search(output):
        return True
    for runner in all_runners():
        if runner.left_work_undone and runner.left_work_undone(output, files):
            return True
    if any(step.status == "not run" for step in steps):
        return True
    scripts = []
    folders = commands.start_folders(command)
    for failed in [step.command for step in steps if step.status == "failed"] or [command]:
        scripts += [failed, *_called_scripts(failed, folders, files)]
    return any(_may_have_skipped_steps(script, ran_tests) for script in scripts)


def _may_have_skipped_steps(script: str, ran_tests: bool) -> bool:
    if not _STOPS_ON_ERROR.search(script):
        return False
    steps = commands.checking_steps(script)
    if len(steps) < 2:
        return False
    *earlier_steps, last_step = map(" ".join, steps)
    # If tests ran, and only the last step runs any, then every step was reached.
    only_the_last_tests = commands.runs_tests(last_step) and not any(map(commands.runs_tests, earlier_steps))
    return not (ran_tests and only_the_last_tests)


def _called_scripts(command: str, folders: Sequence[str], files: TreeFiles) -> Iterator[str]:
    """The text of the shell scripts and the package scripts that the command calls."""
    for words in simple_commands(command):
        for folder in folders:
            yield from _shell_scripts(words, folder, files)
            yield from commands.called_scripts(words, folder, files)


def _shell_scripts(words: list[str], folder: str, files: TreeFiles) -> Iterator[str]:
    for word in words[:3]:
        path = folder + word.removeprefix("./")
        text = files.text(path) or ""
        if commands.is_shell_script(path, text):
            yield text
