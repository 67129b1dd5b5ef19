"""Extras: the files and environment variables that the user's checkout and shell have, and the sandbox lacks."""

import os
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path, PurePosixPath

from pawlwork.gate import untracked_files
from pawlwork.gate.changes.syntax import language_of
from pawlwork.gate.dependencies.generated_code import generated_files
from pawlwork.gate.gaps import advice
from pawlwork.gate.gaps.advice import Advice
from pawlwork.gate.gaps.network import can_reach_services
from pawlwork.gate.gaps.source_scan import names_quoted_in
from pawlwork.redaction import find_secrets
from pawlwork.toolchains.commands import is_managed_variable
from pawlwork.toolchains.file_kinds import is_test_path, source_globs
from pawlwork.toolchains.languages.python.builds import version_files
from pawlwork.workspace.git.repository import Repository
from pawlwork.workspace.git.tree_files import TreeFiles
from pawlwork.workspace.host_access import (
    EMPTY_FOLDER_MARKER,
    MAX_CHECK_FILES,
    MAX_CHECK_FILES_BYTES,
    HostAccess,
    parse_assignments,
)
from pawlwork.workspace.shell import SandboxConfig

_PLACEHOLDER_VALUE = "1"
# The gate has its own values for these, or they only describe the shell's session.
_IRRELEVANT_VARIABLE = re.compile(r"PATH|HOME|TMPDIR|(OLD)?PWD|SHLVL|_|LANG|(GIT_)?PAGER|(PAWL|LD_|XDG_|GIT_).*")
_SET_BY_THE_GATE = {"CI": "1", "TERM": "xterm"}
_SECRET_NAME = re.compile(r"(?i)(^|/)\.env|secret|credential|password|token|(^|/)id_\w+$|\.(pem|key|p12|pfx|jks)$|rc$")


@dataclass(frozen=True)
class Extra:
    name: str  # A path in the checkout, or a variable's name.
    advice: Advice
    is_variable: bool = False

    @property
    def name_in_code(self) -> str:
        return PurePosixPath(self.name).name


@dataclass(frozen=True)
class ProvidedExtras:
    host_access: HostAccess
    placeholders: Sequence[Extra]  # The extras that are present by name, but without their real content.


def extra_files(repository: Repository, sandbox_config: SandboxConfig, base: TreeFiles, head: TreeFiles) -> list[Extra]:
    extras = [Extra(path, advice.for_ignored_path(path)) for path in untracked_files.ignored_paths(repository)]
    for path in untracked_files.uncommitted_paths(repository):
        if not language_of(path):  # Uncommitted code is work in progress, not a test's input.
            extras.append(Extra(path, advice.for_uncommitted_path(path)))
    if not extras:
        return []

    copied_from_checkout = {*generated_files(repository, base), *version_files(base, base, repository.root)}
    other_files = {*sandbox_config.host_access.files, *base.entries, *head.entries} - copied_from_checkout
    present = copied_from_checkout | other_files
    for folder in {path.rpartition("/")[0] for path in other_files}:
        present.add(folder)
        present.update(str(parent) for parent in PurePosixPath(folder).parents)
    return [extra for extra in extras if extra.name not in present]


def extra_variables(sandbox_config: SandboxConfig, files: TreeFiles) -> list[Extra]:
    """The variables that differ between the user's shell and the sandbox, and that the project's code names."""
    in_shell = [name for name in os.environ if may_affect_tests(name)]
    differing = {name for name in (*in_shell, *_SET_BY_THE_GATE) if os.environ.get(name) != _SET_BY_THE_GATE.get(name)}
    passed_in = {*sandbox_config.host_access.variables, *sandbox_config.host.variables}
    named = names_quoted_in(files, differing - passed_in, source_globs())
    return [Extra(name, advice.for_variable(name), is_variable=True) for name in sorted(named)]


def extras_named_by_tests(extras: Sequence[Extra], base: TreeFiles) -> list[Extra]:
    """These matter even if nothing fails: a test that loops over such a folder has no result at all without it."""
    test_globs = []
    for word in ("test", "spec"):
        test_globs += [f":(icase)*{word}{glob}" for glob in source_globs()]
    names = {extra.name_in_code for extra in extras if not is_test_path(extra.name)}
    named = names_quoted_in(base, names, test_globs)
    return [extra for extra in extras if extra.name_in_code in named or is_test_path(f"{extra.name}/")]


def provide_extras(extras: Sequence[Extra], repository: Repository, sandbox_config: SandboxConfig) -> ProvidedExtras:
    """A secret is replaced with a placeholder. So is everything else if tests could send it to a real server."""
    may_use_real_content = not can_reach_services(sandbox_config)
    variables = dict(sandbox_config.host_access.variables)
    files = dict(sandbox_config.host_access.files)
    placeholders = []
    for extra in extras:
        if extra.is_variable:
            is_real = _add_variable(variables, extra.name, may_use_real_content)
        else:
            is_real = _add_files(files, repository.root, extra.name, may_use_real_content)
        if not is_real:
            placeholders.append(extra)
    host_access = replace(sandbox_config.host_access, variables=variables, files=files)
    return ProvidedExtras(host_access, placeholders)


def may_affect_tests(variable: str) -> bool:
    return (
        variable.isidentifier() and not _IRRELEVANT_VARIABLE.fullmatch(variable) and not is_managed_variable(variable)
    )


def _add_variable(variables: dict[str, str], name: str, may_use_real_content: bool) -> bool:
    """Returns whether it got its real value."""
    value = os.environ.get(name, "")
    is_secret = _SECRET_NAME.search(name) or find_secrets([(name, value)], by_shape=True)
    is_real = name in _SET_BY_THE_GATE or (may_use_real_content and not is_secret)
    variables[name] = value if is_real else _PLACEHOLDER_VALUE
    return is_real


def _add_files(files: dict[str, bytes], checkout: Path, top: str, may_use_real_content: bool) -> bool:
    """Adds the file or folder `top`. Returns whether all of it was added as the checkout has it."""
    bytes_left = MAX_CHECK_FILES_BYTES - sum(len(data) for data in files.values())
    paths = list(islice(untracked_files.files_under(checkout, top), MAX_CHECK_FILES))
    is_complete = len(paths) < MAX_CHECK_FILES
    if not paths:
        files[f"{top}/{EMPTY_FOLDER_MARKER}"] = b""

    for path in paths:
        data = _read_if_small(checkout / path, bytes_left)
        if data is None or not may_use_real_content or _contains_secrets(path, data):
            is_complete = False
            data = _placeholder_file(path, data or b"")
        files[path] = data
        bytes_left -= len(data)
    return is_complete


def _read_if_small(file: Path, max_bytes: int) -> bytes | None:
    try:
        if file.stat().st_size > max_bytes:
            return None
        return file.read_bytes()
    except OSError:
        return None


def _contains_secrets(path: str, data: bytes) -> bool:
    if _SECRET_NAME.search(path) or b"PRIVATE KEY" in data:
        return True
    return bool(find_secrets(parse_assignments(data), by_shape=True))


def _placeholder_file(path: str, data: bytes) -> bytes:
    """An .env file keeps its variables' names. Any other file is empty."""
    if ".env" not in path:
        return b""
    lines = [f"{name}={_PLACEHOLDER_VALUE}\n" for name, _ in parse_assignments(data) if name]
    return "".join(lines).encode()
