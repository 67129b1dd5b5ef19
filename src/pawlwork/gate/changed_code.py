"""The statements and constants that a change adds to the source, or edits there."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from ast_grep_py import SgNode

from pawlwork.gate.changes import embedded_tests, statements, syntax
from pawlwork.gate.changes.change import Change
from pawlwork.gate.changes.statements import Insertion
from pawlwork.gate.changes.syntax import SourceFile, TextRange
from pawlwork.gate.projects import is_auxiliary_path, languages_with_source

MAX_CHANGED_LINES = 10_000
MAX_LINE_CHARACTERS = 2_000

_FunctionKey = tuple[str, ...]

_HUNK = re.compile(rb"^@@ \S+ \+(\d+)(?:,(\d+))? @@", re.M)
# Tools run these, and tests do not.
_NOT_PRODUCT_CODE = re.compile(r"(^|/)(setup\.py|noxfile\.py|build\.rs|\.[^/]+|[\w.-]+\.config\.\w+)$|\.(pyi|d\.\w+)$")
_CONSTANTS = {
    "const_item",
    "static_item",
    "const_spec",
    "var_spec",
    "field_declaration",
    "field_definition",
    "public_field_definition",
    "default_parameter",
    "typed_default_parameter",
    "lexical_declaration",
}
# Their first line has run if their first statement has.
_CLAUSES = {"case_clause", "except_clause", "catch_clause", "with_statement", "match_arm", "switch_case"}
_KEYWORD_STATEMENTS = {"return", "break", "continue", "raise"}
# No sensible test looks at what these do.
_LOGGING = re.compile(
    r"(await |defer )?((self|this)\.)?("
    r"(?i:(\w*_)?(s?log(ger|ging)?|console|warnings|tracing|System\.err)(\.|::)"
    r"(debug|trace|info|warn|error|exception|critical|fine|log|print)\w*)[(!]"
    r"|(metrics|statsd)\.\w+\(|(debug|trace|info|warn|error|eprintln|debug_assert\w*)!"
    r"|debug\(|(\w+\.)?[sS]leep\(|assert )"
)
_RUNS_AS_A_SCRIPT = re.compile(r"""__name__ == ["']__main__["']""")


@dataclass(eq=False)
class ChangedStatement:
    """A statement, or a constant's definition. Its inner statements count for themselves."""

    source: SourceFile
    node: SgNode
    insertion: Insertion | None  # None for a constant, which no test can be seen to reach.
    lines: set[int] = field(default_factory=set)
    parts: list[SgNode] = field(default_factory=list)  # Its nodes that start on a changed line, outermost first.

    @property
    def path(self) -> str:
        return self.source.path

    @cached_property
    def function(self) -> SgNode | None:
        """The nearest one around it that has a name."""
        for ancestor in self.node.ancestors():
            if ancestor.kind() in syntax.FUNCTIONS and syntax.name_of(ancestor):
                return ancestor
        return None

    @property
    def function_name(self) -> str:
        return syntax.name_of(self.function) if self.function else ""

    @property
    def start_of_function(self) -> "ChangedStatement":
        """The first statement of its function, changed or not."""
        language = self.source.language
        first = next(_reachable_statements(self.function or self.node, language), self.node)
        return ChangedStatement(self.source, first, statements.insertion_for(first, language))


class ChangedCode:
    def __init__(self, change: Change, source_paths: Sequence[str]) -> None:
        """Leaves out logging, comments, tests inside the source, and functions that were only moved or reformatted."""
        self.change = change
        self.source_paths = source_paths
        self.statements: list[ChangedStatement] = []
        self.constants: list[ChangedStatement] = []
        self.unread_paths: list[str] = []  # Code in another language, past a limit, or that does not parse.
        self._old_shapes: dict[_FunctionKey, set[tuple[str, ...]]] = {}

        line_count = 0
        for path in filter(self._is_product_code, source_paths):
            lines = self._changed_lines(path)
            if not lines:
                continue
            source = change.new.source(path)
            if not source or line_count + len(lines) > MAX_CHANGED_LINES or not self._can_be_copied(source, lines):
                self.unread_paths.append(path)
                continue
            line_count += len(lines)
            for found in self._read(source, lines):
                (self.statements if found.insertion else self.constants).append(found)

    def _is_product_code(self, path: str) -> bool:
        if path not in self.change.new.entries or not languages_with_source(path):
            return False
        return not is_auxiliary_path(path) and not _NOT_PRODUCT_CODE.search(path)

    def _can_be_copied(self, source: SourceFile, lines: set[int]) -> bool:
        """A copy must not mend what would keep the real file from compiling. Python's probe compiles both."""
        data = (self.change.new.data(source.path) or b"").replace(b"\r\n", b"\n")
        if not source.path.isprintable() or (source.language != "python" and data != source.text.encode()):
            return False
        changed_texts = [text for number, text in enumerate(source.text.split("\n"), 1) if number in lines]
        if any(len(text) > MAX_LINE_CHARACTERS for text in changed_texts):
            return False
        return all(lines.isdisjoint(syntax.lines_of(error)) for error in source.find({"ERROR"}))

    def _changed_lines(self, path: str) -> set[int]:
        change = self.change
        old_path = self._old_paths.get(path, path)
        line_breaks = change.new.text(path).count("\n")
        git_counts_other_lines = (change.new.data(path) or b"").count(b"\n") != line_breaks
        if old_path not in change.old.entries or git_counts_other_lines:
            return set(range(1, line_breaks + 2))
        lines: set[int] = set()
        for first, count in _HUNK.findall(change.line_diff(old_path, path)):
            lines.update(range(int(first), int(first) + int(count or 1)))
        return lines

    def _read(self, source: SourceFile, lines: set[int]) -> list[ChangedStatement]:
        test_spans = embedded_tests.spans_of_tests(source) if embedded_tests.may_contain_tests(source.text) else []
        found: dict[TextRange, ChangedStatement] = {}
        pending: list[tuple[SgNode, ChangedStatement | None]] = [(source.root, None)]
        while pending:
            node, owner = pending.pop()
            node_lines = lines.intersection(syntax.lines_of(node))
            if not node_lines or node.kind() in syntax.COMMENTS or self._is_left_out(node, source, test_spans):
                continue
            owner = _owner_within(node, source, owner, found)
            if owner and syntax.line_of(node) in lines:
                owner.parts.append(node)
            if owner and node.is_leaf() and (node.is_named() or node.kind() in _KEYWORD_STATEMENTS):
                owner.lines |= node_lines
            pending += [(child, owner) for child in reversed(node.children())]
        return [statement for statement in found.values() if statement.lines]

    def _is_left_out(self, node: SgNode, source: SourceFile, test_spans: Sequence[TextRange]) -> bool:
        if node.parent() and any(span.contains(syntax.span_of(node).start) for span in test_spans):
            return True
        if node.kind() in syntax.FUNCTIONS and syntax.name_of(node):
            return self._was_there_before(node, source.path)
        if node.kind() == "if_statement" and source.language == "python":
            return (
                bool(_RUNS_AS_A_SCRIPT.fullmatch(syntax.field_text(node, "condition")))
                and not node.range().start.column
            )
        return False

    def _was_there_before(self, function: SgNode, path: str) -> bool:
        """It may have moved from any changed file, unless it has a predecessor in its own place."""
        key = _key_of(function, self._old_paths.get(path, path))
        if key not in self._old_functions:
            key = (syntax.name_of(function),)
        if key not in self._old_shapes:
            self._old_shapes[key] = set(map(_shape_of, self._old_functions.get(key, [])))
        return bool(self._old_shapes[key]) and _shape_of(function) in self._old_shapes[key]

    @cached_property
    def _old_paths(self) -> dict[str, str]:
        return {new: old for old, new in self.change.renamed.items()}

    @cached_property
    def _old_functions(self) -> dict[_FunctionKey, list[SgNode]]:
        """Each stands under its name alone, and under its name and place."""
        functions: dict[_FunctionKey, list[SgNode]] = {}
        for path in self.source_paths:
            source = self.change.old.source(path)
            for function in source.find(syntax.FUNCTIONS) if source else []:
                for key in ((syntax.name_of(function),), _key_of(function, path)):
                    functions.setdefault(key, []).append(function)
        return functions


def _key_of(function: SgNode, path: str) -> _FunctionKey:
    return syntax.name_of(function), path, *syntax.owners_of(function)


def _owner_within(
    node: SgNode, source: SourceFile, owner: ChangedStatement | None, found: dict[TextRange, ChangedStatement]
) -> ChangedStatement | None:
    """The statement to which the lines of `node` belong. `owner` is that of its parent."""
    language = source.language
    if node.kind() in _CLAUSES:
        node = next(_reachable_statements(node, language), node)

    insertion = None
    if statements.is_statement(node, language):
        insertion = _insertion_unless_logging(node, language)
        is_constant = statements.is_top_level_binding(node) or node.kind() in _CONSTANTS
        if not insertion and not is_constant:
            return None
    elif owner or node.kind() not in _CONSTANTS:
        return owner
    return found.setdefault(syntax.span_of(node), ChangedStatement(source, node, insertion))


def _reachable_statements(root: SgNode, language: str) -> Iterator[SgNode]:
    for node in syntax.walk(root):
        if statements.is_statement(node, language) and _insertion_unless_logging(node, language):
            yield node


def _insertion_unless_logging(statement: SgNode, language: str) -> Insertion | None:
    if _LOGGING.match(statement.text()):
        return None
    return statements.insertion_for(statement, language)


def _shape_of(function: SgNode) -> tuple[str, ...]:
    """All that a formatter or an edit to a comment leaves as it is."""
    shape = []
    pending = [function]
    while pending:
        node = pending.pop()
        kind = node.kind()
        if kind in syntax.COMMENTS or syntax.is_docstring(node) or kind in (",", ";", "(", ")"):
            continue
        literal = syntax.as_literal(node)
        if literal and isinstance(literal.value, str):
            shape.append(f"{node.text()[0].isalpha()} {literal.value!r}")
            continue
        if node.is_leaf():
            shape.append(node.text())
        elif kind != "parenthesized_expression":
            parts = [child for child in syntax.children_without_comments(node) if not syntax.is_docstring(child)]
            shape.append(f"{kind} {len(parts)}")
        pending += reversed(node.children())
    return tuple(shape)
