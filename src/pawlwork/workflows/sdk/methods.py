"""Finds the method that serves an operation. Where that is in doubt it finds none, since marks and tests hang on it."""

import re
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from pawlwork.workflows.sdk.checks.call_graph import CallGraph, Function
from pawlwork.workflows.sdk.checks.sources import SdkSources, SourceLine, path_literal
from pawlwork.workflows.sdk.openapi.description import Operation, normalize_name

_STANDS_ABOVE = re.compile(r"\s*(@|#|//|/\*|\*|\[|--|\)\]?\s*$)")


class Method(NamedTuple):
    name: str
    location: SourceLine
    preamble: str  # The comments, decorators and attributes above it.
    text: str  # From its header to its end, without comments.


def find_method(operation: Operation, called_as: str, sources: SdkSources) -> Method | None:
    """`called_as` is what the built-in driver called, such as `contacts.topics.list`, if it is in use."""
    if called_as:
        *owners, name = called_as.split(".")
        return _best_owned(list(methods_named(name, sources.texts)), owners)
    location = sources.location_of(operation)
    text = sources.texts.get(location.path, "")
    function = CallGraph({location.path: text}, ()).function_at(location)
    if function and (normalize_name(function.name) == normalize_name(operation.name) or _sends(function, operation)):
        return _as_method(function, text)
    return None


def methods_named(name: str, texts: Mapping[str, str]) -> Iterator[Method]:
    for path, text in texts.items():
        if name not in text:
            continue
        graph = CallGraph({path: text}, ())
        for number, line in enumerate(text.split("\n"), 1):
            function = graph.function_at(SourceLine(path, number)) if name in line else None
            if function and (function.name, function.location.line) == (name, number):
                yield _as_method(function, text)


def singular(name: str) -> str:
    """Gives the same result for `api_keys`, `ApiKey` and `api-keys`, and for `ContactsTopics` and `contact_topics`."""
    return normalize_name(name).replace("ies", "y").replace("s", "")


def _best_owned(methods: list[Method], owners: list[str]) -> Method | None:
    """Each resource has a `get`. Its own is in the file that is named after it, and after little else."""

    def place(method: Method) -> str:
        return singular(method.location.path.rpartition(".")[0])

    def distance(method: Method) -> tuple[int, int]:
        return sum(singular(owner) not in place(method) for owner in owners), len(place(method))

    if len(methods) > 1 and owners:
        methods = [method for method in methods if singular(owners[-1]) in place(method)]
    ranked = sorted(methods, key=distance)
    if len(ranked) > 1 and distance(ranked[0]) == distance(ranked[1]):
        return None
    return ranked[0] if ranked else None


def _sends(function: Function, operation: Operation) -> bool:
    """Whether it spells the operation's HTTP method and the whole of its path."""
    text = "\n".join(function.lines)
    has_method = re.search(rf"""(?i)(["'.:]|Method){operation.method}\b""", text)
    return bool(has_method and path_literal(operation).search(text))


def _as_method(function: Function, source: str) -> Method:
    lines = source.split("\n")
    header = function.location.line - 1
    start = header
    while start and _is_in_preamble(lines[start - 1], lines[header]):
        start -= 1
    return Method(function.name, function.location, "\n".join(lines[start:header]), "\n".join(function.lines))


def _is_in_preamble(line: str, header: str) -> bool:
    """A decorator's arguments may have lines of their own."""
    is_deeper = len(line) - len(line.lstrip()) > len(header) - len(header.lstrip())
    return bool(_STANDS_ABOVE.match(line)) or (is_deeper and line.rstrip().endswith((",", '"', "'")))
