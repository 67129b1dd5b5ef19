"""`--safe`: refuses commands that are destructive on their face. It stops accidents; the sandbox stops the rest."""

import re
from collections.abc import Iterator
from pathlib import PurePosixPath

from pawlwork.workspace.shell_words import simple_commands

_PIECE_CHARACTERS = 2000
_OPENING_CHARACTERS = 200
_GIT = r"git (-[cC] \S+ |--\S+ )*"
_EVERYTHING = r"(/|/\*|/(?!tmp\b)\w+/?|~\S*|\$\{?HOME\}?\S*|\$\{?PWD\}?/?\*?|\./?|(\./)?\*|\.\.\S*|(\./)?\.git/?)"
_RULES = {
    rf"rm(?=.* (-\w*[rR]\w*|--recursive)( |$)).* {_EVERYTHING}( |$)": "it deletes the worktree, or more than that",
    r"find (\./?|/|~)( -type f)? -delete": "it deletes every file",
    _GIT + r"(reset .*--hard|clean .*(-\w*f|--force)|(checkout|restore) (.* )?\.$)": "it throws away uncommitted work",
    _GIT + r"push\b": "Pawlwork delivers the branch, and only after its checks",
    r"(sudo|doas|su)\b": "it asks for another user's rights",
    r"(mkfs\S*|wipefs|fdisk|shred)( |$)|dd .*of=/dev/(?!null|std)": "it overwrites a disk or a file for good",
    r"(shutdown|reboot|halt|poweroff)( |$)|kill .* -1$": "it stops the machine or all of its processes",
    r"(chmod|chown) .*-R.* (/|~)$": "it changes the rights of everything",
    r"(?i:(psql|mysql|mariadb|redis-cli) .*(drop (database|table|schema)|truncate |flushall))": "it deletes data",
    r"kubectl .*\bdelete |helm (uninstall|delete) |terraform destroy|docker \w+ prune": "it tears down live resources",
    r"(npm|cargo|pnpm|yarn) (un)?publish|twine upload": "it publishes, which cannot be undone",
}


def find_danger(command: str) -> str | None:
    for program, *arguments in simple_commands(command):
        name = PurePosixPath(program).name
        nested = arguments[1] if name in ("sh", "bash") and len(arguments) > 1 and arguments[0].endswith("c") else ""
        if nested and (danger := find_danger(nested)):
            return danger
        for line in _lines_of(name, arguments):
            for pattern, reason in _RULES.items():
                if re.match(pattern, line):
                    return reason
    return None


def _lines_of(name: str, arguments: list[str]) -> Iterator[str]:
    """The rules are slow on a long line, so one is read in overlapping pieces, each after the command's first words."""
    line = " ".join([name, *arguments])
    if len(line) <= _PIECE_CHARACTERS:
        yield line
        return
    opening = line[:_OPENING_CHARACTERS].rpartition(" ")[0] or name
    for start in range(len(opening), len(line), _PIECE_CHARACTERS // 2):
        piece = line[start : start + _PIECE_CHARACTERS]
        if start + _PIECE_CHARACTERS < len(line):  # Half a word, such as the / of /tmp/a, would read as another.
            piece = piece.rpartition(" ")[0]
        yield f"{opening} {piece.partition(' ')[2]}"
