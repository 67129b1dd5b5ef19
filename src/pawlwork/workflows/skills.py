"""Skills: short notes on strategy, each in a SKILL.md of its own folder, that the editor or the support agent gets."""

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
MAX_SKILLS, MAX_SKILL_BYTES = 50, 20_000
_FORMAT = "1"
_PARTS = re.compile(r"\s*---[ \t]*\n(.*?)\n---[ \t]*\n(.*\S.*)", re.S)


@dataclass(frozen=True)
class Skill:
    name: str
    description: str
    text: str
    workflow: str = "repair"
    evidence: str = ""  # What it was measured to gain.

    @classmethod
    def read(cls, file: Path) -> "Skill":
        try:
            parts = _PARTS.fullmatch(read_user_file(file, MAX_SKILL_BYTES))
            assert parts
            about = (head := yaml.safe_load(parts[1])).get("metadata") or {}
            workflow, evidence = about.get("workflow", "repair"), str(about.get("evidence", ""))
            skill = cls(file.parent.name, head["description"].strip(), parts[2].strip(), workflow, evidence)
        except (AssertionError, AttributeError, KeyError, RecursionError, ValueError, yaml.YAMLError):
            raise PawlError(f"{file} needs front matter with a description, and then the note. Correct it.") from None
        if str(about.get("format", _FORMAT)) != _FORMAT:
            raise PawlError(f"{file} is from a newer Pawlwork. Upgrade to read it.")
        if workflow not in SKILL_WORKFLOWS:
            raise PawlError(f"In {file}, metadata.workflow must be one of {', '.join(SKILL_WORKFLOWS)}.")
        return skill

    def write(self, folder: Path) -> Path:
        about = {"format": _FORMAT, "workflow": self.workflow, "evidence": self.evidence}
        head = {"name": self.name, "description": self.description, "metadata": about}
        (file := folder / self.name / SKILL_FILE).parent.mkdir(parents=True, exist_ok=True)
        front = yaml.safe_dump(head, allow_unicode=True, sort_keys=False, width=1000)
        file.write_text(f"---\n{front}---\n\n{self.text}\n", encoding="utf-8", errors="replace")
        return file


def accepted_skill_folders(folder: Path) -> list[Path]:
    """The one for all projects, and then that of the project around `folder`, if there is one."""
    common = state_folder() / "skills"
    root = find_checkout(folder.absolute())
    return [common, common / project_name(git_folder_of(root))] if root else [common]


def read_skills(shelf: Path) -> Iterator[Skill]:
    return map(Skill.read, sorted(shelf.glob(f"*/{SKILL_FILE}")))


def render_skills(workflow: str, settings: Settings, root: Path) -> str:
    """For the end of a system prompt. A relative path in `skills` counts from `root`."""
    shelves = [root / expand_path(each) for each in settings.skills]
    for missing in (each for each in shelves if not each.is_dir()):
        raise PawlError(f"`skills` names {missing}, which is no folder. Correct the path.")
    skills = []
    for shelf in dict.fromkeys([*accepted_skill_folders(root), *shelves]):
        skills += [skill for skill in read_skills(shelf) if skill.workflow == workflow]
    if len(skills) > MAX_SKILLS:
        raise PawlError(f"There are over {MAX_SKILLS} skills for {workflow}. Remove some with `pawl learn --reject`.")
    return render(__package__, "skills", skills=skills) if skills else ""


def with_skills(workflow: str, settings: Settings, root: Path) -> Settings:
    """They go into the run's own settings, so a resume has the same ones."""
    prompt = f"{settings.editor_prompt}\n\n{render_skills(workflow, settings, root)}".strip()
    return settings.model_copy(update={"editor_prompt": prompt})
