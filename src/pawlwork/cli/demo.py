"""`pawl demo`: the real loop, on a small new repository with a real bug."""

import sys
import tempfile
from argparse import Namespace
from importlib.resources import files as package_files
from pathlib import Path

from pawlwork.cli.driving import conclude
from pawlwork.cli.flags import settings_in
from pawlwork.cli.starting import deliver
from pawlwork.config.loader import load_settings
from pawlwork.home import state_folder
from pawlwork.models.providers import DEMO_MODEL
from pawlwork.workflows.delivery.launch import RunRequest
from pawlwork.workspace.git.command import run_git
from pawlwork.workspace.git.repository import Repository

PROMPT = "Fix average() in stats.py: for an empty list it crashes, and should return 0."


def demo(arguments: Namespace) -> int:
    flags = settings_in(arguments)
    settings = load_settings(None, flags)
    flags |= {
        "checks": ["python3 -m unittest"],
        "agent": "builtin",
        **({} if settings.model else {"model": DEMO_MODEL}),
    }
    folder = _make_repository()
    print(f"The demo's repository is {folder}. Its plan is approved in advance, as with --yes.", file=sys.stderr)
    return conclude(deliver(RunRequest("run", PROMPT, auto_approve=True), folder, {"pr": False} | flags), arguments)


def _make_repository() -> Path:
    (demos := state_folder() / "demos").mkdir(parents=True, exist_ok=True)
    folder = Path(tempfile.mkdtemp(prefix="stats-", dir=demos))
    for source in package_files(__package__).joinpath("demo_project").iterdir():
        (folder / source.name.removesuffix(".txt")).write_bytes(source.read_bytes())
    run_git(["init", "--quiet", "--initial-branch=main", "--template="], folder)
    repository = Repository.find(folder)
    repository.checkout("add", "--all", "--force")
    repository.set_ref("refs/heads/main", repository.commit(repository.checkout("write-tree"), None, "Add stats\n"))
    return folder
