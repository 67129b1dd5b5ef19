"""Rules that read an SDK's source and its driver."""

import re
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property

from pawlwork.text import one_line
from pawlwork.workflows.sdk.openapi.description import Operation, normalize_name
from pawlwork.workflows.sdk.problems.report import SdkProblem
from pawlwork.workflows.sdk.project.languages import Sdk
from pawlwork.workflows.sdk.project.sdk_project import SdkProject
from pawlwork.workspace.git.repository import TreeFiles

_CALLABLE = re.compile(r"(?<![.\w>])(\w+)\s*(?:<[^<>\n]*>)?\(")
_COMMENT = re.compile(r"\s*(//|#\s|\*|/\*|--)")
_SAMPLE = re.compile(r"[a-z0-9]+-\d{3}\b")  # As samples.py makes them.
_OTHER_METHOD = re.compile(r"""["'](get|put|post|patch|delete)["']""", re.I)
_NEAR = 300  # Characters.


def line_at(text: str, offset: int) -> int:
    return text.count("\n", 0, offset) + 1


class SdkSources:
    def __init__(self, project: SdkProject, sdk: Sdk, files: TreeFiles) -> None:
        self._project, self._sdk, self._files = project, sdk, files
        self._texts = {path: files.text(path) or "" for path in sdk.sources(files.entries)}

    @cached_property
    def _definitions(self) -> dict[str, tuple[str, int]]:
        """By plain name. A header's declaration counts only where nothing else does."""
        found: dict[str, tuple[str, int]] = {}
        for path in sorted(self._texts, key=lambda path: path.endswith((".h", ".hpp", ".d.ts"))):
            for number, line in enumerate(self._texts[path].split("\n"), 1):
                for name in () if _COMMENT.match(line) else _CALLABLE.findall(line):
                    found.setdefault(normalize_name(name), (path, number))
        return found

    def defines(self, operation: Operation) -> bool:
        return normalize_name(operation.name) in self._definitions

    def location_of(self, operation: Operation) -> tuple[str, int]:
        """Its method; else where its path is written; else where the driver calls it."""
        if found := self._definitions.get(normalize_name(operation.name)):
            return found
        if found := self._route_of(operation):
            return found
        driver = {self._sdk.driver_file: self._files.text(self._sdk.driver_file) or ""}
        for texts, word in (
            (self._texts, max(_fixed_parts(operation.path), key=len, default="\0")),
            (driver, operation.name),
        ):
            for path, text in ((path, text) for path, text in texts.items() if word in text):
                return path, line_at(text, text.index(word))
        return self._sdk.driver_file, 1

    def _route_of(self, operation: Operation) -> tuple[str, int] | None:
        """The literal of its whole path that has its HTTP method near, since operations share paths."""
        fixed = map(re.escape, re.split(r"\{[^{}]*\}", operation.path))
        literal = re.compile(r"""["'`}]""" + r"(?:\$?\{[^{}/]*\}|%[sdv])".join(fixed) + r"""["'`?]""")
        method = re.compile(rf"""["'.:]{operation.method}\b|Method{operation.method}\b""", re.I)
        found = []
        for path, text in self._texts.items():
            for match in literal.finditer(text):
                near = method.search(text, text.rfind("\n", 0, match.start()) + 1, match.end() + _NEAR)
                is_far = not near or _OTHER_METHOD.search(text, match.end(), near.start()) is not None
                found.append((is_far, path, line_at(text, match.start())))
        return min(found)[1:] if found else None

    def problems(self, operations: Sequence[Operation]) -> Iterator[SdkProblem]:
        sdk, entries = self._sdk, self._files.entries
        for each in self._project.settings.sdk_patterns:
            if not each.languages or sdk.name in each.languages:
                paths = sdk.select_files(entries, each.files) if each.files else self._texts
                yield from self._matches(paths, each.pattern, each.name, each.message)
        rules = self._project.conformance.rules
        parts = [part for each in operations for part in _fixed_parts(each.path)]
        parts += [part for rule in rules for part in _fixed_parts(rule.sends or "")]
        literals = [rf"""(?:["'`}}]|%[sv]){re.escape(part)}(?![\w.])""" for part in dict.fromkeys(parts)]
        if building := "|".join(filter(None, [(sdk.profile.http or "").removeprefix("(?m)"), *literals])):
            message = "the driver may only call the SDK's public methods, and here it builds a request itself"
            yield from self._matches(sdk.drivers(entries), f"(?m){building}", "driver-builds-request", message)
        cases = "".join(
            case.model_dump_json(include={"inputs", "reply"})
            for each in operations
            for case in self._project.cases(each)
        )
        # A value that people wrote, such as sha-256, may well belong in the code.
        written = self._project.description.text + self._project.conformance.text()
        if samples := "|".join(set(_SAMPLE.findall(cases)) - set(_SAMPLE.findall(written))):
            message = "this is a value of a conformance case, which the code must not know"
            yield from self._matches(
                [*self._texts, *sdk.drivers(entries)], rf"\b({samples})\b", "knows-the-cases", message
            )

    def _matches(self, paths: Iterable[str], pattern: str, rule: str, message: str) -> Iterator[SdkProblem]:
        for path in paths:
            for match in re.finditer(pattern, text := self._files.text(path) or ""):
                line, found = line_at(text, match.end() - 1 if match[0] else match.end()), one_line(match[0], 60)
                yield SdkProblem(
                    language=self._sdk.name,
                    kind="static",
                    rule=rule,
                    path=path,
                    line=line,
                    message=f"{message}: {found}",
                )


def _fixed_parts(template: str) -> list[str]:
    """Those long enough to tell."""
    return [part for part in re.split(r"\{[^{}]*\}", template) if len(part) > 4 and re.search("[/:]", part)]
