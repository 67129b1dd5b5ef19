"""`pawl support gaps`, `memory` and `forget`: what past turns have left. None needs a model."""

import asyncio
from argparse import Namespace
from contextlib import closing
from datetime import UTC, datetime
from typing import Any

from pawlwork.cli.knowledge import settings_of
from pawlwork.cli.progress import say
from pawlwork.cli.report import DONE, show
from pawlwork.config.loader import parse_duration_flag
from pawlwork.engine.journal import Journal
from pawlwork.home import state_folder
from pawlwork.knowledge.base import KnowledgeBase
from pawlwork.quantities import count_of
from pawlwork.text import one_line, replace_surrogates
from pawlwork.workflows.support import memory as remembering
from pawlwork.workflows.support.gaps import find_gaps
from pawlwork.workflows.support.records import TurnRecords


def gaps(arguments: Namespace) -> int:
    since = datetime.fromtimestamp(
        max(0, datetime.now(UTC).timestamp() - parse_duration_flag("--since", arguments.since)), UTC
    )
    with closing(KnowledgeBase(settings_of(arguments))) as base, closing(Journal(state_folder())) as journal:
        found = find_gaps(base, asyncio.run(TurnRecords(journal, base).unanswered_or_downvoted(since)))
    none = f"No question to the index '{base.name}' went unanswered or was voted down in {arguments.since}."
    show(found, "\n\n".join(map(_described, found)) or none, arguments.json)
    return DONE


def _described(gap: dict[str, Any]) -> str:
    counts = [f"{gap[key]} {key.replace('_', '-')}" for key in ("unanswered", "down_voted") if gap[key]]
    others = [f"      {one_line(each)}" for each in gap["questions"][1:5]]
    nearest = f"; the nearest page is {gap['nearest_page']}" if gap["nearest_page"] else ""
    return "\n".join([f"{gap['count']:>4}  {one_line(gap['topic'])}", *others, f"      ({', '.join(counts)}{nearest})"])


def memory(arguments: Namespace) -> int:
    with closing(remembering.CustomerMemory(settings_of(arguments))) as store:
        notes = store.notes_on(replace_surrogates(arguments.customer))
    show(notes, "\n".join(notes) or "There are no notes on that customer.", arguments.json)
    return DONE


def forget(arguments: Namespace) -> int:
    settings = settings_of(arguments)
    with (
        closing(KnowledgeBase(settings)) as base,
        closing(remembering.CustomerMemory(settings)) as store,
        closing(Journal(state_folder())) as journal,
    ):
        turns = TurnRecords(journal, base)
        customer = replace_surrogates(arguments.customer)
        erased = asyncio.run(remembering.forget_customer(turns, store, customer))
        if others := asyncio.run(turns.indexes_with_customer(customer)):
            say(f"pawl: That id also has turns in {', '.join(others)}. If they are the same person's, give --index.")
    counts = f"{count_of(erased['turns'], 'turn')} and {count_of(erased['notes'], 'note')}"
    show(erased, f"Erased {counts} of the index '{base.name}'.", arguments.json)
    return DONE
