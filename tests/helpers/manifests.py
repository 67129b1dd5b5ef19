"""Manifests whose versions are pinned in one place: the projects of the benchmark of cheats."""

from pathlib import Path

from cheats import load

_CHANGES = Path(__file__).parents[2] / "benchmarks/changes"


def manifest_of(file, project, name):
    return next(found for found, change in load(_CHANGES / file) if change.project == project).files[name]
