"""The progress file, which the editor carries from round to round, and its Known Issues."""

import re
from collections.abc import Iterable

from pawlwork.text import printable
from pawlwork.workflows.delivery.markdown import list_items, sections

EMPTY_PROGRESS = "# Progress\n\n## TODOs\n\n## Known Issues\n"


def with_known_issues(progress: str, issues: Iterable[str]) -> str:
    """Those that it lacks go to the end of its Known Issues."""
    present = known_issues(progress)
    added = "".join(f"- {' '.join(issue.split())}\n" for issue in dict.fromkeys(issues) if issue not in present)
    lines, shown = progress.split("\n"), printable(progress)
    section = re.search(r"(?ims)^#+ *known issues\b.*?(?=^#|\Z)", shown)
    if not section:
        return f"{progress.rstrip()}\n\n## Known Issues\n{added}" if added else progress
    end = shown.count("\n", 0, section.end()) if section.end() < len(shown) else len(lines)
    above, rest = "\n".join(lines[:end]), "\n".join(lines[end:])
    return f"{above.rstrip()}\n{added}" + (f"\n{rest}" if rest else "")


def known_issues(progress: str) -> list[str]:
    section = sections(printable(progress), "known issues").get("known issues", "")
    return list_items(re.split(r"(?m)^#", section)[0])
