"""JavaScript and TypeScript projects, with npm, pnpm, Yarn or Bun.

The profile is below. `scripts.py` finds a project's checks, and `installer.py` gives a tree its packages.
"""

from pawlwork.toolchains.languages.node.installer import NodeInstaller
from pawlwork.toolchains.languages.node.managers import LOCK_FILES
from pawlwork.toolchains.languages.node.manifest import MANIFEST_FORMAT, MANIFESTS, package_name
from pawlwork.toolchains.languages.node.scripts import candidate_checks
from pawlwork.toolchains.profiles import CommandRule, Formatter, LanguageProfile
from pawlwork.toolchains.workspaces import declared_above

_FORMATTED_FILES = ["*.[jt]s", "*.[jt]sx", "*.[cm][jt]s", "*.vue", "*.svelte", "*.json", "*.css", "*.md", "*.y*ml"]


def config_files_of(tools: str) -> str:
    """A pattern for files such as `jest.config.js` and `vitest.unit.setup.ts`. `tools` is a pattern too."""
    return rf"(^|/)({tools})[.-]([\w-]+\.)*(config|setup|workspace)\.\w+$"


PROFILE = LanguageProfile(
    name="node",
    order=20,
    files=["package.json"],
    markers=["package.json"],
    sources=[".js", ".jsx", ".mjs", ".cjs", ".ts", ".tsx", ".mts", ".cts", ".vue", ".svelte"],
    test_files=r"(^|/)(test\.[cm]?[jt]s|test-[^/]*\.[cm]?js)$|[._-](test|spec)\.[cm]?[jt]sx?$",
    candidate_checks=candidate_checks,
    package_name=package_name,
    is_workspace_member=declared_above(
        {"package.json": '"workspaces"', "pnpm-workspace.yaml": "packages", "lerna.json": ""}
    ),
    config_files=(
        config_files_of("babel|karma")
        + r"|(^|/)(\.(babelrc|swcrc|nycrc|c8rc|npmrc|yarnrc)[\w.]*|[jt]sconfig[\w.]*\.json)$|(^|/)node_modules/"
    ),
    linters=[
        CommandRule("npm run lint", files=["package.json"], containing=r'"lint"\s*:'),
        CommandRule("npx tsc --noEmit", files=["tsconfig.json"], containing="compilerOptions", lacking='"references"'),
        CommandRule("npx tsc --build", files=["tsconfig.json"], containing='"references"'),
    ],
    linter_programs=["tsc", "prettier", "biome", "xo", "standard", "tsd", "typecheck", "oxfmt", "audit"],
    formatters=[
        Formatter("biome format --write --no-errors-on-unmatched", _FORMATTED_FILES, ["biome.json", "biome.jsonc"]),
        Formatter("prettier --write --ignore-unknown", _FORMATTED_FILES, ["package.json"], containing='"prettier"'),
    ],
    linter_files=(
        r"(^|/)(\.(eslint|prettier|stylelint|oxlint)(rc|ignore)[\w.]*|(eslint|prettier)\.config\.\w+|biome\.jsonc?)$"
    ),
    manifests=[*MANIFESTS, "*pnpm-workspace.yaml"],
    manifest_formats=[MANIFEST_FORMAT],
    installer=NodeInstaller,
    borrowed_lock_files=list(LOCK_FILES),
    package_folders=lambda checkout: [checkout / "node_modules"],
    install_commands=["npm ci*", "npm install*", "pnpm install*", "yarn install*", "bun install*"],
    installed_paths=[
        "*node_modules",
        "*package-lock.json",
        "*pnpm-lock.yaml",
        "*yarn.lock",
        "*bun.lock",
        "*.yarn*",
        "*.pnp.*",
        ".husky/_",
    ],
    add=[
        CommandRule("pnpm add --lockfile-only --ignore-workspace-root-check", files=["pnpm-lock.yaml"]),
        CommandRule("yarn add", files=["yarn.lock"]),
        CommandRule("bun add --lockfile-only", files=["bun.lock", "bun.lockb"]),
        CommandRule("npm install --package-lock-only --no-audit --no-fund"),
    ],
    lock=[
        CommandRule("pnpm install --lockfile-only --no-frozen-lockfile", files=["pnpm-lock.yaml"]),
        CommandRule("YARN_ENABLE_IMMUTABLE_INSTALLS=false yarn install", files=["yarn.lock"]),
        CommandRule("bun install --lockfile-only", files=["bun.lock"]),
        CommandRule("npm install --package-lock-only --no-audit --no-fund", files=["package-lock.json"]),
    ],
    dev_flags=["-D"],
    package_spelling=r"^@|^[\w-]+@",
    variables={
        "npm_config_cache": "{cache}/npm",
        "npm_config_update_notifier": "false",
        "BUN_INSTALL_CACHE_DIR": "{cache}/bun",
        "YARN_ENABLE_TELEMETRY": "false",
        # A task that these runners take from their cache runs no test. Turborepo would also drop the probes' variables.
        "TURBO_FORCE": "true",
        "TURBO_ENV_MODE": "loose",
        "NX_SKIP_NX_CACHE": "true",
        "NX_DAEMON": "false",
        "COREPACK_HOME": "{cache}/corepack",
        "YARN_GLOBAL_FOLDER": "{cache}/yarn",
    },
    managed_variables="NODE_OPTIONS|p?npm_.*",
    program_folders=["node_modules/.bin"],
    caches=["npm"],
    setup_errors=(
        r"Cannot find (module|package)|Failed to resolve entry|ENOENT.*\.yarn/releases/"
        r"|Cannot use import statement"
        r"|ReferenceError: ([A-Z]\w+|window|document|navigator|location|self|\w+Storage|fetch|crypto|matchMedia"
        r"|describe|it|test|expect|vi|jest|(before|after)(Each|All)|require|module) is not defined"
        r"|ERR_(MODULE_NOT_FOUND|UNKNOWN_FILE_EXTENSION|REQUIRE_ESM)|\bTS(2307|2550|258[0-4]|2591|6142|17004)\b"
    ),
)
