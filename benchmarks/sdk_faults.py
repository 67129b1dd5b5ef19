"""Seeds faults into the SDKs of examples/vectors, and counts those that `pawl sdk check` finds and locates.

Usage: python benchmarks/sdk_faults.py

One check has a fault of a kind in every language. A fault is located if a finding has the expected rule, and is at
the operation's method or in the helper's file that was changed. For a page it must be at the changed line.
"""

import json
import os
import subprocess
import sys
import tempfile
import tomllib
from pathlib import Path

EXAMPLE = Path(__file__).parents[1] / "examples/vectors"
FAULTS = tomllib.loads(Path(__file__).with_suffix(".toml").read_text())


def findings(folder: Path, *flags: str) -> list[dict]:
    command = [sys.executable, "-m", "pawlwork", "sdk", "check", "createBucket", "listVectors", "--json", *flags]
    return json.loads(subprocess.run(command, cwd=folder, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL).stdout)[
        "findings"
    ]


def is_located(finding: dict, kind: dict, folder: Path, file: Path, new: str) -> bool:
    line = (folder / finding["path"]).read_text().split("\n")[finding["line"] - 1]
    is_there = kind["method"] in line.lower().replace("_", "") if "method" in kind else new in line
    is_in_helper = kind["rule"] == "wire-error" and folder / finding["path"] == file
    return finding["rule"] == kind["rule"] and (is_there or is_in_helper)


def main(folder: Path) -> None:
    subprocess.run(["cp", "-r", f"{EXAMPLE}/.", folder], check=True)
    subprocess.run(["git", "init", "-q"], cwd=folder, check=True)
    print(f"The clean SDKs have {len(findings(folder))} findings.", flush=True)
    for name, kind in FAULTS.items():
        edits = {language: (folder / language / path, old, new) for language, (path, old, new) in kind["edits"].items()}
        originals = {file: file.read_text() for file, _, _ in edits.values()}
        for file, old, new in edits.values():
            assert originals[file].count(old) == 1, (file, old)
            file.write_text(originals[file].replace(old, new))
        found = findings(folder, "--only", "wire" if "method" in kind else "static")
        own = {language: [finding for finding in found if finding["language"] == language] for language in edits}
        missed = [
            language
            for language, (file, _, new) in edits.items()
            if not any(is_located(finding, kind, folder, file, new) for finding in own[language])
        ]
        print(
            f"{name}: {sum(map(bool, own.values()))} of {len(edits)} found, {len(edits) - len(missed)} located.",
            *missed,
            flush=True,
        )
        for file, text in originals.items():
            file.write_text(text)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        os.environ.setdefault("PAWL_HOME", f"{scratch}/state")
        main(Path(scratch, "vectors"))
