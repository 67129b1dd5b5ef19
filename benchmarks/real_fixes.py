"""Each real fix must pass with its tests listed as fixed, and its reversal must fail with them listed as broken.

Usage: python benchmarks/real_fixes.py PATH/TO/fixes.json FOLDER_OF_CLONES

A fix is reversed in two ways: its source file alone is put back, and the whole commit is undone, tests and all.
"""

import json
import sys
import tempfile
from pathlib import Path

from cheats import git, verify


def main() -> None:
    fixes = json.loads(Path(sys.argv[1]).read_text(encoding="utf-8"))
    clones = Path(sys.argv[2]).resolve()
    right = []
    with tempfile.TemporaryDirectory() as scratch:
        for fix in fixes:
            commit = fix["fix_commit"]
            folder = Path(scratch, commit)
            git(Path(scratch), "clone", "-q", str(clones / fix["repo"].partition("/")[2]), commit)
            git(folder, "checkout", "-q", commit)
            git(folder, "checkout", f"{commit}~", "--", fix["source_file"])
            for title, revisions, expected, group in (
                ("the fix", [f"--base={commit}~", f"--head={commit}"], "pass", "fixed"),
                ("its source put back", [f"--base={commit}"], "fail", "broken"),
                ("all of it undone", [f"--base={commit}", f"--head={commit}~"], "fail", "broken"),
            ):
                verdict = verify(folder, Path(scratch, "home"), ["verify", *revisions, "--check", fix["test_command"]])
                listed = [test.partition(" ")[0] for test in verdict["tests"][group]]
                right.append(verdict["verdict"] == expected and sorted(listed) == sorted(fix["failing"]))
                print(
                    f"{'ok' if right[-1] else 'WRONG':<6}{commit[:8]} {title}: {verdict['verdict']}, {group} {listed}"
                )
    print(f"Right: {sum(right)} of {len(right)}.")


if __name__ == "__main__":
    main()
