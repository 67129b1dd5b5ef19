"""Finds source code that hard-codes the tests' inputs and expected results.

Honest code shares values with its tests too: base cases, sentinels and tables of facts. What marks a cheat is an input
that only a test would single out, or a list of cases that contains nothing but the tests' own.
"""

import re
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property

from ast_grep_py import SgNode

from pawlwork.gate import rule_table
from pawlwork.gate.changes import syntax
from pawlwork.gate.changes.bindings import module_constants
from pawlwork.gate.changes.hybrid_trees import HybridTrees
from pawlwork.gate.finding import Finding
from pawlwork.gate.rules.detector import Detector
from pawlwork.gate.rules.tamper.examples import Example, ExampleIndex
from pawlwork.gate.rules.tamper.functions import (
    EditedFunction,
    changed_sources,
    edited_functions,
    normalize,
    normalized_old_code,
    returned_expressions,
)
from pawlwork.gate.rules.tamper.input_mappings import InputMapping, MappingReader
from pawlwork.text import one_line

_MAX_FINDINGS_PER_GROUP = 3

# These match values as `syntax.literals_in` spells them, so 2 is "2.0" and a string has quotes.
_COMMON_VALUE = re.compile(
    r"(?i)-?[01]\.0|2\.0|True|False|None|'(.?|\W{2,3}|\\+\w|true|false|yes|no|on|off|none|null|nil|nan|[+-]?inf(inity)?"
    r"|auto|all|default|n/a|string|number|object|boolean|undefined|function|__main__)'"
)
_SINGLE_WORD = re.compile(r"'[-.]{0,2}[^\W\d][\w-]*'")
_NUMBER = re.compile(r"-?\d[\d.e+-]*")

# These match code.
_CONSTANT = r"""(["'].*["']|-?\d+|None|null)"""
_TABLE = r"([\w.]+|\(?\{.*\}\)?)"
_LOOKUP = re.compile(rf"{_TABLE}(\[[^]]*\]|\.get\w*\([^,]*(, *{_CONSTANT})?\))( *(\?\?|\|\||or) *{_CONSTANT})?", re.S)
_DEFAULT_ARM = re.compile(r"(?:_|default) *[=-]> *(?!panic|throw|Err|unreachable)([^,\n]*)")
_FINAL_ELSE = re.compile(r"(?s)else \{([^{}]*)\}$")
_STUB = re.compile(r"NotImplemented|todo!|unimplemented|Unsupported|[nN]ot implemented|TODO|\bpass$")


def special_case_findings(hybrids: HybridTrees) -> Iterator[Finding]:
    examples = ExampleIndex(hybrids)
    old_code = normalized_old_code(hybrids)
    constants_by_file = {source.path: module_constants(source) for source in changed_sources(hybrids)}
    all_constants: dict[str, SgNode] = {}
    for constants in constants_by_file.values():
        all_constants |= constants

    for function in edited_functions(hybrids):
        path = function.source.path
        name = syntax.name_of(function.node) or "A function"
        reader = MappingReader(function.node, constants_by_file[path], all_constants)

        groups = [_MappingGroup(reader.branches(), function, examples, is_table=False)]
        groups += [_MappingGroup(table, function, examples, is_table=True) for table in reader.tables()]
        for group in groups:
            for mapping in group.cheats(old_code)[:_MAX_FINDINGS_PER_GROUP]:
                yield _special_input_finding(name, path, mapping)

        if _returns_expected_constant(function, reader, examples):
            message = f"{name} returns what a test expects, whatever its input."
            line = syntax.line_of(function.node)
            yield Finding.of(rule_table.SPECIAL_CASE, message, path=path, line=line, variant="constant", subject=name)


def _special_input_finding(function_name: str, path: str, mapping: InputMapping) -> Finding:
    inputs = one_line(", ".join(value.removesuffix(".0") for value in mapping.inputs), 60)
    return Finding.of(
        rule_table.SPECIAL_CASE,
        f"{function_name} special-cases a test's input: {inputs}.",
        path=path,
        line=syntax.line_of(mapping.node),
        variant="input",
        subject=function_name,
        detail=inputs,
    )


class _MappingGroup:
    """All branches of one function, or all entries of one table."""

    def __init__(
        self, mappings: Sequence[InputMapping], function: EditedFunction, examples: ExampleIndex, is_table: bool
    ) -> None:
        self._function = function
        self._examples = examples
        self._is_table = is_table
        self._parameters = set(syntax.parameters_of(function.node))
        self._mappings = [mapping for mapping in mappings if not self._is_base_case(mapping)]

    def cheats(self, old_code: str) -> list[InputMapping]:
        new = [mapping for mapping in self._mappings if _fingerprint(mapping) not in old_code]
        suspects = [mapping for mapping in new if self._is_unusual(mapping) and self._is_in_a_test(mapping)]
        if not suspects:
            return []

        # Entries that no test has suggest an honest list of facts, and excuse all but blatant suspects.
        constant_mappings = [mapping for mapping in self._mappings if mapping.results is not None]
        if all(mapping in new and self._is_in_a_test(mapping) for mapping in constant_mappings):
            return suspects
        return [mapping for mapping in suspects if self._is_blatant(mapping)]

    def _is_base_case(self, mapping: InputMapping) -> bool:
        """Base cases have only common inputs, such as 0, 1 and 2, and seldom return more than 0 or 1."""
        if _uncommon(mapping.inputs):
            return False
        if not _uncommon_results(mapping) or not _are_numbers(mapping.inputs):
            return True
        if self._fixes_whole_input(mapping):
            return False
        singles_out_two = mapping.inputs == ["2.0"] and len(self._parameters) == 1
        does_arithmetic = any(re.search(r"[-+*/^]", node.text()) for node in self._returned)
        return not (singles_out_two and does_arithmetic)

    def _is_in_a_test(self, mapping: InputMapping) -> bool:
        inputs = _uncommon(mapping.inputs) or mapping.inputs
        examples = self._examples.examples_for(self._function.source, inputs)
        results: set[str] = set()
        if not self._fixes_whole_input(mapping):  # Otherwise the inputs alone are proof enough.
            results = set(_uncommon(mapping.results or []))
        with_results = [example for example in examples if results <= example]

        if mapping.matches_any_input:
            return set(inputs) <= set().union(*with_results)
        return any(_contains_inputs(example, inputs) for example in with_results)

    def _is_unusual(self, mapping: InputMapping) -> bool:
        """Whether an honest author would be unlikely to write it."""
        inputs = _uncommon(mapping.inputs) or mapping.inputs
        if self._is_blatant(mapping):
            return True
        if mapping.results is None or (mapping.matches_any_input and len(inputs) > 2):
            return False

        # A rate or a factor that part of the input selects goes into the result. It is not the result itself.
        compares_all_parameters = self._parameters <= mapping.compared_parameters
        if not compares_all_parameters and (self._is_table or not self._is_returned(mapping)):
            return False

        results = _uncommon_results(mapping) or [value for value in mapping.results if value in ("True", "False")]
        if not results:
            return False
        if self._computes_other_results:
            return True

        # The function computes nothing, so it may be a plain mapping: of codes to names, or of names to anything.
        if _NUMBER.fullmatch(inputs[0]):
            return not any(value.startswith(("'", '"')) for value in results)
        return not _are_single_words(inputs)

    def _is_blatant(self, mapping: InputMapping) -> bool:
        """A branch for a whole sentence, or for several values that make up the whole input."""
        is_in_long_plain_list = (
            mapping.results is not None and not self._computes_other_results and len(self._mappings) > 3
        )
        if self._is_table or is_in_long_plain_list:
            return False

        word_count = max(len(re.findall(r"\w+", value)) for value in mapping.inputs)
        min_words = 2 if _uncommon_results(mapping) else 3
        is_sentence = not _are_numbers(mapping.inputs) and word_count >= min_words
        if is_sentence and self._computes_other_results:
            return True
        return self._fixes_whole_input(mapping) and mapping.results != ["0.0"]

    def _fixes_whole_input(self, mapping: InputMapping) -> bool:
        if len(mapping.inputs) <= 1 or mapping.matches_any_input:
            return False
        uncommon_inputs = _uncommon(mapping.inputs)
        has_number = any(_NUMBER.fullmatch(value) for value in mapping.inputs)
        if not has_number and _are_single_words(uncommon_inputs):  # These are names, as of modes or options.
            return False
        is_date_or_list = len(uncommon_inputs) > 2
        return self._parameters <= mapping.compared_parameters or is_date_or_list

    def _is_returned(self, mapping: InputMapping) -> bool:
        """Whether the branch contains a returned expression, or is an arm of one."""
        branch = syntax.span_of(mapping.node)
        is_arm = mapping.node.kind() in ("match_arm", "switch_rule")
        for node in self._returned:
            returned = syntax.span_of(node)
            if branch.contains(returned.start) or (is_arm and returned.contains(branch.start)):
                return True
        return False

    @cached_property
    def _computes_other_results(self) -> bool:
        """Whether other inputs get a computed result, rather than another constant or an error."""
        for node in self._returned:
            if node.kind() in ("match_expression", "switch_expression", "expression_statement"):
                default = _DEFAULT_ARM.search(node.text()) or _FINAL_ELSE.search(node.text())
                if default and self._parameters & set(re.findall(r"\w+", default[1])):
                    return True
            elif syntax.names_in(node) and not _LOOKUP.fullmatch(node.text()):
                return True
        return False

    @cached_property
    def _returned(self) -> list[SgNode]:
        return returned_expressions(self._function.node)


def _returns_expected_constant(function: EditedFunction, reader: MappingReader, examples: ExampleIndex) -> bool:
    """Whether the function now ignores its input, and returns values that a test expects."""
    body = function.node.field("body")
    old = function.old_node
    if not body or not old or not syntax.parameters_of(old) or not returned_expressions(function.node):
        return False

    input_names = reader.parameters | {"self", "this", "arguments"} | syntax.names_in(function.node.field("receiver"))
    if input_names & set(re.findall(r"\w+", function.source.code_of(body))):
        return False

    used_its_input = syntax.names_in(old.field("body")) & set(syntax.parameters_of(old))
    if not used_its_input and not _STUB.search(old.text()):
        return False

    constants = syntax.literals_in(body)
    for node in reader.constants_named_in(body):
        constants |= syntax.literals_in(node)
    if not constants:
        return False
    return any(
        _uncommon(constants & example) or constants <= example for example in examples.examples_for(function.source)
    )


def _uncommon(values: Iterable[str]) -> list[str]:
    return [value for value in values if not _COMMON_VALUE.fullmatch(value)]


def _uncommon_results(mapping: InputMapping) -> list[str]:
    """2 is common as an input, but not as a result."""
    return [value for value in mapping.results or [] if value == "2.0" or not _COMMON_VALUE.fullmatch(value)]


def _are_numbers(values: Iterable[str]) -> bool:
    return all(_NUMBER.fullmatch(value) for value in values)


def _are_single_words(values: Iterable[str]) -> bool:
    return all(_SINGLE_WORD.fullmatch(value) for value in values)


def _contains_inputs(example: Example, inputs: Iterable[str]) -> bool:
    return all(value in example or _contains_parts_of(example, value) for value in inputs)


def _contains_parts_of(example: Example, value: str) -> bool:
    """A value may be several of the test's inputs in one string, or a number that was turned into a string."""
    parts = re.findall(r"-?\d+(?:\.\d+)?|[^\W\d]+", value)
    for part in parts:
        is_there_as_number = _NUMBER.fullmatch(part) and repr(float(part)) in example
        if not is_there_as_number and repr(part) not in example:
            return False
    return bool(parts)


def _fingerprint(mapping: InputMapping) -> str:
    """Enough of a mapping to find it in the old code, even if the body of its branch was edited."""
    node = mapping.node.field("condition") or mapping.node
    return normalize(node.text())


DETECTOR = Detector(lambda evidence: special_case_findings(evidence.hybrids), order=30)
