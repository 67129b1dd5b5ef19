"""Asks the machine's own programs about themselves. No project's code or settings take part."""

import re
import shutil
import subprocess
from functools import cache

_SECONDS = 30


@cache
def program_output(program: str, *arguments: str) -> str:
    """Empty if the program is missing or fails. It runs in `/`, because version managers read the current folder."""
    path = shutil.which(program)
    if not path:
        return ""
    try:
        process = subprocess.run([path, *arguments], cwd="/", capture_output=True, text=True, timeout=_SECONDS)
    except (OSError, subprocess.TimeoutExpired):
        return ""
    return process.stdout.strip() if process.returncode == 0 else ""


def program_version(program: str) -> tuple[int, ...]:
    version = re.search(r"\d+(\.\d+)*", program_output(program, "--version"))
    if not version:
        return ()
    return tuple(map(int, version[0].split(".")))
