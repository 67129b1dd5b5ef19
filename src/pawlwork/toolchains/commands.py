"""What a shell command's words tell about it: whether it tests, lints or installs, and in which folder."""

import posixpath
import re
import shlex
from functools import cache
from pathlib import PurePosixPath

from pawlwork.toolchains.discovery import all_languages, all_profiles, all_runners, any_of
from pawlwork.toolchains.globs import match_globs
from pawlwork.toolchains.profiles import TaskScript
from pawlwork.workspace.git.tree_files import TreeFiles
from pawlwork.workspace.shell_words import simple_commands

_TEST_WORD = re.compile(r"(?<![a-z])(run)?tests?(?![a-z])")
_SEARCHES_AND_CONDITIONS = ("grep", "test", "[")
_IDLE_STEP = re.compile(
    r"cd|export|source|\.|set|echo|printf|rm|mkdir|cp|mv|true|exit|unset|touch|cat|\[+|fi|done|for|esac|[{}]|trap|dirname"
)
_FOLDER = re.compile(r"""(?:\bcd|\s-C|--prefix|--directory)[ =]+(?:'([^'\n]+)'|"([^"$\n]+)"|([\w./@+-]+))""")


def usual_spelling(command: str) -> str:
    """Two commands that have the same usual spelling do the same, as `pytest` and `python3 -m pytest -q` do."""
    command = command.strip()
    for runner in all_runners():
        for pattern, usual in runner.spellings.items():
            command = re.sub(pattern, usual, command)
    return command


def names_a_runner(text: str) -> bool:
    return bool(_runner_pattern().search(text))


def always_gives_results(command: str) -> bool:
    """Whether it calls a runner whose single results can always be read."""
    runners = any_of(runner.command for runner in all_runners() if runner.is_always_read)
    return bool(re.search(rf"(^|[\s/])({runners.pattern})( |$)", command))


def is_only_a_runner(command: str) -> bool:
    runners = any_of(runner.plain_command for runner in all_runners())
    return bool(re.fullmatch(rf"(\w+=\S* +)*({runners.pattern})\b[^;&|]*", command.strip()))


def is_only_a_linter(command: str) -> bool:
    return all(map(_is_linter, checking_steps(command)))


def may_build(command: str) -> bool:
    return not is_only_a_runner(command) and not is_only_a_linter(command)


def runs_tests(command: str) -> bool:
    """A guess from the command's words. A linter that is pointed at a folder of tests does not count."""
    for words in simple_commands(command):
        if words[0] in _SEARCHES_AND_CONDITIONS or _is_linter(words):
            continue
        text = " ".join(words)
        if names_a_runner(text) or _TEST_WORD.search(text):
            return True
    return False


def hides_failure(command: str) -> bool:
    """Whether it has a flag that the gate adds to keep a runner going."""
    return any(runner.flag_that_hides_failure in command.split() for runner in all_runners())


def only_installs(script: str) -> bool:
    """Whether every command in the script is a package manager's install."""
    globs: list[str] = []
    for language in all_languages():
        globs += language.install_commands
    commands = []
    for program, *arguments in simple_commands(script):
        commands.append(" ".join([PurePosixPath(program).name, *arguments]))
    return match_globs(commands, globs) == commands


def reports_no_tests(output: str) -> bool:
    messages = [runner.no_tests for runner in all_runners()]
    return bool(any_of(messages, re.M).search(output))


def checking_steps(script: str) -> list[list[str]]:
    """The words of each command in the script that could check something."""
    return [words for words in simple_commands(script) if not _IDLE_STEP.fullmatch(words[0])]


def task_scripts(script: str, folder: str, files: TreeFiles) -> list[TaskScript]:
    """The recipes and scripts that task runners such as make and npm may run for this one."""
    scripts = []
    for runner in all_runners():
        if runner.task_scripts:
            scripts += runner.task_scripts(script, folder, files)
    return scripts


def arguments_of(program: str, script: str) -> list[list[str]]:
    """For each call of a program, the words after it. `program` is a pattern. Quotes and wrappers are seen through."""
    calls = re.findall(rf"(?<![\w.-])(?:{program})(?![\w./-])([^\n;&|]*)", script.replace("\\\n", " "))
    return [re.findall(r"""[^\s"'(),]+""", call) for call in calls]


def called_scripts(words: list[str], folder: str, files: TreeFiles) -> list[str]:
    """The package scripts that one command runs, in their order."""
    scripts = []
    for runner in all_runners():
        if runner.called_scripts:
            scripts += runner.called_scripts(words, folder, files)
    return scripts


def is_managed_variable(name: str) -> bool:
    """Whether the gate decides this environment variable's value for the sake of a language or a runner."""
    return bool(_managed_variable_pattern().fullmatch(name))


def start_folders(command: str) -> list[str]:
    """Where its relative paths may start from, each with a closing slash. The root comes last, and is empty."""
    folders = []
    for match in _FOLDER.finditer(command):
        folder = match[1] or match[2] or match[3]
        folders.append(f"{posixpath.normpath(folder)}/")
    return [*folders, ""]


def working_folder(command: str) -> str:
    """The one folder in which all of it runs, with a closing slash. It is empty for the root, and for several."""
    if command.startswith("cd "):
        command = re.sub(r"\([^()]*\)", "", command)  # A subshell's `cd` does not last.
    folders = start_folders(command)[:-1]
    if len(folders) != 1:
        return ""
    if command.lstrip().startswith("cd ") or len(checking_steps(command)) == 1:
        return folders[0].removeprefix("./")
    return ""


def in_folder(folder: str, command: str) -> str:
    if not folder:
        return command
    target = shlex.quote("./" + folder.rstrip("/"))
    return f"cd {target} && {command}"


def is_shell_script(path: str, text: str) -> bool:
    return path.endswith((".sh", ".bash")) or bool(re.match(r"#!.*sh\b", text))


def _is_linter(words: list[str]) -> bool:
    """A test runner is none, whatever the tests that it is given are called."""
    return bool(_linter_pattern().search(" ".join(words[:3]))) and not always_gives_results(" ".join(words[:2]))


@cache
def _linter_pattern() -> re.Pattern[str]:
    patterns = [r"lint\b"]
    for language in all_languages():
        for program in language.linter_programs:
            patterns.append(rf"\b{re.escape(program)}\b")
    return any_of(patterns)


@cache
def _runner_pattern() -> re.Pattern[str]:
    return any_of(runner.command for runner in all_runners())


@cache
def _managed_variable_pattern() -> re.Pattern[str]:
    return any_of(profile.managed_variables for profile in all_profiles())
