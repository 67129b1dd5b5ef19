"""95% confidence intervals for a metric, and for its difference from a baseline."""

import math
import statistics
from collections.abc import Mapping, Sequence
from typing import NamedTuple

_Z = 1.96

ValuesByCase = Mapping[str, Sequence[float]]  # Each case has one value for each attempt.


class Interval(NamedTuple):
    value: float
    low: float | None
    high: float | None
    of: int  # The number of cases. Repeats of a case are not independent, so they do not count.


def margin_of_mean(values: Sequence[float]) -> float:
    """Returns half the width of the mean's interval. It needs at least two values."""
    return _Z * statistics.stdev(values) / math.sqrt(len(values))


def mean_interval(values: ValuesByCase, is_rate: bool) -> Interval:
    case_means = [statistics.fmean(attempts) for attempts in values.values()]
    mean = statistics.fmean(case_means)
    count = len(case_means)
    if is_rate:
        return _wilson_interval(mean, count)
    if count == 1:
        return Interval(mean, None, None, 1)
    margin = margin_of_mean(case_means)
    return Interval(mean, max(0, mean - margin), mean + margin, count)


def _wilson_interval(rate: float, count: int) -> Interval:
    """Unlike the normal approximation, this holds for few cases and for rates of 0 and 1."""
    centre = rate + _Z**2 / (2 * count)
    margin = _Z * math.sqrt(rate * (1 - rate) / count + _Z**2 / (4 * count**2))
    divisor = 1 + _Z**2 / count
    return Interval(rate, max(0, (centre - margin) / divisor), min(1, (centre + margin) / divisor), count)


def gain_interval(current: ValuesByCase, baseline: ValuesByCase, is_rate: bool) -> Interval | None:
    """Compares case by case, on the cases that both sides have.

    The variance is that of reassigning each case's attempts at random between the two sides, which is all that chance
    could do if they were the same. With one attempt on each side, this is McNemar's test.
    """
    pairs = [(attempts, baseline[case]) for case, attempts in current.items() if case in baseline]
    if not pairs:
        return None
    gain = statistics.fmean(statistics.fmean(new) - statistics.fmean(old) for new, old in pairs)
    variance = sum(statistics.variance([*new, *old]) * (1 / len(new) + 1 / len(old)) for new, old in pairs)
    bound = math.inf
    if is_rate:
        # One more flip than was seen is added, so that agreement on a few cases is not taken for certainty.
        fewest_attempts = min(min(len(new), len(old)) for new, old in pairs)
        variance += 1 / fewest_attempts**2
        bound = 1
    margin = _Z * math.sqrt(variance) / len(pairs)
    return Interval(gain, max(-bound, gain - margin), min(bound, gain + margin), len(pairs))
