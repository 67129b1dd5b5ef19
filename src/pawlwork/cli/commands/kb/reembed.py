"""`pawl kb reembed`."""

from argparse import Namespace

from pawlwork.cli import flags
from pawlwork.cli.command import Command
from pawlwork.cli.commands.kb._shared import open_knowledge_base
from pawlwork.cli.output import DONE, show
from pawlwork.cli.progress import counter, progress_bar
from pawlwork.quantities import count_of


def handle(arguments: Namespace) -> int:
    from pawlwork.knowledge.ingest.embedder_migration import reembed

    with open_knowledge_base(arguments) as base, progress_bar() as bar:
        reembed(base, counter(bar, "documents embedded"))
        embedder = base.manifest().embedder
        count = base.store.count([])
    text = f"{count_of(count, 'document')} embedded with {embedder}."
    show({"index": base.name, "documents": count, "embedder": embedder}, text, arguments.json)
    return DONE


COMMAND = Command(
    name="reembed",
    summary="embed the index again with another --embedder",
    handler=handle,
    add_arguments=flags.KNOWLEDGE_BASE.add_to,
    position=10,
)
