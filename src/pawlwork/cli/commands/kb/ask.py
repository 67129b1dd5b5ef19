"""`pawl kb ask`."""

from argparse import ArgumentParser, Namespace
from contextlib import closing

from pawlwork.cli import flags
from pawlwork.cli.command import Command
from pawlwork.cli.commands.kb._shared import (
    add_search_flags,
    describe_location,
    warn_about_language,
)
from pawlwork.cli.output import (
    DONE,
    say,
    show,
    warn,
)
from pawlwork.errors import PawlError


def add_arguments(parser: ArgumentParser) -> None:
    flags.add_index_and_model_flags(parser)
    flags.OPENSEARCH_ANSWERS.add_to(parser)
    parser.add_argument("question", metavar="QUESTION")
    add_search_flags(parser, default_count=5)


def handle(arguments: Namespace) -> int:
    import asyncio

    from pawlwork.cli.questions import choose_model
    from pawlwork.knowledge.answers.cited_answer import answer_from_hits
    from pawlwork.knowledge.base import KnowledgeBase
    from pawlwork.knowledge.documents import build_filter
    from pawlwork.models.factory import open_model
    from pawlwork.models.model import Model

    if not arguments.question.strip():
        raise PawlError("Give the question in quotes.")
    settings = flags.current_settings(arguments)
    with closing(KnowledgeBase(settings)) as base:
        where = build_filter(flags.parse_pairs("--where", arguments.where))
        hits = base.search(arguments.question, arguments.k, where)
        warn_about_language(base, [arguments.question])

        model: Model
        if settings.kb_opensearch_answers:
            model = base.opensearch().language_model(settings.context_window)
        else:
            model = open_model(settings.model or choose_model(with_agents=False)["model"], settings)
        say(f"Asking {model.spec}...")
        answer = asyncio.run(answer_from_hits(model, arguments.question, hits))

    if answer.withheld:
        warn(f"The model's answer is withheld, since {answer.withheld}. `pawl kb search` shows the passages.")
    sources = "\n".join(f"[{number}] {describe_location(hit)}" for number, hit in answer.sources.items())
    show(answer.summary(), f"{answer.text}\n\n{sources}".strip(), arguments.json)
    return DONE


COMMAND = Command(
    name="ask",
    summary="answer a question from the documents, with citations",
    handler=handle,
    add_arguments=add_arguments,
    position=3,
)
