"""`pawl kb corrections` and `pawl kb forget`."""

import textwrap
from argparse import Namespace
from contextlib import closing
from pathlib import Path

from pawlwork.cli.report import DONE, show
from pawlwork.errors import PawlError
from pawlwork.knowledge.corrections import CorrectionStore
from pawlwork.quantities import count_of
from pawlwork.text import one_line
from pawlwork.workflows.knowledge.corrections_file import corrections_file
from pawlwork.workspace.git.repository import Repository


def _of_this_repository() -> closing[CorrectionStore]:
    return closing(CorrectionStore(corrections_file(Repository.find(Path.cwd()))))


def corrections(arguments: Namespace) -> int:
    with _of_this_repository() as kept:
        found = kept.all()
    blocks = [
        f"{each.id}  {each.at[:10]}, run {each.run}\n"
        + textwrap.indent(f"Failure: {one_line(each.failure, 300)}\nCause: {one_line(each.cause, 300)}", "  ")
        for each in found
    ]
    show(
        [each._asdict() for each in found],
        "\n\n".join(blocks) or "No run here has learnt anything yet.",
        arguments.json,
    )
    return DONE


def forget(arguments: Namespace) -> int:
    with _of_this_repository() as kept:
        for unknown in set(arguments.ids) - {each.id for each in kept.all()}:
            raise PawlError(f"No correction is called '{one_line(unknown)}'. `pawl kb corrections` lists them.")
        kept.remove(arguments.ids)
    show({"removed": arguments.ids}, f"Removed {count_of(len(arguments.ids), 'correction')}.", arguments.json)
    return DONE
