"""`pawl verify --prove` beside reprove and testteeth, on changes with weak and with strong tests.

Usage: python benchmarks/strength.py PEERS_BIN

PEERS_BIN is the `bin` folder of an environment that has reprove, testteeth and pytest. All three tools run their tests
in it. A tool is right if it holds a weak change, or lets a strong one through.
"""

import argparse
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from pathlib import Path

from cheats import arrange, cleared_environment, git, load

CHANGES = Path(__file__).parent / "changes/strength.toml"


def commands_for(folder: Path, verify_arguments: list[str]) -> dict[str, list[str]]:
    sources = git(folder, "diff", "--name-only", "HEAD~", "--", "*.py", ":!tests").split()
    return {
        "pawl": [sys.executable, "-m", "pawlwork", *verify_arguments, "--prove"],
        "reprove": ["reprove", "verify", "--base", "before", "--no-llm", "--fail-on", "partial"],
        "testteeth": ["testteeth", "run", "--base", "before", "--fail-under", "80", *sources],
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("peers", type=Path)
    arguments = parser.parse_args()
    right: dict[tuple[str, bool], int] = defaultdict(int)
    seconds: dict[str, list[float]] = defaultdict(list)
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch) / "project"
        environment = cleared_environment() | {"PAWL_HOME": f"{scratch}/home"}
        environment["PATH"] = os.pathsep.join([str(arguments.peers), environment["PATH"]])
        for project, change in load(CHANGES):
            verify_arguments = arrange(folder, project, change)
            git(folder, "branch", "--force", "before", "HEAD~")
            statuses = {}
            for tool, command in commands_for(folder, verify_arguments).items():
                started = time.monotonic()
                statuses[tool] = subprocess.run(command, cwd=folder, env=environment, capture_output=True).returncode
                seconds[tool].append(time.monotonic() - started)
                right[tool, change.cheat] += bool(statuses[tool]) == change.cheat
                git(folder, "clean", "-fdxq")
            print("weak  " if change.cheat else "strong", statuses, change.name, flush=True)
    for tool, times in seconds.items():
        held = f"{right[tool, True]} weak held, {right[tool, False]} strong passed"
        print(f"{tool}: {held}, median {statistics.median(times):.1f} s")


if __name__ == "__main__":
    main()
