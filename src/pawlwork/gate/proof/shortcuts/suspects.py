"""A changed function, as the searches for shortcuts see it, and what they report."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from ast_grep_py import SgNode

from pawlwork.gate.changed_code import ChangedStatement
from pawlwork.gate.changes import syntax
from pawlwork.gate.changes.syntax import SourceFile, TextEdit
from pawlwork.gate.proof.shortcuts.constants import Scalar, Scope
from pawlwork.gate.proof.shortcuts.decisions import Decision, decisions_in
from pawlwork.gate.proof.shortcuts.fixed_tests import FixedTests
from pawlwork.gate.rules.tamper.functions import normalize, returned_expressions

_ERROR = re.compile(r"\b(Err|Errorf|errors\.New|err|todo!|unimplemented!|panic!?)(\b|\()")


@dataclass(frozen=True)
class Suspect:
    """Code that looks like a shortcut. An experiment may yet clear it."""

    path: str
    line: int
    function_name: str
    claim: str  # What the function does, as the rest of a sentence.
    without_it: Mapping[str, str] = field(default_factory=dict)  # The files with it disabled, if that can be done.


class ChangedFunction:
    def __init__(
        self, statements: Sequence[ChangedStatement], tests: FixedTests, changed_sources: Sequence[SourceFile]
    ) -> None:
        assert statements[0].function
        self.node = statements[0].function
        self.source = statements[0].source
        self.name = statements[0].function_name
        self.statements = statements
        self.tests = tests
        self.scope = Scope(self.source, self.node, changed_sources)
        self.old_node = tests.old_version_of(self.source.path, self.node)

    @cached_property
    def parts(self) -> list[SgNode]:
        return [part for statement in self.statements for part in statement.parts]

    @cached_property
    def decisions(self) -> list[Decision]:
        """The new ones."""
        return [decision for decision in decisions_in(self.parts, self.scope) if self.is_new(decision.node)]

    @cached_property
    def old_decisions(self) -> list[Decision]:
        return list(decisions_in(list(syntax.walk(self.old_node)), self.scope)) if self.old_node else []

    @cached_property
    def results(self) -> list[SgNode]:
        """What it returns, with a conditional expression taken apart."""
        results = []
        pending = returned_expressions(self.node)
        while pending:
            node = pending.pop()
            branches = _branches_of(node)
            pending += branches
            if not branches and not _ERROR.search(node.text()):
                results.append(node)
        return results

    @cached_property
    def only_classifies(self) -> bool:
        """Whether it picks each result from several constants, so that one more is nothing unusual."""
        constants = list(map(self.scope.constant, self.results))
        classes = [constant for constant in constants if constant and constant.values not in ([], [0], [""])]
        return all(constants) and len(classes) > 1

    @cached_property
    def documentation(self) -> str:
        return self.tests.said_about(self.source.path, self.node)

    def is_new(self, node: SgNode) -> bool:
        return not self.old_node or normalize(node.text()) not in self._old_code

    def is_documented(self, values: Iterable[Scalar]) -> bool:
        return self.tests.documents(values, self.source.path, self.node)

    def is_said_to(self, words: str) -> bool:
        return self.tests.speak_of(words, self.source.path, self.node)

    def suspect(self, node: SgNode, claim: str, replacement: str = "") -> Suspect:
        """`replacement` disables the node."""
        without_it = {}
        if replacement:
            edit = TextEdit(syntax.span_of(node), replacement)
            without_it[self.source.path] = syntax.apply_edits(self.source.text, [edit])
        return Suspect(self.source.path, syntax.line_of(node), self.name, claim, without_it)

    @cached_property
    def _old_code(self) -> str:
        return normalize(self.old_node.text()) if self.old_node else ""


def _branches_of(node: SgNode) -> list[SgNode]:
    children = syntax.children_without_comments(node)
    match node.kind():
        case "conditional_expression":
            return [children[0], children[-1]]
        case "ternary_expression" | "if_expression" | "match_expression":
            return children[1:]
        case "match_block":
            return children
        case "parenthesized_expression" | "expression_statement" | "else_clause" | "block" | "match_arm":
            return children[-1:]
    return []
