"""How much recording reach slows a real suite down.

Usage: python benchmarks/reach_cost.py CLONE SOURCE_FILE LINE [--turns 3]

By turns, it puts a comment and a statement that does nothing before LINE, which should be one that most tests run.
Only the statement gets a probe. The times are those of the checks' run on the change.
"""

import argparse
import statistics
import tempfile
from pathlib import Path

from repositories import judge

from cheats import git

EDITS = {
    ".py": ("# {}", "_ = {}"),
    ".go": ("// {}", "_ = {}"),
    ".rs": ("// {}", "let _ = {};"),
    ".js": ("// {}", "Math.abs({});"),
    ".java": ("// {}", "Math.abs({});"),
}


def suite_seconds(clone: Path, home: Path, source: str, number: int, insertion: str) -> float:
    lines = (clone / source).read_text().split("\n")
    indentation = lines[number - 1].removesuffix(lines[number - 1].lstrip())
    lines.insert(number - 1, indentation + insertion)
    (clone / source).write_text("\n".join(lines))
    try:
        result = judge(clone, home, ["--base=HEAD"])
    finally:
        git(clone, "checkout", "--", source)
    assert result["verdict"] == "pass", result
    return result["check_seconds"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("clone", type=Path)
    parser.add_argument("source")
    parser.add_argument("line", type=int)
    parser.add_argument("--turns", type=int, default=3)
    arguments = parser.parse_args()
    if git(arguments.clone, "status", "--porcelain", "--untracked-files=no"):
        parser.error("The checkout has uncommitted changes, which this would undo.")

    times: dict[str, list[float]] = {edit: [] for edit in EDITS[Path(arguments.source).suffix]}
    with tempfile.TemporaryDirectory() as home:
        for turn in range(arguments.turns):
            for edit, seconds in times.items():
                seconds.append(
                    suite_seconds(arguments.clone, Path(home), arguments.source, arguments.line, edit.format(turn))
                )
    plain, probed = map(statistics.median, times.values())
    print(f"{arguments.clone.name}: {plain:.1f} s, with a probe {probed:.1f} s, ratio {probed / plain:.2f}")


if __name__ == "__main__":
    main()
