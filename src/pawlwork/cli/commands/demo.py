"""`pawl demo`: the real loop, on a small new repository with a real bug."""

from argparse import Namespace
from pathlib import Path

from pawlwork.cli import flags
from pawlwork.cli.command import Command, Section
from pawlwork.cli.output import say
from pawlwork.home import state_folder

_PROMPT = "Fix average() in stats.py: for an empty list it crashes, and should return 0."


def handle(arguments: Namespace) -> int:
    from pawlwork.cli import driver
    from pawlwork.cli.new_run import run_here
    from pawlwork.cli.questions import choose_model
    from pawlwork.config.loader import load_settings
    from pawlwork.models.providers import DEMO_MODEL
    from pawlwork.workflows.delivery.launch import RunRequest
    from pawlwork.workflows.delivery.service import prepare_run

    given = flags.setting_flags(arguments)
    settings = {"pr": False, **given, "checks": ["python3 -m unittest"], "agent": "builtin"}
    if not load_settings(None, given).model:
        settings["model"] = DEMO_MODEL
    folder = _create_repository()
    say(f"The demo's repository is {folder}. Its plan is approved in advance, as with --yes.")
    prepared = prepare_run(RunRequest("run", _PROMPT, auto_approve=True), folder, settings, choose_model)
    return driver.finish(run_here(prepared), arguments)


def _create_repository() -> Path:
    import tempfile
    from importlib.resources import files as package_files

    from pawlwork.workspace.git.command import run_git
    from pawlwork.workspace.git.repository import Repository

    demos = state_folder() / "demos"
    demos.mkdir(parents=True, exist_ok=True)
    folder = Path(tempfile.mkdtemp(prefix="stats-", dir=demos))
    for source in package_files("pawlwork.cli").joinpath("demo_project").iterdir():
        (folder / source.name.removesuffix(".txt")).write_bytes(source.read_bytes())

    run_git(["init", "--quiet", "--initial-branch=main", "--template="], folder)
    repository = Repository.find(folder)
    repository.checkout("add", "--all", "--force")
    tree = repository.checkout("write-tree")
    repository.set_ref("refs/heads/main", repository.commit(tree, None, "Add stats\n"))
    return folder


COMMAND = Command(
    name="demo",
    summary="fix a real bug in a small new repository, with a real model",
    handler=handle,
    add_arguments=flags.add_run_settings,
    section=Section.SET_UP,
    position=3,
)
