"""An API's description, together with its conformance file and its SDKs."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial
from pathlib import Path

from pawlwork.config.settings import Settings
from pawlwork.errors import PawlError
from pawlwork.home import PROJECT_FILE
from pawlwork.text import one_line
from pawlwork.workflows.sdk.openapi.description import ApiDescription, Operation, load_description
from pawlwork.workflows.sdk.openapi.loader import MAX_DESCRIPTION_BYTES
from pawlwork.workflows.sdk.project.languages import Sdk
from pawlwork.workflows.sdk.wire.cases import cases_for, describe_unused
from pawlwork.workflows.sdk.wire.conformance import Conformance, ConformanceCase
from pawlwork.workspace.git.tree_files import TreeFiles


@dataclass(frozen=True)
class SdkProject:
    home: Path  # The repository that has the settings, the description and the conformance file.
    settings: Settings
    description: ApiDescription
    conformance: Conformance
    _case_cache: dict[str, list[ConformanceCase]] = field(default_factory=dict, init=False, repr=False, compare=False)

    @classmethod
    def load(cls, home: Path, files: TreeFiles, settings: Settings) -> "SdkProject":
        description = read_description(files, settings)
        path = settings.sdk_conformance
        conformance = Conformance()
        if path in files.entries:
            conformance = Conformance.parse(_read_text(files, path), path)
        unused = describe_unused(description, conformance)
        if unused:
            raise PawlError(f"In {path}, {one_line(unused[0])} fits nothing in the description. Correct or remove it.")
        return cls(home, settings, description, conformance)

    @cached_property
    def sdks(self) -> dict[str, Sdk]:
        languages = self.settings.sdk_languages
        return {name: Sdk.from_settings(name, language, self.home) for name, language in languages.items()}

    def select_sdks(self, names: Sequence[str]) -> list[Sdk]:
        """Returns all SDKs if no name is given."""
        for name in names:
            if name not in self.sdks:
                raise PawlError(f"There is no SDK '{one_line(name)}'. Give one of: {', '.join(self.sdks)}.")
        return [sdk for name, sdk in self.sdks.items() if name in names or not names]

    @cached_property
    def operations(self) -> list[Operation]:
        """The operations that the SDKs are meant to have."""
        if self.settings.sdk_operations:
            return self.description.select_operations(self.settings.sdk_operations)
        return [operation for operation in self.description.operations if not operation.is_internal]

    def cases(self, operation: Operation) -> list[ConformanceCase]:
        if operation.name not in self._case_cache:
            self._case_cache[operation.name] = cases_for(operation, self.conformance)
        return self._case_cache[operation.name]


def read_description(files: TreeFiles, settings: Settings) -> ApiDescription:
    if not settings.sdk_description or not settings.sdk_languages:
        raise PawlError(f"{PROJECT_FILE} names no description or no languages under [sdk]. Run `pawl sdk init`.")
    return read_description_at(settings.sdk_description, files)


def read_description_at(path: str, files: TreeFiles) -> ApiDescription:
    return load_description(path, partial(_read_text, files))


def product_name(settings: Settings, home: Path) -> str:
    return settings.sdk_product or home.name


def _read_text(files: TreeFiles, path: str) -> str:
    text = files.text(path, MAX_DESCRIPTION_BYTES)
    if text is None:
        raise PawlError(
            f"{path} is not a text file of up to {MAX_DESCRIPTION_BYTES:,} bytes in this repository. "
            "Check the path, and commit it."
        )
    return text
