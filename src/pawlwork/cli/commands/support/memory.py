"""`pawl support memory`."""

from argparse import Namespace
from contextlib import closing

from pawlwork.cli import flags
from pawlwork.cli.command import Command
from pawlwork.cli.commands.support._arguments import add_customer
from pawlwork.cli.output import DONE, show
from pawlwork.text import replace_surrogates


def handle(arguments: Namespace) -> int:
    from pawlwork.workflows.support.memory import CustomerMemory

    with closing(CustomerMemory(flags.current_settings(arguments))) as memory:
        notes = memory.notes_on(replace_surrogates(arguments.customer))
    show(notes, "\n".join(notes) or "There are no notes on that customer.", arguments.json)
    return DONE


COMMAND = Command(
    name="memory",
    summary="print the notes on a customer",
    handler=handle,
    add_arguments=add_customer,
    position=6,
)
