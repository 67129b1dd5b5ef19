"""Finds runs whose process was killed. It could not record their end, so the journal still has them as running."""

from pathlib import Path

from pawlwork.engine.summaries import IS_LISTED, select_runs


def find_killed_runs(home: Path) -> list[str]:
    # `select_runs` corrects the status of a run that no process holds.
    stored_as_running = select_runs(home, f"status = 'running' AND {IS_LISTED}")
    return [run["id"] for run in stored_as_running if run["status"] != "running"]
