"""`pawl kb corrections`."""

from argparse import Namespace

from pawlwork.cli.command import Command
from pawlwork.cli.commands.kb._shared import open_corrections
from pawlwork.cli.output import DONE, join_blocks, show
from pawlwork.text import one_line


def handle(arguments: Namespace) -> int:
    with open_corrections() as store:
        corrections = store.all()
    blocks = []
    for correction in corrections:
        blocks.append(
            f"{correction.id}  {correction.at[:10]}, run {correction.run}\n"
            f"  Failure: {one_line(correction.failure, 300)}\n"
            f"  Cause: {one_line(correction.cause, 300)}"
        )
    value = [correction._asdict() for correction in corrections]
    show(value, join_blocks(blocks) or "No run here has learnt anything yet.", arguments.json)
    return DONE


COMMAND = Command(
    name="corrections",
    summary="list the corrections that runs in this repository have learnt",
    handler=handle,
    position=11,
)
