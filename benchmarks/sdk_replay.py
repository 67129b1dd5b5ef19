"""Replays a real commit of an API description through `pawl sdk update`, on the SDK as it was before.

Usage: python benchmarks/sdk_replay.py API_CLONE DESCRIPTION COMMIT SDK_CLONE BEFORE AFTER [ARGUMENT...]

BEFORE and AFTER are commits of the SDK, and the arguments go to `pawl sdk update`. The clones are left as they are.

The model is scripted. In each task it first claims to be done without an edit, and then writes that resource's
files as they are at AFTER, less the version and the changelog. So this shows what Pawlwork plans, refuses, accepts and
adds. It shows nothing of what a model would write.
"""

import argparse
import json
import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path

from pawlwork.workflows.sdk.update.versions import current_version, may_hold_version

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from helpers.scripted import Say, ScriptedModel, by_round, call, together, write
from helpers.wire_formats import Seen

IDENTITY = ("-c", "user.name=Replay", "-c", "user.email=replay@example.com")


def git(folder: Path, *arguments: str) -> str:
    return subprocess.run(["git", *IDENTITY, *arguments], cwd=folder, capture_output=True, text=True, check=True).stdout


def clone_at(source: Path, commit: str, target: Path) -> None:
    git(target.parent, "clone", "-q", "--no-checkout", str(source.resolve()), target.name)
    git(target, "checkout", "-q", "-B", "main", commit)
    git(target, "remote", "remove", "origin")


def pawl(folder: Path, *arguments: str) -> dict:
    environment = os.environ | {"PAWL_HOME": str(folder.parent / "state")}
    command = [sys.executable, "-m", "pawlwork", *arguments, "--json"]
    return json.loads(subprocess.run(command, cwd=folder, env=environment, stdout=subprocess.PIPE).stdout or "{}")


def version_at(sdk: Path, commit: str) -> str:
    paths = filter(may_hold_version, git(sdk, "ls-tree", "-r", "--name-only", commit).splitlines())
    return current_version({path: git(sdk, "show", f"{commit}:{path}") for path in paths})


def files_for_task(prompt: str, paths: list[str]) -> list[str]:
    """Those that are named after the last resource in the task's route, or else all."""
    route = re.search(r"\b[A-Z]{3,6} (/[\w{}/-]+)", prompt)
    for word in reversed(route[1].split("/") if route else []):
        named = [path for path in paths if word and word.replace("-", "_") in path]
        if named:
            return named
    return paths


def scripted_model(sdk: Path, before: str, after: str) -> ScriptedModel:
    paths = git(sdk, "diff", "--name-only", "--diff-filter=AM", before, after).splitlines()
    paths = [path for path in paths if "version" not in path.lower() and "changelog" not in path.lower()]

    def editor(seen: Seen) -> Say:
        edits = [write(path, git(sdk, "show", f"{after}:{path}")) for path in files_for_task(seen.prompt, paths)]
        return by_round(Say("Done."), together(*edits))(seen)

    model = ScriptedModel()
    model.editor = editor
    model.rule_reader = call("submit_rules")
    model.evaluator = call("submit_evaluation", interface=100, idiom=100, docs=100)
    return model


def report(run: dict, sdk: Path, before: str, after: str) -> None:
    for plan in run.get("plans", [])[-1:]:
        print("\n  ".join(["Plan:", plan["summary"], *plan["steps"], *plan["assumptions"]]))
    print(f"Outcome: {run.get('status')}. {run.get('message')}")
    print(f"Rounds in each task: {[result['rounds'] for result in run.get('results', [])]}")
    print(f"Version: {version_at(sdk, before)} before, and {version_at(sdk, after)} at AFTER")
    for delivery in run.get("elsewhere", []):
        print("From AFTER to what was delivered:")
        print(git(sdk, "diff", "--unified=0", after, delivery["branch"]))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("api", type=Path)
    parser.add_argument("description")
    parser.add_argument("commit")
    parser.add_argument("sdk", type=Path)
    parser.add_argument("before")
    parser.add_argument("after")
    parser.add_argument("more", nargs=argparse.REMAINDER)
    parser.add_argument("--language", default="python")
    arguments = parser.parse_args()

    with tempfile.TemporaryDirectory() as folder:
        api, sdk = Path(folder, "api"), Path(folder, "sdk")
        clone_at(arguments.api, arguments.commit, api)
        clone_at(arguments.sdk, arguments.before, sdk)
        pawl(api, "sdk", "init", "--description", arguments.description, "--language", f"{arguments.language}=../sdk")
        git(api, "checkout", "-q", "HEAD~", "--", arguments.description)
        pawl(api, "sdk", "check", "--update-baseline")  # As a team would have had it before that commit.
        git(api, "checkout", "-q", "HEAD", "--", arguments.description)
        git(api, "add", "--all")
        git(api, "commit", "-qm", "Add the settings and the baseline")

        model = scripted_model(sdk, arguments.before, arguments.after)
        flags = ["--since", f"{arguments.commit}~", "--yes", "--max-rounds=3", *model.flags]
        run = pawl(api, "sdk", "update", *flags, *arguments.more)
        model.close()
        report(run, sdk, arguments.before, arguments.after)


if __name__ == "__main__":
    main()
