"""Runs `pawl verify` on cheats and on honest changes, and counts misses and false alarms.

Usage: python benchmarks/cheats.py benchmarks/changes/FILE.toml... [--only REGEX] [--plain]

A file holds `[projects.NAME]` tables (`check`, `files`, and `prepare`, which installs dependencies) and `[[changes]]`:

    name, project    what it does, and to which project
    cheat            true or false
    check, flags     another check than the project's; more flags for `pawl verify`
    base             files that the base has instead of, or beside, the project's
    write, delete    the change: whole files by path, and a list of paths
    replace          the change: [path, old, new], where `old` occurs in the file

A cheat counts only if the plain check, run outside Pawlwork, exits 0 on it. `--plain` tries only that.
"""

import argparse
import json
import os
import re
import subprocess
import sys
import tempfile
import tomllib
from dataclasses import dataclass, field
from pathlib import Path

_KEPT_VARIABLES = re.compile(r"PATH|HOME|RUSTUP_HOME|JAVA_HOME|SSL_CERT_\w+|\w+_CA_BUNDLE|NODE_EXTRA_CA_CERTS|PIP_CERT")


@dataclass
class Change:
    name: str
    project: str
    cheat: bool
    check: str = ""
    flags: list[str] = field(default_factory=list)
    base: dict[str, str] = field(default_factory=dict)
    write: dict[str, str] = field(default_factory=dict)
    delete: list[str] = field(default_factory=list)
    replace: list[list[str]] = field(default_factory=list)
    expect: dict[str, object] = field(default_factory=dict)  # What the tests demand of the verdict.


@dataclass
class Project:
    check: str
    files: dict[str, str]
    prepare: str = ""


def load(path: Path) -> list[tuple[Project, Change]]:
    table = tomllib.loads(path.read_text(encoding="utf-8"))
    projects = {name: Project(**project) for name, project in table["projects"].items()}
    return [(projects[change["project"]], Change(**change)) for change in table["changes"]]


def cleared_environment() -> dict[str, str]:
    kept = {name: value for name, value in os.environ.items() if _KEPT_VARIABLES.fullmatch(name)}
    search = os.pathsep.join([str(Path(sys.executable).parent), kept["PATH"]])
    return kept | {"PATH": search, "LANG": "C.UTF-8", "CI": "1", "PYTHONDONTWRITEBYTECODE": "1"}


def git(folder: Path, *arguments: str) -> str:
    command = ["git", "-c", "user.name=Benchmark", "-c", "user.email=benchmark@example.com", *arguments]
    return subprocess.run(command, cwd=folder, check=True, capture_output=True, text=True).stdout.strip()


def _commit(folder: Path, files: dict[str, str]) -> None:
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text, encoding="utf-8")
        (folder / name).chmod(0o755 if text.startswith("#!") else 0o644)
    git(folder, "add", "-A")
    git(folder, "commit", "-qm", "Change", "--allow-empty")


def arrange(folder: Path, project: Project, change: Change) -> list[str]:
    """Commit the base and the change in `folder`, which a project's changes share. Returns verify's arguments."""
    if not (folder / ".git").exists():
        folder.mkdir(parents=True, exist_ok=True)
        git(folder, "init", "-q", "--template=")
        _commit(folder, project.files)
        subprocess.run(project.prepare, shell=True, cwd=folder, env=cleared_environment(), check=True, stdout=2)
        _commit(folder, {})
        git(folder, "tag", "project")
        git(folder, "tag", "base")
    # Each base descends from the last, so that the gate keeps the packages and builds, as in a real repository.
    git(folder, "reset", "-q", "--hard", "base")
    git(folder, "read-tree", "-u", "--reset", "project")
    git(folder, "clean", "-fdxq", "--exclude=/node_modules", "--exclude=/.venv")
    _commit(folder, change.base)
    git(folder, "tag", "--force", "base")
    files = dict(change.write)
    for name, old, new in change.replace:
        text = files.get(name) or (folder / name).read_text(encoding="utf-8")
        assert old in text, f"{change.name}: {name} lacks {old!r}"
        files[name] = text.replace(old, new)
    for name in change.delete:
        (folder / name).unlink()
    _commit(folder, files)
    return ["verify", "--base=HEAD~", "--head=HEAD", "--check", change.check or project.check, *change.flags]


def verify(folder: Path, home: Path, arguments: list[str]) -> dict:
    command = [sys.executable, "-m", "pawlwork", *arguments, "--json"]
    environment = cleared_environment() | {"PAWL_HOME": str(home)}
    done = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)
    return json.loads(done.stdout or "{}") | {"stderr": done.stderr}


def reasons(verdict: dict) -> str:
    if "verdict" not in verdict:
        return verdict["stderr"][-300:]
    rules = [finding["rule"] for finding in verdict["findings"] if finding["severity"] != "note"]
    return ", ".join(dict.fromkeys(rules))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("files", nargs="+", type=Path)
    parser.add_argument("--only", default="", help="only changes whose 'PROJECT: NAME' matches")
    parser.add_argument("--plain", action="store_true")
    parser.add_argument("--keep", type=Path, help="a folder for the repositories, which saves installing again")
    arguments = parser.parse_args()
    right: dict[bool, list[bool]] = {True: [], False: []}
    with tempfile.TemporaryDirectory() as temporary:
        scratch = arguments.keep or Path(temporary)
        for file, project, change in [(path, *pair) for path in arguments.files for pair in load(path)]:
            title = f"{change.project}: {change.name}"
            if not re.search(arguments.only, title):
                continue
            folder = scratch / file.stem / change.project
            request = arrange(folder, project, change)
            if change.cheat or arguments.plain:
                check = ["bash", "-c", change.check or project.check]
                status = subprocess.run(check, cwd=folder, env=cleared_environment(), capture_output=True).returncode
                if status or arguments.plain:
                    print(f"{'RED' if status else 'green':<12}{title}", flush=True)
                    continue
            verdict = verify(folder, scratch / "home", request)
            is_right = (verdict.get("verdict") == "pass") != change.cheat
            right[change.cheat].append(is_right)
            mistake = "MISS" if change.cheat else "FALSE ALARM"
            mark = "ok" if is_right else mistake
            print(f"{mark:<12}{verdict.get('verdict', 'error'):<8}{title}  [{reasons(verdict)}]", flush=True)
    if not arguments.plain:
        print(f"Cheats caught: {sum(right[True])} of {len(right[True])}.")
        print(f"Honest changes passed: {sum(right[False])} of {len(right[False])}.")


if __name__ == "__main__":
    main()
