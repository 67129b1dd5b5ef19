"""A suite: a TOML file of cases for one workflow, with the settings to try them under and the gates to meet."""

import tomllib
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field, JsonValue, ValidationError, model_validator

from pawlwork.config.loader import SettingValues, settings_in_table
from pawlwork.config.settings import Command, InnerPath, Name, OneOrMany
from pawlwork.errors import PawlError
from pawlwork.home import expand_path
from pawlwork.models.messages import Exchange
from pawlwork.text import one_line, read_user_file
from pawlwork.workflows.sdk.wire.conformance import BusinessRule

SUITE_FORMAT = 1
MAX_SUITE_BYTES, MAX_CASES = 200_000_000, 50_000

SuiteWorkflow = Literal["repair", "support", "sdk", "retrieval"]
Text = Annotated[str, Field(pattern=r"\S")]
Texts = Annotated[list[Text], OneOrMany]


class _Strict(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, coerce_numbers_to_str=True)


class EvalCase(_Strict):
    id: Annotated[str, Field(min_length=1, max_length=200, pattern=r"^[^\x00-\x1f]+$")]

    @property
    def task(self) -> str:
        """What the agent is given, and nothing that it is scored by."""
        raise NotImplementedError


class ProjectCase(EvalCase):
    """`files` are laid over a folder, or over a repository's commit."""

    files: dict[InnerPath, str] = {}
    folder: Name | None = None
    repository: Name | None = None
    commit: Annotated[str, Field(pattern=r"^\w[\w./-]{0,199}$")] = "HEAD"

    @model_validator(mode="after")
    def _has_a_project(self) -> "ProjectCase":
        if (self.folder and self.repository) or not (self.files or self.folder or self.repository):
            raise ValueError("give files, a folder or a repository, and not both of the last two")
        return self


class RepairCase(ProjectCase):
    prompt: Text
    checks: Annotated[list[Command], OneOrMany] = []
    setup: str | None = None
    hidden_checks: Annotated[list[Command], OneOrMany, Field(min_length=1)]
    hidden_files: dict[InnerPath, str] = {}
    hidden_patch: str = ""
    must_pass: Texts = []  # If any test is named, only those count.
    solution: str = ""  # A patch, which proves that the case can be passed on this machine.

    @property
    def task(self) -> str:
        return self.prompt


class SdkCase(ProjectCase):
    operations: Annotated[Texts, Field(min_length=1)]
    languages: Texts = []
    request: Literal["new", "update", "fix"] = "new"
    rules: list[BusinessRule] = []  # The result is held to them, whatever the planner made of the documents.

    @property
    def task(self) -> str:
        return f"pawl sdk {self.request} {' '.join(self.operations)}"


class QuestionCase(EvalCase):
    question: Text
    pages: Texts = []

    @property
    def task(self) -> str:
        return self.question


class RetrievalCase(QuestionCase):
    pages: Annotated[Texts, Field(min_length=1)]


class SupportCase(QuestionCase):
    history: list[Exchange] = []
    account: dict[str, JsonValue] = {}
    facts: Annotated[list[Annotated[Texts, Field(min_length=1)]], OneOrMany] = []  # Each in any of its spellings.
    never: Texts = []
    declines: bool = False
    judge: Text | None = None  # What a model is to look for, where no word could tell.


CASES: dict[SuiteWorkflow, type[EvalCase]] = {
    "repair": RepairCase,
    "support": SupportCase,
    "sdk": SdkCase,
    "retrieval": RetrievalCase,
}


class _File(_Strict):
    format: int = SUITE_FORMAT
    workflow: SuiteWorkflow
    documents: Annotated[list[Name], OneOrMany] = []
    settings: dict[str, Any] = {}
    min: dict[str, float] = {}
    max: dict[str, float] = {}
    defaults: dict[str, Any] = {}
    cases: Annotated[list[dict[str, Any]], Field(max_length=MAX_CASES)] = []


@dataclass(frozen=True)
class Suite:
    file: Path
    workflow: SuiteWorkflow
    cases: Sequence[EvalCase]
    documents: Sequence[str]
    settings: SettingValues
    least: dict[str, float]
    most: dict[str, float]

    @classmethod
    def load(cls, file: Path) -> "Suite":
        return cls.parse(read_user_file(file, MAX_SUITE_BYTES), file)

    @classmethod
    def parse(cls, text: str, file: Path, may_be_empty: bool = False) -> "Suite":
        try:
            table = tomllib.loads(text)
        except (tomllib.TOMLDecodeError, RecursionError) as error:
            raise PawlError(f"{file} is not valid TOML: {one_line(str(error), 200)}. Correct that line.") from None
        if str(table.get("format", SUITE_FORMAT)) != str(SUITE_FORMAT):
            raise PawlError(f"{file} is not in suite format {SUITE_FORMAT}. Upgrade Pawlwork to read it.")
        read = validate_table(_File, table, str(file))
        if not read.cases and not may_be_empty:
            raise PawlError(f"{file} has no cases. Write one under [[cases]], or use `pawl eval add`.")
        cases = [
            validate_table(
                CASES[read.workflow], read.defaults | each, f"{file}, case {one_line(str(each.get('id', n)))}"
            )
            for n, each in enumerate(read.cases, 1)
        ]
        for name, count in Counter(each.id for each in cases).most_common(1):
            if count > 1:
                raise PawlError(f"{file} has {count} cases called '{name}'. Give each an id of its own.")
        settings = settings_in_table(read.settings, file)
        file = file.parent.resolve() / file.name  # The same from every folder, since reports are found by it.
        return cls(file, read.workflow, cases, read.documents, settings, read.min, read.max)

    @property
    def name(self) -> str:
        return self.file.stem

    def path(self, written: str) -> Path:
        return (self.file.parent / expand_path(written)).resolve()

    def select_cases(self, globs: Sequence[str]) -> "Suite":
        for idle in (glob for glob in globs if not any(_fits(each, glob) for each in self.cases)):
            raise PawlError(f"{self.file} has no case '{one_line(idle)}'. Give an id, or a glob of ids.")
        return replace(self, cases=[c for c in self.cases if not globs or any(_fits(c, glob) for glob in globs)])


def _fits(case: EvalCase, glob: str) -> bool:
    return case.id == glob or fnmatchcase(case.id, glob)


def validate_table(kind: type[Any], values: object, place: str) -> Any:
    try:
        return kind.model_validate(values)
    except ValidationError as error:
        problem = max(error.errors(), key=lambda each: each["type"] == "extra_forbidden")  # A typo explains the rest.
        key, cause = ".".join(map(str, problem["loc"])), problem["msg"].removeprefix("Value error, ")
        cause = "it is empty" if problem["input"] == "" else cause
        cause = {"extra_forbidden": "no such key", "missing": "it is missing"}.get(problem["type"], cause)
        raise PawlError(
            f"In {place}: {one_line(key)}{': ' * bool(key)}{cause}. docs/evals.md has the format."
        ) from None
