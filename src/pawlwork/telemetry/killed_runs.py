"""Runs whose process is gone. It could not record their end, so the journal still has them as running."""

from pathlib import Path

from pawlwork.engine.summaries import IS_LISTED, select_runs


def killed_runs(home: Path) -> list[str]:
    return [run["id"] for run in select_runs(home, f"status = 'running' AND {IS_LISTED}") if run["status"] != "running"]
