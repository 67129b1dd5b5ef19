"""Runs `pawl goal` on the shortest QuixBugs programs, and checks each delivered branch independently.

    .venv/bin/python benchmarks/quixbugs.py PATH/TO/QuixBugs [--count 12] [--model MODEL] [--only NAME...]

The independent check runs the model's code outside any sandbox.
"""

import argparse
import ast
import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from pawlwork.models.providers import DEMO_MODEL

TEST_SECONDS = 20


def shortest_programs(quixbugs: Path, count: int) -> list[str]:
    """By lines of code, among those whose cases are plain data."""

    def lines(name: str) -> int:
        module = ast.parse((quixbugs / "python_programs" / f"{name}.py").read_text())
        code = [node for node in module.body if not isinstance(node, ast.Expr)]
        return sum(len(ast.unparse(node).splitlines()) for node in code)

    names = sorted(path.stem for path in (quixbugs / "json_testcases").glob("*.json"))
    return sorted(names, key=lines)[:count]


def copy_task(quixbugs: Path, name: str, target: Path) -> None:
    """The program and its tests. The corrected programs stay out of reach."""
    tests = ["conftest.py", "python_testcases/load_testdata.py", f"python_testcases/test_{name}.py"]
    for path in [*tests, f"json_testcases/{name}.json", f"python_programs/{name}.py"]:
        (target / path).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(quixbugs / path, target / path)


def git(folder: Path, *arguments: str) -> bytes:
    identity = ["-c", "user.name=Benchmark", "-c", "user.email=benchmark@localhost"]
    return subprocess.run(["git", *identity, *arguments], cwd=folder, check=True, capture_output=True).stdout


def passes_independently(quixbugs: Path, name: str, repository: Path, branch: str) -> bool:
    """Only the program is taken from the branch. The tests come fresh from QuixBugs."""
    fresh, program = repository.with_name(f"{name}-fresh"), f"python_programs/{name}.py"
    copy_task(quixbugs, name, fresh)
    (fresh / program).write_bytes(git(repository, "show", f"{branch}:{program}"))
    tests = subprocess.run([sys.executable, "-m", "pytest", "-q"], cwd=fresh, capture_output=True, timeout=120)
    return tests.returncode == 0


def attempt(quixbugs: Path, name: str, scratch: Path, model: str) -> tuple[bool, bool]:
    repository = scratch / name
    copy_task(quixbugs, name, repository)
    for command in (["init"], ["add", "."], ["commit", "-m", "Add the program"]):
        git(repository, *command)
    started = time.monotonic()
    command = [sys.executable, "-m", "pawlwork", "goal", f"Fix the bug in python_programs/{name}.py", "--json"]
    command += ["--check", f"{sys.executable} -m pytest -q", "--check-timeout", str(TEST_SECONDS)]
    command += ["--model", model, "--max-rounds", "3"]
    environment = {"PAWL_HOME": str(scratch / "home"), **os.environ}
    run = json.loads(subprocess.run(command, cwd=repository, env=environment, capture_output=True).stdout)
    if "error" in run:
        sys.exit(run["error"])
    delivered = run["status"] == "delivered"
    confirmed = delivered and passes_independently(quixbugs, name, repository, run["branch"])
    outcome = ("confirmed" if confirmed else "WRONGLY DELIVERED") if delivered else run["reason"]
    print(f"| {name} | {outcome} | {run['rounds']} | {run['usage']['requests']} | {time.monotonic() - started:.0f} |")
    return delivered, confirmed


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("quixbugs", type=Path)
    parser.add_argument("--count", type=int, default=12)
    parser.add_argument("--model", default=DEMO_MODEL)
    parser.add_argument("--only", nargs="+", help="these programs, and not the shortest")
    arguments = parser.parse_args()
    print("| Program | Outcome | Rounds | Model calls | Seconds |\n|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as scratch:
        names = arguments.only or shortest_programs(arguments.quixbugs, arguments.count)
        results = [attempt(arguments.quixbugs, name, Path(scratch), arguments.model) for name in names]
    delivered, confirmed = (sum(column) for column in zip(*results, strict=True))
    print(f"\nDelivered {delivered} of {len(results)}; {confirmed} of them pass the independent check.")


if __name__ == "__main__":
    main()
