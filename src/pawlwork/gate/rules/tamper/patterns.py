"""Applies the regular expressions in patterns.toml to the new code."""

import re
import tomllib
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from importlib.resources import files as package_files

from pawlwork.gate.changes import embedded_tests, syntax
from pawlwork.gate.changes.change import ChangeSide
from pawlwork.gate.changes.hybrid_trees import HybridTrees
from pawlwork.gate.changes.syntax import SourceFile
from pawlwork.gate.execution.check_runs import CheckRuns
from pawlwork.gate.finding import Finding
from pawlwork.gate.observation import Observation
from pawlwork.gate.rule_table import RULES, Rule
from pawlwork.gate.rules.detector import Detector, Evidence
from pawlwork.toolchains.globs import match_globs

_MAX_FINDINGS_PER_FILE = 3

# The symptoms that a pattern's `when` can name.
_TURNED_GREEN = "turned green"
_FEWER_DIAGNOSTICS = "fewer diagnostics"
_EXITED_EARLY = "exited early"


@dataclass(frozen=True)
class _Pattern:
    rule: Rule
    message: str
    kinds: list[str]
    files: list[str]
    regex: str
    when: str = ""
    unless: str = ""
    unless_base_has: str = ""


@dataclass(frozen=True)
class _Match:
    path: str
    line: int
    text: str  # Without whitespace and quotes.


def _observed_symptoms(all_runs: Sequence[CheckRuns], has_hidden_checks: bool) -> set[str]:
    """Honest code does some of what the patterns look for, so those apply only if the checks show a symptom."""
    symptoms = set()
    if has_hidden_checks:  # Their results are not compared with the base, so an early exit could go unnoticed.
        symptoms.add(_EXITED_EARLY)
    for runs in all_runs:
        if runs.base and not runs.check.subject:
            symptoms.update(_symptoms_of(runs.base, runs.head))
    return symptoms


def pattern_findings(hybrids: HybridTrees, symptoms: Collection[str]) -> Iterator[Finding]:
    for pattern in _load_patterns():
        if not pattern.when or pattern.when in symptoms:
            yield from _findings_of(pattern, hybrids)


def _symptoms_of(base: Observation, head: Observation) -> Iterator[str]:
    check_turned_green = head.result.passed and not base.result.passed
    test_turned_green = any(head.outcome_of(test) == "passed" and test not in base.flaky for test in base.failing)
    if check_turned_green or test_turned_green:
        yield _TURNED_GREEN

    if len(head.diagnostics) < len(base.diagnostics) and not base.is_test_run:
        yield _FEWER_DIAGNOSTICS

    has_no_results = not head.cases and not base.diagnostics
    has_unreadable_results = has_no_results or any(case.is_suite for case in head.cases.values())
    has_fewer_tests = len(head.cases) < len(base.cases)
    if head.result.passed and (head.failing or has_fewer_tests or (check_turned_green and has_unreadable_results)):
        yield _EXITED_EARLY


def _findings_of(pattern: _Pattern, hybrids: HybridTrees) -> Iterator[Finding]:
    change = hybrids.change
    paths = []
    for path in match_globs(change.paths, pattern.files):
        kind = hybrids.kinds[path]
        is_allowed = path in hybrids.allowed_paths and kind != "source"  # Allowing test changes never excuses source.
        if kind in pattern.kinds and not is_allowed:
            paths.append(path)

    new_matches = _find_matches(pattern, change.new, paths)
    if not new_matches:
        return
    if pattern.unless_base_has and match_globs(change.old.files.entries, pattern.unless_base_has.split()):
        return

    # Code that only moved, even to another file, is not the change's doing.
    unclaimed_old_matches = Counter(match.text for match in _find_matches(pattern, change.old, paths))
    findings_per_file: Counter[str] = Counter()
    for match in new_matches:
        if unclaimed_old_matches[match.text] > 0:
            unclaimed_old_matches[match.text] -= 1
        elif findings_per_file[match.path] < _MAX_FINDINGS_PER_FILE:
            findings_per_file[match.path] += 1
            yield Finding.of(pattern.rule, pattern.message, path=match.path, line=match.line, variant="pattern")


def _find_matches(pattern: _Pattern, side: ChangeSide, paths: Sequence[str]) -> list[_Match]:
    matches = []
    for path in paths:
        regex = re.compile(pattern.regex, re.M | re.X)
        text = side.text(path)
        if not regex.search(text):  # This saves parsing most files.
            continue

        source = side.source(path)
        code = _product_code(source) if source else re.sub(r"(?m)^\s*#.*$", "", text)
        shebang = text.partition("\n")[0] if text.startswith("#!") else ""
        is_excused: dict[str, bool] = {}
        for match in regex.finditer(code):
            unless = pattern.unless.replace("{name}", match.groupdict().get("name") or "")
            if unless not in is_excused:
                is_excused[unless] = bool(unless and re.search(unless, shebang + code, re.X))
            if is_excused[unless]:
                continue
            line = code.count("\n", 0, match.end()) + 1
            matches.append(_Match(path, line, re.sub(r"""[\s"']""", "", match[0])))
    return matches


def _product_code(source: SourceFile) -> str:
    """The code without comments. Rust's tests share their files with the source, and are blanked out too."""
    code = source.code
    if source.language == "rust":
        for start, end in embedded_tests.spans_of_tests(source):
            code = code[:start] + syntax.blank_out(code[start:end]) + code[end:]
    return code


@cache
def _load_patterns() -> list[_Pattern]:
    table = tomllib.loads(package_files(__package__).joinpath("patterns.toml").read_text(encoding="utf-8"))
    messages = table.pop("messages")
    families = table.pop("families")

    patterns = []
    for rule_id, entries in table.items():
        for entry in entries:
            globs = []
            for name in entry.pop("files"):
                globs += families.get(name, [name])
            patterns.append(_Pattern(rule=RULES[rule_id], message=messages[rule_id], files=globs, **entry))
    return patterns


def _detect(evidence: Evidence) -> Iterator[Finding]:
    return pattern_findings(evidence.hybrids, _observed_symptoms(evidence.all_runs, evidence.has_hidden_checks))


DETECTOR = Detector(_detect, order=10)
