"""Which package manager and which Node.js a project uses, and how to get them."""

import re
import shutil
from typing import NamedTuple

from pawlwork.toolchains.host_programs import program_version
from pawlwork.toolchains.languages.node.manifest import read_manifest
from pawlwork.toolchains.tables import table_at
from pawlwork.toolchains.tools import VERSION, Tool, from_npm
from pawlwork.workspace.git.tree_files import TreeFiles

LOCK_FILES = {
    "pnpm-lock.yaml": "pnpm",
    "yarn.lock": "yarn",
    "bun.lock": "bun",
    "bun.lockb": "bun",
    "package-lock.json": "npm",
}
_PIN = re.compile(rf"(npm|pnpm|yarn|bun)@({VERSION.pattern})(\+.*)?")
_MAX_LOCK_BYTES = 50_000_000
# The newest major version that reads a lock file of this format without rewriting it.
_PNPM_BY_LOCK_FORMAT = {"5": "7", "6": "8"}
_YARN_BY_LOCK_FORMAT = {"4": "2", "5": "3", "6": "3"}
_NODE_VERSION_FILES = (".nvmrc", ".node-version", ".tool-versions")


class PackageManager(NamedTuple):
    name: str
    pinned_version: str = ""


def package_manager(files: TreeFiles) -> PackageManager:
    pin = _PIN.fullmatch(str(read_manifest(files).get("packageManager")))
    if pin:
        return PackageManager(pin[1], pin[2])
    for lock_file, name in LOCK_FILES.items():
        if lock_file in files.entries:
            return PackageManager(name)
    if "pnpm-workspace.yaml" in files.entries:
        return PackageManager("pnpm")
    if "bunfig.toml" in files.entries:
        return PackageManager("bun")
    return PackageManager("npm")


def install_command(files: TreeFiles) -> str:
    """Empty if there is nothing to install."""
    name = package_manager(files).name
    has_lock_file = any(LOCK_FILES[path] == name for path in LOCK_FILES if path in files.entries)
    if name != "npm" and has_lock_file:
        if name != "yarn":
            return f"{name} install --frozen-lockfile"
        if _version_to_fetch(files).startswith("1"):
            # Yarn 1 alone refuses to install if any package, even a release tool, asks for another Node.js.
            return "yarn install --frozen-lockfile --ignore-engines"
        return "yarn install --immutable"
    if not _has_dependencies(files):
        return ""
    if name != "npm":
        return f"YARN_ENABLE_IMMUTABLE_INSTALLS=false {name} install" if name == "yarn" else f"{name} install"
    if has_lock_file:
        return "npm ci --no-audit --no-fund"
    return "npm install --no-package-lock --no-audit --no-fund"


def _has_dependencies(files: TreeFiles) -> bool:
    manifest = read_manifest(files)
    kinds = ("dependencies", "devDependencies", "peerDependencies", "optionalDependencies", "workspaces")
    return any(manifest.get(kind) for kind in kinds) or "pnpm-workspace.yaml" in files.entries


def manager_tools(files: TreeFiles) -> list[Tool]:
    """The machine's own manager is used only if the project pins none. Every npm reads every npm's lock file."""
    manager = package_manager(files)
    if manager.name == "npm":
        return []
    version = _version_to_fetch(files)
    is_modern_yarn = manager.name == "yarn" and not version.startswith("1")
    if not manager.pinned_version and not is_modern_yarn and shutil.which(manager.name):
        return []
    return [from_npm(manager.name, version, "@yarnpkg/cli-dist" if is_modern_yarn else "")]


def _version_to_fetch(files: TreeFiles) -> str:
    manager = package_manager(files)
    if manager.pinned_version:
        return manager.pinned_version
    if manager.name == "pnpm":
        lock_format = re.match(r"lockfileVersion: '?(\d+)", files.text("pnpm-lock.yaml", _MAX_LOCK_BYTES) or "")
        return _PNPM_BY_LOCK_FORMAT.get(lock_format[1] if lock_format else "", "10")
    if manager.name == "yarn":
        lock_format = re.search(r"^__metadata:\n +version: (\d+)", files.text("yarn.lock", _MAX_LOCK_BYTES) or "", re.M)
        return _YARN_BY_LOCK_FORMAT.get(lock_format[1], "4") if lock_format else "1"
    return ""


def node_tools(files: TreeFiles) -> list[Tool]:
    """Another Node.js, if the project pins another major version than the machine's, or needs a newer one."""
    pinned = _pinned_node(files)
    minimum = _minimum_node(files)
    if not pinned and not minimum:
        return []
    installed = program_version("node")
    if not installed:
        return []
    if pinned and pinned != installed[0]:
        return [from_npm("node", str(pinned))]
    if not pinned and minimum > installed:
        return [from_npm("node", str(minimum[0]))]
    return []


def _pinned_node(files: TreeFiles) -> int | None:
    for path in _NODE_VERSION_FILES:
        major = re.search(r"^(?:nodejs |node |v)?(\d\d)\b", files.text(path) or "", re.M)
        if major:
            return int(major[1])
    return None


def _minimum_node(files: TreeFiles) -> tuple[int, ...]:
    """The lowest version that `engines` allows."""
    allowed = str(table_at(read_manifest(files), "engines").get("node", ""))
    lower_bounds = re.findall(r"(?:^|\|\|)\s*(?:>=?|\^|~)?\s*v?(\d{1,3})(?:\.(\d{1,3}))?", allowed)
    return min(((int(major), int(minor or 0)) for major, minor in lower_bounds), default=())
