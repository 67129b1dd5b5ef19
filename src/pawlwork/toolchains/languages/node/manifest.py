"""Reads `package.json`."""

import json
from collections.abc import Iterator, Sequence
from typing import Any

from pawlwork.toolchains.profiles import ManifestFormat
from pawlwork.toolchains.tables import copy_keys, package_versions, table_at
from pawlwork.workspace.git.tree_files import TreeFiles

MANIFESTS = ["*package.json", "*package-lock.json", "*pnpm-lock.yaml", "*yarn.lock", "*bun.lock", "*bun.lockb"]
_SETTING_KEYS = [
    "scripts",
    "nyc",
    "c8",
    "babel",
    "config",
    "workspaces",
    "eslintConfig",
    "eslintIgnore",
    "prettier",
]
_INSTALL_SCRIPTS = ("preinstall", "install", "postinstall", "prepublish", "preprepare", "prepare", "postprepare")
_KEYS_UNREAD_BY_INSTALL = {"description", "keywords", "scripts", "jest", "ava", "mocha", "nyc", "c8", "prettier", "xo"}


def read_manifest(files: TreeFiles, folder: str = "") -> dict[str, Any]:
    """It is empty if the file is absent or does not parse. The package manager will then say why."""
    try:
        return table_at(json.loads(files.text(f"{folder}package.json") or ""))
    except (ValueError, RecursionError):
        return {}


def read_scripts(files: TreeFiles, folder: str = "") -> dict[str, str]:
    scripts = table_at(read_manifest(files, folder), "scripts")
    return {name: script for name, script in scripts.items() if isinstance(script, str)}


def package_name(folder: str, files: TreeFiles) -> str:
    return str(read_manifest(files, folder).get("name", ""))


def _read_dependencies(text: str) -> Iterator[tuple[str, str]]:
    manifest = json.loads(text)
    for kind in ("devDependencies", "optionalDependencies", "dependencies"):
        yield from package_versions(table_at(manifest, kind))


def _copy_settings(donor: str, manifest: str, keys: Sequence[str]) -> str | None:
    table = json.loads(manifest)
    if not copy_keys(json.loads(donor or "{}"), table, keys):
        return None
    return json.dumps(table, indent=2)


def _install_inputs(text: str) -> object:
    manifest = json.loads(text)
    scripts = table_at(manifest, "scripts")
    install_scripts = [scripts.get(name) for name in _INSTALL_SCRIPTS]
    return install_scripts, {key: value for key, value in manifest.items() if key not in _KEYS_UNREAD_BY_INSTALL}


MANIFEST_FORMAT = ManifestFormat("package.json", _read_dependencies, _copy_settings, _SETTING_KEYS, _install_inputs)
