"""Reads a comment that begins with `/pawl`."""

import re
from typing import Literal, NamedTuple, cast

from pawlwork.forge.own_comments import is_by_a_person
from pawlwork.forge.values import ForgeComment
from pawlwork.workflows.delivery.issue_prompt import visible_text
from pawlwork.workflows.delivery.publish.status_text import COMMAND

Verb = Literal["approve", "revise", "reject", "stop", "resume", "verify", "request"]

# A verb counts only alone on its line, so that "/pawl stop using tabs" is a request.
_BARE_VERB = re.compile(r"(reject|stop|resume|verify)[.!]?", re.I)
_APPROVAL = re.compile(r"approve(?: +(?:plan |question |tree )?([0-9a-f]+))?[.!]?", re.I)
_REVISION = re.compile(r"revise\b:?(.*)", re.I | re.S)


class Command(NamedTuple):
    verb: Verb
    text: str  # For an approval, the name of what it is for, if it gives one.
    comment: ForgeComment


def parse_command(comment: ForgeComment) -> Command | None:
    prefix = COMMAND.match(comment.text)
    if not prefix or not is_by_a_person(comment):
        return None
    text = visible_text(comment.text[prefix.end() :])
    first_line = text.partition("\n")[0].strip()
    if bare := _BARE_VERB.fullmatch(first_line):
        return Command(cast("Verb", bare[1].lower()), "", comment)
    if approval := _APPROVAL.fullmatch(first_line):
        return Command("approve", (approval[1] or "").lower(), comment)
    if revision := _REVISION.fullmatch(text):
        return Command("revise", revision[1].strip(), comment)
    return Command("request", text, comment)
