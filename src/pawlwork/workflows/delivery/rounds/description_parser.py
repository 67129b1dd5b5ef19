"""Reads the description of a change from an agent's last message."""

import re
from collections.abc import Sequence

from pawlwork.workflows.commit_style import MAX_TITLE_CHARACTERS, is_conventional
from pawlwork.workflows.delivery.markdown import is_empty_item, list_items, split_sections
from pawlwork.workflows.delivery.state import ChangeDescription

_MAX_MESSAGE_CHARACTERS = 15_000
_MAX_FREE_SUMMARY_CHARACTERS = 4000  # More than this is a log, and no message.
_MIN_SUMMARY_WORDS = 5
_MAX_CAVEATS = 50
_CAVEAT_HEADINGS = r"caveats?|(?:known )?limitations?"
_INLINE_CAVEAT = re.compile(r"(?im)(?:^[-* ]*|(?<=[.!] ))\**(?:one )?(?:caveat|limitation|warning)\**:\**[ \t]*(\S.*)")
_TICKED_ITEM = re.compile(r"(?im)^\s*[-*+] \[x\] +(.+)\n?")
_PROTOCOL_LINE = re.compile(r"(?m)^(REQUEST CHANGE|LIVE COMMAND|REPLY \d+):.*\n?")
_CHATTER = re.compile(r"(?i)(I|I've|I'm|All|Done|Here|The|This|OK|Great|Perfect|Summary)\b")


def parse_labelled(
    message: str, template_headings: Sequence[str], may_be_a_log: bool = False
) -> ChangeDescription | None:
    """For a message with `Title:`, `Summary:` and `Caveats:`, as the prompt asks. None if it has no title."""
    text = _PROTOCOL_LINE.sub("", message[-_MAX_MESSAGE_CHARACTERS:])
    headings = "|".join(["title", "summary", _CAVEAT_HEADINGS, *map(re.escape, template_headings)])
    sections = split_sections(_TICKED_ITEM.sub("", text), headings)
    title, _, rest = sections.get("title", "").partition("\n")
    if not title:
        return None
    summary = sections.get("summary", "")
    if not summary and not may_be_a_log:
        summary = rest.strip()
    if may_be_a_log and len(summary) > _MAX_FREE_SUMMARY_CHARACTERS:
        summary = ""
    answers = {heading: sections.get(heading.lower(), "") for heading in template_headings[:50]}
    return ChangeDescription(
        title=title.strip("`* "),
        summary=summary,
        caveats=_caveats_in(sections),
        sections={heading: answer for heading, answer in answers.items() if answer},
        checked=_TICKED_ITEM.findall(text)[:100],
    )


def parse_free_text(message: str) -> ChangeDescription:
    """The title and the summary stay empty unless the message has something that can serve as them."""
    text = _PROTOCOL_LINE.sub("", message[-_MAX_MESSAGE_CHARACTERS:])
    inline_caveats = _INLINE_CAVEAT.findall(text)
    sections = split_sections(_INLINE_CAVEAT.sub("", text), f"summary|{_CAVEAT_HEADINGS}")
    summary = sections.get("summary") or sections[""]
    first_line, blank_line, rest = summary.partition("\n\n")
    title = ""
    if _is_subject(first_line.lstrip("# "), stands_alone=not blank_line):
        title = first_line.lstrip("# ")
        summary = rest.strip() or title
    elif len(summary.split()) < _MIN_SUMMARY_WORDS:
        summary = ""
    if len(summary) > _MAX_FREE_SUMMARY_CHARACTERS:
        title = summary = ""
    caveats = [caveat for caveat in inline_caveats if not is_empty_item(caveat)] + _caveats_in(sections)
    return ChangeDescription(title=title, summary=summary, caveats=caveats[:_MAX_CAVEATS])


def _is_subject(line: str, stands_alone: bool) -> bool:
    if "\n" in line or len(line) > MAX_TITLE_CHARACTERS:
        return False
    if is_conventional(line):
        return True
    return not stands_alone and " " in line and not line.endswith((".", ":", "!")) and not _CHATTER.match(line)


def _caveats_in(sections: dict[str, str]) -> list[str]:
    caveats = []
    for heading, text in sections.items():
        if not re.fullmatch(_CAVEAT_HEADINGS, heading):
            continue
        items = list_items(text) or [" ".join(text.partition("\n\n")[0].split())]
        caveats += [item for item in items if item and not is_empty_item(item)]
    return caveats[:_MAX_CAVEATS]
