"""Reads, from the scripts that a Python project declares, how it runs its tests and what it installs for them."""

import re
import shlex
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import PurePosixPath

from pawlwork.toolchains.declared import declared_scripts
from pawlwork.toolchains.languages.python.requirements import parse_requirement
from pawlwork.workspace.git.tree_files import TreeFiles
from pawlwork.workspace.shell_words import SimpleCommand, commands_with_variables

TEST_SCRIPT = re.compile(r"(tests?/|scripts/)?run[-_]?tests?\.py")
_LAUNCHERS = ("uv", "poetry", "pdm", "hatch", "pipenv", "rye", "coverage")
_PYTHON = re.compile(r"(python|pypy)[\d.]*|\{env_?python\}|\$[({]PYTHON[)}]")
_PROGRAM = re.compile(rf"{_PYTHON.pattern}|py\.?test|django-admin|coverage|-m|.*\.py")
_PLACEHOLDER = re.compile(r"[{}$]|^\d?[<>]")
# These flags measure or report. Those in the first group take their value as the next word, unless they have a `=`.
_SIDE_FLAG_WITH_VALUE = re.compile(r"--cov-(report|config|fail-under)|--junit-?xml|--durations|--basetemp|-n|--color")
_SIDE_FLAG = re.compile(
    r"--(no-)?cov.*|--(junit-?xml|durations|basetemp|color|numprocesses)=.*|-n\w+|-[vqx]+|--verbose"
)
_USEFUL_VARIABLES = ("DJANGO_SETTINGS_MODULE", "PYTHONPATH")
_PACKAGING_TOOL = re.compile(r"(?i)pip|setuptools|wheel|build|twine|uv|poetry|tox.*|nox.*|codecov|coveralls|pre-commit")


@dataclass
class Declarations:
    test_commands: list[str] = field(default_factory=list)  # One for each script, with all of its calls.
    variables: dict[str, str] = field(default_factory=dict)  # Those that the first of these commands runs with.
    requirements: list[str] = field(default_factory=list)
    requirement_files: list[str] = field(default_factory=list)
    extras: list[str] = field(default_factory=list)
    groups: list[str] = field(default_factory=list)
    has_all_extras: bool = False


def read_declarations(files: TreeFiles) -> Declarations:
    """Only an install that stands in the same script as a test command is known to serve the tests."""
    declarations = Declarations()
    for script in declared_scripts(files):
        commands = commands_with_variables(script.text)
        test_commands = list(_test_commands(commands, script.variables, files))
        if not test_commands:
            continue
        if not declarations.test_commands:
            declarations.variables = test_commands[0].variables
        declarations.test_commands.append(" && ".join(dict.fromkeys(map(as_text, test_commands))))
        for command in commands:
            _add_installs(command.words, files, declarations)
    return declarations


def as_text(command: SimpleCommand) -> str:
    assignments = [f"{name}={shlex.quote(value)}" for name, value in command.variables.items()]
    return " ".join([*assignments, shlex.join(command.words)])


def _test_commands(
    commands: Sequence[SimpleCommand], variables: Mapping[str, str], files: TreeFiles
) -> Iterator[SimpleCommand]:
    for command in commands:
        if command.words[0] == "cd":
            return  # What follows is about another folder.
        words = _as_test_command(command.words, files)
        if not words:
            continue
        useful = {}
        for name, value in {**variables, **command.variables}.items():
            value = re.sub(r"\{(toxinidir|tox_root)\}", ".", value)
            if name in _USEFUL_VARIABLES and not _PLACEHOLDER.search(value):
                useful[name] = value
        yield SimpleCommand(words, useful)


def _as_test_command(words: list[str], files: TreeFiles) -> list[str]:
    """The command for the tree's own Python, without launchers and coverage. Empty if it runs no tests."""
    match _python_arguments(words):
        case ["-m", "pytest", *arguments]:
            return ["python3", "-m", "pytest", "-q", *_plain_arguments(arguments)]
        case ["-m", "unittest", *arguments]:
            return ["python3", "-m", "unittest", *_plain_arguments(arguments)]
        case ["-m", "django", "test", *arguments]:
            return ["python3", "-m", "django", "test", *_plain_arguments(arguments)]
        case [script, *arguments] if script.removeprefix("./") in files.entries:
            path = script.removeprefix("./")
            if TEST_SCRIPT.fullmatch(path) or (path.endswith("manage.py") and arguments[:1] == ["test"]):
                return ["python3", path, *_plain_arguments(arguments)]
    return []


def _python_arguments(words: list[str]) -> list[str]:
    """What Python would be given to do the same: `-m` and a module, or a script, and then their arguments."""
    program = PurePosixPath(words[0]).name if words else ""
    if program in _LAUNCHERS and words[1:2] == ["run"]:
        return _python_arguments(_from_the_program(words[2:]))
    if _PYTHON.fullmatch(program):
        return _python_arguments(_from_the_program(words[1:]))
    if words[:2] == ["-m", "coverage"]:
        return _python_arguments(words[1:])
    if program in ("pytest", "py.test"):
        return ["-m", "pytest", *words[1:]]
    if program == "django-admin":
        return ["-m", "django", *words[1:]]
    return words


def _from_the_program(words: list[str]) -> list[str]:
    """Skips a launcher's own flags. A package after `--with` looks like a program, and is not one."""
    for position, word in enumerate(words):
        is_a_flags_value = position > 0 and words[position - 1] in ("--with", "--python", "-p")
        if _PROGRAM.fullmatch(PurePosixPath(word).name) and not is_a_flags_value:
            return words[position:]
        if re.fullmatch(r"-[A-Za-z]+m", word):  # As in `python -Im pytest`.
            return ["-m", *words[position + 1 :]]
    return []


def _plain_arguments(arguments: Sequence[str]) -> list[str]:
    plain = []
    previous = ""
    for argument in arguments:
        is_side_value = _SIDE_FLAG_WITH_VALUE.fullmatch(previous) or (previous == "--cov" and argument[:1] != "-")
        is_side_flag = _SIDE_FLAG.fullmatch(argument) or _SIDE_FLAG_WITH_VALUE.fullmatch(argument)
        if not is_side_value and not is_side_flag and not _PLACEHOLDER.search(argument):
            plain.append(argument)
        previous = argument
    return plain


def _add_installs(words: list[str], files: TreeFiles, declarations: Declarations) -> None:
    is_pip = "install" in words and any(word.startswith("pip") for word in words[: words.index("install")])
    if not is_pip and words[0] not in _LAUNCHERS:
        return
    words = [part for word in words for part in (word.split("=", 1) if word.startswith("--") else [word])]
    declarations.has_all_extras |= "--all-extras" in words
    for previous, word in zip(["", *words], words, strict=False):
        if _PLACEHOLDER.search(word):
            continue
        if previous in ("-r", "--requirement") and word.removeprefix("./") in files.entries:
            declarations.requirement_files.append(word.removeprefix("./"))
        elif previous in ("--extra", "--extras", "-E"):
            declarations.extras += word.split()
        elif previous in ("--group", "-G") or (previous == "--with" and words[0] == "poetry"):
            declarations.groups += word.split(",")
        elif word.startswith(".["):
            declarations.extras += re.findall(r"[\w-]+", word)
    if is_pip:
        declarations.requirements += _packages_among(words[words.index("install") + 1 :])


def _packages_among(arguments: list[str]) -> Iterator[str]:
    for previous, argument in zip(["", *arguments], arguments, strict=False):
        requirement = parse_requirement(argument)
        is_a_flags_value = previous.startswith("-") and previous not in ("-U", "-q", "--upgrade", "--quiet", "--system")
        if not requirement or is_a_flags_value or re.search(r"[{$@/]", argument):
            continue
        if not _PACKAGING_TOOL.fullmatch(requirement.name):
            yield argument
