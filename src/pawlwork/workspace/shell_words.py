"""A rough reading of a shell command, good enough to tell which programs it names."""

import re
import shlex

_SEPARATOR = re.compile(r"[;&|()\n]+")
_ASSIGNMENT = re.compile(r"\w+=.*", re.S)
_PREFIXES = {"!", "{", "command", "do", "elif", "else", "env", "exec", "if", "nice", "nohup", "then", "time", "while"}
_HERE_DOCUMENT = re.compile(r"(<<-?\s*(['\"]?)(\w+)\2[^\n]*\n).*?^\s*\3$", re.S | re.M)


def simple_commands(command: str) -> list[list[str]]:
    """The words of each command in a pipeline or list, from its program on. Nothing is expanded."""
    script = _HERE_DOCUMENT.sub(r"\1", command.replace("\\\n", " "))
    lexer = shlex.shlex(script, posix=True, punctuation_chars=";&|()\n")
    lexer.whitespace, lexer.whitespace_split, lexer.commenters = " \t\r", True, ""
    commands: list[list[str]] = [[]]
    try:
        for word in lexer:
            if _SEPARATOR.fullmatch(word):
                commands.append([])
            elif commands[-1] or not (word in _PREFIXES or _ASSIGNMENT.fullmatch(word)):
                commands[-1].append(word)
    except ValueError:
        pass  # An open quote: the shell will say so itself.
    return [words for words in commands if words]
