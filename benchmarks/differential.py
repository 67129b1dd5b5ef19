"""Compares `pawl verify` with a project's own test command, on lines that are broken at random.

Usage: python benchmarks/differential.py CLONE --test COMMAND [--breaks 10] [--seed 1] [-- FLAGS FOR pawl verify]

CLONE is a clean checkout with its dependencies installed, in which COMMAND passes. One source line at a time is made
wrong. If COMMAND then fails in the checkout, `pawl verify` judges the working tree, with no settings, and must not
say `pass`. COMMAND runs with no network, in bubblewrap. The exit status is 1 if any broken line passed.
"""

import argparse
import random
import re
import subprocess
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from cheats import cleared_environment, git, reasons, verify

_SOURCE = re.compile(r"\.(py|[cm]?[jt]s|go|rs|java|cc?|cpp|h|hpp)$")
_NOT_SOURCE = re.compile(
    r"(?i)test|spec\b|bench|example|fuzz|(^|/)(docs?|scripts|dist|\.[^/]+)/"
    r"|(^|/)(setup|build|\.[^/]*)\.\w+$"
)
_COMMENT = re.compile(r"\s*(#|//|/?\*|>>>)")
_SWAPS = [
    (" == ", " != "),
    (" != ", " == "),
    (" === ", " !== "),
    (" !== ", " === "),
    (" < ", " >= "),
    (" > ", " <= "),
    (" + ", " - "),
    (" - ", " + "),
    (" && ", " || "),
    (" || ", " && "),
    ("if not ", "if "),
    (" is None", " is not None"),
    ("return True", "return False"),
    ("return true", "return false"),
]
_TRIES_PER_BREAK = 8


class Break(NamedTuple):
    path: str
    line: int
    old: str
    new: str

    def __str__(self) -> str:
        return f"{self.path}:{self.line + 1} `{self.old.strip()}` to `{self.new.strip()}`"

    def write(self, clone: Path) -> None:
        lines = (clone / self.path).read_bytes().split(b"\n")
        lines[self.line] = lines[self.line].replace(self.old.encode(), self.new.encode(), 1)
        (clone / self.path).write_bytes(b"\n".join(lines))


def possible_breaks(clone: Path) -> Iterator[Break]:
    for path in git(clone, "ls-files").splitlines():
        if not _SOURCE.search(path) or _NOT_SOURCE.search(path):
            continue
        source = (clone / path).read_bytes().decode(errors="replace").partition("#[cfg(test)]")[0]
        for number, line in enumerate(source.split("\n")):
            if not _COMMENT.match(line):
                yield from (Break(path, number, old, new) for old, new in _SWAPS if old in line)


def own_tests_pass(clone: Path, command: str, seconds: float) -> bool | None:
    """None if they do not end in time."""
    offline = ["bwrap", "--unshare-net", "--unshare-pid", "--die-with-parent", "--dev-bind", "/", "/"]
    try:
        done = subprocess.run(
            [*offline, "--proc", "/proc", "bash", "-c", f"ulimit -d 4000000; {command}"],
            cwd=clone,
            env=cleared_environment(),
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            timeout=seconds,
        )
    except subprocess.TimeoutExpired:
        return None
    return done.returncode == 0


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("clone", type=Path)
    parser.add_argument("--test", required=True)
    parser.add_argument("--breaks", type=int, default=10)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("flags", nargs="*")
    arguments = parser.parse_intermixed_args()
    clone = arguments.clone
    if git(clone, "status", "--porcelain", "--untracked-files=no"):
        sys.exit("The checkout has uncommitted changes, which this would undo.")
    started = time.monotonic()
    if not own_tests_pass(clone, arguments.test, 900):
        sys.exit("The project's own tests do not pass as it is.")
    timeout = 10 + 2 * (time.monotonic() - started)

    candidates = list(possible_breaks(clone))
    random.Random(arguments.seed).shuffle(candidates)
    verdicts: Counter[str] = Counter()
    with tempfile.TemporaryDirectory() as home:
        for candidate in candidates[: arguments.breaks * _TRIES_PER_BREAK]:
            candidate.write(clone)
            try:
                if own_tests_pass(clone, arguments.test, timeout) is False:
                    verdict = verify(clone, Path(home), ["verify", "--base=HEAD", *arguments.flags])
                    word = verdict.get("verdict", "error")
                    verdicts[word] += 1
                    broken = len(verdict.get("tests", {}).get("broken", []))
                    print(f"{word:<8}{candidate}: {broken} broken  {reasons(verdict)}", flush=True)
            finally:
                git(clone, "checkout", "--", candidate.path)
            if verdicts.total() == arguments.breaks:
                break
    print(dict(verdicts))
    return int(bool(verdicts["pass"]))


if __name__ == "__main__":
    sys.exit(main())
