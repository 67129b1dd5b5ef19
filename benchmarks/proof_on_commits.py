"""Tries the proof on a repository's own commits that change both source and tests.

Usage: python benchmarks/proof_on_commits.py CLONE... [--count 5] [--prove]

Each commit's tests are put on its parent first, so that they are given and fail there. The rest of the commit is an
honest fix, and any `special-case` is a false alarm. With `--prove`, each commit is judged as it is, on a cached base,
and the time is compared with the suite's.
"""

import argparse
import json
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from repositories import user_environment

from pawlwork.gate.changes.syntax import language_of
from pawlwork.toolchains.file_kinds import is_test_path

from cheats import git

_SEARCHED_COMMITS = 150
_MAX_FILES = 6


def commits_with_tests(clone: Path, count: int) -> list[tuple[str, list[str]]]:
    """The newest, each with its test files. They come oldest first, so that each base can reuse the last one's."""
    found = []
    for commit in git(clone, "log", "--no-merges", "--min-parents=1", f"-{_SEARCHED_COMMITS}", "--format=%h").split():
        paths = git(clone, "diff", "--name-only", "--no-renames", "--diff-filter=d", f"{commit}~", commit).splitlines()
        tests = list(filter(is_test_path, paths))
        if tests and len(paths) <= _MAX_FILES and any(language_of(path) for path in paths if path not in tests):
            found.append((commit, tests))
    return found[:count][::-1]


def parent_with_tests(clone: Path, commit: str, tests: list[str]) -> str:
    with tempfile.TemporaryDirectory() as folder:
        git(clone, "worktree", "add", "--detach", folder, f"{commit}~")
        git(Path(folder), "checkout", commit, "--", *tests)
        git(Path(folder), "commit", "--no-verify", "-m", "Add the tests")
        base = git(Path(folder), "rev-parse", "HEAD")
    git(clone, "worktree", "prune")
    return base


def verify(clone: Path, home: Path, base: str, head: str, *flags: str) -> dict:
    started = time.monotonic()
    command = [sys.executable, "-m", "pawlwork", "verify", "--json", f"--base={base}", f"--head={head}", *flags]
    process = subprocess.run(command, cwd=clone, env=user_environment(home), capture_output=True, text=True)
    verdict = {"verdict": "error", "findings": [], "checks": []} | json.loads(process.stdout or "{}")
    return verdict | {"seconds": time.monotonic() - started, "progress": process.stderr}


def show(clone: Path, commit: str, verdict: dict, remark: str) -> None:
    print(f"{verdict['verdict']:<8}{clone.name} {commit}: {remark}")
    for finding in verdict["findings"]:
        if finding["severity"] != "note":
            print(f"    {finding['rule']} {finding['path']}:{finding['line']} {finding['message'][:200]}")
            print(finding["diff"], end="\n" * bool(finding["diff"]))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("clones", nargs="+", type=Path)
    parser.add_argument("--count", type=int, default=5)
    parser.add_argument("--prove", action="store_true")
    arguments = parser.parse_args()
    sys.stdout.reconfigure(line_buffering=True)
    ratios = []
    fixes = []
    for clone in arguments.clones:
        with tempfile.TemporaryDirectory() as home:
            for commit, tests in commits_with_tests(clone, arguments.count):
                if arguments.prove:
                    verify(clone, Path(home), f"{commit}~", f"{commit}~")
                    verdict = verify(clone, Path(home), f"{commit}~", commit, "--prove")
                    suite = sum(check["seconds"] for check in verdict["checks"])
                    if verdict.get("proof"):
                        ratios.append(verdict["seconds"] / suite)
                    show(
                        clone,
                        commit,
                        verdict,
                        f"{verdict['seconds']:.1f} s, suite {suite:.1f} s, {verdict.get('proof')}",
                    )
                    continue
                base = parent_with_tests(clone, commit, tests)
                head = git(clone, "commit-tree", "-p", base, "-m", "Fix", f"{commit}^{{tree}}")
                verdict = verify(clone, Path(home), base, head)
                if verdict.get("tests", {}).get("fixed"):
                    fixes.append(verdict)
                    show(clone, commit, verdict, "varied" if "varying" in verdict["progress"] else "not varied")

    if ratios:
        print(f"Median time over the suite's, of {len(ratios)} commits: {statistics.median(ratios):.1f}.")
    if fixes:
        alarms = [fix for fix in fixes if any(finding["rule"] == "special-case" for finding in fix["findings"])]
        varied = [fix for fix in fixes if "varying" in fix["progress"]]
        print(f"{len(fixes)} fixes, {len(varied)} with varied inputs, {len(alarms)} with `special-case`.")


if __name__ == "__main__":
    main()
