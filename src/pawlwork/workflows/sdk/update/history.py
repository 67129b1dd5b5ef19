"""The earlier version of the API description, which tells what a run has to catch up with."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial

from pawlwork.errors import PawlError
from pawlwork.text import one_line
from pawlwork.workflows.sdk.diff.changes import ApiChange, Effect
from pawlwork.workflows.sdk.diff.contract import Contract
from pawlwork.workflows.sdk.diff.operations import ApiDiff, diff_contracts
from pawlwork.workflows.sdk.openapi.description import ApiDescription, Operation, normalize_name
from pawlwork.workflows.sdk.openapi.loader import MAX_DESCRIPTION_BYTES
from pawlwork.workflows.sdk.project.languages import Sdk
from pawlwork.workflows.sdk.project.sdk_project import SdkProject
from pawlwork.workspace.git.repository import Repository
from pawlwork.workspace.git.tree_files import TreeFiles


@dataclass(frozen=True)
class ApiHistory:
    earlier: ApiDescription
    current: ApiDescription
    diff: ApiDiff

    @classmethod
    def load(cls, project: SdkProject, since: str, head: str) -> "ApiHistory":
        """Without `since`, nothing has changed."""
        if not since:
            return cls(project.description, project.description, ApiDiff([], [], {}))
        home = Repository.find(project.home)
        path = project.description.files[0]
        try:
            old, new = (Contract(path, partial(_read, home.files(home.tree_of(commit)))) for commit in (since, head))
            return cls(old.description, project.description, diff_contracts(old, new))
        except PawlError as error:
            raise PawlError(f"Commit {since[:10]} cannot be compared, so give another with --since. {error}") from None

    @cached_property
    def removed(self) -> list[Operation]:
        """One that has kept its name under another route has only moved."""
        names = {normalize_name(operation.name) for operation in self.current.operations}
        routes = set(self.diff.removed)
        gone = [operation for operation in self.earlier.operations if operation.route in routes]
        return [operation for operation in gone if normalize_name(operation.name) not in names]

    def is_new(self, operation: Operation) -> bool:
        return operation.route in self.diff.added

    def has_changed(self, operation: Operation) -> bool:
        changes = self.changes_to(operation)
        return self.is_new(operation) or any(change.effect is not Effect.RENAME for change in changes)

    def changes_to(self, operation: Operation) -> list[ApiChange]:
        return self.diff.changed.get(operation.route, [])

    def select_names(self, selectors: Sequence[str]) -> list[str]:
        """A removed operation can be named too."""
        both = replace(self.current, operations=[*self.current.operations, *self.removed])
        return [operation.name for operation in both.select_operations(selectors)]


def _read(files: TreeFiles, path: str) -> str:
    text = files.text(path, MAX_DESCRIPTION_BYTES)
    if text is None:
        raise PawlError(f"It has no text file {path}.")
    return text


def resolve_since(home: Repository, revision: str) -> str:
    commit = None if revision.startswith("-") else home.resolve(f"{revision}^{{commit}}")
    if not commit:
        raise PawlError(f"--since '{one_line(revision)}' is no commit of {home.root}. Give a commit or a tag.")
    return commit


def default_since(project: SdkProject, sdks: Sequence[Sdk]) -> str:
    """The commit of the last version that every SDK can have known, and at most that of the last but one.

    It is empty if the description has only one version.
    """
    home = Repository.find(project.home)
    paths = project.description.files
    log = home.git("log", "--first-parent", "--no-show-signature", "--format=%H %ct", "HEAD", "--", *paths)
    versions = [line.split() for line in log.splitlines()[1:]]
    known_at = min(_time_of_last_change(sdk) for sdk in sdks)
    candidates = []
    for commit, time in versions:
        if not home.resolve(f"{commit}:{paths[0]}"):
            break
        candidates.append(commit)
        if int(time) <= known_at:
            break
    return candidates[-1] if candidates else ""


def _time_of_last_change(sdk: Sdk) -> int:
    """Times are all that two repositories have in common."""
    repository = Repository.find(sdk.root)
    sources = set(sdk.source_files(repository.head_files().entries))
    top_level = {sdk.folder + path.removeprefix(sdk.folder).partition("/")[0] for path in sources}
    paths = sorted(top_level)[:500] or [sdk.folder or "."]
    return int(repository.git("log", "-1", "--no-show-signature", "--format=%ct", "HEAD", "--", *paths) or 0)
