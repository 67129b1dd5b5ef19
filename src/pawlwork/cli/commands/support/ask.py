"""`pawl support ask`."""

from argparse import ArgumentParser, Namespace

from pawlwork.cli.command import Command
from pawlwork.cli.commands.support._arguments import add_conversation_flags, parse_account
from pawlwork.cli.output import (
    show_json,
)
from pawlwork.cli.report import exit_status
from pawlwork.engine.summaries import RunSummary
from pawlwork.text import replace_surrogates


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("question", metavar="QUESTION")
    add_conversation_flags(parser)


def handle(arguments: Namespace) -> int:
    import asyncio

    turn = asyncio.run(_ask(arguments))
    if arguments.json:
        show_json(turn)
    return exit_status(turn)


async def _ask(arguments: Namespace) -> RunSummary:
    from pawlwork.cli.commands.support._desk import desk_settings, open_desk
    from pawlwork.cli.commands.support._terminal import ask_and_print
    from pawlwork.workflows.support.question import Question

    question = Question(replace_surrogates(arguments.question), account=parse_account(arguments.account))
    async with open_desk(desk_settings(arguments)) as desk:
        state = await ask_and_print(desk, question, print_answer=not arguments.json)
    return state.summary()


COMMAND = Command(name="ask", summary="answer one question", handler=handle, add_arguments=add_arguments, position=1)
