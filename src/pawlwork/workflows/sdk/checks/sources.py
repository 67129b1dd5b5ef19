"""Finds operations in an SDK's source code, and checks the source and the driver against patterns."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from typing import NamedTuple

from pawlwork.text import one_line
from pawlwork.workflows.sdk.openapi.description import Operation, normalize_name
from pawlwork.workflows.sdk.problems.report import SdkProblem
from pawlwork.workflows.sdk.problems.rules import SdkRule
from pawlwork.workflows.sdk.project.languages import Sdk
from pawlwork.workflows.sdk.project.sdk_project import SdkProject
from pawlwork.workspace.git.tree_files import TreeFiles

_FUNCTION_NAME = re.compile(r"(?<![.\w>])(\w+)\s*(?:<[^<>\n]*>)?\(")
COMMENT_LINE = re.compile(r"\s*(//|#\s|\*|/\*|--)")
_PLACEHOLDER = re.compile(r"\{[^{}]*\}")
_SAMPLE_VALUE = re.compile(r"[a-z0-9]+-\d{3}\b")  # The strings that openapi/samples.py makes.
_HTTP_METHOD_LITERAL = re.compile(r"""["'](get|put|post|patch|delete)["']""", re.I)
_HEADER_SUFFIXES = (".h", ".hpp", ".d.ts")
_MAX_CHARACTERS_TO_METHOD = 300


class SourceLine(NamedTuple):
    path: str
    line: int


def path_literal(operation: Operation) -> re.Pattern[str]:
    """Matches the whole path as a string in source code, with any language's placeholders."""
    parts = map(re.escape, _PLACEHOLDER.split(operation.path))
    return re.compile(r"""["'`}]""" + r"(?:[$#]?\{[^{}/]*\}|%[sdv])".join(parts) + r"""["'`?]""")


class SdkSources:
    def __init__(self, project: SdkProject, sdk: Sdk, files: TreeFiles) -> None:
        self._project = project
        self._sdk = sdk
        self._files = files
        self.texts = {path: files.text(path) or "" for path in sdk.source_files(files.entries)}

    @cached_property
    def _definitions(self) -> dict[str, SourceLine]:
        """Functions by normalized name. A declaration in a header counts only if there is no other."""
        definitions: dict[str, SourceLine] = {}
        for path in sorted(self.texts, key=lambda path: path.endswith(_HEADER_SUFFIXES)):
            for number, line in enumerate(self.texts[path].split("\n"), 1):
                if COMMENT_LINE.match(line):
                    continue
                for name in _FUNCTION_NAME.findall(line):
                    definitions.setdefault(normalize_name(name), SourceLine(path, number))
        return definitions

    def defines(self, operation: Operation) -> bool:
        return normalize_name(operation.name) in self._definitions

    def location_of(self, operation: Operation) -> SourceLine:
        """Returns the operation's method, else the place of its path, else the place where the driver calls it."""
        return (
            self._definitions.get(normalize_name(operation.name))
            or self._find_route(operation)
            or self._find_part_of_path(operation)
            or self._find_in_driver(operation)
        )

    def _find_route(self, operation: Operation) -> SourceLine | None:
        """Finds a literal of the whole path. Operations share paths, so one with the HTTP method nearby is best."""
        literal = path_literal(operation)
        with_method = []
        without_method = []
        for path, text in self.texts.items():
            for match in literal.finditer(text):
                location = SourceLine(path, _line_at(text, match.start()))
                if _has_method_nearby(text, match, operation.method):
                    with_method.append(location)
                else:
                    without_method.append(location)
        return min(with_method or without_method, default=None)

    def _find_part_of_path(self, operation: Operation) -> SourceLine | None:
        parts = _distinctive_parts(operation.path)
        if not parts:
            return None
        return _find_text(self.texts, max(parts, key=len))

    def _find_in_driver(self, operation: Operation) -> SourceLine:
        path = self._sdk.driver_file
        return _find_text({path: self._files.text(path) or ""}, operation.name) or SourceLine(path, 1)

    def problems(self, operations: Sequence[Operation]) -> Iterator[SdkProblem]:
        yield from self._check_team_patterns()
        yield from self._check_driver_builds_no_request(operations)
        yield from self._check_no_case_values(operations)

    def _check_team_patterns(self) -> Iterator[SdkProblem]:
        for pattern in self._project.settings.sdk_patterns:
            if pattern.languages and self._sdk.name not in pattern.languages:
                continue
            paths = list(self.texts)
            if pattern.files:
                paths = self._sdk.select_files(self._files.entries, pattern.files)
            yield from self._report_matches(paths, pattern.pattern, pattern.name, pattern.message)

    def _check_driver_builds_no_request(self, operations: Sequence[Operation]) -> Iterator[SdkProblem]:
        """The driver must not contain an HTTP library, a path of the API or the text of a business rule."""
        parts = []
        for operation in operations:
            parts += _distinctive_parts(operation.path)
        for rule in self._project.conformance.rules:
            parts += _distinctive_parts(rule.sends or "")
        patterns = [rf"""(?:["'`}}]|%[sv]){re.escape(part)}(?![\w.])""" for part in dict.fromkeys(parts)]
        http_library = (self._sdk.profile.http or "").removeprefix("(?m)")
        if http_library:
            patterns.insert(0, http_library)
        if patterns:
            paths = self._sdk.driver_files(self._files.entries)
            message = "the driver may only call the SDK's public methods, and here it builds a request itself"
            yield from self._report_matches(paths, "(?m)" + "|".join(patterns), SdkRule.DRIVER_BUILDS_REQUEST, message)

    def _check_no_case_values(self, operations: Sequence[Operation]) -> Iterator[SdkProblem]:
        values = set()
        for operation in operations:
            for case in self._project.cases(operation):
                values.update(_SAMPLE_VALUE.findall(case.model_dump_json(include={"inputs", "reply"})))
        # A value that people wrote, such as sha-256, may well belong in the code.
        written_by_people = self._project.description.text + self._project.conformance.to_json()
        values -= set(_SAMPLE_VALUE.findall(written_by_people))
        if values:
            paths = [*self.texts, *self._sdk.driver_files(self._files.entries)]
            message = "this is a value of a conformance case, which the code must not know"
            yield from self._report_matches(paths, rf"\b({'|'.join(values)})\b", SdkRule.KNOWS_THE_CASES, message)

    def _report_matches(self, paths: Iterable[str], pattern: str, rule: str, message: str) -> Iterator[SdkProblem]:
        for path in paths:
            text = self._files.text(path) or ""
            for match in re.finditer(pattern, text):
                last_offset = max(match.start(), match.end() - 1)
                yield SdkProblem(
                    language=self._sdk.name,
                    kind="static",
                    rule=rule,
                    path=path,
                    line=_line_at(text, last_offset),
                    message=f"{message}: {one_line(match[0], 60)}",
                )


def _has_method_nearby(text: str, path_literal: re.Match[str], method: str) -> bool:
    """Whether `method` is on the literal's line, or soon after it with no other HTTP method in between."""
    line_start = text.rfind("\n", 0, path_literal.start()) + 1
    pattern = re.compile(rf"""["'.:]{method}\b|Method{method}\b""", re.I)
    mention = pattern.search(text, line_start, path_literal.end() + _MAX_CHARACTERS_TO_METHOD)
    if not mention:
        return False
    return not _HTTP_METHOD_LITERAL.search(text, path_literal.end(), mention.start())


def _find_text(texts: Mapping[str, str], wanted: str) -> SourceLine | None:
    for path, text in texts.items():
        if wanted in text:
            return SourceLine(path, _line_at(text, text.index(wanted)))
    return None


def _line_at(text: str, offset: int) -> int:
    return text.count("\n", 0, offset) + 1


def _distinctive_parts(template: str) -> list[str]:
    """Returns the parts between a template's placeholders that are long enough to identify it."""
    return [part for part in _PLACEHOLDER.split(template) if len(part) > 4 and re.search("[/:]", part)]
