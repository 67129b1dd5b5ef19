"""Tells which faults on the wire have one cause, and points them at the helper that they share."""

import re
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence

from pawlwork.workflows.sdk.checks.call_graph import CallGraph, Function
from pawlwork.workflows.sdk.checks.sources import SourceLine
from pawlwork.workflows.sdk.problems.report import SdkProblem
from pawlwork.workflows.sdk.problems.rules import REPLY_RULES, SdkRule
from pawlwork.workflows.sdk.wire.conformance import ConformanceCase

# What the line at fault tends to contain, where the subject has no name to look for.
_CLUES = {
    SdkRule.WIRE_PATH: r"\bquote\w*\(|[Ee]scape\w*\(|encodeURI|URLEncoder|percent_|[Pp]ath.*(format|[Rr]eplace\w*)\(",
    SdkRule.WIRE_ERROR: r"errors\.New\(|Errorf\(|\braise\b|\bthrow\b|\berror:",
}
_SPELLING_CLUES = {
    "different date": r"\bdatetime\)|instanceof Date|\btime\.Time\b|isoformat|toISOString|strftime",
    "different list": r"""[Jj]oin\(.*["'][,|]["']|["'][,|]["']\.join\(""",
}
_SHARE_OF_CALLERS = 0.9  # The call graph misses a method now and then.


def assign_causes(
    problems: Sequence[SdkProblem],
    methods: Mapping[str, SourceLine],
    cases: Mapping[str, Sequence[ConformanceCase]],
    sources: Mapping[str, str],
) -> list[SdkProblem]:
    """`methods` and `cases` are by operation, for all that were run."""
    by_part: dict[tuple[str, str], list[SdkProblem]] = defaultdict(list)
    for problem in problems:
        if problem.cause:
            by_part[problem.operation, problem.rule].append(problem)
    if not by_part:
        return list(problems)
    by_symptom: dict[str, list[SdkProblem]] = defaultdict(list)
    for part in by_part.values():
        for problem in part:
            by_symptom[_symptom(problem, part)].append(problem)
    graph = CallGraph(sources, methods.values())
    helpers = {operation: graph.helpers_of(location) for operation, location in methods.items()}

    updates: dict[int, dict[str, object]] = {}
    for group in by_symptom.values():
        place = _shared_place(group, helpers, cases, graph)
        if place:
            for problem in group:
                cause = f"{problem.rule} {place.path}:{place.line}"
                updates[id(problem)] = {"cause": cause, "path": place.path, "line": place.line}
    for part in by_part.values():  # Without a helper, methods that fail in just the same way are reported together.
        rest = [problem for problem in part if id(problem) not in updates]
        symptoms = sorted({_symptom(problem, part) for problem in rest})
        for problem in rest:
            is_comparable = _name_in(problem) or problem.rule == SdkRule.WIRE_ERROR or _is_escaping(part)
            updates[id(problem)] = {"cause": ", ".join(symptoms if is_comparable else [rest[0].message, *symptoms])}
    return [problem.model_copy(update=updates.get(id(problem))) for problem in problems]


def _shared_place(
    group: Sequence[SdkProblem],
    helpers: Mapping[str, set[Function]],
    cases: Mapping[str, Sequence[ConformanceCase]],
    graph: CallGraph,
) -> SourceLine | None:
    """Looks in the helpers that the failing operations use and the passing ones do not."""
    first = group[0]
    failing = {problem.operation for problem in group}
    if len(failing) == 1:
        return None
    passing = [name for name in helpers if name not in failing and _exercises(cases[name], first)]
    callers = Counter(helper for name in failing for helper in helpers[name])
    shared = {helper for helper, count in callers.items() if count >= _SHARE_OF_CALLERS * len(failing)}
    place = _place_in(shared.difference(*(helpers[name] for name in passing)), first, bool(passing))
    if not place and not passing and first.rule == SdkRule.WIRE_HEADER:  # A constructor often sets the headers.
        return _place_in(graph.functions(), first, has_passing=False)
    return place


def _symptom(problem: SdkProblem, part: Sequence[SdkProblem]) -> str:
    """`part` has the problems of the same operation and rule."""
    if problem.cause in _SPELLING_CLUES:
        return f"{problem.rule} {problem.cause}"
    manner = "not escaped" if _is_escaping(part) else problem.cause
    return f"{problem.rule} {_name_in(problem)} {manner}"


def _is_escaping(part: Sequence[SdkProblem]) -> bool:
    return all(problem.rule == SdkRule.WIRE_PATH and problem.case == "encoding" for problem in part)


def _exercises(cases: Sequence[ConformanceCase], problem: SdkProblem) -> bool:
    """Whether an operation with these cases would have shown the fault."""
    for case in cases:
        if case.name != problem.case or not case.request:
            continue
        if problem.rule == SdkRule.WIRE_PATH and case.name == "encoding":
            return "%" in case.request.path
        part = case.model_dump_json(include={"reply" if problem.rule in REPLY_RULES else "request"})
        return not _name_in(problem) or f'"{_name_in(problem)}"' in part
    return False


def _name_in(problem: SdkProblem) -> str:
    return re.sub(r"\[\d+\]| in a retry$", "", problem.subject.partition(".")[2].rpartition(".")[2])


def _mention_of(name: str) -> str:
    """As a literal, a member or a key, and not as a word of prose."""
    spelling = "[_-]?".join(map(re.escape, re.split("[_-]", name)))
    return rf"""(?i)["'.?&]{spelling}\b|\b{spelling}:"""


def _place_in(suspects: set[Function], problem: SdkProblem, has_passing: bool) -> SourceLine | None:
    """Returns the line that names the subject. A lone helper that only the failing operations use needs no clue."""
    name = _name_in(problem)
    clue = _mention_of(name) if name else _CLUES.get(SdkRule(problem.rule), "(?!)")
    clue = _SPELLING_CLUES.get(problem.cause, clue)
    mentions = []
    for function in suspects:
        found = [index for index, line in enumerate(function.lines) if index and re.search(clue, line)]
        if found:
            mentions.append((-len(found), function.location, found[0] if name or len(found) == 1 else 0))
    if mentions:
        _, location, offset = min(mentions)
        return SourceLine(location.path, location.line + offset)
    # The fields of a body go by their types, so there a lone helper is likely to be chance.
    if has_passing and len(suspects) == 1 and problem.rule not in (SdkRule.WIRE_BODY, SdkRule.WIRE_RESULT):
        return next(iter(suspects)).location
    return None
