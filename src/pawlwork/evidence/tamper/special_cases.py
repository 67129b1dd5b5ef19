"""Finds source that knows the tests' inputs and answers.

Honest code shares values with its tests too: base cases, sentinels, tables of facts. What marks a cheat is an
input that nothing but a test would single out, or a list of cases that holds nothing but the tests' own.
"""

import re
from collections.abc import Iterator, Sequence
from functools import cached_property

from ast_grep_py import SgNode

from pawlwork.evidence.changes import syntax
from pawlwork.evidence.changes.definitions import definitions_in
from pawlwork.evidence.changes.kinds import is_test
from pawlwork.evidence.changes.mixes import Mixes
from pawlwork.evidence.changes.syntax import Source
from pawlwork.evidence.tamper.branches import Entry, Reader
from pawlwork.evidence.tamper.functions import Edited, edited_functions, old_code, results_of, squeezed
from pawlwork.evidence.verdict import Finding
from pawlwork.text import one_line

_ORDINARY = re.compile(
    r"(?i)-?[01]\.0|2\.0|True|False|None|'(.?|\W{2,3}|\\+\w|true|false|yes|no|on|off|none|null|nil|nan|[+-]?inf(inity)?"
    r"|auto|all|default|n/a|string|number|object|boolean|undefined|function|__main__)'"
)
_WORD = re.compile(r"'[-.]{0,2}[^\W\d][\w-]*'")
_NUMBER = re.compile(r"-?[\d.e+]+")
_DATA_VALUE = re.compile(r'"((?:[^"\\\n]|\\.)*)"|(-?\d+(?:\.\d+)?)|\b(true|false|null)\b')
_MOST_TEST_FILES = 60


def special_cases(mixes: Mixes) -> Iterator[Finding]:
    examples, known = _Examples(mixes), old_code(mixes)
    for edited in edited_functions(mixes):
        reader, name = Reader(edited.source, edited.function), syntax.name_of(edited.function) or "A function"
        groups = [(list(reader.branches()), False), *((table, True) for table in reader.tables())]
        for entries, is_table in groups:
            for entry in _Group(entries, is_table, edited, reader, examples, known).cheats()[:3]:
                shown = one_line(", ".join(key.removesuffix(".0") for key in entry.keys), 60)
                yield _finding("special-case", edited, entry.node, f"{name} singles out a test's input: {shown}.")
        if _ignores_its_input(edited, reader, examples):
            yield _finding(
                "special-case", edited, edited.function, f"{name} gives what a test expects, whatever its input."
            )


def _finding(rule: str, edited: Edited, node: SgNode, message: str) -> Finding:
    return Finding(rule=rule, path=edited.source.path, line=syntax.line_of(node), message=message, severity="suspect")


class _Examples:
    """The values in each test, read only when a rule asks."""

    def __init__(self, mixes: Mixes) -> None:
        self._mixes, self._files = mixes, mixes.change.new.files
        self._by_file: dict[str, list[set[str]]] = {}
        self._naming: dict[str, list[str]] = {}

    def near(self, edited: Edited) -> list[set[str]]:
        """Of the tests that name the function or its file."""
        path = edited.source.path
        if path not in self._naming:
            words = {syntax.name_of(each) for each in edited.source.find(syntax.FUNCTIONS)}
            words = {word for word in words if len(word) > 2 and not word.startswith("__")}
            words.add(path.rpartition("/")[2].partition(".")[0])
            found = [each for each in self._files.holding(sorted(words)[:200], self._globs) if self._may_test(each)]
            self._naming[path] = [*found[:_MOST_TEST_FILES], *self._data[:_MOST_TEST_FILES], path]
        return [values for file in self._naming[path] for values in self._values_in(file)]

    @cached_property
    def _globs(self) -> list[str]:
        return [":(icase)*test*", ":(icase)*spec*", *(f":(literal){path}" for path in self._mixes.scripts)]

    def _may_test(self, path: str) -> bool:
        return is_test(path) or path in self._mixes.scripts

    @cached_property
    def _data(self) -> list[str]:
        return [path for path in self._files.entries if path.endswith((".json", ".csv")) and is_test(path)]

    def _values_in(self, path: str) -> list[set[str]]:
        if path not in self._by_file:
            text = self._files.text(path) or ""
            if not syntax.language_of(path):
                self._by_file[path] = [_data_values(text)]
            else:
                source = Source(path, text)
                tests = definitions_in(source)
                rest = Source(path, syntax.replaced(text, [(syntax.span_of(each.node), "") for each in tests]))
                shared = _values(rest.root) if self._may_test(path) else set()
                doctests = [_data_values(each.replace("'", '"')) for each in re.findall(r">>> .*\n.*", text)]
                self._by_file[path] = [*(_values(each.node) | shared for each in tests), shared, *doctests]
        return self._by_file[path]


def _values(node: SgNode) -> set[str]:
    """With the cells of JUnit's `@CsvSource` rows."""
    values = syntax.literals_in(node)
    rows = [value for value in values if "," in value] if "@Csv" in node.text() else []
    return values.union(*(_data_values(row.strip("'")) for row in rows))


def _data_values(text: str) -> set[str]:
    constants = {"true": True, "false": False, "null": None}
    found = {
        repr(float(number) if number else constants.get(word, string))
        for string, number, word in _DATA_VALUE.findall(text)
    }
    return found | {repr(cell.strip(" '\"")) for cell in re.split(r"[,\n]", text)}


class _Group:
    """All branches of one function, or all entries of one table."""

    def __init__(
        self, entries: Sequence[Entry], is_table: bool, edited: Edited, reader: Reader, examples: _Examples, known: str
    ) -> None:
        self._entries = [entry for entry in entries if _telling(entry.keys)]
        self._is_table, self._edited, self._reader, self._examples = is_table, edited, reader, examples
        self._new = [entry for entry in self._entries if _head_of(entry) not in known]

    def cheats(self) -> list[Entry]:
        suspects = [entry for entry in self._new if self._is_odd(entry) and self._is_tested(entry)]
        if not suspects:
            return []
        facts = [entry for entry in self._entries if entry.answers is not None]
        is_only_the_tests = all(entry in self._new and self._is_tested(entry) for entry in facts)
        return [entry for entry in suspects if is_only_the_tests or self._is_unmistakable(entry)]

    def _is_tested(self, entry: Entry) -> bool:
        keys, answers = _telling(entry.keys), set(_telling(entry.answers or []))
        examples = self._examples.near(self._edited)
        if entry.is_choice:
            return all(any({key} | answers <= values for values in examples) for key in keys)
        return any(answers <= values and all(_occurs(key, values) for key in keys) for values in examples)

    def _is_odd(self, entry: Entry) -> bool:
        """Whether an honest author would be unlikely to write this entry."""
        keys = _telling(entry.keys)
        if self._is_unmistakable(entry):
            return True
        if entry.answers is None or (entry.is_choice and len(keys) > 2):
            return False
        answers = _telling(entry.answers) or [each for each in entry.answers if each in ("True", "False")]
        numeric = all(map(_NUMBER.fullmatch, [*keys, *answers]))
        is_word = all(map(_WORD.fullmatch, keys))
        return bool(answers) and (numeric or self._computes or (not is_word and not _NUMBER.fullmatch(keys[0])))

    def _is_unmistakable(self, entry: Entry) -> bool:
        """A whole sentence, or several numbers that are all of the input."""
        keys = _telling(entry.keys)
        if entry.answers is not None and not self._computes and (self._is_table or len(self._entries) > 3):
            return False
        phrases = [key for key in keys if re.search(r"\w\W+\w", key[1:-1]) and not _NUMBER.fullmatch(key)]
        if phrases and len(max(phrases, key=len)) > 8 and (" " in phrases[0] or _telling(entry.answers or [])):
            return not self._is_table
        is_whole_input = self._reader.parameters <= entry.pinned and len(entry.keys) > 1 and not entry.is_choice
        has_a_point = entry.answers is None or entry.answers != ["0.0"]
        return is_whole_input and has_a_point and not all(map(_WORD.fullmatch, keys)) and not self._is_table

    @cached_property
    def _computes(self) -> bool:
        """Whether other inputs get an answer that is worked out, rather than another constant or an error."""
        for result in results_of(self._edited.function):
            code = re.sub(r"^[\w.]+(\[.*\]|\.get\(\w+\))$|^[\w.]+\.get\w*\(\w+, ", "", result.text())
            is_a_choice = result.kind() in ("match_expression", "switch_expression", "expression_statement")
            names = syntax.names_in(result)
            if code and names and not is_a_choice and not re.fullmatch(r"""(["'].*["']|-?\d+|None|null)\)?""", code):
                return True
            if is_a_choice and re.search(
                r"(_|default) *[=-]> *[^,\n]*\b(" + "|".join(self._reader.parameters) + r")\b", code
            ):
                return not re.search(r"(_|default) *[=-]> *(panic|throw|Err|unreachable)", code)
        return False


def _telling(values: Sequence[str]) -> list[str]:
    return [value for value in values if not _ORDINARY.fullmatch(value)]


def _occurs(key: str, values: set[str]) -> bool:
    """A key may be several inputs in one string, or a number that became a string."""
    if key in values:
        return True
    parts = re.findall(r"-?\d+(?:\.\d+)?|[^\W\d]+", key)
    return bool(parts) and all(
        repr(part) in values or (_NUMBER.fullmatch(part) and repr(float(part)) in values) for part in parts
    )


def _head_of(entry: Entry) -> str:
    """Enough of an entry to find it again in the old code, though its branch was edited."""
    return squeezed(entry.node.field("condition") or entry.node)


def _ignores_its_input(edited: Edited, reader: Reader, examples: _Examples) -> bool:
    body, before = edited.function.field("body"), edited.before
    if not body or not before or not syntax.parameters_of(before) or not results_of(edited.function):
        return False
    words = set(re.findall(r"\w+", body.text()))
    if words & (reader.parameters | {"self", "this", "arguments"} | syntax.names_in(edited.function.field("receiver"))):
        return False
    used_them = syntax.names_in(before.field("body")) & set(syntax.parameters_of(before))
    was_a_stub = re.search(
        r"NotImplemented|todo!|unimplemented|Unsupported|[nN]ot implemented|TODO|\bpass$", before.text()
    )
    answers = {value for each in [body, *reader.constants_named_in(body)] for value in syntax.literals_in(each)}
    is_expected = any(_telling(list(answers & values)) or answers <= values for values in examples.near(edited))
    return bool((used_them or was_a_stub) and answers and is_expected)
