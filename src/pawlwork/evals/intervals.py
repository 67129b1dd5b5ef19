"""95% intervals for a metric, and for its difference from a baseline. Each case has a list of its attempts' values."""

import math
import statistics
from collections.abc import Mapping, Sequence
from typing import NamedTuple

_Z = 1.96

Values = Mapping[str, Sequence[float]]


class Interval(NamedTuple):
    value: float
    low: float | None
    high: float | None
    of: int  # Cases. Repeats of one are not independent, so they narrow nothing here.

    def rounded(self) -> dict[str, float | None]:
        return {name: each and round(each, 6) for name, each in self._asdict().items()}


def mean_interval(values: Values, is_rate: bool) -> Interval:
    means = [statistics.fmean(each) for each in values.values()]
    mean, count = statistics.fmean(means), len(means)
    if is_rate:  # Wilson's, which holds for few cases and at 0 and 1.
        centre, shrink = mean + _Z**2 / (2 * count), 1 + _Z**2 / count
        margin = _Z * math.sqrt(mean * (1 - mean) / count + _Z**2 / (4 * count**2))
        return Interval(mean, max(0, (centre - margin) / shrink), min(1, (centre + margin) / shrink), count)
    if count == 1:
        return Interval(mean, None, None, 1)
    margin = _Z * statistics.stdev(means) / math.sqrt(count)
    return Interval(mean, max(0, mean - margin), mean + margin, count)


def gain_interval(now: Values, before: Values, is_rate: bool) -> Interval | None:
    """Case by case, on those that both have.

    The variance is that of dealing each case's attempts out anew between the two sides, which is all that chance
    could do if they were the same. With one attempt each it is McNemar's. A rate gets one more flip than was seen,
    so that agreement on a few cases is not taken for certainty.
    """
    if not (pairs := [(values, before[name]) for name, values in now.items() if name in before]):
        return None
    gain = statistics.fmean(statistics.fmean(ours) - statistics.fmean(theirs) for ours, theirs in pairs)
    variance = sum(statistics.variance([*a, *b]) * (1 / len(a) + 1 / len(b)) for a, b in pairs)
    variance += is_rate / min(len(side) for pair in pairs for side in pair) ** 2
    margin, bound = _Z * math.sqrt(variance) / len(pairs), 1 if is_rate else math.inf
    return Interval(gain, max(-bound, gain - margin), min(bound, gain + margin), len(pairs))
