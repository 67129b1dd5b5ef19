"""Rust crates and workspaces."""

import re
import tomllib
from collections.abc import Iterator

from pawlwork.toolchains.profiles import CommandRule, LanguageProfile, ManifestFormat
from pawlwork.toolchains.tables import copy_toml_settings, package_versions, table_at
from pawlwork.workspace.git.repository import TreeFiles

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
    name = re.search(r'(?m)^name\s*=\s*"([\w-]+)"', files.text(f"{folder}Cargo.toml") or "")
    if not name:
        return []
    crate = name[1].replace("-", "_")
    return [f"{crate}::"]


PROFILE = LanguageProfile(
    name="rust",
    order=40,
    files=["Cargo.toml"],
    markers=["Cargo.toml"],
    sources=[".rs"],
    test_files=r"(^|/)tests?\.rs$|_tests\.rs$",
    test_signs=["test]", "/// ```"],
    workspaces={"Cargo.toml": "[workspace"},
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
