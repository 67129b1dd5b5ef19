"""The empty progress file, and the Known Issues section of a progress file."""

import re
from collections.abc import Iterable

from pawlwork.text import printable
from pawlwork.workflows.delivery.markdown import list_items, split_sections

EMPTY_PROGRESS = "# Progress\n\n## TODOs\n\n## Known Issues\n"
_KNOWN_ISSUES_SECTION = re.compile(r"(?ims)^#+ *known issues\b.*?(?=^#|\Z)")


def known_issues(progress: str) -> list[str]:
    section = split_sections(printable(progress), "known issues").get("known issues", "")
    before_next_heading = re.split(r"(?m)^#", section)[0]
    return list_items(before_next_heading)


def with_known_issues(progress: str, issues: Iterable[str]) -> str:
    """Append the issues that the file lacks to its Known Issues."""
    present = known_issues(progress)
    added = ""
    for issue in dict.fromkeys(issues):
        if issue not in present:
            added += f"- {' '.join(issue.split())}\n"

    plain = printable(progress)
    section = _KNOWN_ISSUES_SECTION.search(plain)
    if not section:
        if not added:
            return progress
        return f"{progress.rstrip()}\n\n## Known Issues\n{added}"

    lines = progress.split("\n")
    end = len(lines)
    if section.end() < len(plain):
        end = plain.count("\n", 0, section.end())
    above = "\n".join(lines[:end]).rstrip()
    below = "\n".join(lines[end:])
    if below:
        return f"{above}\n{added}\n{below}"
    return f"{above}\n{added}"
