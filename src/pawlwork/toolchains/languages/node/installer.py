"""Gives a tree its Node.js packages: a copy of the checkout's `node_modules`, or an install of its own."""

import shlex
from pathlib import Path

from pawlwork.text import decode_with_lf
from pawlwork.toolchains.detection import files_in
from pawlwork.toolchains.globs import any_path_matches, match_globs
from pawlwork.toolchains.installer import InstallContext, Installer
from pawlwork.toolchains.languages.node import managers
from pawlwork.toolchains.languages.node.manifest import MANIFESTS
from pawlwork.toolchains.manifests import declared_in
from pawlwork.toolchains.tools import Tool
from pawlwork.workspace.git.tree_files import TreeFiles

# Each package manager leaves one of these in node_modules as the last step of an install.
_INSTALL_RECORDS = (".package-lock.json", ".modules.yaml", ".yarn-integrity", ".yarn-state.yml")
_SAME_INSTALL_SECONDS = 5  # npm writes the lock file after its record.


class NodeInstaller(Installer):
    def __init__(self, context: InstallContext) -> None:
        super().__init__(context)
        if context.may_borrow:
            self.copied_folders = _module_folders(context.checkout, context.files)

    def project_tools(self, folder: str, files: TreeFiles) -> list[Tool]:
        if self._borrows_for(folder):  # Native modules among those packages were built for the machine's Node.js.
            return managers.manager_tools(files)
        return [*managers.node_tools(files), *managers.manager_tools(files)]

    def project_command(self, folder: str, files: TreeFiles) -> str:
        """For borrowed packages, this is the command that brings their copy in line with the tree."""
        detected = managers.install_command(files)
        if not self._borrows_for(folder):
            return detected
        base = files_in(self.context.base, folder) or files
        if _checkout_suffices(self.context.checkout / folder, files, base):
            return ""
        steps = []
        dropped = _root_packages(base).keys() - _root_packages(files).keys()
        if dropped:  # Without a lock file, npm leaves them there.
            folders = [f"node_modules/{name}" for name in sorted(dropped)]
            steps.append(shlex.join(["rm", "-rf", *folders]))
        if detected:
            # `npm ci` would start by deleting the borrowed packages, which may be the only ones available.
            steps.append(detected.replace("npm ci", "npm install"))
        return " && ".join(steps)

    def variables(self, cache: Path) -> dict[str, str]:
        """npm warns of each setting that it does not know, so pnpm's are set only where pnpm is used."""
        files = self.context.files
        uses_pnpm = (
            any_path_matches(files.entries, ["*pnpm-lock.yaml"]) or managers.package_manager(files).name == "pnpm"
        )
        if not uses_pnpm:
            return {}
        settings = {
            "store_dir": str(cache / "pnpm"),
            # Set-up has fetched the pinned pnpm and the packages. Checks have no network to do that again.
            "manage_package_manager_versions": "false",
            "verify_deps_before_run": "false",
        }
        variables = {}
        for name, value in settings.items():
            variables[f"npm_config_{name}"] = value
            variables[f"pnpm_config_{name}"] = value  # From pnpm 11.
        return variables

    def _borrows_for(self, folder: str) -> bool:
        if not folder:
            return bool(self.copied_folders)
        return f"{folder}node_modules" in self.copied_folders


def _module_folders(checkout: Path, files: TreeFiles) -> list[str]:
    """The checkout's `node_modules` folders, except those that are committed."""
    candidates = {"node_modules"}
    for manifest in match_globs(files.entries, ["*package.json"]):
        candidates.add(str(Path(manifest).parent / "node_modules"))
    folders = []
    for folder in sorted(candidates):
        if (checkout / folder).is_dir() and not match_globs(files.entries, [f"{folder}/*"]):
            folders.append(folder)
    return folders


def _checkout_suffices(checkout: Path, files: TreeFiles, base: TreeFiles) -> bool:
    """Whether the checkout asks for the packages that this tree does, and has installed them."""
    wanted = _root_packages(files)
    installed = [name for name in wanted if (checkout / "node_modules" / name).exists()]
    has_all = len(installed) == len(wanted)
    for path in match_globs(files.entries, MANIFESTS):
        is_changed = files.entries[path] != base.entries.get(path)
        if is_changed and not _checkout_has_the_change(path, checkout, files, base, has_all):
            return False
    if not installed:
        return True  # The folder was made by some other means, so it is best left alone.
    declared_in_checkout = declared_in("package.json", _read_text(checkout / "package.json"))
    return has_all and wanted.items() <= declared_in_checkout.items()


def _checkout_has_the_change(path: str, checkout: Path, files: TreeFiles, base: TreeFiles, has_all: bool) -> bool:
    """For one changed manifest or lock file. `has_all` says that the root's packages are all in `node_modules`."""
    text = files.text(path)
    base_text = base.text(path)
    # A folder with the package's name says nothing about its version, nor that a dropped package is gone.
    only_adds = declared_in(path, base_text).items() <= declared_in(path, text).items()
    if not only_adds:
        return False
    if not path.endswith("package.json") and not _was_installed_since(checkout / path):
        return False
    if _ask_for_the_same(path, text, base_text):
        return True
    return _ask_for_the_same(path, text, _read_text(checkout / path)) and has_all


def _was_installed_since(lock_file: Path) -> bool:
    if not lock_file.is_file():
        return False
    installed_at = 0.0
    for name in _INSTALL_RECORDS:
        record = lock_file.parent / "node_modules" / name
        if record.is_file():
            installed_at = max(installed_at, record.stat().st_mtime)
    return installed_at >= lock_file.stat().st_mtime - _SAME_INSTALL_SECONDS


def _ask_for_the_same(path: str, text: str | None, other_text: str | None) -> bool:
    if path.endswith("package.json"):
        return declared_in(path, text) == declared_in(path, other_text)
    # A lock file that is too large to read counts as different from any other.
    return bool(text) and text == other_text


def _root_packages(files: TreeFiles) -> dict[str, str]:
    return declared_in("package.json", files.text("package.json"))


def _read_text(file: Path) -> str | None:
    if not file.is_file():
        return None
    return decode_with_lf(file.read_bytes())
