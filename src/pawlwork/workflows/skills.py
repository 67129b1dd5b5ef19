"""Skills: short notes on strategy for the editor or the support agent, each in a SKILL.md in its own folder."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import yaml

from pawlwork.config.project_name import project_name
from pawlwork.config.settings import Settings
from pawlwork.errors import PawlError
from pawlwork.home import expand_path, state_folder
from pawlwork.project_id import find_checkout, git_folder_of
from pawlwork.templates import render
from pawlwork.text import read_user_file

SKILL_FILE = "SKILL.md"
SKILL_WORKFLOWS = ("repair", "support", "sdk")
MAX_SKILLS = 50
MAX_SKILL_BYTES = 20_000
_FORMAT = "1"
_FILE_LAYOUT = re.compile(r"\s*---[ \t]*\n(?P<front_matter>.*?)\n---[ \t]*\n(?P<text>.*\S.*)", re.S)


@dataclass(frozen=True)
class Skill:
    name: str
    description: str
    text: str
    workflow: str = "repair"
    evidence: str = ""  # The gain that was measured for it.

    @classmethod
    def read(cls, file: Path) -> "Skill":
        malformed = PawlError(f"{file} needs front matter with a description, and then the note. Correct it.")
        parts = _FILE_LAYOUT.fullmatch(read_user_file(file, MAX_SKILL_BYTES))
        if not parts:
            raise malformed
        try:
            front_matter = yaml.safe_load(parts["front_matter"])
            metadata = front_matter.get("metadata") or {}
            skill = cls(
                name=file.parent.name,
                description=front_matter["description"].strip(),
                text=parts["text"].strip(),
                workflow=metadata.get("workflow", "repair"),
                evidence=str(metadata.get("evidence", "")),
            )
        except (AttributeError, KeyError, RecursionError, ValueError, yaml.YAMLError):
            raise malformed from None

        if str(metadata.get("format", _FORMAT)) != _FORMAT:
            raise PawlError(f"{file} is from a newer Pawlwork. Upgrade to read it.")
        if skill.workflow not in SKILL_WORKFLOWS:
            raise PawlError(f"In {file}, metadata.workflow must be one of {', '.join(SKILL_WORKFLOWS)}.")
        return skill

    def write(self, folder: Path) -> Path:
        metadata = {"format": _FORMAT, "workflow": self.workflow, "evidence": self.evidence}
        fields = {"name": self.name, "description": self.description, "metadata": metadata}
        front_matter = yaml.safe_dump(fields, allow_unicode=True, sort_keys=False, width=1000)
        file = folder / self.name / SKILL_FILE
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(f"---\n{front_matter}---\n\n{self.text}\n", encoding="utf-8", errors="replace")
        return file


def accepted_skill_folders(folder: Path) -> list[Path]:
    """The folder for all projects, and then that of the project which contains `folder`, if there is one."""
    common = state_folder() / "skills"
    root = find_checkout(folder.absolute())
    if not root:
        return [common]
    return [common, common / project_name(git_folder_of(root))]


def read_skills(folder: Path) -> Iterator[Skill]:
    return map(Skill.read, sorted(folder.glob(f"*/{SKILL_FILE}")))


def render_skills(workflow: str, settings: Settings, root: Path) -> str:
    """The text for the end of a system prompt. A relative path in the `skills` setting starts from `root`."""
    configured_folders = [root / expand_path(path) for path in settings.skills]
    for folder in configured_folders:
        if not folder.is_dir():
            raise PawlError(f"`skills` names {folder}, which is no folder. Correct the path.")

    skills = []
    for folder in dict.fromkeys([*accepted_skill_folders(root), *configured_folders]):
        skills += [skill for skill in read_skills(folder) if skill.workflow == workflow]
    if len(skills) > MAX_SKILLS:
        raise PawlError(f"There are over {MAX_SKILLS} skills for {workflow}. Remove some with `pawl learn --reject`.")
    if not skills:
        return ""
    return render(__package__, "skills", skills=skills)


def with_skills(workflow: str, settings: Settings, root: Path) -> Settings:
    """The skills go into the run's own settings, so that a resumed run has the same ones."""
    prompt = f"{settings.editor_prompt}\n\n{render_skills(workflow, settings, root)}".strip()
    return settings.model_copy(update={"editor_prompt": prompt})
