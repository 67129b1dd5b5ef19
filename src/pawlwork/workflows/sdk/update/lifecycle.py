"""Finds what an SDK still has of a removed operation, and deprecated operations that it does not mark."""

import re
from collections.abc import Iterator

from pawlwork.workflows.sdk.checks.sources import SdkSources, SourceLine
from pawlwork.workflows.sdk.docs.rules import page_path_for
from pawlwork.workflows.sdk.methods import Method, method_at
from pawlwork.workflows.sdk.openapi.description import PATH_PARAMETER, Operation
from pawlwork.workflows.sdk.problems.report import SdkCheckKind, SdkProblem, SdkReport
from pawlwork.workflows.sdk.problems.rules import SdkRule
from pawlwork.workflows.sdk.project.languages import Sdk
from pawlwork.workflows.sdk.project.sdk_project import SdkProject
from pawlwork.workspace.git.repository import TreeFiles

REMOVED = "removed"
DEPRECATED = "deprecated"

# The marks that a compiler, an editor or the runtime acts on. The word in a plain comment is none.
_MARK_ABOVE = re.compile(
    r"(?m)^\s*(@(\w+\.)*[Dd]eprecated\b|(/\*\*|\*|# ).*@deprecated\b|// Deprecated: "
    r"|#\[deprecated|\[\[deprecated|\[Obsolete)"
)
_MARK_IN_HEADER = re.compile(r"\[\[deprecated|@Deprecated\b")
_WARNING_INSIDE = re.compile(r"(?m)^[^#\n]*\bwarn\((?:[^()]|\([^()]*\))*\b(Deprecation|Future)Warning\b")
_COMMENT = re.compile(r"\s*(//|#\s|\*|/\*|--)")
_HEADER_SUFFIXES = (".h", ".hpp")
_SENT_ELSEWHERE = (SdkRule.WIRE_REQUEST, SdkRule.WIRE_METHOD, SdkRule.WIRE_PATH, SdkRule.WIRE_CRASH)


class Lifecycle:
    """The checks for one SDK on one tree."""

    def __init__(self, project: SdkProject, sdk: Sdk, files: TreeFiles) -> None:
        self._project = project
        self._sdk = sdk
        self._files = files
        self._sources = SdkSources(project, sdk, files)
        self._source_paths = sdk.source_files(files.entries)

    def remains_of(self, operation: Operation, report: SdkReport) -> Iterator[SdkProblem]:
        """`report` is the result of the operation's old cases on the wire.

        The source is searched too, since a driver that no longer calls a method proves nothing.
        """
        gone = f"{operation.name} ({operation.route}) is removed from the API"
        if _reaches_the_route(operation, report):
            location = self._sources.location_of(operation)
            yield self._problem(operation, REMOVED, "wire", location, f"{gone}, and the SDK still sends it")
        elif self._sources.defines(operation):
            location = self._sources.location_of(operation)
            yield self._problem(operation, REMOVED, "static", location, f"{gone}, and the SDK still has its method")
        for location in self._places_of_path(operation):
            yield self._problem(operation, REMOVED, "static", location, f"{gone}, and its path is still here")
        page = page_path_for(self._sdk, operation)
        if self._sdk.has_docs_pages and page in self._files.entries:
            yield self._problem(operation, REMOVED, "static", SourceLine(page, 1), f"{gone}, and still has this page")

    def _places_of_path(self, operation: Operation) -> Iterator[SourceLine]:
        """Finds nothing if an operation that remains may need the same text."""
        shape = PATH_PARAMETER.sub("{}", operation.path)
        if any(shape in PATH_PARAMETER.sub("{}", other.path) for other in self._project.description.operations):
            return
        placeholder = r"(?:[$#]?\{[^{}/]*\}|%[sdv])"
        literal = re.compile(r"""["'`}]/?""" + placeholder.join(map(re.escape, shape[1:].split("{}"))) + r"""["'`?]""")
        for path in self._source_paths:
            for number, line in enumerate((self._files.text(path) or "").split("\n"), 1):
                match = literal.search(line)
                if match and "/" in match[0] and not _COMMENT.match(line):
                    yield SourceLine(path, number)

    def method_of(self, operation: Operation) -> Method | None:
        location = self._sources.location_of(operation)
        if location.path not in self._source_paths:
            return None
        return method_at(self._files.text(location.path) or "", location.line)

    def missing_mark(self, operation: Operation) -> Iterator[SdkProblem]:
        """The mark must be on the operation's own method, so one elsewhere in the file does not count."""
        location = self._sources.location_of(operation)
        method = self.method_of(operation)
        if method and any(map(is_marked_deprecated, [method, *self._declarations_of(method)])):
            return
        message = f"{operation.name} is deprecated, and no method that could carry the mark was found"
        if method:
            location = SourceLine(location.path, method.line)
            message = f"{operation.name} is deprecated, and {method.name} is not marked so"
        yield self._problem(operation, DEPRECATED, "static", location, message)

    def _declarations_of(self, method: Method) -> Iterator[Method]:
        """In C++, the mark belongs in the header file."""
        for path in self._source_paths:
            if path.endswith(_HEADER_SUFFIXES):
                lines = (self._files.text(path) or "").split("\n")
                for index, line in enumerate(lines):
                    if f" {method.name}(" in line:
                        above = lines[index - 1] if "]] " not in lines[index - 1] else ""
                        yield Method(method.name, index + 1, above, line)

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
