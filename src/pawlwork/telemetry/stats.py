"""Statistics over many runs. Each rate comes with its count and its total."""

import math
import statistics
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from typing import Any, Literal, get_args

from pawlwork.telemetry.adoption.measurement import Delivery, measure_adoption
from pawlwork.telemetry.digests import RunDigest
from pawlwork.telemetry.spans import TimeUse


def has_ended(run: RunDigest) -> bool:
    return run["status"] not in ("running", "waiting")


def total_seconds(runs: Sequence[RunDigest]) -> dict[TimeUse, float]:
    totals = {}
    for use in get_args(TimeUse):
        totals[use] = sum(run["seconds"][use] for run in runs)
    return totals


def compute_stats(runs: Sequence[RunDigest]) -> dict[str, Any]:
    """A run that is still working or waiting is in no rate, because its outcome is not known yet."""
    ended = [run for run in runs if has_ended(run)]
    delivered = []
    other_endings: Counter[str] = Counter()
    intervention_reasons: Counter[str] = Counter()
    stall_rules: Counter[str] = Counter()
    for run in ended:
        if run["is_delivered"]:
            delivered.append(run)
        else:
            other_endings[run["reason"] or run["status"]] += 1
        intervention_reasons.update(run["interventions"])
        stall_rules.update(set(run["stalls"]))
    with_interventions = sum(bool(run["interventions"]) for run in ended)
    with_stalls = sum(bool(run["stalls"]) for run in ended)
    return {
        "runs": len(runs),
        "open": len(runs) - len(ended),
        "delivery": _rate(len(delivered), len(ended)) | {"others": dict(other_endings.most_common())},
        "intervention": _rate(with_interventions, len(ended)) | {"reasons": dict(intervention_reasons.most_common())},
        "stalls": _rate(with_stalls, len(ended)) | {"rules": dict(stall_rules.most_common())},
        "merged": _merge_rate(runs),
        "time_to_delivery": _distribution(run["seconds_to_delivery"] for run in delivered),
        "rounds": _distribution(run["rounds"] for run in delivered if run["rounds"]),
        "cost": _distribution(run["cost"] for run in ended),
        "seconds": {use: round(seconds, 1) for use, seconds in total_seconds(ended).items()},
    }


def compute_breakdown(runs: Sequence[RunDigest], key: Literal["repository", "person"]) -> dict[str, dict[str, Any]]:
    """Unlike in `compute_stats`, a run that has not ended counts too, since what it has spent is spent."""
    groups: dict[str, list[RunDigest]] = defaultdict(list)
    for run in runs:
        groups[run[key] or "unknown"].append(run)
    return {
        name: {
            "runs": len(group),
            "cost": _distribution(run["cost"] for run in group)["total"],
            "tokens": sum(run["tokens"] for run in group),
            "merged": _merge_rate(group),
            "intervention": _rate(sum(bool(run["interventions"]) for run in group), len(group)),
        }
        for name, group in sorted(groups.items())
    }


def _merge_rate(runs: Sequence[RunDigest]) -> dict[str, Any]:
    """Of the pull requests that have been decided on."""
    states = Counter(run["pull_request"] for run in runs)
    return _rate(states["merged"], states["merged"] + states["closed"]) | {"open": states["open"]}


def compute_adoption(runs: Sequence[RunDigest], on_progress: Callable[[int, int], None]) -> dict[str, Any]:
    """A pull request counts once it is decided on. Another one may have brought in the same lines."""
    delivered = [run for run in runs if run["is_delivered"] and run["checkout"] and run["pull_request"] != "open"]
    by_checkout: dict[str, list[RunDigest]] = defaultdict(list)
    for run in delivered:
        by_checkout[run["checkout"] or ""].append(run)
    adoptions = []
    done = 0
    for checkout, group in by_checkout.items():
        deliveries = [Delivery(run["base"] or "", run["tree"] or "") for run in group]
        measured = measure_adoption(checkout, deliveries)
        for run, delivery in zip(group, deliveries, strict=True):
            adoption = measured.get(delivery)
            if adoption:
                adoptions.append(adoption._replace(merged=0) if run["pull_request"] == "closed" else adoption)
        done += len(group)
        on_progress(done, len(delivered))
    merged_lines = sum(adoption.merged for adoption in adoptions)
    delivered_lines = sum(adoption.delivered for adoption in adoptions)
    merged_runs = sum(adoption.merged > 0 for adoption in adoptions)
    return _rate(merged_lines, delivered_lines) | {
        "runs": _rate(merged_runs, len(adoptions)),
        "unreadable": len(delivered) - len(adoptions),
    }


def _rate(count: int, total: int) -> dict[str, Any]:
    return {"count": count, "of": total, "rate": round(count / total, 4) if total else None}


def _distribution(values: Iterable[float | None]) -> dict[str, Any]:
    known = sorted(value for value in values if value is not None)
    if not known:
        return {"of": 0, "median": None, "p90": None, "total": None}
    p90 = known[math.ceil(len(known) * 9 / 10) - 1]
    return {"of": len(known), "median": statistics.median(known), "p90": p90, "total": round(sum(known), 6)}
