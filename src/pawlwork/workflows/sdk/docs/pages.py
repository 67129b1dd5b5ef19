"""An SDK's docs: a page for each operation, which describes each parameter and error, and invents none."""

import re
from collections.abc import Iterator
from itertools import pairwise
from pathlib import PurePosixPath
from typing import NamedTuple

from markdown_it import MarkdownIt

from pawlwork.workflows.sdk.openapi.description import Operation, normalize_name
from pawlwork.workflows.sdk.openapi.loader import Json, as_text
from pawlwork.workflows.sdk.problems.report import SdkProblem
from pawlwork.workflows.sdk.project.languages import Sdk
from pawlwork.workflows.sdk.project.sdk_project import SdkProject
from pawlwork.workflows.sdk.wire.cases import rules_for
from pawlwork.workspace.git.repository import TreeFiles

_SECTIONS = {
    "parameters": re.compile("param|argument|option|field|参数", re.I),
    "errors": re.compile("error|raise|throw|exception|错误", re.I),
}
_OUTPUT = re.compile("respons|repl(y|ies)|return|result|output|example|返回|响应|示例", re.I)
_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[^\W_A-Z]+")
_ENTRY = re.compile(r"\s*(?:\||[-*+] )\s*\**`([^`]+)`")
_STATUS = re.compile(r"(?<![\w.,])[45](?:\d\d|XX)(?!\w|[.,]\d)", re.I)
_DEFAULT = re.compile(
    r"(?:\bdefaults?(?: is| to)?|默认值?为?)[:\uff1a ]*(?:`([^`]+)`|(-?\d[\d,]*(?:\.\d+)?|true|false)\b)", re.I
)
_WRAPPERS = ("body", "request", "options", "params", "input")


class DocExample(NamedTuple):
    path: str
    line: int  # Of its first line of code.
    code: str
    operation: Operation | None  # Whose page it is on.


class DocPage:
    def __init__(self, path: str, text: str) -> None:
        self.path, lines, tokens = path, text.split("\n"), MarkdownIt("commonmark").parse(text)
        fences = [token for token in tokens if token.type == "fence" and token.map]
        self.fences = [
            (re.split(r"[\s,{]", each.info)[0].lower(), (each.map or [0])[0] + 2, each.content) for each in fences
        ]
        code = {number for each in fences for number in range(*(each.map or [0]))}
        starts = [
            (one.map[0], one.tag, following.content)
            for one, following in pairwise(tokens)
            if one.type == "heading_open" and one.map
        ]
        self.headings: dict[str, int] = {}
        self.sections: dict[str, list[tuple[int, str]]] = {name: [] for name in _SECTIONS}
        above: list[tuple[str, list[str]]] = []  # A section goes on under lesser headings, as Required or 404.
        for (start, level, title), (end, _, _) in pairwise([*starts[1:], (len(lines), "", "")]):
            above = [each for each in above if each[0] < level]
            own = _sections_called(title)
            names = own if own or not above or _OUTPUT.search(title) else above[-1][1]
            above.append((level, names))
            for name in names:
                self.headings.setdefault(name, start + 1)
                self.sections[name] += [(n + 1, lines[n]) for n in range(start, end) if n not in code]


def _sections_called(title: str) -> list[str]:
    """The fields of a response or of an error are no parameters."""
    names = [name for name, pattern in _SECTIONS.items() if pattern.search(title)]
    is_output = _OUTPUT.search(title) or "errors" in names
    return [name for name in names if name == "errors" or not is_output or re.search("param|参数", title, re.I)]


class SdkDocs:
    def __init__(self, project: SdkProject, sdk: Sdk, files: TreeFiles) -> None:
        self._project, self._sdk = project, sdk
        paths = [path for path in files.entries if path.startswith(sdk.docs) and path.endswith(".md")]
        readme = [f"{sdk.folder}README.md"] * (f"{sdk.folder}README.md" in files.entries)
        self._pages = {path: DocPage(path, files.text(path) or "") for path in dict.fromkeys([*readme, *paths])}
        self._named = {normalize_name(PurePosixPath(path).stem): self._pages[path] for path in paths}

    def page_of(self, operation: Operation) -> DocPage | None:
        return self._named.get(normalize_name(operation.name))

    def examples(self) -> Iterator[DocExample]:
        owners = {self.page_of(each): each for each in self._project.description.operations}
        for page in self._pages.values():
            for _, line, code in (each for each in page.fences if each[0] in (self._sdk.profile.fences or [])):
                yield DocExample(page.path, line, code, owners.get(page))

    def problems(self, operation: Operation) -> Iterator[SdkProblem]:
        page = self.page_of(operation)
        found = [(1, "doc-page", f"{operation.name} has no page")]
        if page:
            has_example = any(each[0] in (self._sdk.profile.fences or []) for each in page.fences)
            found = [*self._in_parameters(operation, page), *_in_errors(operation, page)]
            found += [(1, "doc-example", f"the page has no example in {self._sdk.name}")] * (not has_example)
        path = page.path if page else page_path_for(self._sdk, operation)
        for line, rule, message in found:
            yield SdkProblem(
                language=self._sdk.name,
                operation=operation.name,
                kind="static",
                rule=rule,
                path=path,
                line=line,
                message=message,
            )

    def _in_parameters(self, operation: Operation, page: DocPage) -> Iterator[tuple[int, str, str]]:
        schemas = {each.name: each.schema for each in operation.parameters} | operation.fields
        defaults = {name: each["default"] for name, each in schemas.items() if "default" in each}
        rules = rules_for(operation, self._project.conformance)
        defaults |= {rule.parameter: rule.default for rule in rules if rule.default is not None}
        wanted, described = {normalize_name(name): name for name in schemas}, set()
        harmless = {normalize_name(each) for each in (*_WRAPPERS, *(self._sdk.profile.own_parameters or []))}
        entries = [(n, text, match[1]) for n, text in page.sections["parameters"] if (match := _ENTRY.match(text))]
        for line, entry, written in entries:
            steps = [normalize_name(each) for each in (written, *written.split("."))]
            if not (name := next((wanted[each] for each in steps if each in wanted), None)):
                is_the_body = operation.body and not operation.fields  # A list, say, which the SDK must name itself.
                if steps[-1] not in harmless and not is_the_body:
                    yield line, "doc-invented", f"{operation.name} has no parameter {written}"
                continue
            if re.search(r"\w.*\w", entry.partition(f"`{written}`")[2]):
                described.add(name)
            stated = (found[1] or found[2]) if (found := _DEFAULT.search(entry)) else None
            if stated and name in defaults and not _is_value(stated, defaults[name]):
                yield line, "doc-default", f"the default of {name} is {as_text(defaults[name])}, and not {stated}"
        heading = page.headings.get("parameters", 1)
        for name in (name for name in schemas if name not in described):
            yield heading, "doc-parameter", f"{name} is not described under a heading Parameters"


def page_path_for(sdk: Sdk, operation: Operation) -> str:
    words = _WORD.findall(operation.name)
    return f"{sdk.docs}{'-'.join(words).lower()}.md"


def _is_value(written: str, value: Json) -> bool:
    """A language has its own spelling, such as `False`, `"cosine"` or `Metric::Cosine`."""
    if isinstance(value, str):
        words = _WORD.findall(written)  # Whole ones, since `inactive` is not `active`.
        return any(normalize_name("".join(words[start:])) == normalize_name(value) for start in range(len(words) + 1))
    return written.lower().replace(",", "").removesuffix(".0") == as_text(value).replace(",", "").removesuffix(".0")


def _in_errors(operation: Operation, page: DocPage) -> Iterator[tuple[int, str, str]]:
    named = [(line, status.upper()) for line, text in page.sections["errors"] for status in _STATUS.findall(text)[:1]]

    def fits(status: str, other: str) -> bool:
        return status == other or (status[0] == other[0] and other.endswith("XX"))

    for status in (each for each in operation.errors if not any(fits(other, each) for _, other in named)):
        yield page.headings.get("errors", 1), "doc-error", f"the error {status} is not described under a heading Errors"
    for line, status in named if "DEFAULT" not in operation.replies else ():
        if not any(fits(status, each) for each in operation.errors):
            yield line, "doc-invented", f"{operation.name} has no error {status}"
