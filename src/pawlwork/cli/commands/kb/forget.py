"""`pawl kb forget`."""

from argparse import ArgumentParser, Namespace

from pawlwork.cli.command import Command
from pawlwork.cli.commands.kb._shared import open_corrections
from pawlwork.cli.output import (
    DONE,
    show,
)
from pawlwork.errors import PawlError
from pawlwork.quantities import count_of
from pawlwork.text import one_line


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("ids", nargs="+", metavar="ID")


def handle(arguments: Namespace) -> int:
    with open_corrections() as store:
        known_ids = {correction.id for correction in store.all()}
        for correction_id in arguments.ids:
            if correction_id not in known_ids:
                raise PawlError(
                    f"No correction is called '{one_line(correction_id)}'. `pawl kb corrections` lists them."
                )
        store.remove(arguments.ids)
    show({"removed": arguments.ids}, f"Removed {count_of(len(arguments.ids), 'correction')}.", arguments.json)
    return DONE


COMMAND = Command(name="forget", summary="remove corrections", handler=handle, add_arguments=add_arguments, position=12)
