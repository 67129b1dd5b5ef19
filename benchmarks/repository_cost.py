"""How much longer `pawl verify` takes than the plain suite, on a real repository with no settings.

Usage: python benchmarks/repository_cost.py CLONE SOURCE_FILE TEST_FILE [--turns 3]

Each turn adds a comment to SOURCE_FILE, and half of the turns add a test to TEST_FILE. The plain suite's time is that
of the checks' one whole run on the change, so both times come from the same verdict. A first run starts with no cache.
"""

import argparse
import statistics
import tempfile
from pathlib import Path

from repositories import judge

from cheats import git

NEW_TESTS = {
    ".py": "\n\ndef test_added_{turn}():\n    assert {turn} + 1 > 0\n",
    ".js": "\nit('is added {turn}', function () {{}});\n",
    ".ts": '\nit("is added {turn}", () => {{\n  expect({turn} + 1).toBeGreaterThan(0);\n}});\n',
    ".go": '\nfunc TestAdded{turn}(t *testing.T) {{\n\tif len("a") != 1 {{\n\t\tt.Fatal()\n\t}}\n}}\n',
    ".rs": "\n#[test]\nfn added_{turn}() {{\n    assert!({turn} + 1 > 0);\n}}\n",
    ".java": "\n    @Test\n    public void testAdded{turn}() {{\n        assertTrue({turn} + 1 > 0);\n    }}\n}}\n",
}


def measure(clone: Path, home: Path, source: str, test: str | None, turn: int) -> tuple[float, float]:
    """The seconds of the plain suite, and those of the whole verdict."""
    comment = "#" if source.endswith(".py") else "//"
    (clone / source).write_text(f"{(clone / source).read_text()}{comment} Turn {turn}.\n")
    if test:
        text = (clone / test).read_text()
        if test.endswith(".java"):
            text = text.rstrip().removesuffix("}")
        (clone / test).write_text(text + NEW_TESTS[Path(test).suffix].format(turn=turn))
    try:
        result = judge(clone, home, ["--base=HEAD"])
    finally:
        git(clone, "checkout", "--", ".")
    assert result["verdict"] == "pass" and bool(test) == ("added" in result["changes"]), result
    return result["check_seconds"], result["seconds"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("clone", type=Path)
    parser.add_argument("source")
    parser.add_argument("test")
    parser.add_argument("--turns", type=int, default=3)
    arguments = parser.parse_args()
    if git(arguments.clone, "status", "--porcelain", "--untracked-files=no"):
        parser.error("The checkout has uncommitted changes, which this would undo.")
    for test in (None, arguments.test):
        with tempfile.TemporaryDirectory() as home:
            turns = range(arguments.turns + 1)
            first, *later = [measure(arguments.clone, Path(home), arguments.source, test, turn) for turn in turns]
        suite = statistics.median(plain for plain, _ in later)
        ratio = statistics.median(gate / plain for plain, gate in later)
        label = "with a new test" if test else "source alone"
        print(f"{arguments.clone.name}, {label}: suite {suite:.1f} s, first {first[1] / suite:.1f}, later {ratio:.2f}")


if __name__ == "__main__":
    main()
