"""What `pawl sdk check` says about its reports."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from pawlwork.quantities import count_of
from pawlwork.workflows.sdk.problems.baseline import Baseline
from pawlwork.workflows.sdk.problems.findings import SdkFinding, abridge, group_by_cause
from pawlwork.workflows.sdk.problems.report import SdkReport

_MAX_TABLE_ROWS = 30


@dataclass(frozen=True)
class CheckSummary:
    reports: Sequence[SdkReport]
    operations: Sequence[str]
    baseline: Baseline

    @cached_property
    def _new(self) -> list[SdkReport]:
        return [self.baseline.without_known(report) for report in self.reports]

    @cached_property
    def _findings(self) -> list[SdkFinding]:
        return group_by_cause(problem for report in self._new for problem in report.problems)

    @property
    def passes(self) -> bool:
        """What was not checked fails too, until the baseline has it."""
        return not any(report.problems or report.gaps for report in self._new)

    @cached_property
    def _table(self) -> dict[str, dict[str, str]]:
        return {name: {report.language: _status(report, name) for report in self.reports} for name in self.operations}

    def _count_known(self) -> int:
        new = {id(problem) for report in self._new for problem in report.problems}
        problems = [problem for report in self.reports for problem in report.problems]
        return len(group_by_cause(problem for problem in problems if id(problem) not in new))

    def _waived(self) -> list[SdkFinding]:
        return group_by_cause(problem for report in self.reports for problem in report.waived)

    def to_json(self) -> dict[str, object]:
        return {
            "consistent": not any(report.problems or report.gaps or report.waived for report in self.reports),
            "passed": self.passes,
            "operations": self._table,
            "findings": [finding.to_json() for finding in self._findings],
            "in_baseline": self._count_known(),
            "waived": [finding.to_json() for finding in self._waived()],
            "not_checked": {report.language: report.gaps for report in self.reports},
            "methods": {report.language: report.methods for report in self.reports},
        }

    def blocks(self) -> list[str]:
        unimplemented = [finding for finding in self._findings if finding.problems[0].is_unimplemented]
        shown = [str(finding) for finding in self._findings if finding not in unimplemented]
        gaps = [line for report in self._new for line in _describe_gaps(report)]
        if len(self.operations) <= _MAX_TABLE_ROWS:  # The table shows which operations are missing.
            return ["\n".join(shown), "\n".join(gaps), self._format_table(), self._conclusion()]
        for report in self._new:
            missing = [problem.operation for problem in report.problems if problem.is_unimplemented]
            if missing:
                gaps.append(f"{report.language} lacks {abridge(missing)}")
        return ["\n".join(shown), "\n".join(gaps), self._format_totals(), self._conclusion()]

    def _format_table(self) -> str:
        rows = [["", *(report.language for report in self.reports)]]
        rows += [[operation, *statuses.values()] for operation, statuses in self._table.items()]
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)

    def _format_totals(self) -> str:
        lines = []
        for report in self.reports:
            counts = Counter(statuses[report.language] for statuses in self._table.values())
            totals = ", ".join(f"{count:,} {status}" for status, count in sorted(counts.items()))
            lines.append(f"{report.language}: {totals}")
        return "\n".join([*lines, "--json has each operation."])

    def _conclusion(self) -> str:
        noun = "new finding" if self.baseline.known else "finding"
        sentences = [f"{count_of(len(self._findings), noun)}." if self._findings else f"No {noun}."]
        if self._count_known():
            sentences.append(f"The baseline has {count_of(self._count_known(), 'finding')}.")
        if self._waived():
            sentences.append(f"Waivers cover {count_of(len(self._waived()), 'finding')}.")
        gaps = sum(len(report.gaps) for report in self.reports)
        if gaps:
            sentences.append(f"Not checked in full: {count_of(gaps, 'operation')}, over all SDKs.")
        if self._findings and not any(report.methods for report in self.reports):
            sentences.append("`pawl sdk fix` works through the findings.")
        if not self.passes:
            sentences.append("To fail only on what is new, run this with --update-baseline.")
        return " ".join(sentences)


def _status(report: SdkReport, operation: str) -> str:
    status = report.standing(operation)
    if status == "consistent" and any(problem.operation == operation for problem in report.waived):
        return "waived"
    return status


def _describe_gaps(report: SdkReport) -> list[str]:
    by_reason: dict[str, list[str]] = {}
    for operation, reasons in report.gaps.items():
        for reason in reasons:
            by_reason.setdefault(reason, []).append(operation)
    return [f"{report.language}: not checked: {abridge(names)}: {reason}" for reason, names in by_reason.items()]
