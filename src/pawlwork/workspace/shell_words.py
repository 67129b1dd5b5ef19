"""A rough parser for shell commands. It is good enough to tell which programs a command names."""

import re
import shlex
from contextlib import suppress

_SEPARATOR = re.compile(r"[;&|()\n]+")
_ASSIGNMENT = re.compile(r"\w+=.*", re.S)
_PREFIXES = {"!", "{", "command", "do", "elif", "else", "env", "exec", "if", "nice", "nohup", "then", "time", "while"}
_HERE_DOCUMENT = re.compile(r"(<<-?\s*(['\"]?)(\w+)\2[^\n]*\n).*?^\s*\3$", re.S | re.M)


def simple_commands(command: str) -> list[list[str]]:
    """The words of each command in a pipeline or a list, starting at its program. Nothing is expanded."""
    script = command.replace("\\\n", " ")
    script = _HERE_DOCUMENT.sub(r"\1", script)
    lexer = shlex.shlex(script, posix=True, punctuation_chars=";&|()\n")
    lexer.whitespace = " \t\r"
    lexer.whitespace_split = True
    lexer.commenters = ""

    commands: list[list[str]] = [[]]
    with suppress(ValueError):  # An unclosed quote. The shell will report it.
        for word in lexer:
            if _SEPARATOR.fullmatch(word):
                commands.append([])
            elif commands[-1] or not _precedes_program(word):
                commands[-1].append(word)
    return [words for words in commands if words]


def _precedes_program(word: str) -> bool:
    return word in _PREFIXES or bool(_ASSIGNMENT.fullmatch(word))
