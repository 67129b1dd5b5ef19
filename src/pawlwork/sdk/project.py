"""An API's description, its rules and its SDKs."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path

from pawlwork.config.loading import PROJECT_FILE
from pawlwork.config.settings import Settings
from pawlwork.errors import PawlError
from pawlwork.sdk.languages import Sdk
from pawlwork.sdk.openapi.description import Description, Operation, load_description
from pawlwork.sdk.openapi.documents import MAX_DESCRIPTION_BYTES
from pawlwork.sdk.wire.conformance import Case, Conformance
from pawlwork.sdk.wire.deriving import cases_for, unused
from pawlwork.text import one_line
from pawlwork.workspace.repository import Files


def _text_in(files: Files, path: str) -> str:
    if (text := files.text(path, MAX_DESCRIPTION_BYTES)) is None:
        limit = f"{MAX_DESCRIPTION_BYTES:,} bytes"
        raise PawlError(
            f"{path} is not a text file of up to {limit} in this repository. Check the path, and commit it."
        )
    return text


def description_in(files: Files, settings: Settings) -> Description:
    if not settings.sdk_description or not settings.sdk_languages:
        raise PawlError(f"{PROJECT_FILE} names no description or no languages under [sdk]. Run `pawl sdk init`.")
    return load_description(settings.sdk_description, partial(_text_in, files))


def product_of(settings: Settings, home: Path) -> str:
    return settings.sdk_product or home.name


@dataclass(frozen=True)
class Project:
    home: Path  # The repository that has the settings, the description and the conformance file.
    settings: Settings
    description: Description
    conformance: Conformance

    @classmethod
    def load(cls, home: Path, files: Files, settings: Settings) -> "Project":
        path = settings.sdk_conformance
        project = cls(
            home,
            settings,
            description_in(files, settings),
            Conformance.parse((path in files.entries and _text_in(files, path)) or None, path),
        )
        for idle in unused(project.description, project.conformance):
            raise PawlError(f"In {path}, {one_line(idle)} fits nothing in the description. Correct or remove it.")
        return project

    @cached_property
    def sdks(self) -> dict[str, Sdk]:
        return {name: Sdk.find(name, given, self.home) for name, given in self.settings.sdk_languages.items()}

    def chosen(self, names: Sequence[str]) -> list[Sdk]:
        for unknown in set(names) - self.sdks.keys():
            raise PawlError(f"There is no SDK '{one_line(unknown)}'. Give one of: {', '.join(self.sdks)}.")
        return [sdk for name, sdk in self.sdks.items() if name in names or not names]

    @cached_property
    def operations(self) -> list[Operation]:
        """Those that the SDKs are meant to have."""
        return (
            self.description.matching(self.settings.sdk_operations)
            if self.settings.sdk_operations
            else list(self.description.operations)
        )

    def cases(self, operation: Operation) -> list[Case]:
        if operation.name not in self._cases:
            self._cases[operation.name] = cases_for(operation, self.conformance)
        return self._cases[operation.name]

    @cached_property
    def _cases(self) -> dict[str, list[Case]]:
        return {}
