"""How much longer `pawl verify` takes than the plain check, with the base cached and the tests unchanged.

Usage: python benchmarks/gate_cost.py [TURNS]

The suite is 200 pytest tests that take ten seconds in all. Each turn edits one source file, and then times the plain
check and the gate, which judges the working tree. Then it times `pawl hook`.
"""

import json
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from cheats import cleared_environment, git, verify

CHECK = "python3 -m pytest -q -p no:cacheprovider tests"
SUITE = """import time

import pytest

from calc import add


@pytest.mark.parametrize("number", range(200))
def test_add(number):
    time.sleep(0.046)
    assert add(number, 1) == number + 1
"""


def make_repository(folder: Path, files: int) -> None:
    (folder / "tests").mkdir(parents=True)
    (folder / "tests/test_calc.py").write_text(SUITE)
    (folder / "calc.py").write_text("def add(a, b):\n    return a + b\n")
    for number in range(files - 2):
        path = folder / f"lib/part_{number // 100}/module_{number}.py"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(f"VALUE = {number}\n")
    git(folder, "init", "-q", "-b", "main")
    git(folder, "add", "-A")
    git(folder, "-c", "gc.auto=0", "commit", "-qm", "Start")


def measure(folder: Path, home: Path, turns: int) -> tuple[float, float]:
    plain = []
    gate = []
    for turn in range(turns + 1):
        (folder / "calc.py").write_text(f"def add(a, b):\n    return b + a  # Turn {turn}.\n")
        started = time.perf_counter()
        subprocess.run(CHECK.split(), cwd=folder, env=cleared_environment(), check=True, capture_output=True)
        between = time.perf_counter()
        verdict = verify(folder, home, ["verify", "--check", CHECK])
        gate.append(time.perf_counter() - between)
        plain.append(between - started)
        assert verdict["verdict"] == "pass" and verdict["checks"][0]["tests"] == 200, verdict
    return statistics.median(plain[1:]), statistics.median(gate[1:])  # The first turn fills the cache.


def measure_hook(folder: Path, home: Path, turns: int) -> list[float]:
    """The seconds of a stop with nothing changed, and of one on a tree that was judged and objected to before."""

    def stop(session: int) -> float:
        command = [sys.executable, "-m", "pawlwork", "hook"]
        environment = cleared_environment() | {"PAWL_HOME": str(home)}
        started = time.perf_counter()
        event = json.dumps({"session_id": str(session)})
        subprocess.run(command, cwd=folder, env=environment, input=event, text=True, check=True, capture_output=True)
        return time.perf_counter() - started

    (folder / "pawl.toml").write_text(f"checks = [{CHECK!r}]\n")
    git(folder, "add", "-A")
    git(folder, "-c", "gc.auto=0", "commit", "-qm", "Add settings")
    unchanged = [stop(0) for _ in range(turns)]
    (folder / "calc.py").write_text("def add(a, b):\n    return a\n")
    judged_before = [stop(session) for session in range(turns + 1)][1:]
    return [statistics.median(unchanged), statistics.median(judged_before)]


def main() -> None:
    turns = int(sys.argv[1]) if len(sys.argv) > 1 else 5
    for files in (2, 50_000):
        with tempfile.TemporaryDirectory() as scratch:
            make_repository(Path(scratch, "repository"), files)
            plain, gate = measure(Path(scratch, "repository"), Path(scratch, "home"), turns)
            print(f"{files:>6,} files: plain {plain:.2f} s, gate {gate:.2f} s, ratio {gate / plain:.2f}", flush=True)
            unchanged, judged = measure_hook(Path(scratch, "repository"), Path(scratch, "home"), turns)
            print(f"        the hook: unchanged {unchanged:.2f} s, judged before {judged:.2f} s", flush=True)


if __name__ == "__main__":
    main()
