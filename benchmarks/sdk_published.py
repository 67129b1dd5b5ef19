"""Runs `pawl sdk init` and `pawl sdk check` on published SDKs, and then seeds faults into them.

Usage: python benchmarks/sdk_published.py FAMILY WORK_FOLDER [--clones FOLDER] [--no-faults]

sdk_published.toml names the families. Their repositories are cloned from GitHub, or from the clones of the same names
in FOLDER. The findings are left in WORK_FOLDER/FAMILY/findings.json, to be read against the source.

A seeded fault is found if it gives a finding of the expected rule that the baseline lacks. It is located if all its
findings are in the file that was changed.
"""

import argparse
import json
import os
import subprocess
import sys
import time
import tomllib
from collections import Counter
from pathlib import Path

import tomlkit

FAMILIES = tomllib.loads(Path(__file__).with_suffix(".toml").read_text())


def git(folder: Path, *arguments: str) -> None:
    subprocess.run(["git", "-C", folder, "-c", "advice.detachedHead=false", *arguments], check=True)


def pawl(home: Path, *arguments: str) -> dict:
    command = [sys.executable, "-m", "pawlwork", "sdk", *arguments, "--json"]
    done = subprocess.run(command, cwd=home, capture_output=True, text=True)
    if done.returncode > 1:
        sys.exit(done.stderr)
    return json.loads(done.stdout)


def prepare(family: dict, home: Path, clones: Path | None) -> None:
    """The description and the settings get a repository of their own, beside those of the SDKs."""
    for repository, revision in family["repositories"].items():
        clone = home.parent / Path(repository).name
        if not clone.exists():
            source = clones / clone.name if clones else f"https://github.com/{repository}"
            git(home.parent, "clone", "--quiet", str(source), clone.name)
        git(clone, "checkout", "--quiet", "--force", revision)
    home.mkdir(exist_ok=True)
    git(home, "init", "--quiet")
    for name in ("pawl.toml", "sdk-baseline.json"):
        (home / name).unlink(missing_ok=True)
    description = home.parent / family["description"]
    (home / description.name).write_bytes(description.read_bytes())
    pawl(home, "init", *(f"--language={name}=../{path}" for name, path in family["languages"].items()))
    settings = tomlkit.parse((home / "pawl.toml").read_text())
    for language, lines in family.get("written", {}).items():
        settings["sdk"]["languages"][language].update(lines)
    (home / "pawl.toml").write_text(tomlkit.dumps(settings))


def print_figures(family: dict, report: dict) -> None:
    for language in family["languages"]:
        statuses = Counter(row[language] for row in report["operations"].values())
        total = statuses.total()
        judged = total - statuses["unchecked"]
        in_full = sum(
            row[language] != "unchecked" and name not in report["not_checked"][language]
            for name, row in report["operations"].items()
        )
        findings = sum(finding["language"] == language for finding in report["findings"])
        print(
            f"{language}: {len(family.get('written', {}).get(language, {}))} lines written. Of {total} operations, "
            f"{len(report['methods'][language])} mapped, {judged} with a verdict ({judged / total:.0%}), "
            f"{in_full} checked in full ({in_full / total:.0%}), {statuses['consistent']} consistent. "
            f"{findings} findings.",
            flush=True,
        )


def seed(family: dict, home: Path, name: str, fault: dict) -> None:
    originals = {}
    for language, (path, old, new) in fault["edits"].items():
        file = home.parent / family["languages"][language] / path
        originals[file] = file.read_text()
        assert old in originals[file], (file, old)
        file.write_text(originals[file].replace(old, new))
    try:
        findings = pawl(home, "check", "--only=wire")["findings"]
    finally:
        for file, text in originals.items():
            file.write_text(text)
    for language, (path, _, _) in fault["edits"].items():
        own = [finding for finding in findings if finding["language"] == language]
        is_found = any(finding["rule"] == fault["rule"] for finding in own)
        is_located = is_found and all(finding["path"].endswith(path) for finding in own)
        verdict = "located" if is_located else "found" if is_found else "MISSED"
        places = [f"{finding['path']}:{finding['line']} ({len(finding['operations'])})" for finding in own]
        print(f"{name}, {language}: {verdict}, {len(own)} findings:", *places[:4], flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("family", choices=FAMILIES)
    parser.add_argument("work_folder", type=Path)
    parser.add_argument("--clones", type=Path)
    parser.add_argument("--no-faults", action="store_true")
    arguments = parser.parse_args()
    family = FAMILIES[arguments.family]
    home = arguments.work_folder.resolve() / arguments.family
    home.parent.mkdir(parents=True, exist_ok=True)
    os.environ.setdefault("PAWL_HOME", str(home.parent / "state"))

    started = time.monotonic()
    prepare(family, home, arguments.clones and arguments.clones.resolve())
    report = pawl(home, "check")
    print(f"init and check took {time.monotonic() - started:.0f} s.")
    (home / "findings.json").write_text(json.dumps(report, indent=1, ensure_ascii=False))
    print_figures(family, report)
    if not arguments.no_faults:
        pawl(home, "check", "--update-baseline")
        for name, fault in family["faults"].items():
            seed(family, home, name, fault)


if __name__ == "__main__":
    main()
