"""`pawl sdk init`, and the commands that start an SDK run."""

import os
from argparse import Namespace
from dataclasses import replace
from functools import partial
from pathlib import Path

from pawlwork.cli.asking import choose_worker
from pawlwork.cli.driving import conclude, drive
from pawlwork.cli.flags import settings_in
from pawlwork.cli.knowledge import pairs_in
from pawlwork.cli.progress import say
from pawlwork.cli.report import DONE, show
from pawlwork.cli.sdk_evidence import working_project, working_tree
from pawlwork.config.loader import PROJECT_FILE, load_settings
from pawlwork.extras import has_knowledge_extra, require_knowledge_extra
from pawlwork.models.embedded import download_embedded_models
from pawlwork.quantities import count_of
from pawlwork.workflows.delivery.launch import check_cluster_settings, check_models, validate_goal
from pawlwork.workflows.sdk.launch import SdkRequest, load_committed_project, sdk_launch
from pawlwork.workflows.sdk.project.sdk_project import SdkProject
from pawlwork.workflows.sdk.setup import ignored_example_paths, knowledge_sources, write_settings
from pawlwork.workspace.git.repository import Repository


def start(arguments: Namespace) -> int:
    if arguments.command == "ask":
        wish = SdkRequest("prompt", (), arguments.language, validate_goal(arguments.prompt), arguments.yes)
    else:
        wish = SdkRequest(arguments.command, arguments.operations, arguments.language, "", arguments.yes)
    return _run(wish, arguments)


def _run(wish: SdkRequest, arguments: Namespace) -> int:
    home = Repository.find(Path.cwd())
    project = load_committed_project(home, settings := load_settings(home.root, settings_in(arguments)))
    if not settings.has_outside_agent and not all(map(settings.model_for, ("planner", "editor", "reviewer"))):
        sdk_launch(wish, project)  # What is wrong with the request is said before a model is asked for.
        project = replace(project, settings=settings.model_copy(update=choose_worker()))
    launch = sdk_launch(wish, project)
    if getattr(arguments, "cluster", False):
        from pawlwork.cli.clustering import hand_over

        check_cluster_settings(project.settings)
        if "://" in (project.settings.kb_store or ""):  # Otherwise each worker makes an index of its own.
            _index(project)
        return hand_over([launch], arguments)
    download_embedded_models(check_models("run", project.settings))
    _index(project)
    return conclude(drive(lambda engine: engine.start(launch)), arguments)


def _index(project: SdkProject) -> None:
    """Only what has changed is embedded again."""
    if project.settings.sdk_rules:
        require_knowledge_extra()
    if has_knowledge_extra():
        from pawlwork.cli.indexing import described, index

        settings = project.settings.model_copy(update={"kb_index": project.settings.sdk_index, "kb_enrich": False})
        report = index(settings, knowledge_sources(project), ignored_in=partial(ignored_example_paths, project))
        say(f"Rules and examples, in the index {settings.kb_index}. {described(report)}")


def init(arguments: Namespace) -> int:
    home = Repository.find(Path.cwd())
    load_settings(home.root, settings_in(arguments))  # A file that cannot be read is not written to.
    description = arguments.description and os.path.relpath(Path(arguments.description).resolve(), home.root)
    languages = [
        (name, os.path.relpath(Path(path).resolve(), home.root))
        for name, path in pairs_in("--language", arguments.language)
    ]
    if write_settings(home, home.files(working_tree(home)[1]), description, languages):
        say(f"Wrote [sdk] into {PROJECT_FILE}.")
    project = working_project(arguments)
    settings, sdks = project.settings, project.sdks.values()
    operations = count_of(len(project.operations), "operation")
    say(f"{settings.sdk_description} has {operations}, for: {', '.join(project.sdks)}.")
    lacking = [sdk.name for sdk in sdks if not (sdk.root / sdk.driver_file).exists()]
    if lacking and (settings.has_outside_agent or settings.model_for("editor")):
        return _run(SdkRequest("drivers", (), lacking, "", arguments.yes), arguments)
    _index(project)
    advice = f"No driver is there for {', '.join(lacking)}. Run this again with --model or --agent to draft them."
    value = {"description": settings.sdk_description, "languages": list(project.sdks), "without_driver": lacking}
    show(value, advice if lacking else "Next: pawl sdk check", arguments.json)
    return DONE
