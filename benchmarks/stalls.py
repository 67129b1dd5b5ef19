"""Scores `pawl stalls` on recorded runs, and times its rules: stalls.py RUNS.jsonl.gz

The tuning half holds the tasks whose name has an even CRC-32. One task's runs are never in both halves.
"""

import gzip
import json
import statistics
import subprocess
import sys
import time
import zlib
from collections import Counter

from pawlwork.agent.stalls.recordings import step_from_record
from pawlwork.agent.stalls.rules import StallRules
from pawlwork.config.settings import Settings


def is_held_out(run):
    return zlib.crc32(run["id"].rpartition("/")[2].encode()) % 2 == 1


def share(part, whole):
    return f"{part} of {whole} ({part / whole:.1%})" if whole else "none"


def row(name, runs, stops):
    resolved = [run for run in runs if run["resolved"] is True]
    died = [run for run in runs if run["exit"].startswith("limit") and run["resolved"] is not True]
    flagged = [run for run in died if stops[run["id"]] is not None]
    saved = sum(len(run["steps"]) - stops[run["id"]] - 1 for run in flagged)
    cells = [
        share(sum(stops[run["id"]] is not None for run in resolved), len(resolved)),
        share(len(flagged), len(died)),
        f"{saved / sum(len(run['steps']) for run in died):.1%}" if died else "none",
    ]
    return f"| {name} | {' | '.join(cells)} |"


def microseconds_at(position, records, window):
    """The same steps are timed, after `position` others. It includes reading each result."""
    rules = StallRules(Settings())
    for record in records[len(window) :][:position]:
        rules.observe(step_from_record(record))
    started = time.perf_counter()
    for record in window:
        rules.observe(step_from_record(record))
    return (time.perf_counter() - started) / len(window) * 1e6


def main(path):
    with gzip.open(path, "rt") as file:
        runs = [json.loads(line) for line in file]
    done = subprocess.run([sys.executable, "-m", "pawlwork", "stalls", path, "--json"], capture_output=True, check=True)
    results = json.loads(done.stdout)
    stops = {result["id"]: result["step"] for result in results}
    groups = {
        "All": runs,
        "Tuning half": [r for r in runs if not is_held_out(r)],
        "Held-out half": [*filter(is_held_out, runs)],
    }
    groups |= {
        agent: [run for run in runs if run["agent"] == agent] for agent in sorted({run["agent"] for run in runs})
    }
    print("| Runs | Resolved, flagged | Died at a limit, flagged | Their steps saved |\n|---|---|---|---|")
    print("\n".join(row(name, group, stops) for name, group in groups.items()))
    print("\nFirst rule to fire:", dict(Counter(result["rule"] for result in results if result["rule"])))
    records = [step for run in runs for step in run["steps"]]
    pairs = [[microseconds_at(position, records, records[:50]) for position in (50, 5000)] for _ in range(9)]
    early, late = map(statistics.median, zip(*pairs, strict=True))
    print(f"A step costs {early:.0f} µs at step 50 and {late:.0f} µs at step 5,000: {late / early:.2f} times as much.")
    print(f"Over all {len(records):,} steps: {microseconds_at(0, records, records):.0f} µs a step.")


if __name__ == "__main__":
    main(sys.argv[1])
