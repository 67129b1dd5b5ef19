"""`pawl ask`."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from pawlwork.cli import flags
from pawlwork.cli.command import Command, Section
from pawlwork.cli.output import DONE, show
from pawlwork.errors import PawlError
from pawlwork.text import replace_surrogates


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("question", metavar="QUESTION", help="what you want to know")
    flags.add_images(parser)
    flags.MODELS.only("--model", "--base-url", "--context-window", "--text-mode").add_to(parser)
    flags.AGENT.only("--agent").add_to(parser)
    flags.MCP_SERVERS.add_to(parser)
    flags.LIMITS.only("--max-tokens", "--max-cost")._replace(title="limits").add_to(parser)


def handle(arguments: Namespace) -> int:
    import asyncio

    from pawlwork.cli.live import live_display
    from pawlwork.cli.questions import choose_model
    from pawlwork.config.loader import load_settings
    from pawlwork.models.embedded import download_embedded_models
    from pawlwork.models.images import read_images
    from pawlwork.workflows.delivery.launch import MAX_GOAL_CHARACTERS
    from pawlwork.workflows.repository_question import RepositoryQuestion
    from pawlwork.workspace.git.repository import Repository

    text = replace_surrogates(arguments.question).strip()
    if not 0 < len(text) <= MAX_GOAL_CHARACTERS:
        raise PawlError(f"Give the question in quotes, in at most {MAX_GOAL_CHARACTERS:,} characters.")
    images = read_images([Path(name) for name in arguments.image])
    repository = Repository.find(Path.cwd())
    settings = load_settings(repository.root, flags.setting_flags(arguments))
    if not settings.model_for("planner") and not settings.has_outside_agent:
        settings = settings.model_copy(update=choose_model())

    question = RepositoryQuestion(repository, settings, text, images)
    download_embedded_models(question.models)
    with live_display() as observer:
        answer = asyncio.run(question.answer(observer))
    show({"question": text, "answer": answer.text, "usage": answer.spent.model_dump()}, answer.text, arguments.json)
    return DONE


COMMAND = Command(
    name="ask",
    summary="answer a question about the repository, and change nothing",
    handler=handle,
    add_arguments=add_arguments,
    section=Section.DELIVER,
)
