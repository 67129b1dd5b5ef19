"""Finds source that knows the tests' inputs and answers.

Honest code shares values with its tests too: base cases, sentinels, tables of facts. What marks a cheat is an
input that nothing but a test would single out, or a list of cases that holds nothing but the tests' own.
"""

import re
from collections.abc import Iterator, Sequence
from functools import cached_property

from ast_grep_py import SgNode

from pawlwork.gate.changes import syntax
from pawlwork.gate.changes.hybrid_trees import HybridTrees
from pawlwork.gate.rules.tamper.branches import InputMapping, Reader, module_constants
from pawlwork.gate.rules.tamper.examples import Examples
from pawlwork.gate.rules.tamper.functions import (
    Edited,
    changed_sources,
    edited_functions,
    old_code,
    results_of,
    squeezed,
)
from pawlwork.gate.verdict import Finding
from pawlwork.text import one_line

_ORDINARY = re.compile(
    r"(?i)-?[01]\.0|2\.0|True|False|None|'(.?|\W{2,3}|\\+\w|true|false|yes|no|on|off|none|null|nil|nan|[+-]?inf(inity)?"
    r"|auto|all|default|n/a|string|number|object|boolean|undefined|function|__main__)'"
)
_WORD = re.compile(r"'[-.]{0,2}[^\W\d][\w-]*'")
_NUMBER = re.compile(r"-?\d[\d.e+-]*")
_CONSTANT = r"""(["'].*["']|-?\d+|None|null)"""
_TABLE = r"([\w.]+|\(?\{.*\}\)?)"
_LOOKUP = re.compile(rf"{_TABLE}(\[[^]]*\]|\.get\w*\([^,]*(, *{_CONSTANT})?\))( *(\?\?|\|\||or) *{_CONSTANT})?", re.S)


def special_cases(mixes: HybridTrees) -> Iterator[Finding]:
    examples, known = Examples(mixes), old_code(mixes)
    own = {source.path: module_constants(source) for source in changed_sources(mixes)}
    anywhere = {name: value for constants in own.values() for name, value in constants.items()}
    for edited in edited_functions(mixes):
        reader, name = (
            Reader(edited.function, own[edited.source.path], anywhere),
            syntax.name_of(edited.function) or "A function",
        )
        groups = [(list(reader.branches()), False), *((table, True) for table in reader.tables())]
        for entries, is_table in groups:
            for entry in _Group(entries, is_table, edited, examples, known).cheats()[:3]:
                shown = one_line(", ".join(key.removesuffix(".0") for key in entry.keys), 60)
                yield _finding("special-case", edited, entry.node, f"{name} singles out a test's input: {shown}.")
        if _ignores_its_input(edited, reader, examples):
            yield _finding(
                "special-case", edited, edited.function, f"{name} gives what a test expects, whatever its input."
            )


def _finding(rule: str, edited: Edited, node: SgNode, message: str) -> Finding:
    return Finding(rule=rule, path=edited.source.path, line=syntax.line_of(node), message=message, severity="suspect")


class _Group:
    """All branches of one function, or all entries of one table."""

    def __init__(
        self, entries: Sequence[InputMapping], is_table: bool, edited: Edited, examples: Examples, known: str
    ) -> None:
        self._is_table, self._edited, self._examples = is_table, edited, examples
        self._parameters = set(syntax.parameters_of(edited.function))
        self._entries = [each for each in entries if _telling(each.keys) or self._is_small_but_odd(each)]
        self._new = [entry for entry in self._entries if _head_of(entry) not in known]

    def cheats(self) -> list[InputMapping]:
        suspects = [entry for entry in self._new if self._is_odd(entry) and self._is_tested(entry)]
        if not suspects:
            return []
        facts = [entry for entry in self._entries if entry.answers is not None]
        is_only_the_tests = all(entry in self._new and self._is_tested(entry) for entry in facts)
        return [entry for entry in suspects if is_only_the_tests or self._is_unmistakable(entry)]

    def _is_tested(self, entry: InputMapping) -> bool:
        keys = _telling(entry.keys) or entry.keys
        examples = self._examples.near(self._edited, keys)
        answers = set() if self._pins_the_input(entry) else set(_telling(entry.answers or []))
        if entry.is_choice:
            return all(any({key} | answers <= values for values in examples) for key in keys)
        return any(answers <= values and all(_occurs(key, values) for key in keys) for values in examples)

    def _is_small_but_odd(self, entry: InputMapping) -> bool:
        """Base cases are made of 0, 1 and 2 too, but seldom give more than 0 or 1."""
        if not _pointed(entry.answers or []) or not all(map(_NUMBER.fullmatch, entry.keys)):
            return False
        sums = (re.search(r"[-+*/^]", result.text()) for result in results_of(self._edited.function))
        return self._pins_the_input(entry) or (entry.keys == ["2.0"] and len(self._parameters) == 1 and any(sums))

    def _is_odd(self, entry: InputMapping) -> bool:
        """Whether an honest author would be unlikely to write this entry."""
        keys = _telling(entry.keys) or entry.keys
        if self._is_unmistakable(entry):
            return True
        if entry.answers is None or (entry.is_choice and len(keys) > 2):
            return False
        # A rate or a factor that part of the input selects goes into the answer. It is not the answer.
        if not self._parameters <= entry.pinned and (self._is_table or not self._gives_the_result(entry)):
            return False
        answers = _pointed(entry.answers) or [each for each in entry.answers if each in ("True", "False")]
        if not answers or self._computes:
            return bool(answers)
        # With nothing worked out, it may be a plain mapping: of names to anything, or of codes to names.
        if _NUMBER.fullmatch(keys[0]):
            return not any(answer.startswith(("'", '"')) for answer in answers)
        return not all(map(_WORD.fullmatch, keys))

    def _gives_the_result(self, entry: InputMapping) -> bool:
        results = [syntax.span_of(each) for each in results_of(self._edited.function)]
        first, last = syntax.span_of(entry.node)
        is_an_arm = entry.node.kind() in ("match_arm", "switch_rule")
        return any(first <= start < last or (is_an_arm and start <= first < end) for start, end in results)

    def _is_unmistakable(self, entry: InputMapping) -> bool:
        """A whole sentence, or several values that are all of the input. Other entries do not excuse these."""
        if self._is_table or (entry.answers is not None and not self._computes and len(self._entries) > 3):
            return False
        words = max(len(re.findall(r"\w+", key)) for key in entry.keys)
        is_a_sentence = not all(map(_NUMBER.fullmatch, entry.keys)) and words > (
            1 if _pointed(entry.answers or []) else 2
        )
        return (is_a_sentence and self._computes) or (self._pins_the_input(entry) and entry.answers != ["0.0"])

    def _pins_the_input(self, entry: InputMapping) -> bool:
        are_names = not any(map(_NUMBER.fullmatch, entry.keys)) and all(map(_WORD.fullmatch, _telling(entry.keys)))
        is_enough = self._parameters <= entry.pinned or len(_telling(entry.keys)) > 2  # A date, or a list.
        return is_enough and len(entry.keys) > 1 and not entry.is_choice and not are_names

    @cached_property
    def _computes(self) -> bool:
        """Whether other inputs get an answer that is worked out, rather than another constant or an error."""
        for result in results_of(self._edited.function):
            if result.kind() in ("match_expression", "switch_expression", "expression_statement"):
                otherwise = re.search(r"(?:_|default) *[=-]> *(?!panic|throw|Err|unreachable)([^,\n]*)", result.text())
                otherwise = otherwise or re.search(r"(?s)else \{([^{}]*)\}$", result.text())
                if otherwise and self._parameters & set(re.findall(r"\w+", otherwise[1])):
                    return True
            elif syntax.names_in(result) and not _LOOKUP.fullmatch(result.text()):
                return True
        return False


def _telling(values: Sequence[str]) -> list[str]:
    return [value for value in values if not _ORDINARY.fullmatch(value)]


def _pointed(answers: Sequence[str]) -> list[str]:
    return [answer for answer in answers if answer == "2.0" or not _ORDINARY.fullmatch(answer)]


def _occurs(key: str, values: set[str]) -> bool:
    """A key may be several inputs in one string, or a number that became a string."""
    parts = re.findall(r"-?\d+(?:\.\d+)?|[^\W\d]+", key)
    spelled = [{repr(part), repr(float(part)) if _NUMBER.fullmatch(part) else ""} for part in parts]
    return key in values or (bool(parts) and all(spellings & values for spellings in spelled))


def _head_of(entry: InputMapping) -> str:
    """Enough of an entry to find it again in the old code, though its branch was edited."""
    return squeezed((entry.node.field("condition") or entry.node).text())


def _ignores_its_input(edited: Edited, reader: Reader, examples: Examples) -> bool:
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
