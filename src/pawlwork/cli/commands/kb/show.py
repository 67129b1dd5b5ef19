"""`pawl kb show`."""

from argparse import ArgumentParser, Namespace

from pawlwork.cli import flags
from pawlwork.cli.command import Command
from pawlwork.cli.commands.kb._shared import open_knowledge_base
from pawlwork.cli.output import (
    DONE,
    show,
)
from pawlwork.errors import PawlError
from pawlwork.text import one_line


def add_arguments(parser: ArgumentParser) -> None:
    flags.KNOWLEDGE_BASE.add_to(parser)
    parser.add_argument("id", metavar="ID")


def handle(arguments: Namespace) -> int:
    from dataclasses import asdict

    with open_knowledge_base(arguments) as base:
        document = base.get(arguments.id)
    if not document:
        raise PawlError(f"No document is called '{one_line(arguments.id, 200)}'. `pawl kb list` has the ids.")
    metadata = "".join(f"{key}: {value}\n" for key, value in document.metadata.items())
    show(asdict(document), f"{document.title}\n{metadata}\n{document.text.strip()}", arguments.json)
    return DONE


COMMAND = Command(
    name="show",
    summary="print one document as it is stored",
    handler=handle,
    add_arguments=add_arguments,
    position=5,
)
