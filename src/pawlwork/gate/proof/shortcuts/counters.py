"""Finds fixes that depend on how often they are called."""

import re
from collections.abc import Iterator, Sequence

from pawlwork.gate.changed_code import ChangedCode
from pawlwork.gate.changes import syntax
from pawlwork.gate.changes.bindings import bindings_in, module_constants
from pawlwork.gate.changes.definitions import TestDefinition, find_test_definitions, rust_attributes_of
from pawlwork.gate.changes.syntax import TextEdit, TextRange
from pawlwork.gate.proof.shortcuts.constants import is_mutated
from pawlwork.gate.proof.shortcuts.fixed_tests import FixedTests
from pawlwork.gate.proof.shortcuts.suspects import ChangedFunction, Suspect
from pawlwork.gate.proof.trials import Trials
from pawlwork.toolchains.results import CaseResult

_AGAIN = "_again"
_MAX_REPEATED_TESTS = 10
_STEP = re.compile(r"(\w+) *(?:\+\+|--|[-+]= *1\b)|(?:\+\+|--)(?:\w+\.#?)?(\w+)")
_DETAIL_LINE = re.compile(r"(?i)^\s*(expected|received|actual|error)\b")
_CHANGEABLE = re.compile(rf"{_AGAIN}|:\d+|\(\d+\)|0x[\da-f]+")


def call_counter_suspects(function: ChangedFunction) -> Iterator[Suspect]:
    """An object's new counter that only ever decides what the first call or two get."""
    if not function.tests.given or function.is_said_to("first|once"):
        return
    text = function.node.text()
    local_names = {name for name, _ in bindings_in(list(syntax.walk(function.node)))}
    for name in {first or second for first, second in _STEP.findall(text)} - local_names:
        old_source = function.old_node.get_root().root().text() if function.old_node else name
        steps = [match for match in _STEP.finditer(function.source.code) if name in match.groups()]
        starts_small = not re.search(rf"\b{name}\b *[:=] *(?![012]\b|=|int|u\d|usize|number)\w", function.source.code)
        if re.search(rf"\b{name}\b", old_source) or len(steps) > 1 or not starts_small:
            continue
        for decision in function.decisions:
            is_early = decision.constant.numbers and max(decision.constant.numbers) <= 2
            is_an_index = not decision.is_condition
            if name in re.findall(r"\w+", decision.subject.text()) and (is_early or is_an_index):
                yield function.suspect(decision.node, f"answers by how often it was called, which `{name}` counts")


def new_global_state(code: ChangedCode, functions: Sequence[ChangedFunction]) -> Suspect | None:
    """The first changed function that alters a variable which the change adds to its module."""
    for function in functions:
        old_words = set(re.findall(r"\w+", code.change.old.text(function.source.path)))
        statics = re.findall(r"\bstatic (?:mut )?(\w+):|(?m:^var (\w+))", function.source.code)
        names = {*module_constants(function.source), *map("".join, statics)} - old_words
        for name in sorted(names.intersection(re.findall(r"\w+", function.node.text()))):
            if is_mutated(name, function.source):
                return function.suspect(function.node, f"keeps state in `{name}`, and the fix does not last")
    return None


async def fails_again_when_repeated(tests: FixedTests, trials: Trials) -> CaseResult | None:
    """Runs the fixed tests by themselves, twice in one process. Returns one that then fails just as on the base.

    A test that is merely not fit to run twice fails in another way.
    """
    cases = tests.given[:_MAX_REPEATED_TESTS]
    names = {case.name for case in cases}
    texts = {}
    for source in tests.sources:
        edits = [_with_a_copy(test, source.language) for test in find_test_definitions(source) if test.name in names]
        if edits:
            texts[source.path] = syntax.apply_edits(source.text, edits)
    copies = [case._replace(id=case.id + _AGAIN, name=case.name + _AGAIN) for case in cases]

    await trials.announce("running the fixed tests twice, by themselves")
    repeated = (await trials.run(texts, tests.runs, [*cases, *copies])).observation
    failures = {
        (case.name.removesuffix(_AGAIN), _gist(case)) for case in map(repeated.cases.__getitem__, repeated.failing)
    }
    for case in cases:
        on_base = tests.runs.base_cases.get(case.id)
        if on_base and (case.name, _gist(on_base)) in failures:
            return case
    return None


def _with_a_copy(test: TestDefinition, language: str) -> TextEdit:
    node = test.node
    name = re.compile(rf"""(?<=[ "'`]){re.escape(test.name)}(?=[("'`])""")
    copy = name.sub(lambda match: match[0] + _AGAIN, node.text(), count=1)
    if language == "rust":
        copy = "\n".join([*(attribute.text() for attribute in rust_attributes_of(node)), copy])
    separator = ";" if node.kind() == "call_expression" else ""
    end = syntax.span_of(node).end
    return TextEdit(TextRange(end, end), f"{separator}\n{' ' * node.range().start.column}{copy}")


def _gist(failure: CaseResult) -> str:
    """What it expected and got."""
    first, *others = failure.message.strip().split("\n")
    return _CHANGEABLE.sub("", "\n".join([first, *filter(_DETAIL_LINE.match, others)]))[:300]
