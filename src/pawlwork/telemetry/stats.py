"""Figures over many runs. Each is a count with the whole that it is a part of."""

import math
import statistics
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from typing import Any, get_args

from pawlwork.telemetry.adoption import adoption_of
from pawlwork.telemetry.digests import RunDigest
from pawlwork.telemetry.spans import TimeUse


def share(count: float, whole: float) -> dict[str, Any]:
    return {"count": count, "of": whole, "rate": round(count / whole, 4) if whole else None}


def spread(values: Iterable[float | None]) -> dict[str, Any]:
    known = sorted(value for value in values if value is not None)
    if not known:
        return {"of": 0, "median": None, "p90": None, "total": None}
    ninth = known[math.ceil(len(known) * 9 / 10) - 1]
    return {"of": len(known), "median": statistics.median(known), "p90": ninth, "total": round(sum(known), 6)}


def has_ended(run: RunDigest) -> bool:
    return run["status"] not in ("running", "waiting")


def _counted(names: Iterable[str]) -> dict[str, int]:
    return dict(Counter(names).most_common())


def compute_stats(runs: Sequence[RunDigest]) -> dict[str, Any]:
    """A run that still works or waits is in no rate, since its end is not known."""
    ended = list(filter(has_ended, runs))
    delivered = [run for run in ended if run["is_delivered"]]
    endings = _counted(run["reason"] or run["status"] for run in ended if not run["is_delivered"])
    reasons = _counted(reason for run in ended for reason in run["interventions"])
    rules = _counted(rule for run in ended for rule in set(run["stalls"]))
    return {
        "runs": len(runs),
        "open": len(runs) - len(ended),
        "delivery": share(len(delivered), len(ended)) | {"others": endings},
        "intervention": share(sum(bool(run["interventions"]) for run in ended), len(ended)) | {"reasons": reasons},
        "stalls": share(sum(bool(run["stalls"]) for run in ended), len(ended)) | {"rules": rules},
        "time_to_delivery": spread(run["seconds_to_delivery"] for run in delivered),
        "rounds": spread(run["rounds"] or None for run in delivered),
        "cost": spread(run["cost"] for run in ended),
        "seconds": {use: round(sum(run["seconds"][use] for run in ended), 1) for use in get_args(TimeUse)},
    }


def compute_adoption(runs: Sequence[RunDigest], on_progress: Callable[[int, int], None]) -> dict[str, Any]:
    delivered, found = [run for run in runs if run["is_delivered"] and run["checkout"]], []
    for run in delivered:
        found.append(adoption_of(run["checkout"] or "", run["base"] or "", run["tree"] or ""))
        on_progress(len(found), len(delivered))
    known = [each for each in found if each]
    return share(sum(each.merged for each in known), sum(each.delivered for each in known)) | {
        "runs": share(sum(bool(each.merged) for each in known), len(known)),
        "unreadable": len(found) - len(known),
    }
