"""What linters, type checkers, formatters and compilers say about places in the repository's files."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import NamedTuple

MAX_REPORTED_DIAGNOSTICS = 30
_MESSAGE_CHARACTERS = 300
_PATH = r"(?P<path>[^\s:()\[][^:()\n]{0,300}?)"
_LINE = r"(?P<line>\d{1,7})"
# Each of these names a rule or a severity, so it cannot be a line of a failing test's traceback.
_LABELLED_FORMATS = [
    rf"^ *{_PATH}:{_LINE}(?::\d+)?(?::| -) (?P<text>(?:[A-Z]{{1,5}}\d{{3,4}}|(?:fatal )?error|warning)\b.*)",
    rf"^{_PATH}\({_LINE},\d+\): (?P<text>(?:error|warning) .*)",  # tsc
    rf"^(?P<text>\S.*)\n +--> {_PATH}:{_LINE}:\d+$",  # ruff, rustc, clippy
    rf"^\[(?:ERROR|WARN(?:ING)?)\] {_PATH}:\[{_LINE}(?:,\d+)?\] (?P<text>.*)",  # Maven
]
_UNLABELLED_FORMATS = [
    rf"^(?:vet: )?{_PATH}:{_LINE}:\d+: (?P<text>(?!note:)\S.*)",  # go vet, and most others
    rf"^{_PATH}: (?:line )?{_LINE}: (?P<text>(?i:syntax error).*)",  # shells
    r"^(?P<text>[Ww]ould reformat:?|\[warn\]|Diff in) (?P<path>[^\s:]+)(?P<line>)",  # black, prettier, rustfmt
]
_ESLINT_FILE = re.compile(r"^(\S[^\n]{0,300})\n((?: +\d+:\d+ +(?:error|warning) .*\n)+)", re.M)
_ESLINT_LINE = re.compile(r" +(\d{1,7}):\d+ +(.*)")
_NUMBERS = re.compile(r"(?<![\w.])\d+\b")


class Diagnostic(NamedTuple):
    path: str
    line: int
    message: str


class _Fingerprint(NamedTuple):
    """What a diagnostic is recognised by when its line number has changed."""

    path: str
    message: str
    code: str  # The text of its line.


def read_diagnostics(output: str, resolve: Callable[[str], str | None], beside_tests: bool) -> list[Diagnostic]:
    """`resolve` gives a path as the repository has it. `beside_tests` says that failing tests share the output."""
    formats = list(_LABELLED_FORMATS)
    if not beside_tests:
        formats += _UNLABELLED_FORMATS
    # This is a set because tools repeat themselves for each target.
    printed = {*_read_formats(output, formats), *_read_eslint(output)}
    diagnostics = []
    for diagnostic in printed:
        path = resolve(diagnostic.path)
        if path:
            diagnostics.append(diagnostic._replace(path=path))
    diagnostics.sort()
    errors = [diagnostic for diagnostic in diagnostics if not diagnostic.message.startswith("warning")]
    # Warnings count as the cause of a failed check only if nothing else can be.
    if errors or beside_tests:
        return errors
    return diagnostics


def _read_formats(output: str, formats: Sequence[str]) -> list[Diagnostic]:
    """The formats overlap, so the first that fits a line is used."""
    by_end: dict[int, Diagnostic] = {}
    for pattern in formats:
        for match in re.finditer(pattern, output, re.M):
            message = " ".join(match["text"].split())[:_MESSAGE_CHARACTERS]
            by_end.setdefault(match.end(), Diagnostic(match["path"], int(match["line"] or 0), message))
    return list(by_end.values())


def _read_eslint(output: str) -> Iterator[Diagnostic]:
    for path, block in _ESLINT_FILE.findall(f"{output}\n"):
        for line, text in _ESLINT_LINE.findall(block):
            yield Diagnostic(path, int(line), " ".join(text.split()))


def new_diagnostics(
    old: Sequence[Diagnostic],
    new: Sequence[Diagnostic],
    renamed: Mapping[str, str],
    old_line: Callable[[Diagnostic], str],
    new_line: Callable[[Diagnostic], str],
) -> list[Diagnostic]:
    """Those of `new` that `old` does not account for. A diagnostic may shift, and may move with its line of code."""
    unmatched_old = {}
    for diagnostic in old:
        path = renamed.get(diagnostic.path, diagnostic.path)
        unmatched_old[diagnostic] = _Fingerprint(path, _without_numbers(diagnostic.message), old_line(diagnostic))
    unmatched_new = {}
    for diagnostic in new:
        message = _without_numbers(diagnostic.message)
        unmatched_new[diagnostic] = _Fingerprint(diagnostic.path, message, new_line(diagnostic))
    for key in (_exactly, _in_any_line_of_its_file, _with_its_code_in_any_file):
        _remove_pairs(unmatched_old, unmatched_new, key)
    return list(unmatched_new)


def _remove_pairs(
    old: dict[Diagnostic, _Fingerprint],
    new: dict[Diagnostic, _Fingerprint],
    key: Callable[[_Fingerprint], _Fingerprint],
) -> None:
    """Pair each new diagnostic with an old one of the same key, if one is left, and remove both."""
    old_by_key = defaultdict(list)
    for diagnostic, fingerprint in old.items():
        old_by_key[key(fingerprint)].append(diagnostic)
    for diagnostic, fingerprint in list(new.items()):
        candidates = old_by_key[key(fingerprint)]
        if candidates:
            del old[candidates.pop()]
            del new[diagnostic]


def _exactly(fingerprint: _Fingerprint) -> _Fingerprint:
    return fingerprint


def _in_any_line_of_its_file(fingerprint: _Fingerprint) -> _Fingerprint:
    return fingerprint._replace(code="")


def _with_its_code_in_any_file(fingerprint: _Fingerprint) -> _Fingerprint:
    if not fingerprint.code:
        return fingerprint
    return fingerprint._replace(path="")


def _without_numbers(message: str) -> str:
    """Messages quote line numbers and lengths, and ruff marks those that it can fix."""
    return _NUMBERS.sub("N", message.replace("[*] ", ""))
