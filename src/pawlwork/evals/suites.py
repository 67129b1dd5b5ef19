"""A suite is a TOML file of cases for one workflow, with the settings to run them under and the gates to meet."""

import tomllib
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Annotated, Any, Literal, TypeVar

from pydantic import BaseModel, ConfigDict, Field, JsonValue, ValidationError, model_validator

from pawlwork.config.fields import Command, InnerPath, Name, OneOrMany
from pawlwork.config.loader import SettingValues, settings_in_table
from pawlwork.errors import PawlError
from pawlwork.home import expand_path
from pawlwork.models.messages import Exchange
from pawlwork.text import one_line, read_user_file
from pawlwork.workflows.sdk.wire.conformance import BusinessRule

SUITE_FORMAT = 1
MAX_SUITE_BYTES = 200_000_000
_MAX_CASES = 50_000

M = TypeVar("M", bound=BaseModel)
SuiteWorkflow = Literal["repair", "support", "sdk", "retrieval"]
Text = Annotated[str, Field(pattern=r"\S")]
Texts = Annotated[list[Text], OneOrMany]


class _StrictModel(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, coerce_numbers_to_str=True)


class EvalCase(_StrictModel):
    id: Annotated[str, Field(min_length=1, max_length=200, pattern=r"^[^\x00-\x1f]+$")]

    @property
    def task(self) -> str:
        """What the agent is given, without anything that it is scored by."""
        raise NotImplementedError


class ProjectCase(EvalCase):
    """A case with a project. Its `files` are added on top of a folder, or of a repository's commit."""

    files: dict[InnerPath, str] = {}
    folder: Name | None = None
    repository: Name | None = None
    commit: Annotated[str, Field(pattern=r"^\w[\w./-]{0,199}$")] = "HEAD"

    @model_validator(mode="after")
    def _require_project(self) -> "ProjectCase":
        has_no_source = not (self.files or self.folder or self.repository)
        if has_no_source or (self.folder and self.repository):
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
    rules: list[BusinessRule] = []  # The result must follow these, whatever the planner read in the documents.
    client: dict[str, str] = {}  # The client's settings that those rules name.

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
    facts: Annotated[list[Annotated[Texts, Field(min_length=1)]], OneOrMany] = []  # Each lists its spellings.
    never: Texts = []
    declines: bool = False
    judge: Text | None = None  # A criterion for a model to judge, where no phrase would do.


_CASE_TYPES: dict[SuiteWorkflow, type[EvalCase]] = {
    "repair": RepairCase,
    "support": SupportCase,
    "sdk": SdkCase,
    "retrieval": RetrievalCase,
}


class _SuiteFile(_StrictModel):
    format: int = SUITE_FORMAT
    workflow: SuiteWorkflow
    documents: Annotated[list[Name], OneOrMany] = []
    settings: dict[str, Any] = {}
    min: dict[str, float] = {}
    max: dict[str, float] = {}
    defaults: dict[str, Any] = {}
    cases: Annotated[list[dict[str, Any]], Field(max_length=_MAX_CASES)] = []


@dataclass(frozen=True)
class Suite:
    file: Path
    workflow: SuiteWorkflow
    cases: Sequence[EvalCase]
    documents: Sequence[str]
    settings: SettingValues
    minimums: dict[str, float]
    maximums: dict[str, float]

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
        contents = validate_table(_SuiteFile, table, str(file))
        if not contents.cases and not may_be_empty:
            raise PawlError(f"{file} has no cases. Write one under [[cases]], or use `pawl eval add`.")
        return cls(
            file=file.parent.resolve() / file.name,  # Reports are found by this path, so it must be absolute.
            workflow=contents.workflow,
            cases=_parse_cases(contents, file),
            documents=contents.documents,
            settings=settings_in_table(contents.settings, file),
            minimums=contents.min,
            maximums=contents.max,
        )

    @property
    def name(self) -> str:
        return self.file.stem

    def resolve_path(self, path: str) -> Path:
        """A path in a suite is relative to the suite's file."""
        return (self.file.parent / expand_path(path)).resolve()

    def select_cases(self, globs: Sequence[str]) -> "Suite":
        """Keeps all cases if no glob is given."""
        if not globs:
            return self
        selected_ids = set()
        for glob in globs:
            matches = [case.id for case in self.cases if case.id == glob or fnmatchcase(case.id, glob)]
            if not matches:
                raise PawlError(f"{self.file} has no case '{one_line(glob)}'. Give an id, or a glob of ids.")
            selected_ids.update(matches)
        return replace(self, cases=[case for case in self.cases if case.id in selected_ids])


def _parse_cases(contents: _SuiteFile, file: Path) -> list[EvalCase]:
    cases = []
    for number, table in enumerate(contents.cases, 1):
        position = f"{file}, case {one_line(str(table.get('id', number)))}"
        cases.append(validate_table(_CASE_TYPES[contents.workflow], contents.defaults | table, position))
    for case_id, count in Counter(case.id for case in cases).most_common(1):
        if count > 1:
            raise PawlError(f"{file} has {count} cases called '{case_id}'. Give each an id of its own.")
    return cases


def validate_table(model: type[M], values: object, position: str) -> M:
    """Validates `values`, and reports the most telling error in one line that starts with `position`."""
    try:
        return model.model_validate(values)
    except ValidationError as error:
        # An unknown key is reported first, because a typo explains the other errors.
        problem = max(error.errors(), key=lambda problem: problem["type"] == "extra_forbidden")
    if problem["type"] == "extra_forbidden":
        reason = "no such key"
    elif problem["type"] == "missing":
        reason = "it is missing"
    elif problem["input"] == "":
        reason = "it is empty"
    else:
        reason = problem["msg"].removeprefix("Value error, ")
    key = ".".join(map(str, problem["loc"]))
    if key:
        reason = f"{one_line(key)}: {reason}"
    raise PawlError(f"In {position}: {reason}. docs/evals.md has the format.")
