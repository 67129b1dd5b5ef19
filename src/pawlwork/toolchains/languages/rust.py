"""Rust crates and workspaces."""

import re
import tomllib
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path

from pawlwork.toolchains.declared import declared_scripts
from pawlwork.toolchains.globs import match_globs
from pawlwork.toolchains.host_programs import program_output
from pawlwork.toolchains.installer import Installer
from pawlwork.toolchains.profiles import CommandRule, Formatter, LanguageProfile, ManifestFormat
from pawlwork.toolchains.tables import copy_toml_settings, package_versions, table_at
from pawlwork.toolchains.tools import Tool
from pawlwork.toolchains.workspaces import declared_above
from pawlwork.workspace.git.tree_files import TreeFiles
from pawlwork.workspace.shell import ToolEnvironment

_TOOLCHAIN_FILES = ["rust-toolchain.toml", "rust-toolchain"]
_CHANNEL = re.compile(r"""(?m)^(?:channel *= *["'])?((?:stable|beta|nightly|1\.\d+)[\d.-]*)(?:["']|$)""")
_TESTS_ALL_FEATURES = re.compile(
    r"cargo (\S+ )?(test|nextest run)\b.*(--all-features|--each-feature|--feature-powerset)"
)
_SETTING_KEYS = [
    "test",
    "lints",
    "profile",
    "package.autotests",
    "lib.test",
    "lib.doctest",
    "lib.harness",
    "workspace.lints",
    "workspace.default-members",
    "workspace.exclude",
]


def _read_dependencies(text: str) -> Iterator[tuple[str, str]]:
    manifest = tomllib.loads(text)
    sections = [manifest, table_at(manifest, "workspace"), *table_at(manifest, "target").values()]
    for section in sections:
        for kind in ("dev-dependencies", "build-dependencies", "dependencies"):
            yield from package_versions(table_at(section, kind))


def _crate_prefixes(folder: str, files: TreeFiles) -> list[str]:
    """A test's id starts with its crate."""
    crate = _crate_name(folder, files).replace("-", "_")
    return [f"{crate}::"] if crate else []


def _crate_name(folder: str, files: TreeFiles) -> str:
    name = re.search(r'(?m)^name\s*=\s*"([\w-]+)"', files.text(f"{folder}Cargo.toml") or "")
    return name[1] if name else ""


def _candidate_checks(folder: str, files: TreeFiles) -> Iterator[str]:
    """Code behind a feature is not even compiled by default, so all features are on if the project tests them so."""
    if f"{folder}Cargo.toml" not in files.entries:
        return
    command = "cargo test --workspace --no-fail-fast"
    if not folder and any(_TESTS_ALL_FEATURES.search(script.text) for script in declared_scripts(files)):
        yield f"{command} --all-features"
    yield command


class _RustInstaller(Installer):
    """rustup would install a pinned toolchain or component into its own folder, which is read-only in the sandbox."""

    def project_tools(self, folder: str, files: TreeFiles) -> list[Tool]:
        channel = self._pinned_channel
        if folder or not channel or self._installed_toolchain(channel):
            return []
        install = f'RUSTUP_HOME="$PWD" rustup toolchain install {channel} --profile default --no-self-update'
        return [Tool("rust", channel, f"{install} && ln -s toolchains/*/bin programs", "programs")]

    def tool_environment(self, tree: Path) -> ToolEnvironment:
        if not match_globs(self.context.files.entries, _TOOLCHAIN_FILES):
            return ToolEnvironment()
        toolchain = self._installed_toolchain(self._pinned_channel) or self._installed_toolchain("")
        return ToolEnvironment({"RUSTUP_TOOLCHAIN": toolchain} if toolchain else {})

    @cached_property
    def _pinned_channel(self) -> str:
        for path in _TOOLCHAIN_FILES:
            channel = _CHANNEL.search(self.context.files.text(path) or "")
            if channel:
                return channel[1]
        return ""

    def _installed_toolchain(self, channel: str) -> str:
        """For an empty channel, it is the default one."""
        for line in program_output("rustup", "toolchain", "list").splitlines():
            if line.startswith(channel) and (channel or "default" in line):
                return line.split()[0]
        return ""


PROFILE = LanguageProfile(
    name="rust",
    order=40,
    files=["Cargo.toml"],
    markers=["Cargo.toml"],
    sources=[".rs"],
    test_files=r"(^|/)tests?\.rs$|_tests\.rs$",
    test_signs=["test]", "/// ```"],
    is_workspace_member=declared_above({"Cargo.toml": "[workspace"}),
    checks_whole_workspace=True,
    package_name=_crate_name,
    candidate_checks=_candidate_checks,
    formatters=[Formatter("cargo fmt --", ["*.rs"], ["Cargo.toml"])],
    installer=_RustInstaller,
    config_files=r"(^|/)(\.cargo/config(\.toml)?|nextest\.toml)$",
    linters=[CommandRule("cargo clippy -- -D warnings")],
    linter_programs=["clippy"],
    linter_files=r"(^|/)\.?(clippy|rustfmt)\.toml$",
    manifests=["*Cargo.toml", "*Cargo.lock"],
    manifest_formats=[ManifestFormat("Cargo.toml", _read_dependencies, copy_toml_settings, _SETTING_KEYS)],
    setup=[CommandRule("cargo fetch", files=["Cargo.toml"])],
    install_commands=["cargo fetch*"],
    installed_paths=["*Cargo.lock"],
    add=[CommandRule("cargo add")],
    lock=[CommandRule("cargo fetch", files=["Cargo.lock"])],
    dev_flags=["--dev"],
    variables={"CARGO_HOME": "{cache}/cargo"},
    managed_variables="CARGO_HOME",
    caches=["cargo"],
    build_folders=["target"],
    test_id_prefixes=_crate_prefixes,
    error_line=r"panicked|^assertion",
)
