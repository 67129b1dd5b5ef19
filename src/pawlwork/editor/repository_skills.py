"""Lists the skills that a repository keeps for coding agents. A model reads a skill's file when it needs it."""

import re
from typing import Any, NamedTuple

import yaml

from pawlwork.templates import render
from pawlwork.text import one_line
from pawlwork.workspace.git.tree_files import TreeFiles

_SKILL_FILE = re.compile(r"\.(agents|claude|codex|gemini|github|opencode)/skills?/(?P<name>[^/]+)(/SKILL\.md)?")
_FRONT_MATTER = re.compile(r"\s*---[ \t]*\n(.*?)\n---", re.S)
_MAX_SKILLS = 50


class RepositorySkill(NamedTuple):
    path: str
    description: str


def format_skills(files: TreeFiles) -> str:
    skills: dict[str, RepositorySkill] = {}
    for entry in files.entries:
        match = _SKILL_FILE.fullmatch(entry)  # The skill's folder is an entry too, if it is a link.
        if not match or match["name"] in skills or len(skills) == _MAX_SKILLS:
            continue
        path = files.follow_links(entry)
        if not path.endswith(".md"):
            path += "/SKILL.md"
        description = _description_of(files.text(path) or "")
        if description:
            skills[match["name"]] = RepositorySkill(path, one_line(description, 1024))
    return render(__package__, "skills", skills=skills.values())


def _description_of(text: str) -> str:
    """Empty for a skill that only a person may start, and for Pawlwork's own, which would start another run."""
    fields = _front_matter(text)
    if fields.get("disable-model-invocation") is True or "# The Pawlwork loop" in text:
        return ""
    description = fields.get("description")
    return description if isinstance(description, str) else ""


def _front_matter(text: str) -> dict[str, Any]:
    match = _FRONT_MATTER.match(text)
    if not match:
        return {}
    try:
        return dict(yaml.safe_load(match[1]))
    except (yaml.YAMLError, RecursionError, TypeError, ValueError):
        # Agents accept a description with a colon in it and no quotes, which is not YAML.
        return dict(re.findall(r"(?m)^(description): *(.+)", match[1]))
