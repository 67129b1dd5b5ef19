"""Finds what an SDK still has of a removed operation, and deprecated operations that it does not mark."""

import re
from collections.abc import Iterator, Sequence

from pawlwork.workflows.sdk.checks.sources import COMMENT_LINE, SdkSources, SourceLine, path_literal
from pawlwork.workflows.sdk.docs.rules import SdkDocs
from pawlwork.workflows.sdk.methods import Method, find_method
from pawlwork.workflows.sdk.openapi.description import PATH_PARAMETER, Operation
from pawlwork.workflows.sdk.problems.report import SdkCheckKind, SdkProblem, SdkReport
from pawlwork.workflows.sdk.problems.rules import SdkRule
from pawlwork.workflows.sdk.project.languages import Sdk
from pawlwork.workflows.sdk.project.sdk_project import SdkProject
from pawlwork.workspace.git.tree_files import TreeFiles

REMOVED = "removed"
DEPRECATED = "deprecated"

# The marks that a compiler, an editor or the runtime acts on. The word in a plain comment is none.
_MARK_ABOVE = re.compile(
    r"(?m)^\s*(@(\w+\.)*[Dd]eprecated\b|(/\*\*|\*|# ).*@deprecated\b|// Deprecated: "
    r"|#\[deprecated|\[\[deprecated|\[Obsolete)"
)
_MARK_IN_HEADER = re.compile(r"\[\[deprecated|@Deprecated\b")
_WARNING_INSIDE = re.compile(r"(?m)^[^#\n]*\bwarn\((?:[^()]|\([^()]*\))*\b(Deprecation|Future)Warning\b")
_HEADER_SUFFIXES = (".h", ".hpp")
_SENT_ELSEWHERE = (SdkRule.WIRE_REQUEST, SdkRule.WIRE_METHOD, SdkRule.WIRE_PATH, SdkRule.WIRE_CRASH)


class Lifecycle:
    """The checks for one SDK on one tree. A problem's `subject` is the method that the built-in driver called."""

    def __init__(self, project: SdkProject, sdk: Sdk, files: TreeFiles) -> None:
        self._project = project
        self._sdk = sdk
        self._files = files
        self._sources = SdkSources(project, sdk, files)

    def remains_of(
        self, operation: Operation, report: SdkReport, not_yet_removed: Sequence[Operation]
    ) -> Iterator[SdkProblem]:
        """`report` is the result of the operation's old cases on the wire.

        The source is searched too, since a driver that no longer calls a method proves nothing.
        """
        gone = f"{operation.name} ({operation.route}) is removed from the API"
        method = find_method(operation, report.methods.get(operation.name, ""), self._sources)
        location = method.location if method else self._sources.location_of(operation)
        if _reaches_the_route(operation, report):
            problem = self._problem(operation, REMOVED, "wire", location, f"{gone}, and the SDK still sends it")
            yield problem.model_copy(update={"subject": report.methods.get(operation.name, "")})
        elif self._sources.defines(operation):
            yield self._problem(operation, REMOVED, "static", location, f"{gone}, and the SDK still has its method")
        for location in self._places_of_path(operation, [*self._project.description.operations, *not_yet_removed]):
            yield self._problem(operation, REMOVED, "static", location, f"{gone}, and its path is still here")
        page = SdkDocs(self._project, self._sdk, self._files).path_of(operation)
        if self._sdk.has_docs_pages and page in self._files.entries:
            yield self._problem(operation, REMOVED, "static", SourceLine(page, 1), f"{gone}, and still has this page")

    def _places_of_path(self, operation: Operation, remaining: Sequence[Operation]) -> Iterator[SourceLine]:
        """Finds nothing if an operation that remains may need the same text."""
        shape = PATH_PARAMETER.sub("{}", operation.path)
        if any(shape in PATH_PARAMETER.sub("{}", other.path) for other in remaining):
            return
        literal = path_literal(operation)
        for path, text in self._sources.texts.items():
            for number, line in enumerate(text.split("\n"), 1):
                if literal.search(line) and not COMMENT_LINE.match(line):
                    yield SourceLine(path, number)

    def has_method(self, operation: Operation, called_as: str) -> bool:
        return find_method(operation, called_as, self._sources) is not None

    def missing_mark(self, operation: Operation, called_as: str) -> Iterator[SdkProblem]:
        """The mark must be on the operation's own method, so one elsewhere in the file does not count."""
        method = find_method(operation, called_as, self._sources)
        if method and any(map(is_marked_deprecated, [method, *self._declarations_of(method)])):
            return
        location = method.location if method else self._sources.location_of(operation)
        fault = f"{method.name} is not marked so" if method else "its method is no longer found"
        message = f"{operation.name} is deprecated, and {fault}"
        problem = self._problem(operation, DEPRECATED, "static", location, message)
        yield problem.model_copy(update={"subject": called_as})

    def _declarations_of(self, method: Method) -> Iterator[Method]:
        """In C++, the mark belongs in the header file."""
        for path, text in self._sources.texts.items():
            if path.endswith(_HEADER_SUFFIXES):
                lines = text.split("\n")
                for index, line in enumerate(lines):
                    if f" {method.name}(" in line:
                        above = lines[index - 1] if lines[index - 1].rstrip().endswith("]]") else ""
                        yield Method(method.name, SourceLine(path, index + 1), above, line)

    def _problem(
        self, operation: Operation, rule: str, kind: SdkCheckKind, location: SourceLine, message: str
    ) -> SdkProblem:
        return SdkProblem(
            language=self._sdk.name,
            operation=operation.name,
            kind=kind,
            rule=rule,
            path=location.path,
            line=location.line,
            message=message,
        )


def is_called(operation: Operation, report: SdkReport) -> bool:
    """Whether the driver has found a method for it."""
    return report.standing(operation.name) in ("consistent", "wrong") or operation.name in report.methods


def _reaches_the_route(operation: Operation, report: SdkReport) -> bool:
    """A method that remains, but sends another operation's request now, does not count."""
    if not is_called(operation, report):
        return False
    strays = {problem.case for problem in report.problems_of([operation.name]) if problem.rule in _SENT_ELSEWHERE}
    return "required" not in strays


def is_marked_deprecated(method: Method) -> bool:
    header = method.text.partition("\n")[0]
    return bool(
        _MARK_ABOVE.search(method.preamble) or _MARK_IN_HEADER.search(header) or _WARNING_INSIDE.search(method.text)
    )
