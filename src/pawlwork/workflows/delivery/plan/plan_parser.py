"""Parses a plan that was written as Markdown, by a model without tools or by an outside agent."""

import re

from pawlwork.errors import ToolError
from pawlwork.workflows.delivery.markdown import list_items, split_sections

_HEADINGS = "summary|plan|assumptions|diagram|steps|files|(?:acceptance )?criteria|test changes|set-?up|checks|deploy"
_CRITERION_COMMAND = re.compile(r"[\s(-]*\b(?:check|command|proof|run)\b\W{0,4}?\s*`([^`]+)`\)?\.?\s*$", re.I)
_DEPLOY_COMMAND = re.compile(r"^\W*(run|verify|logs|teardown)\b[^`\n]*`([^`\n]*\S)`", re.I | re.M)
_COMMAND_LINE = re.compile(r"[-*+\d.) ]*`([^`]*\S)`\.?\s*")
_PATH = re.compile(r"(?<=`)[^`]+(?=`)|^[^\s`:]+")


def parse_plan(text: str, shown_files: list[str], checks: list[str]) -> dict[str, object]:
    """The arguments of `submit_plan`.

    A small model writes only a summary and steps. The rest then comes from what is known for certain:
    the files that it was shown, and the project's checks.
    """
    sections = split_sections(text, _HEADINGS)

    def section(*titles: str) -> str:
        for title in titles:
            if sections.get(title):
                return sections[title]
        return ""

    summary = " ".join(section("summary", "plan", "").split())
    steps = list_items(section("steps"))
    if not summary or not steps:
        raise ToolError("Answer with `## Summary` and a paragraph, then `## Steps` and a numbered list.")

    files = _parse_paths(section("files")) or shown_files
    criteria = [_parse_criterion(item) for item in list_items(section("criteria", "acceptance criteria"))]
    if not criteria:
        criteria = [{"text": "The project's check passes", "check": check} for check in checks]
    setup = " && ".join(_parse_commands(section("setup", "set-up")))
    deploy = {step.lower(): command for step, command in _DEPLOY_COMMAND.findall(section("deploy"))}
    return {
        "summary": summary,
        "assumptions": list_items(section("assumptions")),
        "diagram": section("diagram") or _default_diagram(files, checks),
        "steps": steps,
        "files": files,
        "criteria": criteria,
        "test_changes": _parse_paths(section("test changes")),
        "setup": setup or None,
        "checks": _parse_commands(section("checks")),
        "deploy": deploy or None,
    }


def _parse_commands(text: str) -> list[str]:
    """Only what is marked as code counts, so that prose is never run."""
    matches = map(_COMMAND_LINE.fullmatch, text.splitlines())
    return [match[1] for match in matches if match]


def _parse_paths(text: str) -> list[str]:
    matches = map(_PATH.search, list_items(text))
    return [match[0] for match in matches if match]


def _parse_criterion(item: str) -> dict[str, str | None]:
    match = _CRITERION_COMMAND.search(item)
    if not match:
        return {"text": item, "check": None}
    command = match[1]
    text = item[: match.start()].strip()
    return {"text": text or command, "check": command}


def _default_diagram(files: list[str], checks: list[str]) -> str:
    lines = ["flowchart LR"]
    for check_index, check in enumerate(checks):
        for file_index, path in enumerate(files or ["the repository"]):
            source = _mermaid_node(f"check{check_index}", check)
            target = _mermaid_node(f"file{file_index}", path)
            lines.append(f"    {source} -->|checks| {target}")
    return "\n".join(lines)


def _mermaid_node(name: str, label: str) -> str:
    escaped = label.replace('"', "#quot;")
    return f'{name}["{escaped}"]'
