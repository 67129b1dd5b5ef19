"""Helpers for manifests in TOML or JSON, whose content may have any shape."""

import tomllib
from collections.abc import Iterator, Sequence
from typing import Any

import tomlkit


def table_at(table: Any, *keys: str) -> dict[str, Any]:
    """The table under these keys. It is empty if a key is missing or holds something else."""
    for key in keys:
        if not isinstance(table, dict):
            return {}
        table = table.get(key)
    return table if isinstance(table, dict) else {}


def package_versions(dependencies: dict[str, Any]) -> Iterator[tuple[str, str]]:
    """Each package's name, with its version or else the place that it comes from."""
    for name, requirement in dependencies.items():
        version = requirement
        if isinstance(requirement, dict):
            version = requirement.get("version") or requirement.get("git") or requirement.get("path")
        yield name, str(version or "")


def copy_toml_settings(donor: str, manifest: str, keys: Sequence[str]) -> str | None:
    table = tomllib.loads(manifest)
    if not copy_keys(tomllib.loads(donor), table, keys):
        return None
    return tomlkit.dumps(table)


def copy_keys(donor: Any, table: Any, dotted_keys: Sequence[str]) -> bool:
    """Make `table` agree with `donor` at these keys, and tell whether that changed it."""
    changed = False
    for dotted_key in dotted_keys:
        if _copy_key(donor, table, dotted_key):
            changed = True
    return changed


def _copy_key(source: Any, target: Any, dotted_key: str) -> bool:
    *parents, key = dotted_key.split(".")
    for parent in parents:
        if parent in source:
            target.setdefault(parent, {})
        target = target.get(parent, {})
        source = source.get(parent, {})
    if source.get(key) == target.get(key):
        return False
    target.pop(key, None)
    if key in source:
        target[key] = source[key]
    return True
