"""Reads a comment that begins with `/pawl`."""

import re
from typing import Literal, NamedTuple, cast

from pawlwork.forge.own_comments import is_by_a_person
from pawlwork.forge.values import ForgeComment
from pawlwork.forge.visible_text import visible_text
from pawlwork.workflows.delivery.publish.status_text import COMMAND

Verb = Literal["approve", "revise", "reject", "stop", "resume", "verify", "help", "request", "misplaced"]

# A verb counts only alone on its line, so that "/pawl stop using tabs" is a request.
_BARE_VERB = re.compile(r"(reject|stop|resume|verify)[.!]?", re.I)
_HELP = re.compile(r"(help|status)[.!?]?", re.I)
_APPROVAL = re.compile(r"approve(?: +(?:plan |question |tree )?([0-9a-f]+))?[.!]?", re.I)
_REVISION = re.compile(r"revise\b:?(.*)", re.I | re.S)
_LATER_COMMAND = re.compile(r"^/pawl(?:\s|$)", re.I | re.M)
_CODE_BLOCK = re.compile(r"```.*?```", re.S)


class Command(NamedTuple):
    verb: Verb
    text: str  # For an approval, the name of what it is for, if it gives one.
    comment: ForgeComment


def parse_command(comment: ForgeComment) -> Command | None:
    if not is_by_a_person(comment):
        return None
    prefix = COMMAND.match(comment.text)
    if not prefix:
        # Further down it may be pasted from someone else, so it only gets a reply.
        is_misplaced = _LATER_COMMAND.search(_CODE_BLOCK.sub("", visible_text(comment.text)))
        return Command("misplaced", "", comment) if is_misplaced else None
    text = visible_text(comment.text[prefix.end() :])
    first_line = text.partition("\n")[0].strip()
    if bare := _BARE_VERB.fullmatch(first_line):
        return Command(cast("Verb", bare[1].lower()), "", comment)
    if _HELP.fullmatch(text):
        return Command("help", "", comment)
    if approval := _APPROVAL.fullmatch(first_line):
        return Command("approve", (approval[1] or "").lower(), comment)
    if revision := _REVISION.fullmatch(text):
        return Command("revise", revision[1].strip(), comment)
    return Command("request", text, comment)
