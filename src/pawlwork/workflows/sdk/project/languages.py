"""One language's SDK: where it is, and its profile's commands as they run from the root of its repository."""

import os
import posixpath
import shlex
import tomllib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cache
from importlib.resources import files
from pathlib import Path

from pawlwork.config.groups.sdk import SdkLanguage, SdkProfile
from pawlwork.errors import PawlError
from pawlwork.home import PROJECT_FILE, expand_path
from pawlwork.toolchains.file_kinds import is_test_path
from pawlwork.toolchains.globs import match_globs
from pawlwork.workspace.git.repository import Repository

_REQUIRED_KEYS = ("sources", "fences", "test", "driver", "driver_file", "example", "example_file")


@cache
def builtin_profiles() -> dict[str, SdkProfile]:
    tables = tomllib.loads(files(__package__).joinpath("profiles.toml").read_text("utf-8"))
    return {name: SdkProfile.model_validate(table) for name, table in tables.items()}


@dataclass(frozen=True)
class Sdk:
    name: str
    root: Path  # The root of its repository.
    folder: str  # Relative to `root`, with a trailing slash. It is empty if the SDK is at the root.
    profile: SdkProfile

    @classmethod
    def from_settings(cls, name: str, language: SdkLanguage, home: Path) -> "Sdk":
        builtin = builtin_profiles().get(language.profile or name, SdkProfile())
        overrides = language.model_dump(exclude_none=True, exclude={"path", "profile"})
        profile = builtin.model_copy(update=overrides)
        missing_keys = [key for key in _REQUIRED_KEYS if not getattr(profile, key)]
        if missing_keys:
            raise PawlError(
                f"'{name}' is none of {', '.join(builtin_profiles())}, so it needs a profile. "
                f"Set {', '.join(missing_keys)} under [sdk.languages.{name}] in {PROJECT_FILE}."
            )
        path = (home / expand_path(language.path)).resolve()
        if not path.is_dir():
            raise PawlError(f"The {name} SDK is not at {path}. Correct its path under [sdk.languages].")
        root = Repository.find(path).root
        folder = "" if path == root else f"{os.path.relpath(path, root)}/"
        return cls(name, root, folder, profile)

    def command(self, script: str) -> str:
        """Turns a script of the profile into a command that runs from the repository's root."""
        script = script.replace("{cache}", f"$XDG_CACHE_HOME/{self.name}")
        if not self.folder:
            return script
        return f"cd {shlex.quote(self.folder.rstrip('/'))} && {script}"

    @property
    def setup_command(self) -> str:
        script = self.profile.setup
        if not script:
            return ""
        script = script.replace("{packages}", shlex.join(self.profile.packages or []))
        if self.profile.manifests:
            script = _skip_if_unchanged(script, self.profile.manifests, self.profile.installs or [])
        return self.command(f'mkdir -p "{{cache}}" && {script}')

    @property
    def test_command(self) -> str:
        return self.command(self.profile.test or "")

    @property
    def driver_file(self) -> str:
        return f"{self.folder}{self.profile.driver_file}"

    @property
    def has_docs_pages(self) -> bool:
        """Whether each operation is meant to have a page."""
        return self.profile.docs != ""

    @property
    def docs_folder(self) -> str:
        return posixpath.normpath(f"{self.folder}{self.profile.docs or 'docs'}") + "/"

    def select_files(self, paths: Iterable[str], globs: Sequence[str] = ("*",)) -> list[str]:
        """Returns the paths that are in this SDK and match a glob. The globs are relative to the SDK's folder."""
        relative_paths = [path.removeprefix(self.folder) for path in paths if path.startswith(self.folder)]
        return [self.folder + path for path in match_globs(relative_paths, globs)]

    def manifest_files(self, paths: Iterable[str]) -> list[str]:
        return self.select_files(paths, self.profile.marks or [])

    def driver_files(self, paths: Iterable[str]) -> list[str]:
        """A driver may have further files in a folder called `conformance`."""
        return self.select_files(paths, [self.profile.driver_file or "", "conformance/*"])

    def source_files(self, paths: Iterable[str]) -> list[str]:
        """Leaves out the tests and the driver."""
        sources = []
        for path in self.select_files(paths, self.profile.sources or []):
            if not is_test_path(path.removeprefix(self.folder)) and not self.driver_files([path]):
                sources.append(path)
        return sources


def _skip_if_unchanged(script: str, manifests: Sequence[str], installed_folders: Sequence[str]) -> str:
    """Wraps a set-up script so that it runs only if the script or a manifest has changed.

    Otherwise the folders that it installed are restored from the cache.
    """
    compute_stamp = f"stamp=$( (echo {shlex.quote(script)}; cat {shlex.join(manifests)} 2>/dev/null) | cksum)"
    restore = '[ "$stamp" = "$(cat "{cache}/stamp" 2>/dev/null)" ]'
    install = f"({script})"
    if installed_folders:
        folders = shlex.join(installed_folders)
        restore += ' && tar -xf "{cache}/installs.tar"'
        install += f' && mkdir -p {folders} && tar -cf "{{cache}}/installs.tar" {folders}'
    install_and_stamp = f'{{ rm -f "{{cache}}/stamp"; {install} && echo "$stamp" > "{{cache}}/stamp"; }}'
    return f"{compute_stamp} && {{ {restore} || {install_and_stamp}; }}"
