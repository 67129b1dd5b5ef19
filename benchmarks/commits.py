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
    options, flags = _split_at_double_dash(sys.argv[1:])
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("clone", type=Path)
    parser.add_argument("--count", type=int, default=40)
    parser.add_argument("--only", nargs="+")
    arguments = parser.parse_args(options)
    commits = git(arguments.clone, "log", "--no-merges", f"-{arguments.count}", "--reverse", "--format=%h").split()
    verdicts: Counter[str] = Counter()
    with tempfile.TemporaryDirectory() as home:
        for commit in arguments.only or commits:
            verdict = verify(arguments.clone, Path(home), ["verify", f"--base={commit}~", f"--head={commit}", *flags])
            word = verdict.get("verdict", "error")
            verdicts[word] += 1
            counts = {name: len(tests) for name, tests in verdict.get("tests", {}).items() if tests}
            subject = git(arguments.clone, "log", "-1", "--format=%s", commit)[:60]
            print(f"{word:<8}{commit} {subject} {counts or ''}", flush=True)
            if word != "pass":
                _explain(verdict)
    print(dict(verdicts))


def _split_at_double_dash(words: list[str]) -> tuple[list[str], list[str]]:
    if "--" not in words:
        return words, []
    position = words.index("--")
    return words[:position], words[position + 1 :]


def _explain(verdict: dict) -> None:
    lines = []
    for finding in verdict.get("findings", []):
        if finding["severity"] != "note":
            lines.append(f"{finding['rule']} {finding['path']}: {finding['message']}")
    lines += [f"broken: {test}" for test in verdict.get("tests", {}).get("broken", [])]
    for line in lines[:12] or [verdict["stderr"][-300:]]:
        print(f"            {line[:220]}", flush=True)


if __name__ == "__main__":
    main()
