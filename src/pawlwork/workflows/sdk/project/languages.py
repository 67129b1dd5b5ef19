"""One SDK: where it is, and its profile's commands as they run from its repository's root."""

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
from pawlwork.config.loader import PROJECT_FILE
from pawlwork.errors import PawlError
from pawlwork.gate.changes.file_kinds import is_test
from pawlwork.home import expand_path
from pawlwork.toolchains.detection import match_globs
from pawlwork.workspace.git.repository import Repository

_NEEDED = ("sources", "fences", "test", "driver", "driver_file", "example", "example_file")


@cache
def profiles() -> dict[str, SdkProfile]:
    table = tomllib.loads(files(__package__).joinpath("profiles.toml").read_text("utf-8"))
    return {name: SdkProfile.model_validate(each) for name, each in table.items()}


@dataclass(frozen=True)
class Sdk:
    name: str
    root: Path  # Of its repository.
    folder: str  # From there, with a closing slash. Empty for the root itself.
    profile: SdkProfile

    @classmethod
    def find(cls, name: str, given: SdkLanguage, home: Path) -> "Sdk":
        known = profiles().get(given.profile or name, SdkProfile())
        profile = known.model_copy(update=given.model_dump(exclude_none=True, exclude={"path", "profile"}))
        if lacking := [each for each in _NEEDED if not getattr(profile, each)]:
            raise PawlError(
                f"'{name}' is none of {', '.join(profiles())}, so it needs a profile. "
                f"Set {', '.join(lacking)} under [sdk.languages.{name}] in {PROJECT_FILE}."
            )
        if not (path := (home / expand_path(given.path)).resolve()).is_dir():
            raise PawlError(f"The {name} SDK is not at {path}. Correct its path under [sdk.languages].")
        root = Repository.find(path).root
        return cls(name, root, "" if path == root else f"{os.path.relpath(path, root)}/", profile)

    def command(self, script: str) -> str:
        cached = script.replace("{cache}", f"$XDG_CACHE_HOME/{self.name}")
        return f"cd {shlex.quote(self.folder.rstrip('/'))} && {cached}" if self.folder else cached

    @property
    def setup(self) -> str:
        if not (script := self.profile.setup):
            return ""
        if manifests := shlex.join(self.profile.manifests or []):
            stamp = f"stamp=$( (echo {shlex.quote(script)}; cat {manifests} 2>/dev/null) | cksum)"
            is_same, script = '[ "$stamp" = "$(cat "{cache}/stamp" 2>/dev/null)" ]', f"({script})"
            if installs := shlex.join(self.profile.installs or []):
                is_same += ' && tar -xf "{cache}/installs.tar"'
                script += f' && mkdir -p {installs} && tar -cf "{{cache}}/installs.tar" {installs}'
            install = f'{{ rm -f "{{cache}}/stamp"; {script} && echo "$stamp" > "{{cache}}/stamp"; }}'
            script = f"{stamp} && {{ {is_same} || {install}; }}"
        return self.command(f'mkdir -p "{{cache}}" && {script}')

    @property
    def test(self) -> str:
        return self.command(self.profile.test or "")

    @property
    def driver_file(self) -> str:
        return f"{self.folder}{self.profile.driver_file}"

    @property
    def docs(self) -> str:
        return posixpath.normpath(f"{self.folder}{self.profile.docs or 'docs'}") + "/"

    def select_files(self, paths: Iterable[str], globs: Sequence[str] = ("*",)) -> list[str]:
        inside = [path.removeprefix(self.folder) for path in paths if path.startswith(self.folder)]
        return [self.folder + path for path in match_globs(inside, globs)]

    def drivers(self, paths: Iterable[str]) -> list[str]:
        """A driver in a folder called conformance may have more files there."""
        return self.select_files(paths, [self.profile.driver_file or "", "conformance/*"])

    def sources(self, paths: Iterable[str]) -> list[str]:
        found = self.select_files(paths, self.profile.sources or [])
        return [path for path in found if not is_test(path.removeprefix(self.folder)) and not self.drivers([path])]
