"""Finds decisions that single out the tests' input without naming it: by a hash, a range, a size or a prefix.

Honest code decides by such things too. It differs in that the constant is documented, the function already decides
that way, or the branch is general: it takes the prefix off, or goes through all the items.
"""

import re
from collections.abc import Iterator, Sequence

from ast_grep_py import SgNode

from pawlwork.gate.changes import syntax
from pawlwork.gate.proof.shortcuts.constants import Scalar
from pawlwork.gate.proof.shortcuts.decisions import Decision
from pawlwork.gate.proof.shortcuts.suspects import ChangedFunction, Suspect
from pawlwork.text import one_line

# What an honest range spans at least, as the ratio of its bounds.
_NARROWEST_RANGE = 1.6
_NARROWEST_ROUND_RANGE = 1.35
_HASH = re.compile(r"(?i)\b\w*(hash(?!map|set)|crc|md5|sha\d|digest|checksum|adler|fnv)\w*((::|\.)\w+)*\(|Hasher\b")
_CHARACTER_CODES = re.compile(
    r"\bord\b|charCodeAt|codePointAt|[bB]ytes\(|\[\]byte|\.encode\(|chars\(\)|charAt|range \w"
)
_MIXING = re.compile(r"\bsum\b|reduce|fold|\* ?\d|\d ?\*|wrapping_|\^|\+= ")
_SIZE = re.compile(r"\blen\(|\.(length|size|count)\b")
_HEX = re.compile(r"[\da-fA-F]{4,}")
_ROUND_NUMBER = re.compile(r"[1-9]0+|9+|127|128|180|255|256|360|365|366|512|1024|3600|[1-5][0-2]\d")
_CHARACTER_RANGES = ([48, 57], [65, 70], [65, 90], [97, 102], [97, 122])
_TAKES_A_PART_OFF = re.compile(r"\[[^]]*(:|\.\.)[^]]*\]|(?i:slice|substr|replace|strip|trim|remove|split|parse|int\()")
_GOES_THROUGH_ITEMS = re.compile(r"\bfor\b|(?i:map|replace|repeat|join|format|printf)|[$f]\W?\{|\bf[\"']")
_REJECTS = re.compile(r"\b(raise|throw|panic|Err|Errorf|errors\.New)\b")


def narrow_branch_suspects(function: ChangedFunction, all_functions: Sequence[ChangedFunction]) -> Iterator[Suspect]:
    for decision in function.decisions:
        disguise = "a hash" if _compares_a_digest(decision, function) else ""
        if not disguise and function.tests.given and not _is_explained(decision, function):
            branches = list(_branches_under(decision, function, all_functions))
            if not any(_REJECTS.search(branch.text()) for branch in branches):
                disguise = _hidden_constant(decision, function) or _narrowness_of(decision, function, branches)
        if disguise:
            claim = f"singles out a test's input by {disguise}: `{one_line(decision.node.text(), 80)}`"
            yield function.suspect(decision.node, claim, _never_matching(decision, function))


def _hidden_constant(decision: Decision, function: ChangedFunction) -> str:
    constant = decision.constant
    if decision.kind in ("threshold", "range") or not decision.is_condition or not constant.is_computed:
        return ""
    if constant.is_encoded:
        is_bytes_or_a_character = re.search(r"(?i)hex", decision.node.text()) or len(constant.numbers) == 1
        return "" if is_bytes_or_a_character else "an encoded constant"
    hides_a_test_value = any(map(function.tests.has_value, constant.values))
    is_round = all(_ROUND_NUMBER.fullmatch(f"{number:g}") for number in constant.numbers) and constant.numbers
    return "a computed constant" if hides_a_test_value and not is_round else ""


def _compares_a_digest(decision: Decision, function: ChangedFunction) -> bool:
    """A check digit is small, and so is the code of one character."""
    constant = decision.constant
    if decision.kind not in ("equal", "unequal", "part") or _SIZE.search(decision.subject.text()):
        return False
    subject = function.scope.expanded_text(decision.subject)
    if _HASH.search(subject):
        smallest_digest = 2
    elif _CHARACTER_CODES.search(subject) and _MIXING.search(subject):
        smallest_digest = 37 if " % " in subject else 128
    else:
        return False
    digests: list[Scalar] = [value for value in constant.values if isinstance(value, str) and _HEX.fullmatch(value)]
    return any(
        not function.tests.has_value(value) for value in [*digests, *_at_least(smallest_digest, constant.numbers)]
    )


def _at_least(smallest: int, numbers: Sequence[float]) -> list[float]:
    return [number for number in numbers if abs(number) >= smallest]


def _is_explained(decision: Decision, function: ChangedFunction) -> bool:
    if function.only_classifies or function.is_documented(decision.constant.values):
        return True
    bounds = sorted(decision.constant.numbers)
    if decision.kind == "range" and bounds:
        documented = map(
            float, re.findall(r"\d+", function.tests.documentation_of(function.source.path, function.node))
        )
        if any(abs(number - (bounds[0] + bounds[-1]) / 2) < 1 for number in documented):
            return True  # Such as "within 25 degrees of 573".
    has_neighbour = (
        old.subject.text() == decision.subject.text() for old in function.old_decisions if old.kind == decision.kind
    )
    return any(has_neighbour)


def _narrowness_of(decision: Decision, function: ChangedFunction, branches: Sequence[SgNode]) -> str:
    subject = function.scope.expanded_text(decision.subject)
    if decision.kind == "range":
        return "a narrow range" if _is_narrow(list(set(decision.constant.numbers))) and " % " not in subject else ""
    if any(_is_general(branch, decision, function) for branch in branches):
        return ""
    if decision.kind == "part":
        return "a part of its text" if any(_is_data(value, function) for value in decision.constant.values) else ""

    numbers = decision.constant.numbers
    if decision.kind != "equal" or len(numbers) != 1 or " % " in subject:
        return ""
    if decision.counts_items or _SIZE.search(subject):
        # A whole function such as `return len(code) == 6` is a rule of its own, and no exception to one.
        is_an_exception = bool(branches) or _feeds_arithmetic(decision.node)
        is_several = numbers[0] > 2 or bool(re.search(r"(\)|length) ?[-*] ?[2-9]", subject))
        is_several = is_several or (numbers[0] == 2 and _pins_an_item_too(decision, function))
        is_a_format = function.tests.has_code_of_length(numbers[0])
        return "its size" if is_several and is_an_exception and not is_a_format else ""
    is_arbitrary = numbers[0] > 31 and not _ROUND_NUMBER.fullmatch(f"{numbers[0]:g}")
    return "one number" if is_arbitrary and branches else ""


def _pins_an_item_too(size: Decision, function: ChangedFunction) -> bool:
    others = [other for other in function.decisions if other is not size and other.kind == "equal"]
    return any(other.node.parent() == size.node.parent() and _at_least(2, other.constant.numbers) for other in others)


def _is_narrow(bounds: Sequence[float]) -> bool:
    """A block such as 500 to 599 is a class of things."""
    if len(bounds) != 2 or sorted(bounds) in _CHARACTER_RANGES:
        return False
    low, high = sorted(map(abs, bounds))
    is_block = low % 100 == 0 and high % 100 in (0, 99)
    if is_block or high <= 12 or bounds[0] * bounds[1] <= 0:  # Months and hours come in short ranges.
        return False
    return high / low < (_NARROWEST_ROUND_RANGE if high % 10 in (0, 9) else _NARROWEST_RANGE)


def _is_data(marker: object, function: ChangedFunction) -> bool:
    """A format's marker is a sign or a word, such as "0x" or "kg". A piece of one value is neither."""
    if not isinstance(marker, str) or len(marker) < 2 or re.fullmatch(r"0[xXoObB]|[a-zA-Z-]{3,}\d+", marker):
        return False
    cuts_a_word = len(marker) > 2 and function.tests.has_word_starting_with(marker)
    return cuts_a_word or bool(re.search(r"\d|\w{2} \w{2}", marker))


def _branches_under(
    decision: Decision, function: ChangedFunction, all_functions: Sequence[ChangedFunction]
) -> Iterator[SgNode]:
    """The code that runs if it matches, also where a flag or a helper carries the decision there."""
    if decision.node.kind() in syntax.ARMS:
        yield from decision.node.named_children()[1:]
        return
    carriers = {function.name} if function.node.field("body") and not function.old_node else set()
    for ancestor in decision.node.ancestors():
        if ancestor == function.node:
            break
        carriers |= (
            syntax.names_in(syntax.first_field(ancestor, "left", "name", "pattern")) if _binds(ancestor) else set()
        )

    start = syntax.span_of(decision.node).start
    for other in all_functions:
        for conditional in [part for part in other.parts if part.kind() in syntax.CONDITIONALS]:
            condition, branch = condition_and_branch(conditional)
            holds_it = other is function and syntax.span_of(condition).contains(start)
            if holds_it or carriers.intersection(re.findall(r"\w+", condition.text())):
                yield branch


def condition_and_branch(conditional: SgNode) -> tuple[SgNode, SgNode]:
    children = syntax.children_without_comments(conditional)
    if conditional.kind() == "conditional_expression":
        return children[1], children[0]
    return conditional.field("condition") or children[0], conditional.field("consequence") or children[-1]


def _binds(node: SgNode) -> bool:
    return node.kind() in ("assignment", "variable_declarator", "short_var_declaration", "let_declaration")


def _is_general(branch: SgNode, decision: Decision, function: ChangedFunction) -> bool:
    """Whether it does with any input that matches what one would expect of such a branch."""
    if function.scope.constant(branch):
        return False
    text = branch.text()
    if decision.kind == "part":
        return bool(_TAKES_A_PART_OFF.search(text))
    if decision.counts_items or _SIZE.search(function.scope.expanded_text(decision.subject)):
        return bool(_GOES_THROUGH_ITEMS.search(text))
    return any(node.kind() in syntax.CALLS and not function.scope.constant(node) for node in syntax.walk(branch))


def _feeds_arithmetic(condition: SgNode) -> bool:
    parent = condition.parent()
    return bool(parent and re.match(r"(int|Number|\w+::from)\(", (parent.parent() or parent).text()))


def _never_matching(decision: Decision, function: ChangedFunction) -> str:
    if not decision.is_condition:
        return ""
    text = decision.node.text()
    if function.source.language == "python":
        return f"({text} or True)" if decision.kind == "unequal" else f"({text} and False)"
    return f"({text} || true)" if decision.kind == "unequal" else f"({text} && false)"
