"""`pawl support gaps`."""

import time
from argparse import ArgumentParser, Namespace
from contextlib import closing
from datetime import UTC, datetime
from typing import Any

from pawlwork.cli import flags
from pawlwork.cli.command import Command
from pawlwork.cli.output import (
    DONE,
    join_blocks,
    show,
)
from pawlwork.home import state_folder
from pawlwork.text import one_line

_OTHER_QUESTIONS_SHOWN = 4
_MAX_QUESTION_CHARACTERS = 300  # A follow-up needs room for the questions before it.


def add_arguments(parser: ArgumentParser) -> None:
    flags.KNOWLEDGE_BASE.add_to(parser)
    parser.add_argument("--since", default="30d", metavar="TIME", help="how far back to look (default: 30d)")


def handle(arguments: Namespace) -> int:
    import asyncio

    from pawlwork.config.flag_values import parse_duration_flag
    from pawlwork.engine.journal import Journal
    from pawlwork.knowledge.base import KnowledgeBase
    from pawlwork.workflows.support.gaps import find_gaps
    from pawlwork.workflows.support.records import TurnRecords

    seconds = parse_duration_flag("--since", arguments.since)
    since = datetime.fromtimestamp(max(0, time.time() - seconds), UTC)
    settings = flags.current_settings(arguments)
    with closing(KnowledgeBase(settings)) as base, closing(Journal(state_folder())) as journal:
        turns = asyncio.run(TurnRecords(journal, base).unanswered_or_downvoted(since))
        gaps = find_gaps(base, turns)

    text = join_blocks(_describe(gap) for gap in gaps)
    if not gaps:
        text = f"No question to the index '{base.name}' went unanswered or was voted down in {arguments.since}."
    show(gaps, text, arguments.json)
    return DONE


def _describe(gap: dict[str, Any]) -> str:
    lines = [f"{gap['count']:>4}  {one_line(gap['topic'], _MAX_QUESTION_CHARACTERS)}"]
    for question in gap["questions"][1 : 1 + _OTHER_QUESTIONS_SHOWN]:
        lines.append(f"      {one_line(question, _MAX_QUESTION_CHARACTERS)}")
    counts = [f"{gap[key]} {key.replace('_', '-')}" for key in ("unanswered", "down_voted") if gap[key]]
    details = ", ".join(counts)
    if gap["nearest_page"]:
        details += f"; the nearest page is {gap['nearest_page']}"
    lines.append(f"      ({details})")
    return "\n".join(lines)


COMMAND = Command(
    name="gaps",
    summary="group the questions that went unanswered or were voted down",
    handler=handle,
    add_arguments=add_arguments,
    position=5,
)
