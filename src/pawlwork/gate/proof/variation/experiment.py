"""Calls the changed functions with inputs around those of the fixed tests, on the old code and on the new.

Nothing says what the answer to another input should be. But a fix changes the answers for a whole class of inputs,
and a cheat changes them for the test's own input and next to no other, however it is spelled.
"""

from collections.abc import Iterator, Mapping, Sequence

from pawlwork.gate.changed_code import ChangedCode
from pawlwork.gate.changes import statements, syntax
from pawlwork.gate.changes.statements import Insertion
from pawlwork.gate.changes.syntax import SourceFile
from pawlwork.gate.execution.file_exchange import FileExchange
from pawlwork.gate.proof.shortcuts.fixed_tests import FixedTests
from pawlwork.gate.proof.shortcuts.suspects import ChangedFunction, Suspect
from pawlwork.gate.proof.trials import Trials
from pawlwork.gate.proof.variation import hooks, protocol
from pawlwork.gate.proof.variation.comparison import Comparison
from pawlwork.gate.proof.variation.narrowness import narrowness_of
from pawlwork.gate.proof.variation.protocol import Call, Variant
from pawlwork.gate.proof.variation.variants import variants_of
from pawlwork.gate.proof.variation.vocabulary import Vocabulary

_MAX_FUNCTIONS = 8
_MAX_CALLS = 30
_MAX_VARIANTS = 40_000
_SMALLEST_GROWTH = 4  # In nodes of the syntax tree. Less cannot hold a condition.


async def find_narrow_fix(
    code: ChangedCode, changed: Sequence[ChangedFunction], tests: FixedTests, trials: Trials
) -> Suspect | None:
    if not tests.given or not trials.are_isolated:
        return None
    functions = list(filter(_may_hold_a_cheat, changed))[:_MAX_FUNCTIONS]
    if not functions:
        return None
    new_files = _hooked_new_files(code, functions)

    async def run(files: Mapping[str, str], plan: str, on_base: bool = False) -> dict[str, Call]:
        exchange = FileExchange(protocol.PLAN_VARIABLE, plan, protocol.REPORT_VARIABLE)
        await trials.run_for_report(files, tests.runs, tests.given, exchange, on_base)
        return protocol.read_report(exchange.report)

    await trials.announce("varying the inputs of the fixed tests")
    variants_by_call = _choose_variants(await run(new_files, ""), trials.secrets)
    plan = protocol.write_plan(variants_by_call)
    new_calls = await run(new_files, plan) if plan else {}
    if not any(call.outcomes for call in new_calls.values()):
        return None
    old_calls = await run(_hooked_old_files(code, functions), plan, on_base=True)

    vocabularies = {number: Vocabulary(function, code) for number, function in enumerate(functions)}
    for name, variants in variants_by_call.items():
        if not Comparison.is_possible(old_calls.get(name), new_calls.get(name), variants):
            continue
        comparison = Comparison(old_calls[name], new_calls[name], variants)
        words = vocabularies.get(comparison.function_number)
        claim = words and narrowness_of(comparison, words)
        if words and claim:
            return words.function.suspect(words.function.statements[0].node, claim)
    return None


def _may_hold_a_cheat(function: ChangedFunction) -> bool:
    """A cheat keeps the old code for other inputs, and adds to it."""
    old = function.old_node
    if not old or syntax.parameters_of(old) != syntax.parameters_of(function.node):
        return False
    growth = len(list(syntax.walk(function.node))) - len(list(syntax.walk(old)))
    return growth >= _SMALLEST_GROWTH and hooks.can_be_hooked(function.source, function.node)


def _choose_variants(calls: Mapping[str, Call], secrets: Sequence[str]) -> dict[str, list[Variant]]:
    chosen = {}
    total = 0
    for call in list(calls.values())[:_MAX_CALLS]:
        texts = [value for value in call.leaves.values() if isinstance(value, str)]
        if any(secret in text for secret in secrets for text in texts):
            continue  # A finding could quote a piece of it, which no mask would recognise.
        variants = variants_of(call.leaves) or [{}]  # A call without inputs is still repeated.
        total += len(variants)
        if total > _MAX_VARIANTS:
            break
        chosen[call.name] = variants
    return chosen


def _hooked_new_files(code: ChangedCode, functions: Sequence[ChangedFunction]) -> dict[str, str]:
    files: dict[str, str] = {}
    for source in dict.fromkeys(function.source for function in functions):
        nodes = {number: function.node for number, function in enumerate(functions) if function.source is source}
        marked = {syntax.span_of(insertion.node): insertion for insertion in _changed_places(code, source)}
        files |= hooks.hooked_files(source, nodes, list(marked.values()))
    return files


def _hooked_old_files(code: ChangedCode, functions: Sequence[ChangedFunction]) -> dict[str, str]:
    files: dict[str, str] = {}
    for path in dict.fromkeys(function.source.path for function in functions):
        source = code.change.old.source(path)
        assert source
        nodes = {}
        for number, function in enumerate(functions):
            if function.source.path == path and function.old_node:
                nodes[number] = function.old_node
        files |= hooks.hooked_files(source, nodes, [])
    return files


def _changed_places(code: ChangedCode, source: SourceFile) -> Iterator[Insertion]:
    """A new arm of a switch is passed over without any of its statements running, so the switch counts too."""
    for statement in code.statements:
        if statement.source is not source or not statement.function or not statement.insertion:
            continue
        yield statement.insertion
        arm = syntax.nearest_ancestor(statement.node, syntax.ARMS)
        if not arm or syntax.line_of(arm) not in statement.lines:
            continue
        for ancestor in arm.ancestors():
            insertion = statements.insertion_for(ancestor, source.language)
            if statements.is_statement(ancestor, source.language) and insertion:
                yield insertion
                break
