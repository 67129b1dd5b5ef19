"""The progress file: the TODOs and Known Issues that the editor carries from round to round."""

import re

from pawlwork.workflows.delivery.markdown import list_items, outside_code, sections

EMPTY_PROGRESS = "# Progress\n\n## TODOs\n\n## Known Issues\n"
_OPEN_TODO = re.compile(r"\s*(?:[-*+]|\d+[.)])\s*\[\s?\]\s*(\S.*)")


def open_todos(progress: str) -> list[str]:
    return [match[1].strip() for line in outside_code(progress) if (match := _OPEN_TODO.match(line))]


def known_issues(progress: str) -> list[str]:
    return list_items(re.split(r"(?m)^#", sections(progress, "known issues").get("known issues", ""))[0])
