"""What the SDK commands share: their arguments, and starting a run."""

from __future__ import annotations

from argparse import ArgumentParser, Namespace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from pawlwork.cli import flags
from pawlwork.cli.index_report import describe_index_report, index_progress, warn_about_problems
from pawlwork.cli.output import (
    say,
)
from pawlwork.cluster.requirements import require_cluster
from pawlwork.extras import has_knowledge_extra, require_knowledge_extra

if TYPE_CHECKING:
    from pawlwork.workflows.sdk.launch import SdkRequest
    from pawlwork.workflows.sdk.project.sdk_project import SdkProject


def add_operations(parser: ArgumentParser) -> None:
    parser.add_argument("operations", nargs="*", metavar="OPERATION", help="a name, a tag, or a glob of names")


def add_language_filter(parser: ArgumentParser) -> None:
    flags.add_repeated(parser, "--language", "NAME", "work only on this SDK")


def add_agent_flags(parser: ArgumentParser) -> None:
    parser.add_argument("--yes", "-y", action="store_true", help="approve the plan and its cases in advance")
    flags.AGENT.only("--agent")._replace(title="the agent to use").add_to(parser)
    flags.add_run_settings(parser)


def add_run_flags(parser: ArgumentParser) -> None:
    add_language_filter(parser)
    add_agent_flags(parser)
    flags.add_cluster_flags(parser, "SDK runs in a cluster")


def add_operations_and_run_flags(parser: ArgumentParser) -> None:
    add_operations(parser)
    add_run_flags(parser)


def start_for_operations(kind: Literal["new", "fix"], arguments: Namespace) -> int:
    from pawlwork.workflows.sdk.launch import SdkRequest

    request = SdkRequest(kind, arguments.operations, arguments.language, "", arguments.yes)
    return start_run(request, arguments, in_cluster=arguments.cluster)


def start_run(request: SdkRequest, arguments: Namespace, in_cluster: bool = False) -> int:
    from pawlwork.cli import driver
    from pawlwork.cli.new_run import submit_and_report
    from pawlwork.cli.questions import choose_model
    from pawlwork.models.embedded import download_embedded_models
    from pawlwork.workflows.delivery.launch import check_cluster_settings, check_models
    from pawlwork.workflows.sdk.launch import sdk_launch
    from pawlwork.workflows.sdk.working_copy import prepare_project

    if in_cluster:
        require_cluster()
    project = prepare_project(request, Path.cwd(), flags.setting_flags(arguments), choose_model)
    launch = sdk_launch(request, project)
    if in_cluster:
        check_cluster_settings(project.settings)
        if "://" in (project.settings.kb_store or ""):  # Without a shared store, each worker builds its own index.
            index_rules_and_examples(project)
        return submit_and_report([launch], arguments)
    download_embedded_models(check_models("run", project.settings))
    index_rules_and_examples(project)
    return driver.finish(driver.start(launch), arguments)


def index_rules_and_examples(project: SdkProject) -> None:
    """Only what has changed is embedded again."""
    if project.settings.sdk_rules:
        require_knowledge_extra()
    if not has_knowledge_extra():
        return
    from pawlwork.workflows.knowledge.index_builder import build_index
    from pawlwork.workflows.sdk.indexing import ignored_example_paths, knowledge_sources

    settings = project.settings.model_copy(update={"kb_index": project.settings.sdk_index, "kb_enrich": False})
    ignored_in = partial(ignored_example_paths, project)
    report = build_index(settings, knowledge_sources(project), progress=index_progress(), ignored_in=ignored_in)
    warn_about_problems(report)
    say(f"Rules and examples, in the index {settings.kb_index}. {describe_index_report(report)}")
