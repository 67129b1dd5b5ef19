"""Which functions a method reaches, going by names in the source. It is a guess."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping
from typing import NamedTuple

from pawlwork.workflows.sdk.checks.sources import SourceLine

_DEFINITION = re.compile(
    r"\s*(?:"
    r"(?:[\w()]+ +)*(?:def|fn|function|func(?: \([^)]*\))?) +(\w+)"  # With a keyword.
    r"|(?:export +)?const +(\w+) *= *(?:async *)?(?:<.*>)?\(.*(?:=>.*|[(,{])$"  # An arrow function.
    r"|(?!.*\b(?:if|for|while|switch|catch|return|await|new|throw|raise)\b)"
    r"(?:(?:[\w:<>,&*\[\]]+ +)+(?:\w+::)?(\w+)(?:<.*>)?\((?:.*[{,]|)|(\w+)(?:<.*>)?\(.*\).*\{)$"  # As in Java and C.
    r")"
)
_CALL = re.compile(r"(\w+)(?:<[^()\n]*>|\[[^()\n]*\])?\(")
_COMMENT = re.compile(r"\s*(//|#|\*|/\*)")
_MAX_NAMESAKES = 4


class Function(NamedTuple):
    name: str
    location: SourceLine
    lines: tuple[str, ...]  # Comments are blank.


class CallGraph:
    def __init__(self, texts: Mapping[str, str], methods: Collection[SourceLine]) -> None:
        """`methods` are the operations' own. Their files hold many functions of one name, such as `get`."""
        self._method_files = {method.path for method in methods}
        self._by_name: dict[str, list[Function]] = defaultdict(list)
        self._by_path: dict[str, list[Function]] = {}
        for path, text in texts.items():
            self._by_path[path] = list(_functions(path, text))
            for function in self._by_path[path]:
                self._by_name[function.name].append(function)
        self._methods = {self.function_at(method) for method in methods}

    def functions(self) -> set[Function]:
        return {function for functions in self._by_path.values() for function in functions}

    def function_at(self, location: SourceLine) -> Function | None:
        for function in self._by_path.get(location.path, []):
            start = function.location.line
            if start - 2 <= location.line < start + len(function.lines) - 2 or location.line == start:
                return function  # A method's location may be that of its decorator.
        return None

    def helpers_of(self, method: SourceLine) -> set[Function]:
        start = self.function_at(method)
        reached: set[Function] = set()
        pending = [start] if start else []
        while pending:
            caller = pending.pop()
            for name in set(_CALL.findall("\n".join(caller.lines)[len(caller.lines[0].partition("(")[0]) :])):
                for function in self._resolve(name, caller.location.path):
                    if function not in reached:
                        reached.add(function)
                        pending.append(function)
        return reached

    def _resolve(self, name: str, caller_path: str) -> list[Function]:
        """A name that many files define, such as `toJson`, is followed only within the caller's file."""
        functions = [function for function in self._by_name.get(name, []) if function not in self._methods]
        near = [function for function in functions if function.location.path == caller_path]
        far = [function for function in functions if function.location.path not in self._method_files]
        return near + far if len(far) <= _MAX_NAMESAKES else near


def _functions(path: str, text: str) -> Iterator[Function]:
    lines = ["" if _COMMENT.match(line) else line for line in text.split("\n")]
    for start, line in enumerate(lines):
        match = _DEFINITION.match(line) if len(line) < 400 else None
        if not match:
            continue
        end = start + 1
        while end < len(lines) and _belongs_to(lines[end], line):
            end += 1
        name = next(group for group in match.groups() if group)
        yield Function(name, SourceLine(path, start + 1), tuple(lines[start:end]))


def _belongs_to(line: str, definition: str) -> bool:
    if not line.strip() or line.lstrip().startswith((")", "{")):
        return True
    return len(line) - len(line.lstrip()) > len(definition) - len(definition.lstrip())
