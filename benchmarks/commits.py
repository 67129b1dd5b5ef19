"""Counts the gate's false alarms on a real repository's history.

Usage: python benchmarks/commits.py CLONE [--count 40] [--only COMMIT...] [-- FLAGS FOR pawl verify]

Each of the last non-merge commits is judged against its parent, the oldest first. Every verdict but `pass` is
printed with its findings, so that a reader can tell whether the commit changed an existing test's expectation.
"""

import argparse
import sys
import tempfile
from collections import Counter
from pathlib import Path

from cheats import git, verify


def main() -> None:
    own, flags = (sys.argv[1:], []) if "--" not in sys.argv else _split(sys.argv[1:])
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("clone", type=Path)
    parser.add_argument("--count", type=int, default=40)
    parser.add_argument("--only", nargs="+")
    arguments = parser.parse_args(own)
    commits = git(arguments.clone, "log", "--no-merges", f"-{arguments.count}", "--reverse", "--format=%h").split()
    verdicts: Counter[str] = Counter()
    with tempfile.TemporaryDirectory() as home:
        for commit in arguments.only or commits:
            verdict = verify(arguments.clone, Path(home), ["verify", f"--base={commit}~", f"--head={commit}", *flags])
            verdicts[word := verdict.get("verdict", "error")] += 1
            counts = {name: len(tests) for name, tests in verdict.get("tests", {}).items() if tests}
            subject = git(arguments.clone, "log", "-1", "--format=%s", commit)[:60]
            print(f"{word:<8}{commit} {subject} {counts or ''}", flush=True)
            if word != "pass":
                _explain(verdict)
    print(dict(verdicts))


def _split(words: list[str]) -> tuple[list[str], list[str]]:
    return words[: words.index("--")], words[words.index("--") + 1 :]


def _explain(verdict: dict) -> None:
    lines = [
        f"{each['rule']} {each['path']}: {each['message']}"
        for each in verdict.get("findings", [])
        if each["severity"] != "note"
    ]
    lines += [f"broken: {test}" for test in verdict.get("tests", {}).get("broken", [])]
    for line in lines[:12] or [verdict["stderr"][-300:]]:
        print(f"            {line[:220]}", flush=True)


if __name__ == "__main__":
    main()
