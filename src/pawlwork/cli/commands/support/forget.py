"""`pawl support forget`."""

from argparse import Namespace
from contextlib import closing

from pawlwork.cli import flags
from pawlwork.cli.command import Command
from pawlwork.cli.commands.support._arguments import add_customer
from pawlwork.cli.output import DONE, show, warn
from pawlwork.home import state_folder
from pawlwork.quantities import count_of
from pawlwork.text import replace_surrogates


def handle(arguments: Namespace) -> int:
    import asyncio

    from pawlwork.engine.journal import Journal
    from pawlwork.knowledge.base import KnowledgeBase
    from pawlwork.workflows.support.memory import CustomerMemory, forget_customer
    from pawlwork.workflows.support.records import TurnRecords

    settings = flags.current_settings(arguments)
    customer = replace_surrogates(arguments.customer)
    with (
        closing(KnowledgeBase(settings)) as base,
        closing(CustomerMemory(settings)) as memory,
        closing(Journal(state_folder())) as journal,
    ):
        turns = TurnRecords(journal, base)
        erased = asyncio.run(forget_customer(turns, memory, customer))
        other_indexes = asyncio.run(turns.indexes_with_customer(customer))

    if other_indexes:
        warn(f"That id also has turns in {', '.join(other_indexes)}. If they are the same person's, give --index.")
    counts = f"{count_of(erased['turns'], 'turn')} and {count_of(erased['notes'], 'note')}"
    show(erased, f"Erased {counts} of the index '{base.name}'.", arguments.json)
    return DONE


COMMAND = Command(
    name="forget",
    summary="erase a customer's turns and notes",
    handler=handle,
    add_arguments=add_customer,
    position=7,
)
