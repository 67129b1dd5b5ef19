"""Each operation needs a page that has an example, describes every parameter and error, and invents none."""

import re
from collections.abc import Iterator, Mapping
from pathlib import PurePosixPath
from typing import NamedTuple

from pawlwork.workflows.sdk.docs.pages import CodeBlock, DocPage
from pawlwork.workflows.sdk.openapi.description import Operation, normalize_name
from pawlwork.workflows.sdk.openapi.loader import Json, as_text
from pawlwork.workflows.sdk.openapi.schemas import Schema
from pawlwork.workflows.sdk.problems.report import SdkProblem
from pawlwork.workflows.sdk.problems.rules import SdkRule
from pawlwork.workflows.sdk.project.languages import Sdk
from pawlwork.workflows.sdk.project.sdk_project import SdkProject
from pawlwork.workflows.sdk.wire.cases import rules_for
from pawlwork.workspace.git.tree_files import TreeFiles

_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[^\W_A-Z]+")
_PARAMETER_ENTRY = re.compile(r"\s*(?:\||[-*+] )\s*\**`([^`]+)`")  # A table row or list item.
_ERROR_STATUS = re.compile(r"(?<![\w.,])[45](?:\d\d|XX)(?!\w|[.,]\d)", re.I)
_STATED_DEFAULT = re.compile(
    r"(?:\bdefaults?(?: is| to)?|默认值?为?)[:\uff1a ]*(?:`([^`]+)`|(-?\d[\d,]*(?:\.\d+)?|true|false)\b)", re.I
)
# SDKs commonly group an operation's inputs in an argument with one of these names.
_WRAPPER_NAMES = ("body", "request", "options", "params", "input")


class DocExample(NamedTuple):
    path: str
    line: int  # The number of its first line of code.
    code: str
    operation: Operation | None  # The operation whose page it is on.
    is_first_on_page: bool


class _Violation(NamedTuple):
    line: int
    rule: SdkRule
    message: str


class SdkDocs:
    def __init__(self, project: SdkProject, sdk: Sdk, files: TreeFiles) -> None:
        self._project = project
        self._sdk = sdk
        self._pages: dict[str, DocPage] = {}
        self._pages_by_name: dict[str, DocPage] = {}
        readme = f"{sdk.folder}README.md"
        if readme in files.entries:
            self._pages[readme] = DocPage(readme, files.text(readme) or "")
        for path in files.entries:
            if path.startswith(sdk.docs_folder) and path.endswith(".md"):
                page = DocPage(path, files.text(path) or "")
                self._pages[path] = page
                self._pages_by_name[normalize_name(PurePosixPath(path).stem)] = page

    def examples(self) -> Iterator[DocExample]:
        operations = {self._page_of(operation): operation for operation in self._project.description.operations}
        for page in self._pages.values():
            for index, block in enumerate(self._example_blocks(page)):
                yield DocExample(page.path, block.line, block.code, operations.get(page), is_first_on_page=index == 0)

    def problems(self, operation: Operation) -> Iterator[SdkProblem]:
        page = self._page_of(operation)
        path = self.path_of(operation)
        if page:
            violations = [*self._check_parameters(operation, page), *_check_errors(operation, page)]
            if not self._example_blocks(page):
                violations.append(_Violation(1, SdkRule.DOC_EXAMPLE, f"the page has no example in {self._sdk.name}"))
        else:
            violations = [_Violation(1, SdkRule.DOC_PAGE, f"{operation.name} has no page")]
        for violation in violations:
            yield SdkProblem(
                language=self._sdk.name,
                operation=operation.name,
                kind="static",
                rule=violation.rule,
                path=path,
                line=violation.line,
                message=violation.message,
            )

    def path_of(self, operation: Operation) -> str:
        """Where its page is, under any spelling of its name, or else where the page belongs."""
        if page := self._page_of(operation):
            return page.path
        stem = "-".join(_WORD.findall(operation.name)).lower()
        return f"{self._sdk.docs_folder}{stem}.md"

    def _page_of(self, operation: Operation) -> DocPage | None:
        return self._pages_by_name.get(normalize_name(operation.name))

    def _example_blocks(self, page: DocPage) -> list[CodeBlock]:
        languages = self._sdk.profile.fences or []
        return [block for block in page.code_blocks if block.language in languages]

    def _check_parameters(self, operation: Operation, page: DocPage) -> Iterator[_Violation]:
        schemas = {parameter.name: parameter.schema for parameter in operation.parameters} | operation.fields
        defaults = self._defaults(operation, schemas)
        names = {normalize_name(name): name for name in schemas}
        described = set()
        for line in page.sections["parameters"]:
            entry = _PARAMETER_ENTRY.match(line.text)
            if not entry:
                continue
            documented_name = entry[1]
            name = _find_parameter(documented_name, names)
            if not name:
                if not self._is_sdk_argument(documented_name, operation):
                    message = f"{operation.name} has no parameter {documented_name}"
                    yield _Violation(line.number, SdkRule.DOC_INVENTED, message)
                continue
            explanation = line.text[entry.end() :]
            if re.search(r"\w.*\w", explanation):
                described.add(name)
            stated = _stated_default(line.text)
            if stated and name in defaults and not _spells_value(stated, defaults[name]):
                message = f"the default of {name} is {as_text(defaults[name])}, and not {stated}"
                yield _Violation(line.number, SdkRule.DOC_DEFAULT, message)
        for name in schemas:
            if name not in described:
                message = f"{name} is not described under a heading Parameters"
                yield _Violation(page.heading_lines.get("parameters", 1), SdkRule.DOC_PARAMETER, message)

    def _defaults(self, operation: Operation, schemas: Mapping[str, Schema]) -> dict[str, Json]:
        defaults = {name: schema["default"] for name, schema in schemas.items() if "default" in schema}
        for rule in rules_for(operation, self._project.conformance):
            if rule.default is not None:
                defaults[rule.parameter] = rule.default
        return defaults

    def _is_sdk_argument(self, documented_name: str, operation: Operation) -> bool:
        """Whether the SDK may have an argument of this name although the API does not."""
        if operation.body and not operation.fields:
            return True  # The body is something like a list, for which the SDK must choose a name.
        allowed = {normalize_name(name) for name in (*_WRAPPER_NAMES, *(self._sdk.profile.own_parameters or []))}
        return normalize_name(documented_name.rpartition(".")[2]) in allowed


def _find_parameter(documented_name: str, names: Mapping[str, str]) -> str | None:
    """A page may write `options.limit` for the parameter `limit`."""
    for part in (documented_name, *documented_name.split(".")):
        if normalize_name(part) in names:
            return names[normalize_name(part)]
    return None


def _stated_default(text: str) -> str | None:
    match = _STATED_DEFAULT.search(text)
    if not match:
        return None
    return match[1] or match[2]


def _spells_value(stated: str, value: Json) -> bool:
    """Each language has its own spelling of a value, such as `False`, `"cosine"` or `Metric::Cosine`."""
    if not isinstance(value, str):
        return _normalize_number(stated.lower()) == _normalize_number(as_text(value))
    words = _WORD.findall(stated)  # Whole words are compared, since `inactive` is not `active`.
    endings = ("".join(words[start:]) for start in range(len(words) + 1))
    return normalize_name(value) in map(normalize_name, endings)


def _normalize_number(text: str) -> str:
    return text.replace(",", "").removesuffix(".0")


def _check_errors(operation: Operation, page: DocPage) -> Iterator[_Violation]:
    documented = {}  # The first status on each line, by line number.
    for line in page.sections["errors"]:
        match = _ERROR_STATUS.search(line.text)
        if match:
            documented[line.number] = match[0].upper()
    for declared in operation.error_statuses:
        if not any(_is_covered_by(status, declared) for status in documented.values()):
            message = f"the error {declared} is not described under a heading Errors"
            yield _Violation(page.heading_lines.get("errors", 1), SdkRule.DOC_ERROR, message)
    if "DEFAULT" in operation.replies:  # Any status is possible.
        return
    for number, status in documented.items():
        if not any(_is_covered_by(status, declared) for declared in operation.error_statuses):
            yield _Violation(number, SdkRule.DOC_INVENTED, f"{operation.name} has no error {status}")


def _is_covered_by(status: str, declared: str) -> bool:
    return status == declared or (status[0] == declared[0] and declared.endswith("XX"))
