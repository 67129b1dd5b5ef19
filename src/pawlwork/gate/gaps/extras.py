"""The files and variables that a test would find in the user's checkout and shell, and does not find in the gate."""

import os
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import PurePosixPath

from pawlwork.gate import untracked_files
from pawlwork.gate.changes.file_kinds import is_test
from pawlwork.gate.changes.syntax import language_of
from pawlwork.gate.dependencies.generated_code import generated_files
from pawlwork.gate.gaps import advice
from pawlwork.gate.gaps.network import reaches_services
from pawlwork.gate.gaps.source_scan import CODE, names_quoted_in
from pawlwork.redaction import find_secrets
from pawlwork.toolchains.languages.python.builds import version_files
from pawlwork.workspace.git.repository import Repository, TreeFiles
from pawlwork.workspace.host_access import (
    EMPTY_FOLDER_MARKER,
    MAX_CHECK_FILES,
    MAX_CHECK_FILES_BYTES,
    HostAccess,
    parse_assignments,
)
from pawlwork.workspace.shell import SandboxConfig

_STAND_IN = "1"
# The gate has its own values for these, or they describe the shell's session.
_NOT_FOR_TESTS = re.compile(
    r"PATH|HOME|TMPDIR|(OLD)?PWD|SHLVL|_|LANG|(GIT_)?PAGER|(GO|MAKE)FLAGS|GO(CACHE|PATH)|MAVEN_OPTS|NODE_OPTIONS"
    r"|VIRTUAL_ENV|CARGO_HOME|(PAWL|PYTHON|PYTEST|LD_|XDG_|GIT_|npm_|PIP_|UV_).*"
)
_SET_BY_THE_GATE = {"CI": "1", "NO_COLOR": "1", "TERM": "dumb"}
_SECRET_NAME = re.compile(r"(?i)(^|/)\.env|secret|credential|password|token|(^|/)id_\w+$|\.(pem|key|p12|pfx|jks)$|rc$")


@dataclass(frozen=True)
class Extra:
    name: str
    advice: str
    is_variable: bool = False

    @property
    def word(self) -> str:
        """As code would spell it."""
        return PurePosixPath(self.name).name


@dataclass(frozen=True)
class Lending:
    loan: HostAccess
    stand_ins: Sequence[Extra]  # Those of which the loan has only the name.


def extra_files(repository: Repository, confinement: SandboxConfig, trees: Sequence[TreeFiles]) -> list[Extra]:
    """`trees` are the base's and the change's."""
    extras = [Extra(path, advice.for_ignored_path(path)) for path in untracked_files.ignored_paths(repository)]
    for path in untracked_files.uncommitted_paths(repository):
        if not language_of(path):  # That is work in progress, and no input.
            extras.append(Extra(path, advice.about_uncommitted(path)))
    if not extras:
        return []
    base = trees[0]
    copied = [*generated_files(repository, base), *version_files(base, base, repository.root)]
    present = {*copied, *confinement.host_access.files}.union(*(files.entries for files in trees))
    folders = {path.rpartition("/")[0] for path in present.difference(copied)}
    present |= {str(parent) for folder in folders for parent in (folder, *PurePosixPath(folder).parents)}
    return [extra for extra in extras if extra.name not in present]


def extra_variables(confinement: SandboxConfig, base: TreeFiles) -> list[Extra]:
    """Of those that differ, the ones that the project's code names."""
    given = {*confinement.host_access.variables, *confinement.host.variables}
    names = [name for name in os.environ if name.isidentifier() and not _NOT_FOR_TESTS.fullmatch(name)]
    differing = {name for name in (*names, *_SET_BY_THE_GATE) if os.environ.get(name) != _SET_BY_THE_GATE.get(name)}
    named = names_quoted_in(base, differing - given, CODE)
    return [Extra(name, advice.for_variable(name), is_variable=True) for name in sorted(named)]


def named_by_tests(extras: Sequence[Extra], base: TreeFiles) -> list[Extra]:
    """A test that loops over such a folder has no result at all without it."""
    tests = [f":(icase)*{word}*{glob[1:]}" for word in ("test", "spec") for glob in CODE]
    named = names_quoted_in(base, {extra.word for extra in extras if not is_test(extra.name)}, tests)
    return [extra for extra in extras if extra.word in named or is_test(f"{extra.name}/")]


def lend(extras: Sequence[Extra], repository: Repository, confinement: SandboxConfig) -> Lending:
    """A secret is replaced by a stand-in. So is all else if tests could take it to a real server."""
    is_closed = not reaches_services(confinement)
    variables = dict(confinement.host_access.variables)
    files = dict(confinement.host_access.files)
    stand_ins = []
    for extra in extras:
        if extra.is_variable:
            is_whole = _add_variable(variables, extra.name, is_closed)
        else:
            is_whole = _add_files(files, repository, extra.name, is_closed)
        if not is_whole:
            stand_ins.append(extra)
    return Lending(replace(confinement.host_access, variables=variables, files=files), stand_ins)


def _add_variable(variables: dict[str, str], name: str, may_be_real: bool) -> bool:
    value = os.environ.get(name, "")
    is_secret = _SECRET_NAME.search(name) or find_secrets([(name, value)], by_shape=True)
    is_real = name in _SET_BY_THE_GATE or (may_be_real and not is_secret)
    variables[name] = value if is_real else _STAND_IN
    return is_real


def _add_files(files: dict[str, bytes], repository: Repository, top: str, may_be_real: bool) -> bool:
    """Tells whether all of it is there as the checkout has it."""
    room = MAX_CHECK_FILES_BYTES - sum(map(len, files.values()))
    paths = list(islice(untracked_files.files_under(repository.root, top), MAX_CHECK_FILES))
    is_whole = len(paths) < MAX_CHECK_FILES
    if not paths:
        files[f"{top}/{EMPTY_FOLDER_MARKER}"] = b""
    for path in paths:
        data = None
        with suppress(OSError):
            if (repository.root / path).stat().st_size <= room:
                data = (repository.root / path).read_bytes()
        if data is None or not may_be_real or _holds_secrets(path, data):
            is_whole = False
            data = _names_only(path, data or b"")
        files[path] = data
        room -= len(data)
    return is_whole


def _holds_secrets(path: str, data: bytes) -> bool:
    return bool(
        _SECRET_NAME.search(path) or b"PRIVATE KEY" in data or find_secrets(parse_assignments(data), by_shape=True)
    )


def _names_only(path: str, data: bytes) -> bytes:
    if ".env" not in path:
        return b""
    return "".join(f"{name}={_STAND_IN}\n" for name, _ in parse_assignments(data) if name).encode()
