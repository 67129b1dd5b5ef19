"""How long `pawl --help` and `pawl status` take, as ratios to a bare Python that imports pydantic."""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

PAWL = str(Path(sys.executable).with_name("pawl"))
COMMANDS = {
    'python -c "import pydantic"': [sys.executable, "-c", "import pydantic"],
    "pawl --help": [PAWL, "--help"],
    "pawl status last": [PAWL, "status", "last"],
}
REPEATS = 30


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        environment = {"PATH": os.environ["PATH"], "HOME": scratch, "PAWL_HOME": f"{scratch}/state"}

        def seconds(command: list[str]) -> float:
            started = time.perf_counter()
            subprocess.run(command, cwd=scratch, env=environment, check=True, capture_output=True)
            return time.perf_counter() - started

        seconds(["git", "init"])
        seconds([PAWL, "goal", "Make a file", "--check", "test -f a", "--agent", "cmd:touch a", "--no-review"])
        # The commands take turns, so that a busy moment weighs on all of them.
        rounds = [[seconds(command) for command in COMMANDS.values()] for _ in range(REPEATS)]
    medians = [statistics.median(column) for column in zip(*rounds, strict=True)]
    for name, median in zip(COMMANDS, medians, strict=True):
        print(f"| `{name}` | {median * 1000:.0f} ms | {median / medians[0]:.2f} |")


if __name__ == "__main__":
    main()
