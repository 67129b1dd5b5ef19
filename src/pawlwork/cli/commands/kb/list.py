"""`pawl kb list`."""

from argparse import Namespace

from pawlwork.cli import flags
from pawlwork.cli.command import Command
from pawlwork.cli.commands.kb._shared import open_knowledge_base
from pawlwork.cli.output import DONE, show


def handle(arguments: Namespace) -> int:
    with open_knowledge_base(arguments) as base:
        base.manifest()  # Raises if there is no index.
        stamps = sorted(base.store.stamps().items())
    documents = [{"id": document_id, "origin": stamp.origin or None} for document_id, stamp in stamps]
    lines = [f"{document['id']}\t{document['origin'] or ''}" for document in documents]
    show(documents, "\n".join(lines) or "The index is empty.", arguments.json)
    return DONE


COMMAND = Command(
    name="list",
    summary="list the documents, and where each came from",
    handler=handle,
    add_arguments=flags.KNOWLEDGE_BASE.add_to,
    position=4,
)
