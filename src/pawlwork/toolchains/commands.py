"""What a check's command tells about its results: whether it runs tests or linters, and where."""

import posixpath
import re

from pawlwork.workspace.shell_words import simple_commands

RUNNER = re.compile(r"\b(pytest|unittest|jest|vitest|mocha|tox|nox|mvnw?|gradlew?|(go|cargo|npm|make) test)\b|--test\b")
_ONLY_A_RUNNER = re.compile(
    r"(\w+=\S* +)*(\S*python\S* -m (pytest|unittest)|\S*pytest|(go|cargo) test|node --test|npx (jest|vitest))\b[^;&|]*"
)
_TESTING = re.compile(rf"{RUNNER.pattern}|(?<![a-z])(run)?tests?(?![a-z])")
_LINTER = re.compile(r"lint\b|\b(ruff|mypy|pyright|flake8|black|tsc|prettier|vet|clippy|shellcheck|staticcheck)\b")
_IDLE_STEP = re.compile(
    r"cd|export|source|\.|set|echo|printf|rm|mkdir|cp|mv|true|exit|unset|touch|cat|\[+|fi|done|for|esac|[{}]|trap|dirname"
)
_RAN_NOTHING = re.compile(
    r"^Ran 0 tests|\bno tests ran\b|\[no test(s to run| files)\]|^running 0 tests|^. tests 0$|^1\.\.0\b|^ +0 passing"
    r"|No tests? (files )?found|No tests to run|Tests are skipped|Tests run: 0,",
    re.M,
)
_FOLDER = re.compile(r"""(?:\bcd|\s-C|--prefix|--directory)[ =]+(?:'([^'\n]+)'|"([^"$\n]+)"|([\w./@+-]+))""")


def is_only_a_runner(command: str) -> bool:
    return bool(_ONLY_A_RUNNER.fullmatch(command.strip()))


def is_only_a_linter(command: str) -> bool:
    return all(_LINTER.search(" ".join(words[:3])) for words in checking_steps(command))


def may_build(command: str) -> bool:
    return not is_only_a_runner(command) and not is_only_a_linter(command)


def runs_tests(command: str) -> bool:
    """A guess from its words. A linter that is pointed at a folder of tests does not count."""
    programs = [words for words in simple_commands(command) if words[0] not in ("grep", "test", "[")]
    return any(_TESTING.search(" ".join(words)) and not _LINTER.search(" ".join(words[:3])) for words in programs)


def reports_no_tests(output: str) -> bool:
    return bool(_RAN_NOTHING.search(output))


def checking_steps(script: str) -> list[list[str]]:
    """The commands in it that could check something."""
    return [words for words in simple_commands(script) if not _IDLE_STEP.fullmatch(words[0])]


def start_folders(command: str) -> list[str]:
    """Where its relative paths may start from, each with a closing slash. The root comes last, and is empty."""
    return [*(f"{posixpath.normpath(''.join(folder))}/" for folder in _FOLDER.findall(command)), ""]


def working_folder(command: str) -> str:
    """The one folder in which all of it runs, with a closing slash. Empty for the root, or for several."""
    folders = start_folders(command)[:-1]
    starts_there = len(folders) == 1 and (command.lstrip().startswith("cd ") or len(checking_steps(command)) == 1)
    return folders[0].removeprefix("./") if starts_there else ""


def is_shell_script(path: str, text: str) -> bool:
    return path.endswith((".sh", ".bash")) or bool(re.match(r"#!.*sh\b", text))
