"""`pawl kb remove`."""

from argparse import ArgumentParser, Namespace

from pawlwork.cli import flags
from pawlwork.cli.command import Command
from pawlwork.cli.commands.kb._shared import open_knowledge_base
from pawlwork.cli.output import (
    DONE,
    NOT_DONE,
    show,
    warn,
)
from pawlwork.quantities import count_of
from pawlwork.text import one_line, replace_surrogates


def add_arguments(parser: ArgumentParser) -> None:
    flags.KNOWLEDGE_BASE.add_to(parser)
    parser.add_argument("ids", nargs="+", metavar="ID")


def handle(arguments: Namespace) -> int:
    from pawlwork.knowledge.ingest.removal import remove_documents

    patterns = [replace_surrogates(pattern) for pattern in arguments.ids]
    with open_knowledge_base(arguments) as base:
        result = remove_documents(base, patterns)
    for pattern in result.missing:
        warn(f"No document is called '{one_line(pattern, 200)}'. `pawl kb list` has the ids.")
    show(result._asdict(), f"Removed {count_of(len(result.removed), 'document')}.", arguments.json)
    return NOT_DONE if result.missing else DONE


COMMAND = Command(
    name="remove",
    summary="remove documents; a * at the end of an id matches any ending",
    handler=handle,
    add_arguments=add_arguments,
    position=7,
)
