"""`--safe` refuses commands that are obviously destructive. It prevents accidents; the sandbox does the rest."""

import re
from collections.abc import Iterator
from pathlib import PurePosixPath

from pawlwork.workspace.shell_words import simple_commands

_PIECE_CHARACTERS = 2000
_PREFIX_CHARACTERS = 200
_GIT = r"git (-[cC] \S+ |--\S+ )*"
_EVERYTHING = r"(/|/\*|/(?!tmp\b)\w+/?|~\S*|\$\{?HOME\}?\S*|\$\{?PWD\}?/?\*?|\./?|(\./)?\*|\.\.\S*|(\./)?\.git/?)"
# Each pattern is matched at the start of a simple command. Its value is the reason that the agent is given.
_DANGERS = {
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
    """The reason to refuse a shell command, or None if it is allowed."""
    for program, *arguments in simple_commands(command):
        name = PurePosixPath(program).name
        danger = _find_danger_in_subshell(name, arguments) or _match_dangers(name, arguments)
        if danger:
            return danger
    return None


def _find_danger_in_subshell(name: str, arguments: list[str]) -> str | None:
    """Look inside `sh -c SCRIPT` and `bash -lc SCRIPT`."""
    if name in ("sh", "bash") and len(arguments) > 1 and arguments[0].endswith("c") and arguments[1]:
        return find_danger(arguments[1])
    return None


def _match_dangers(name: str, arguments: list[str]) -> str | None:
    for piece in _split_long_command(name, arguments):
        for pattern, reason in _DANGERS.items():
            if re.match(pattern, piece):
                return reason
    return None


def _split_long_command(name: str, arguments: list[str]) -> Iterator[str]:
    """The patterns are slow on a long line, so it is cut into overlapping pieces that each get its first words."""
    line = " ".join([name, *arguments])
    if len(line) <= _PIECE_CHARACTERS:
        yield line
        return
    prefix = line[:_PREFIX_CHARACTERS].rpartition(" ")[0] or name
    for start in range(len(prefix), len(line), _PIECE_CHARACTERS // 2):
        piece = line[start : start + _PIECE_CHARACTERS]
        # Partial words are dropped at both ends. The / of /tmp/a, for example, would look like another argument.
        if start + _PIECE_CHARACTERS < len(line):
            piece = piece.rpartition(" ")[0]
        piece = piece.partition(" ")[2]
        yield f"{prefix} {piece}"
