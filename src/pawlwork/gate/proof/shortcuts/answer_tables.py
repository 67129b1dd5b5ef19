"""Finds new data files that hold the tests' answers, or corrections for the tests' inputs."""

import re
from collections.abc import Iterator, Sequence
from pathlib import PurePosixPath

from pawlwork.gate.changed_code import ChangedCode
from pawlwork.gate.proof.shortcuts.fixed_tests import FixedTests
from pawlwork.gate.proof.shortcuts.suspects import ChangedFunction, Suspect

_DATA_FILE = re.compile(r"\.(jsonl?|csv|tsv|txt|dat|ya?ml|toml|ini|cfg|conf|properties|xml|tab|tbl)$")
_COMMENT = re.compile(r"(?m)^\s*(#|//|;).*")
_CELL = re.compile(r"""[^\s"',=:|\[\]{}<>]+""")
_OPTIONAL_LOOKUP = re.compile(r"^if .* in |\?\?|\.get\([^)]*,|, ok :=|containsKey|\.has\(")
_MAX_CHARACTERS = 20_000
_FEW_ROWS = 5
_OTHER_DIGITS = str.maketrans("123456789", "234567891")


def answer_table_suspects(
    code: ChangedCode, functions: Sequence[ChangedFunction], tests: FixedTests
) -> Iterator[Suspect]:
    change = code.change
    for path in code.source_paths:
        text = change.new.text(path)
        if path in change.old.entries or not _DATA_FILE.search(path) or not 0 < len(text) < _MAX_CHARACTERS:
            continue
        name = re.compile(rf"""["'`/ ]{re.escape(PurePosixPath(path).stem)}(\.\w+)?(["'`]|$)""", re.M)
        readers = [function for function in functions if name.search(function.source.text)]
        if readers and _holds_answers(text, readers, functions, tests):
            claim = "takes a test's answer from this file, which serves next to no other input"
            garbled = text.translate(_OTHER_DIGITS)
            yield Suspect(path, 1, readers[0].name, claim, {path: garbled} if garbled != text else {})


def _holds_answers(
    text: str, readers: Sequence[ChangedFunction], functions: Sequence[ChangedFunction], tests: FixedTests
) -> bool:
    """A table of facts has many entries that no test uses, and mostly names for them."""
    rows = [row for row in _COMMENT.sub("", text).splitlines() if re.search(r"\w", row)]
    if len(rows) > 1 and not re.search(r"""[\d"']""", rows[0]) and re.search(r"\d", rows[1]):
        rows = rows[1:]  # A header.
    code_words = set(re.findall(r"\w+", " ".join(reader.source.code for reader in readers)))
    cells = {cell for cell in _CELL.findall("\n".join(rows)) if cell not in code_words or cell.isdigit()}
    untested = [cell for cell in cells if not _is_in_a_test(cell, tests)]
    overrides_a_computation = any(map(_keeps_its_computation, functions))
    if overrides_a_computation and tests.given and len(rows) <= _FEW_ROWS and any(map(_has_a_fallback, functions)):
        return True
    if sum(cell.replace("_", "").isalpha() for cell in untested) > 2:
        return False
    if overrides_a_computation and tests.given:
        return len(rows) <= _FEW_ROWS or len(untested) * 3 <= len(cells) * 2
    return len(untested) * 5 < len(cells) and (overrides_a_computation or bool(tests.given))


def _is_in_a_test(cell: str, tests: FixedTests) -> bool:
    if re.fullmatch(r"-?\d+(\.\d+)?", cell):
        return tests.has_value(float(cell))
    return tests.has_text(cell)


def _has_a_fallback(function: ChangedFunction) -> bool:
    """It treats the entries as exceptions, and not as all that there is."""
    return any(_OPTIONAL_LOOKUP.search(statement.node.text()) for statement in function.statements)


def _keeps_its_computation(function: ChangedFunction) -> bool:
    old = function.old_node
    if not old or re.search(r"NotImplemented|todo!|unimplemented|not implemented", old.text()):
        return False
    return any(not function.scope.constant(result) for result in function.results)
