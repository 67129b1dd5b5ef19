"""Passes a check's output to the runners that print their results."""

from pawlwork.toolchains.discovery import all_runners
from pawlwork.toolchains.results import CaseResult


def read_printed_cases(output: str) -> list[CaseResult]:
    cases: list[CaseResult] = []
    for runner in all_runners():
        if runner.read_output:
            cases += runner.read_output(output)
    return cases


def remove_noise(output: str) -> str:
    """Take out the lines that asking for single results added, which a reader does not need."""
    for runner in all_runners():
        if runner.remove_noise:
            output = runner.remove_noise(output)
    return output
