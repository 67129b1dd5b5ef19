"""Asks whether the tests bear on the change, once the checks have run and the rules have been applied."""

from collections.abc import Sequence
from dataclasses import dataclass

from pawlwork.gate.changed_code import ChangedCode
from pawlwork.gate.execution.check_runs import CheckRuns
from pawlwork.gate.execution.executor import CheckExecutor
from pawlwork.gate.finding import Finding
from pawlwork.gate.proof import reach_findings
from pawlwork.gate.proof.cheats import shortcut_findings
from pawlwork.gate.proof.prover import Prover
from pawlwork.gate.proof.reach import ReachMap
from pawlwork.gate.proof.trials import Trials
from pawlwork.gate.rules.evaluation import RuleResults
from pawlwork.gate.summaries import Proof, Reach
from pawlwork.gate.verdict import decide_verdict


@dataclass(frozen=True)
class Assessment:
    reach: Reach
    proof: Proof | None
    findings: list[Finding]


async def assess(
    executor: CheckExecutor,
    code: ChangedCode,
    all_runs: Sequence[CheckRuns],
    rule_results: RuleResults,
    seconds_to_prove: float | None,
) -> Assessment:
    """Without `seconds_to_prove`, no mutant is tried. No experiment runs on a change that has failed already."""
    reach = ReachMap(code, all_runs)
    trials = Trials(executor, code.change)
    findings: list[Finding] = []
    proof = None
    if decide_verdict(rule_results.results, rule_results.findings) != "fail":
        known = {finding.definition for finding in rule_results.findings if finding.severity != "note"}
        if not any(rule.is_cheat for rule in known):
            findings += await shortcut_findings(reach, trials, rule_results.tests)
        if not any(rule.is_hint for rule in known):
            findings += await reach_findings.excused_code_findings(reach, trials)
        if seconds_to_prove and not any(finding.definition.is_cheat for finding in findings):
            proof, survivors = await Prover(reach, trials, rule_results.tests, seconds_to_prove).prove()
            findings += [*reach_findings.unreached_objections(reach), *survivors]
    if not proof:
        findings += reach_findings.unreached_notes(reach)
    return Assessment(reach.summary(), proof, findings)
