"""The plan that a person approves, and how to read one from plain text."""

import re
from typing import Annotated

from pydantic import ConfigDict, Field, field_validator

from pawlwork.engine.state import FrozenModel
from pawlwork.errors import ToolError
from pawlwork.workflows.delivery.markdown import list_items, sections

_COMMAND = re.compile(r"[\s(-]*\b(?:check|command|proof|run)\b\W{0,4}?\s*`([^`]+)`\)?\.?\s*$", re.I)
_NAMED = re.compile(r"^\W*(run|verify|logs|teardown)\b[^`\n]*`([^`\n]*\S)`", re.I | re.M)
_HEADINGS = "summary|plan|diagram|steps|files|(?:acceptance )?criteria|test changes|set-?up|checks|deploy"


class Criterion(FrozenModel):
    text: str = Field(min_length=1, max_length=2000, description="What must be true when the work is done")
    check: str | None = Field(
        None,
        max_length=10_000,
        pattern=r"^[^\x00]*$",
        description="A shell command that exits 0 only if it is true. Leave it out if none can tell",
    )

    @field_validator("check")
    @classmethod
    def _blank_is_none(cls, check: str | None) -> str | None:
        return (check or "").strip() or None


_HostCommand = Annotated[str, Field(max_length=10_000, pattern=r"^[^\x00]*\S[^\x00]*$")]


class DeployCommands(FrozenModel):
    run: _HostCommand = Field(description="Deploys, or replaces what it deployed before, and returns")
    verify: _HostCommand = Field(description="Exits 0 only if the deployment does what the task asks")
    logs: _HostCommand | None = Field(None, description="Prints its latest logs, and returns")
    teardown: _HostCommand | None = Field(None, description="Takes it down")


class Plan(FrozenModel):
    """Submit the plan for a person's approval. This ends your turn."""

    model_config = ConfigDict(str_max_length=20_000)

    summary: str = Field(min_length=1, description="One paragraph: what will change, and why")
    diagram: str = Field(description="A Mermaid flowchart of the parts involved, without a code fence")
    steps: list[str] = Field(min_length=1, max_length=100)
    files: list[str] = Field(max_length=500, description="Globs of the files that may change")
    criteria: list[Criterion] = Field(min_length=1, max_length=50)
    test_changes: list[str] = Field(default_factory=list, description="Globs of existing tests that must change")
    setup: str | None = Field(
        None,
        pattern=r"^[^\x00]*$",
        description="Only for a new project: a shell command that installs what its manifests at the root do not",
    )
    checks: list[Annotated[str, Field(pattern=r"^[^\x00]*\S[^\x00]*$")]] = Field(
        default_factory=list, max_length=50, description="Commands to add to the project's checks, such as a new linter"
    )
    deploy: DeployCommands | None = Field(None, description="Only if you are asked for deployment commands")

    @property
    def commands(self) -> list[str]:
        """All that must pass because the plan says so."""
        return list(dict.fromkeys([*self.checks, *(each.check for each in self.criteria if each.check)]))

    @field_validator("diagram")
    @classmethod
    def _unfenced(cls, diagram: str) -> str:
        return re.sub(r"^```\w*\n|\n?```$", "", diagram.strip())


def parse_plan(text: str, files: list[str], checks: list[str]) -> dict[str, object]:
    """The arguments of `submit_plan`.

    A small model writes only a summary and steps. The rest then comes from what is known for certain:
    the files that it was shown, and the project's checks.
    """
    parts = sections(text, _HEADINGS)
    summary = " ".join((parts.get("summary") or parts.get("plan") or parts[""]).split())
    steps = list_items(parts.get("steps", ""))
    if not summary or not steps:
        raise ToolError("Answer with `## Summary` and a paragraph, then `## Steps` and a numbered list.")
    files = _paths(parts.get("files", "")) or files
    criteria = [_criterion(item) for item in list_items(parts.get("criteria") or parts.get("acceptance criteria", ""))]
    return {
        "summary": summary,
        "diagram": parts.get("diagram") or _diagram(files, checks),
        "steps": steps,
        "files": files,
        "criteria": criteria or [{"text": "The project's check passes", "check": check} for check in checks],
        "test_changes": _paths(parts.get("test changes", "")),
        "setup": " && ".join(_commands(parts.get("setup") or parts.get("set-up", ""))) or None,
        "checks": _commands(parts.get("checks", "")),
        "deploy": {name.lower(): command for name, command in _NAMED.findall(parts.get("deploy", ""))} or None,
    }


def _commands(text: str) -> list[str]:
    """Only what is marked as code, since prose would be run."""
    return [match[1] for line in text.splitlines() if (match := re.fullmatch(r"[-*+\d.) ]*`([^`]*\S)`\.?\s*", line))]


def _paths(text: str) -> list[str]:
    return [match[0] for item in list_items(text) if (match := re.search(r"(?<=`)[^`]+(?=`)|^[^\s`:]+", item))]


def _criterion(item: str) -> dict[str, str | None]:
    command = _COMMAND.search(item)
    if not command:
        return {"text": item, "check": None}
    return {"text": item[: command.start()].strip() or command[1], "check": command[1]}


def _diagram(files: list[str], checks: list[str]) -> str:
    def node(name: str, label: str) -> str:
        return f'{name}["{label.replace(chr(34), "#quot;")}"]'

    edges = [
        f"    {node(f'check{i}', check)} -->|checks| {node(f'file{j}', path)}"
        for i, check in enumerate(checks)
        for j, path in enumerate(files or ["the repository"])
    ]
    return "\n".join(["flowchart LR", *edges])
