"""`pawl kb health`."""

from argparse import Namespace

from pawlwork.cli import flags
from pawlwork.cli.command import Command
from pawlwork.cli.commands.kb._shared import open_knowledge_base
from pawlwork.cli.output import DONE, NOT_DONE, show


def handle(arguments: Namespace) -> int:
    with open_knowledge_base(arguments) as base:
        health = base.health()
    lines = [f"{key:<10} {value}" for key, value in health.items() if value is not None]
    show(health, "\n".join(lines), arguments.json)
    if "problem" in health or health["status"] == "red":
        return NOT_DONE
    return DONE


COMMAND = Command(
    name="health",
    summary="report whether the store and the index work",
    handler=handle,
    add_arguments=flags.KNOWLEDGE_BASE.add_to,
    position=9,
)
