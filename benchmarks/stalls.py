"""Scores the stall rules on recorded runs, cross-validates their thresholds, and times them.

Usage: python benchmarks/stalls.py RUNS.jsonl.gz [MORE.jsonl.gz ...]

A run that is in several files counts once. A fit takes the thresholds that catch the most runs that died, among those
that flag at most 1.25% of the resolved runs. It is scored on what it left out: a fifth of the tasks, or an agent.
"""

import gzip
import itertools
import json
import statistics
import sys
import time
import zlib
from typing import NamedTuple

import numpy as np

from pawlwork.agent.stalls.recordings import step_from_record
from pawlwork.agent.stalls.rules import StallRules, find_first_stall
from pawlwork.config.settings import Settings

CANDIDATES = {
    "stall_repeats": (4, 5, 6, 8),
    "stall_stale_steps": (8, 10, 12, 14),
    "stall_same_failure": (6, 8, 10),
    "stall_attempts": (9, 11, 13, 15),
    "stall_refusals": (4, 6, 8),
    "stall_scattered_refusals": (8, 10, 12),
    "stall_wandering": (30, 40, 50),
}
MAX_FLAGGED = 0.0125
NEVER = 10**9


class Runs(NamedTuple):
    """Those that were resolved or died at a limit. Each array has an entry for each run."""

    steps: list
    is_resolved: np.ndarray
    lengths: np.ndarray
    agents: np.ndarray
    folds: np.ndarray


def read_records(paths):
    by_id = {}
    for path in paths:
        with gzip.open(path, "rt") as file:
            for run in map(json.loads, file):
                by_id.setdefault(run["id"], run)
    return [run for run in by_id.values() if run["resolved"] or run["exit"].startswith("limit")]


def to_runs(records):
    return Runs(
        steps=[list(map(step_from_record, run["steps"])) for run in records],
        is_resolved=np.array([bool(run["resolved"]) for run in records]),
        lengths=np.array([len(run["steps"]) for run in records]),
        agents=np.array([run["agent"] for run in records]),
        folds=np.array([zlib.crc32(run["id"].rpartition("/")[2].encode()) % 5 for run in records]),
    )


def first_stalls(runs, settings):
    return np.array([(find_first_stall(steps, settings) or [NEVER])[0] for steps in runs.steps])


def every_choice(runs):
    """The first stall under several rules is the earliest of theirs, so each threshold is replayed only once."""
    off = dict.fromkeys(CANDIDATES)
    alone = [
        [first_stalls(runs, Settings(**off | {name: value})) for value in values] for name, values in CANDIDATES.items()
    ]
    return np.array([np.min(choice, axis=0) for choice in itertools.product(*alone)])


def steps_saved(runs, stops, died):
    return np.maximum(runs.lengths - stops - 1, 0) @ died / max(runs.lengths @ died, 1)


def fit(runs, choices, among):
    died, resolved = among & ~runs.is_resolved, among & runs.is_resolved
    is_flagged = choices < NEVER
    gain = is_flagged[:, died].sum(axis=1) + steps_saved(runs, choices, died)
    return choices[np.argmax(gain * (is_flagged[:, resolved].mean(axis=1) <= MAX_FLAGGED))]


def cross_validate(runs, choices, groups):
    stops = np.full(len(groups), NEVER)
    for group in set(groups):
        left_out = groups == group
        stops[left_out] = fit(runs, choices, ~left_out)[left_out]
    return stops


def row(name, runs, stops, among=True):
    died, resolved = among & ~runs.is_resolved, among & runs.is_resolved
    cells = []
    for group in (resolved, died):
        flagged = (stops[group] < NEVER).sum()
        cells.append(f"{flagged} of {group.sum()} ({flagged / max(group.sum(), 1):.1%})")
    return f"| {name} | {' | '.join(cells)} | {steps_saved(runs, stops, died):.1%} |"


def microseconds_at(position, records, window):
    """The same steps are timed, after `position` others. It includes reading each result."""
    rules = StallRules(Settings())
    for record in records[len(window) :][:position]:
        rules.observe(step_from_record(record))
    started = time.perf_counter()
    for record in window:
        rules.observe(step_from_record(record))
    return (time.perf_counter() - started) / len(window) * 1e6


def print_cost(records):
    pairs = [[microseconds_at(position, records, records[:50]) for position in (50, 5000)] for _ in range(9)]
    early, late = map(statistics.median, zip(*pairs, strict=True))
    print(f"A step costs {early:.0f} µs at step 50 and {late:.0f} µs at step 5,000: {late / early:.2f} times as much.")


def main(paths):
    records = read_records(paths)
    runs = to_runs(records)
    stops = first_stalls(runs, Settings())
    choices = every_choice(runs)
    print("| Runs | Resolved, flagged | Died at a limit, flagged | Their steps saved |\n|---|---|---|---|")
    print(row("All, with the defaults", runs, stops))
    for agent in sorted(set(runs.agents)):
        print(row(agent, runs, stops, runs.agents == agent))
    print(row("All, with thresholds from the other tasks", runs, cross_validate(runs, choices, runs.folds)))
    print(row("All, with thresholds from the other agents", runs, cross_validate(runs, choices, runs.agents)))
    print_cost([step for run in records for step in run["steps"]])


if __name__ == "__main__":
    main(sys.argv[1:])
