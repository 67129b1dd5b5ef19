"""Ways to make a changed line wrong. They are few, and leave out those that often change nothing."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from ast_grep_py import SgNode

from pawlwork.gate.changed_code import ChangedStatement
from pawlwork.gate.changes import syntax
from pawlwork.gate.changes.syntax import SourceFile, TextEdit
from pawlwork.gate.proof import expression_mutations, statement_mutations

_MAX_LINES_PER_STATEMENT = 4
_MAX_TABLE_ENTRIES = 4
_COLLECTIONS = {"dictionary", "list", "set", "tuple", "object", "array", "literal_value", "array_expression"}
# Tests seldom pin down the text of an error, a type or a pause.
_UNTELLING = re.compile(
    r"(new )?[\w.:]*(Error|Exception|Warning|Errorf|errors\.New|expect|[sS]leep|with_capacity|setTimeout)\(|make\("
)
_TYPES = {"type", "type_annotation", "type_arguments", "decorator", "token_tree"}


@dataclass(frozen=True)
class Mutant:
    statement: ChangedStatement
    edit: TextEdit

    @property
    def source(self) -> SourceFile:
        return self.statement.source

    @property
    def line(self) -> int:
        return self.source.text.count("\n", 0, self.edit.span.start) + 1

    @property
    def before_and_after(self) -> tuple[str, str]:
        """The whole lines that the edit touches."""
        text = self.source.text
        start, end = self.edit.span
        prefix = text[text.rfind("\n", 0, start) + 1 : start].lstrip()
        suffix = text[end:].partition("\n")[0]
        return prefix + text[start:end] + suffix, prefix + self.edit.replacement + suffix


def mutants_by_line(statement: ChangedStatement) -> list[list[Mutant]]:
    """For each of its first changed lines, the mutants to try, the most telling first."""
    ranked: dict[int, list[tuple[int, TextEdit]]] = {}
    for node in _telling_parts(statement):
        for rank, edit in expression_mutations.mutations_of(node, statement):
            ranked.setdefault(syntax.line_of(node), []).append((rank, edit))
    edits_by_line = {line: [edit for _, edit in sorted(edits)] for line, edits in sorted(ranked.items())}

    whole = statement_mutations.mutation_of(statement)
    if whole:
        edits = next(iter(edits_by_line.values()), None) or edits_by_line.setdefault(min(statement.lines), [])
        # An operator that crashes its test proves little, so a result is also taken away altogether.
        if not edits or edits[0].span != whole.span:
            edits.insert(1 if statement.node.kind() == "return_statement" else len(edits), whole)

    lines = list(edits_by_line.values())[:_MAX_LINES_PER_STATEMENT]
    return [[Mutant(statement, edit) for edit in edits] for edits in lines]


def texts_with(mutants: Iterable[Mutant]) -> dict[str, str]:
    edits: dict[SourceFile, list[TextEdit]] = {}
    for mutant in mutants:
        edits.setdefault(mutant.source, []).append(mutant.edit)
    return {source.path: syntax.apply_edits(source.text, edits[source]) for source in edits}


def _telling_parts(statement: ChangedStatement) -> Iterator[SgNode]:
    skipped_until = 0
    for node in statement.parts:
        span = syntax.span_of(node)
        if span.start < skipped_until:
            continue
        is_table = node.kind() in _COLLECTIONS and len(node.named_children()) > _MAX_TABLE_ENTRIES
        is_call = node.kind() in (*syntax.CALLS, "new_expression", "object_creation_expression")
        if is_table or node.kind() in _TYPES or (is_call and _UNTELLING.match(node.text())):
            skipped_until = span.end
        else:
            yield node
