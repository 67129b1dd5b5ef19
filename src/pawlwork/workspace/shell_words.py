"""A rough parser for shell commands. It is good enough to tell which programs a command names."""

import re
import shlex
from contextlib import suppress
from typing import NamedTuple

_SEPARATOR = re.compile(r"[;&|()\n]+")
_ASSIGNMENT = re.compile(r"(\w+)=(.*)", re.S)
_PREFIXES = {"!", "{", "command", "do", "elif", "else", "env", "exec", "if", "nice", "nohup", "then", "time", "while"}
_HERE_DOCUMENT = re.compile(r"(<<-?\s*(['\"]?)(\w+)\2[^\n]*\n).*?^\s*\3$", re.S | re.M)
_QUOTED = r"""'[^']*'|"(?:[^"\\]|\\.)*"|\\."""
# A comment, or a redirection such as `2>&1`. Either would be taken for quotes or separators.
_NO_WORD = re.compile(rf"(?P<quoted>{_QUOTED})|(?<![^\s;&|])#[^\n]*|(?:(?<!\S)\d)?[<>]&[\d-]|&(?=>)", re.S)
# A quoted text, an escaped character, a redirection such as `2>&1`, `&&`, or any one character.
_CHAIN_TOKEN = re.compile(rf"{_QUOTED}|`[^`]*`|>&|&>|&&|\|\||.", re.S)
_NOT_IN_A_CHAIN = {";", "&", "||", "\n", "#", "'", '"', "`"}


class SimpleCommand(NamedTuple):
    words: list[str]  # They start at the program.
    variables: dict[str, str]  # The assignments in front of it.


def simple_commands(command: str) -> list[list[str]]:
    """The words of each command in a pipeline or a list, starting at its program. Nothing is expanded."""
    return [simple.words for simple in commands_with_variables(command)]


def commands_with_variables(command: str) -> list[SimpleCommand]:
    script = _HERE_DOCUMENT.sub(r"\1", command)
    script = _NO_WORD.sub(lambda match: match["quoted"] or " ", script)
    script = script.replace("\\\n", " ")
    lexer = shlex.shlex(script, posix=True, punctuation_chars=";&|()\n")
    lexer.whitespace = " \t\r"
    lexer.whitespace_split = True
    lexer.commenters = ""

    commands = [SimpleCommand([], {})]
    with suppress(ValueError):  # An unclosed quote. The shell will report it.
        for word in lexer:
            current = commands[-1]
            assignment = _ASSIGNMENT.fullmatch(word)
            if _SEPARATOR.fullmatch(word):
                commands.append(SimpleCommand([], {}))
            elif assignment and not current.words:
                current.variables[assignment[1]] = assignment[2]
            elif current.words or word not in _PREFIXES:
                current.words.append(word)
    return [simple for simple in commands if simple.words]


def split_chain(script: str) -> list[str]:
    """The parts of `a && b && c`, as they are written. A script of any other form is one part."""
    parts = [""]
    depth = 0
    for token in _CHAIN_TOKEN.findall(script.strip()):
        depth += (token == "(") - (token == ")")
        if depth == 0 and token in _NOT_IN_A_CHAIN:
            return [script]
        if depth == 0 and token == "&&":
            parts.append("")
        else:
            parts[-1] += token
    parts = [part.strip() for part in parts]
    if depth or not all(parts) or "[[" in script or "{ " in script:
        return [script]
    return parts
