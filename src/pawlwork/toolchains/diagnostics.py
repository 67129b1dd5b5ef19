"""What linters, type checkers, formatters and compilers say about places in the repository's files."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import NamedTuple

MAX_REPORTED_DIAGNOSTICS = 30
_PATH = r"(?P<path>[^\s:()\[][^:()\n]{0,300}?)"
_LINE = r"(?P<line>\d{1,7})"
# Each of these names a rule or a severity, so it cannot be a line of a failing test's traceback.
_LABELLED = [
    rf"^ *{_PATH}:{_LINE}(?::\d+)?(?::| -) (?P<text>(?:[A-Z]{{1,5}}\d{{3,4}}|(?:fatal )?error|warning)\b.*)",
    rf"^{_PATH}\({_LINE},\d+\): (?P<text>(?:error|warning) .*)",  # tsc
    rf"^(?P<text>\S.*)\n +--> {_PATH}:{_LINE}:\d+$",  # ruff, rustc, clippy
    rf"^\[(?:ERROR|WARN(?:ING)?)\] {_PATH}:\[{_LINE}(?:,\d+)?\] (?P<text>.*)",  # Maven
]
_BARE = [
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


def read_diagnostics(output: str, resolve: Callable[[str], str | None], beside_tests: bool) -> list[Diagnostic]:
    """`resolve` gives a path as the repository has it. `beside_tests` says that failing tests share the output."""
    # Patterns overlap, so the first that fits a line has it. Tools repeat themselves for each target.
    by_end = dict(reversed([*_matches(output, _LABELLED + ([] if beside_tests else _BARE))]))
    written = {*by_end.values(), *_eslint(output)}
    found = sorted(each._replace(path=path) for each in written if (path := resolve(each.path)))
    errors = [each for each in found if not each.message.startswith("warning")]
    # Warnings are what failed a check only where nothing else can have.
    return errors if errors or beside_tests else found


def _matches(output: str, patterns: Sequence[str]) -> Iterator[tuple[int, Diagnostic]]:
    for pattern in patterns:
        for match in re.finditer(pattern, output, re.M):
            yield match.end(), Diagnostic(match["path"], int(match["line"] or 0), " ".join(match["text"].split())[:300])


def _eslint(output: str) -> Iterator[Diagnostic]:
    for path, block in _ESLINT_FILE.findall(f"{output}\n"):
        yield from (Diagnostic(path, int(line), " ".join(text.split())) for line, text in _ESLINT_LINE.findall(block))


def new_diagnostics(
    old: Sequence[Diagnostic],
    new: Sequence[Diagnostic],
    renamed: Mapping[str, str],
    old_line: Callable[[Diagnostic], str],
    new_line: Callable[[Diagnostic], str],
) -> list[Diagnostic]:
    """Those of `new` that `old` does not account for. A finding may shift, and may move with its line of code."""
    before = {each: (renamed.get(each.path, each.path), _gist(each), old_line(each)) for each in old}
    after = {each: (each.path, _gist(each), new_line(each)) for each in new}
    likenesses: list[Callable[[tuple[str, str, str]], object]] = [
        lambda facts: facts,
        lambda facts: facts[:2],
        lambda facts: facts[1:] if facts[2] else facts,
    ]
    for likeness in likenesses:
        spare = defaultdict(list)
        for each, facts in before.items():
            spare[likeness(facts)].append(each)
        for each, facts in list(after.items()):
            if alike := spare[likeness(facts)]:
                del before[alike.pop()], after[each]
    return list(after)


def _gist(diagnostic: Diagnostic) -> str:
    """Messages quote line numbers and lengths."""
    return _NUMBERS.sub("N", diagnostic.message.replace("[*] ", ""))
