"""`pawl support chat`."""

import sys
from argparse import Namespace
from collections.abc import Iterator
from contextlib import AsyncExitStack

from pawlwork.cli.command import Command
from pawlwork.cli.commands.support._arguments import add_conversation_flags, parse_account
from pawlwork.cli.output import DONE, NOT_DONE, say, show_json, warn
from pawlwork.errors import PawlError
from pawlwork.text import decode_with_lf, replace_surrogates


def handle(arguments: Namespace) -> int:
    import asyncio
    import secrets

    from pawlwork.cli.commands.support._desk import desk_settings, open_desk
    from pawlwork.cli.commands.support._terminal import ask_and_print
    from pawlwork.models.messages import Exchange
    from pawlwork.workflows.support.question import Question

    account = parse_account(arguments.account)
    conversation_id = secrets.token_hex(8)
    history: list[Exchange] = []
    turns = []
    has_refused_one = False
    stack = AsyncExitStack()
    # The event loop is stopped while the user types, so that Ctrl-C interrupts the wait.
    with asyncio.Runner() as runner:
        desk = runner.run(stack.enter_async_context(open_desk(desk_settings(arguments))))
        try:
            for message in _read_messages():
                try:
                    question = Question(message, history, account, conversation_id)
                    state = runner.run(ask_and_print(desk, question, print_answer=not arguments.json))
                except PawlError as error:
                    warn(str(error))
                    has_refused_one = True
                    continue
                if state.answer:
                    history.append(Exchange(asked=message, answered=state.answer.text))
                turns.append(state.summary())
        finally:
            runner.run(stack.aclose())

    if arguments.json:
        show_json(turns)
    return DONE if all(turn["answer"] for turn in turns) and not has_refused_one else NOT_DONE


def _read_messages() -> Iterator[str]:
    from pawlwork.cli.questions import ask_line, has_terminal

    if not has_terminal():
        piped = decode_with_lf(sys.stdin.buffer.read()) or ""
        for line in piped.split("\n"):
            if line.strip():
                yield line.strip()
        return
    say("Ask as a customer would. Ctrl-D ends the conversation.")
    while (typed := ask_line("\n>")) is not None:
        if typed:
            yield replace_surrogates(typed)


COMMAND = Command(
    name="chat",
    summary="talk with the agent, one message per line",
    handler=handle,
    add_arguments=add_conversation_flags,
    position=2,
)
