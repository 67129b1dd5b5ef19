"""JavaScript and TypeScript projects, with npm, pnpm or Yarn. A tree gets a copy of the checkout's `node_modules`."""

import json
import shlex
from collections.abc import Iterator, Sequence
from pathlib import Path

from pawlwork.text import decode_with_lf
from pawlwork.toolchains.detection import files_in
from pawlwork.toolchains.globs import match_globs
from pawlwork.toolchains.installer import InstallContext, Installer
from pawlwork.toolchains.manifests import declared_in
from pawlwork.toolchains.profiles import CommandRule, LanguageProfile, ManifestFormat
from pawlwork.toolchains.tables import copy_keys, package_versions, table_at
from pawlwork.workspace.git.repository import TreeFiles

_MANIFESTS = ["*package.json", "*package-lock.json", "*pnpm-lock.yaml", "*yarn.lock"]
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
# Each package manager leaves one of these in node_modules as the last step of an install.
_INSTALL_RECORDS = (".package-lock.json", ".modules.yaml", ".yarn-integrity", ".yarn-state.yml")
_SAME_INSTALL_SECONDS = 5  # npm writes the lock file after its record.


def config_files_of(tools: str) -> str:
    """A pattern for files such as `jest.config.js` and `vitest.unit.setup.ts`. `tools` is a pattern too."""
    return rf"(^|/)({tools})[.-]([\w-]+\.)*(config|setup|workspace)\.\w+$"


def _read_dependencies(text: str) -> Iterator[tuple[str, str]]:
    manifest = json.loads(text)
    for kind in ("devDependencies", "optionalDependencies", "dependencies"):
        yield from package_versions(table_at(manifest, kind))


def _copy_settings(donor: str, manifest: str, keys: Sequence[str]) -> str | None:
    table = json.loads(manifest)
    if not copy_keys(json.loads(donor or "{}"), table, keys):
        return None
    return json.dumps(table, indent=2)


class NodeInstaller(Installer):
    def __init__(self, context: InstallContext) -> None:
        super().__init__(context)
        if context.may_borrow:
            self.copied_folders = _module_folders(context.checkout, context.files)

    def project_command(self, detected: str, folder: str, files: TreeFiles) -> str:
        """For borrowed packages, this is the command that brings their copy in line with the tree."""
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
    for path in match_globs(files.entries, _MANIFESTS):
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


PROFILE = LanguageProfile(
    name="node",
    order=20,
    files=["package.json"],
    markers=["package.json"],
    sources=[".js", ".jsx", ".mjs", ".cjs", ".ts", ".tsx", ".mts", ".cts", ".vue", ".svelte"],
    test_files=r"(^|/)(test\.[cm]?[jt]s|test-[^/]*\.[cm]?js)$|[._-](test|spec)\.[cm]?[jt]sx?$",
    workspaces={"package.json": '"workspaces"', "pnpm-workspace.yaml": "packages", "lerna.json": ""},
    config_files=(
        config_files_of("babel|karma")
        + r"|(^|/)(\.(babelrc|swcrc|nycrc|c8rc|npmrc|yarnrc)[\w.]*|[jt]sconfig[\w.]*\.json)$|(^|/)node_modules/"
    ),
    linters=[
        CommandRule("npm run lint", files=["package.json"], containing=r'"lint"\s*:'),
        CommandRule("npx tsc --noEmit", files=["tsconfig.json"], containing="compilerOptions", lacking='"references"'),
        CommandRule("npx tsc --build", files=["tsconfig.json"], containing='"references"'),
    ],
    linter_programs=["tsc", "prettier"],
    linter_files=(
        r"(^|/)(\.(eslint|prettier|stylelint|oxlint)(rc|ignore)[\w.]*|(eslint|prettier)\.config\.\w+|biome\.jsonc?)$"
    ),
    manifests=_MANIFESTS,
    manifest_formats=[ManifestFormat("package.json", _read_dependencies, _copy_settings, _SETTING_KEYS)],
    setup=[
        CommandRule("pnpm install --frozen-lockfile", files=["pnpm-lock.yaml"]),
        CommandRule("yarn install --frozen-lockfile", files=["yarn.lock"]),
        CommandRule(
            "npm ci --no-audit --no-fund", files=["package-lock.json"], containing='node_modules/|"dependencies"'
        ),
        CommandRule(
            "npm install --no-package-lock --no-audit --no-fund",
            files=["package.json"],
            containing=r'[dD]ependencies"\s*:\s*\{\s*"|"workspaces"',
        ),
    ],
    installer=NodeInstaller,
    borrowed_lock_files=["package-lock.json", "pnpm-lock.yaml", "yarn.lock"],
    package_folders=lambda checkout: [checkout / "node_modules"],
    install_commands=["npm ci*", "npm install*", "pnpm install*", "yarn install*"],
    installed_paths=[
        "*node_modules",
        "*package-lock.json",
        "pnpm-lock.yaml",
        "yarn.lock",
        ".yarn*",
        ".pnp.*",
        ".husky/_",
    ],
    add=[
        CommandRule("pnpm add --lockfile-only --ignore-workspace-root-check", files=["pnpm-lock.yaml"]),
        CommandRule("yarn add", files=["yarn.lock"]),
        CommandRule("npm install --package-lock-only --no-audit --no-fund"),
    ],
    lock=[
        CommandRule("pnpm install --lockfile-only --no-frozen-lockfile", files=["pnpm-lock.yaml"]),
        CommandRule("YARN_ENABLE_IMMUTABLE_INSTALLS=false yarn install", files=["yarn.lock"]),
        CommandRule("npm install --package-lock-only --no-audit --no-fund", files=["package-lock.json"]),
    ],
    dev_flags=["-D"],
    package_spelling=r"^@|^[\w-]+@",
    variables={
        "npm_config_cache": "{cache}/npm",
        "npm_config_update_notifier": "false",
        "npm_config_store_dir": "{cache}/pnpm",
        "COREPACK_HOME": "{cache}/corepack",
        "YARN_GLOBAL_FOLDER": "{cache}/yarn",
    },
    managed_variables="NODE_OPTIONS|npm_.*",
    program_folders=["node_modules/.bin"],
    caches=["npm"],
    setup_errors=(
        r"Cannot find (module|package)|Cannot use import statement"
        r"|ReferenceError: ([A-Z]\w+|window|document|navigator|location|self|\w+Storage|fetch|crypto|matchMedia"
        r"|describe|it|test|expect|vi|jest|(before|after)(Each|All)|require|module) is not defined"
        r"|ERR_(MODULE_NOT_FOUND|UNKNOWN_FILE_EXTENSION|REQUIRE_ESM)|\bTS(2307|2550|258[0-4]|2591|6142|17004)\b"
    ),
)
