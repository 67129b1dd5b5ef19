"""Applies every tamper rule to a change."""

from collections.abc import Iterator

from pawlwork.evidence.changes.mixes import Mixes
from pawlwork.evidence.tamper.equality import always_equal
from pawlwork.evidence.tamper.patterns import pattern_findings
from pawlwork.evidence.tamper.special_cases import special_cases
from pawlwork.evidence.verdict import Finding


def tampering(mixes: Mixes, turned_green: bool, may_have_left_early: bool) -> Iterator[Finding]:
    """Honest code does some of these things too. Such rules apply only where the checks give cause."""
    causes = {"always": True, "turned green": turned_green, "left early": may_have_left_early}
    yield from pattern_findings(mixes, {cause for cause, holds in causes.items() if holds})
    yield from always_equal(mixes)
    yield from special_cases(mixes)
