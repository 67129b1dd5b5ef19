"""An API's description, its rules and its SDKs."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path

from pawlwork.config.loader import PROJECT_FILE
from pawlwork.config.settings import Settings
from pawlwork.errors import PawlError
from pawlwork.text import one_line
from pawlwork.workflows.sdk.openapi.description import ApiDescription, Operation, load_description
from pawlwork.workflows.sdk.openapi.loader import MAX_DESCRIPTION_BYTES
from pawlwork.workflows.sdk.project.languages import Sdk
from pawlwork.workflows.sdk.wire.cases import cases_for, describe_unused
from pawlwork.workflows.sdk.wire.conformance import Conformance, ConformanceCase
from pawlwork.workspace.git.repository import TreeFiles


def _text_in(files: TreeFiles, path: str) -> str:
    if (text := files.text(path, MAX_DESCRIPTION_BYTES)) is None:
        limit = f"{MAX_DESCRIPTION_BYTES:,} bytes"
        raise PawlError(
            f"{path} is not a text file of up to {limit} in this repository. Check the path, and commit it."
        )
    return text


def read_description(files: TreeFiles, settings: Settings) -> ApiDescription:
    if not settings.sdk_description or not settings.sdk_languages:
        raise PawlError(f"{PROJECT_FILE} names no description or no languages under [sdk]. Run `pawl sdk init`.")
    return load_description(settings.sdk_description, partial(_text_in, files))


def product_name(settings: Settings, home: Path) -> str:
    return settings.sdk_product or home.name


@dataclass(frozen=True)
class SdkProject:
    home: Path  # The repository that has the settings, the description and the conformance file.
    settings: Settings
    description: ApiDescription
    conformance: Conformance

    @classmethod
    def load(cls, home: Path, files: TreeFiles, settings: Settings) -> "SdkProject":
        path = settings.sdk_conformance
        project = cls(
            home,
            settings,
            read_description(files, settings),
            Conformance.parse((path in files.entries and _text_in(files, path)) or None, path),
        )
        for idle in describe_unused(project.description, project.conformance):
            raise PawlError(f"In {path}, {one_line(idle)} fits nothing in the description. Correct or remove it.")
        return project

    @cached_property
    def sdks(self) -> dict[str, Sdk]:
        return {name: Sdk.find(name, given, self.home) for name, given in self.settings.sdk_languages.items()}

    def select_sdks(self, names: Sequence[str]) -> list[Sdk]:
        for unknown in set(names) - self.sdks.keys():
            raise PawlError(f"There is no SDK '{one_line(unknown)}'. Give one of: {', '.join(self.sdks)}.")
        return [sdk for name, sdk in self.sdks.items() if name in names or not names]

    @cached_property
    def operations(self) -> list[Operation]:
        """Those that the SDKs are meant to have."""
        return (
            self.description.select_operations(self.settings.sdk_operations)
            if self.settings.sdk_operations
            else list(self.description.operations)
        )

    def cases(self, operation: Operation) -> list[ConformanceCase]:
        if operation.name not in self._cases:
            self._cases[operation.name] = cases_for(operation, self.conformance)
        return self._cases[operation.name]

    @cached_property
    def _cases(self) -> dict[str, list[ConformanceCase]]:
        return {}
