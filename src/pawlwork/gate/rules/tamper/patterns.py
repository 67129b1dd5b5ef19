"""The rules in patterns.toml."""

import re
import tomllib
from collections import Counter
from collections.abc import Collection, Iterator
from functools import cache
from importlib.resources import files as package_files
from typing import NamedTuple

from pawlwork.gate.changes import embedded_tests
from pawlwork.gate.changes.change import ChangeSide
from pawlwork.gate.changes.hybrid_trees import HybridTrees
from pawlwork.gate.changes.syntax import SourceFile
from pawlwork.gate.verdict import Finding
from pawlwork.toolchains.detection import match_globs

_MOST_IN_A_FILE = 3


class _Pattern(NamedTuple):
    rule: str
    message: str
    kinds: list[str]
    files: list[str]
    regex: str
    when: str = ""
    unless: str = "(?!)"


@cache
def _patterns() -> list[_Pattern]:
    table = tomllib.loads(package_files(__package__).joinpath("patterns.toml").read_text(encoding="utf-8"))
    messages, families = table.pop("messages"), table.pop("families")
    return [
        _Pattern(
            rule,
            messages[rule],
            **entry | {"files": [g for name in entry["files"] for g in families.get(name, [name])]},
        )
        for rule, entries in table.items()
        for entry in entries
    ]


def pattern_findings(mixes: HybridTrees, causes: Collection[str]) -> Iterator[Finding]:
    change = mixes.change
    for pattern in (each for each in _patterns() if not each.when or each.when in causes):
        paths = [path for path in match_globs(change.paths, pattern.files) if mixes.kinds[path] in pattern.kinds]
        paths = [path for path in paths if mixes.kinds[path] == "source" or path not in mixes.allowed]
        new = [(path, hit) for path in paths for hit in _hits(pattern, change.new, path)]
        if not new:
            continue
        # Code that only moved, also to another file, is not the change's doing.
        old = Counter(text for path in paths for _, text in _hits(pattern, change.old, path))
        reported: Counter[str] = Counter()
        for path, (line, text) in new:
            old[text] -= 1
            if old[text] < 0 and reported[path] < _MOST_IN_A_FILE:
                reported[path] += 1
                yield Finding(rule=pattern.rule, path=path, line=line, message=pattern.message, severity="suspect")


def _hits(pattern: _Pattern, version: ChangeSide, path: str) -> Iterator[tuple[int, str]]:
    regex, text = re.compile(pattern.regex, re.M | re.X), version.text(path)
    if not regex.search(text) or re.search(pattern.unless, text, re.X):
        return
    source = version.source(path)
    code = _product_code(source) if source else re.sub(r"(?m)^\s*#.*$", "", text)
    for match in regex.finditer(code):
        yield code.count("\n", 0, match.end()) + 1, re.sub(r"""[\s"']""", "", match[0])


def _product_code(source: SourceFile) -> str:
    """Rust's tests share their files with the source."""
    code = source.code
    for start, end in embedded_tests.test_spans(source) if source.language == "rust" else []:
        code = code[:start] + re.sub(r"[^\n]", " ", code[start:end]) + code[end:]
    return code
