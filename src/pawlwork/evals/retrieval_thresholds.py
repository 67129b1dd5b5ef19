"""Decides whether a retrieval report meets its minimums and its baseline."""

from collections.abc import Mapping
from typing import Any


def missed_thresholds(report: Mapping[str, Any], minimums: Mapping[str, float], gains: Mapping[str, Any]) -> list[str]:
    """A metric is worse than the baseline only if its whole confidence interval is."""
    missed = []
    for metric, minimum in minimums.items():
        if report[metric] < minimum:
            missed.append(f"{metric} is below {minimum}")
    for metric, comparison in gains.items():
        if comparison["gain"] + (comparison["margin"] or 0) < 0:
            missed.append(f"{metric} is worse than the baseline")
    return missed
