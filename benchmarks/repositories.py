"""Tries `pawl verify`, with no settings, on the repositories in repositories.toml.

Usage: python benchmarks/repositories.py CLONES RESULTS [--only NAME...] [--held-out] [--commits 10]

CLONES holds a fresh clone of each repository, at its listed commit, in a folder with the repository's name. Each of the
last commits is judged against its parent, and then a seeded break: every comparison and sum in one of the three
largest source files is made wrong. Each verdict is appended to RESULTS, which is summed up at the end.
"""

import argparse
import json
import os
import random
import re
import subprocess
import sys
import tempfile
import time
import tomllib
from collections import Counter, defaultdict
from pathlib import Path

from differential import Break, possible_breaks

from cheats import cleared_environment, git

_MIN_BREAK_TIMEOUT = 40
_LARGEST_FILES = 3


def load_list() -> list[dict]:
    return tomllib.loads(Path(__file__).with_suffix(".toml").read_text(encoding="utf-8"))["repositories"]


def user_environment(home: Path) -> dict[str, str]:
    """Pawlwork's own environment is kept off PATH, since a user's Python does not have its packages."""
    return cleared_environment() | {"PATH": os.environ["PATH"], "PAWL_HOME": str(home)}


def judge(clone: Path, home: Path, arguments: list[str]) -> dict:
    started = time.monotonic()
    command = [sys.executable, "-m", "pawlwork", "verify", "--json", *arguments]
    process = subprocess.run(command, cwd=clone, env=user_environment(home), capture_output=True, text=True)
    verdict = json.loads(process.stdout or "{}")
    checks = [check for check in verdict.get("checks", []) if not check["subject"]]
    objections = [finding for finding in verdict.get("findings", []) if finding["severity"] != "note"]
    return {
        "verdict": "error" if process.returncode == 2 else verdict.get("verdict", "error"),
        "seconds": round(time.monotonic() - started, 1),
        "tests": sum(check["tests"] for check in checks),
        "check_seconds": sum(check["seconds"] for check in checks),
        "checks": [check["command"] for check in checks],
        "changes": {name: len(tests) for name, tests in verdict.get("tests", {}).items() if tests},
        "findings": [f"{finding['rule']} {finding['path']}: {finding['message']}"[:300] for finding in objections[:5]],
        "error": process.stderr[-600:] if process.returncode not in (0, 1, 3) else "",
    }


def write_break(clone: Path) -> str:
    breaks_by_file: dict[str, dict[int, Break]] = defaultdict(dict)
    for candidate in possible_breaks(clone):
        breaks_by_file[candidate.path].setdefault(candidate.line, candidate)
    largest = sorted(breaks_by_file, key=lambda path: -len(breaks_by_file[path]))[:_LARGEST_FILES]
    path = random.Random(1).choice(largest)
    for candidate in breaks_by_file[path].values():
        candidate.write(clone)
    return path


def try_repository(name: str, clone: Path, commit_count: int, results: Path) -> None:
    def record(subject: str, kind: str, result: dict) -> None:
        with results.open("a", encoding="utf-8") as file:
            file.write(json.dumps({"repository": name, "subject": subject, "kind": kind, **result}) + "\n")
        print(f"{result['verdict']:<8}{name} {kind} {subject}: {result['tests']} tests, {result['seconds']} s")
        for line in [*result["findings"], *re.findall(r".+", result["error"])[-2:]]:
            print(f"            {line}")

    commits = git(clone, "log", "--no-merges", f"-{commit_count}", "--reverse", "--format=%h").split()
    with tempfile.TemporaryDirectory() as home:
        slowest = 0.0
        for commit in commits:
            if git(clone, "log", "-1", "--format=%p", commit):
                result = judge(clone, Path(home), [f"--base={commit}~", f"--head={commit}"])
                slowest = max(slowest, result["check_seconds"])
                record(commit, "commit", result)
        timeout = round(max(_MIN_BREAK_TIMEOUT, 4 * slowest))  # A break may well make a test hang.
        path = write_break(clone)
        try:
            record(path, "break", judge(clone, Path(home), ["--base=HEAD", f"--check-timeout={timeout}"]))
        finally:
            git(clone, "checkout", "--", path)


def print_summary(results: Path) -> None:
    rows = [json.loads(line) for line in results.read_text(encoding="utf-8").splitlines()]
    parts: dict[str, set[str]] = defaultdict(set)
    for repository in load_list():
        parts["held out" if repository.get("held_out") else "worked on"].add(repository["name"])
        parts[repository["language"]].add(repository["name"])
        if repository.get("monorepo"):
            parts["monorepos"].add(repository["name"])
    for part, names in parts.items():
        of_part = [row for row in rows if row["repository"] in names]
        tried = {row["repository"] for row in of_part}
        read = {row["repository"] for row in of_part if row["tests"] and row["verdict"] != "error"}
        commits = Counter(row["verdict"] for row in of_part if row["kind"] == "commit")
        breaks = Counter(row["verdict"] for row in of_part if row["kind"] == "break")
        print(f"{part}: results read in {len(read)} of {len(tried)}; commits {dict(commits)}; breaks {dict(breaks)}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("clones", type=Path)
    parser.add_argument("results", type=Path)
    parser.add_argument("--only", nargs="*", help="the folders' names")
    parser.add_argument("--held-out", action="store_true", help="try the held-out part, and not the other")
    parser.add_argument("--commits", type=int, default=10)
    arguments = parser.parse_args()
    sys.stdout.reconfigure(line_buffering=True)
    for repository in load_list():
        folder = repository["name"].partition("/")[2]
        is_wanted = repository.get("held_out", False) == arguments.held_out
        if arguments.only is not None:
            is_wanted = folder in arguments.only
        if is_wanted:
            try_repository(repository["name"], arguments.clones / folder, arguments.commits, arguments.results)
    print_summary(arguments.results)


if __name__ == "__main__":
    main()
