"""What the settings let checks use of the host: environment variables, ignored files and ports."""

import hashlib
import json
import os
import re
import socket
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from pawlwork.errors import PawlError
from pawlwork.redaction import find_secrets
from pawlwork.text import decode_with_lf
from pawlwork.workspace.filesystem import is_inside, remove_inside, write_atomically
from pawlwork.workspace.git.repository import Repository
from pawlwork.workspace.git.tree_files import TreeFiles
from pawlwork.workspace.trees.tree import Tree

EMPTY_FOLDER_MARKER = ".gitkeep"  # Only files are copied, so an empty folder gets this file.
MAX_CHECK_FILES = 1000
MAX_CHECK_FILES_BYTES = 50_000_000
_COPIED_FILES_RECORD = "lent.json"
# A line of a .env, TOML, YAML, INI or JSON file, or else a line that is one word, as in a key file.
_ASSIGNMENT = re.compile(r"""^\s*(?:(?:export )?["']?([\w.-]{1,100})["']?\s*[=:](?![=/])\s*)?(["'].*["']|\S+)""", re.M)


@dataclass(frozen=True)
class HostAccess:
    variables: Mapping[str, str] = field(default_factory=dict)
    files: Mapping[str, bytes] = field(default_factory=dict)
    ports: Sequence[int] = ()
    secrets: Sequence[str] = ()  # The values among the variables and files that must be masked in output.

    @classmethod
    def from_settings(
        cls,
        repository: Repository,
        base: str | None,
        variables: Sequence[str],
        paths: Sequence[str],
        ports: Sequence[int],
    ) -> "HostAccess":
        """A value in the settings or committed in both HEAD and `base`, such as a default password, is not a secret."""
        values = resolve_variables(variables, "check_env")
        files = _read_check_files(repository, paths)
        # An entry of the form NAME=VALUE is not a key of `values`, so only inherited variables are candidates.
        candidates = [(name, values[name]) for name in variables if name in values]
        for data in files.values():
            candidates += parse_assignments(data)
        found = find_secrets(candidates, by_shape=True)
        secrets = []
        if found:  # Most projects have none, and need not wait for git.
            secrets += uncommitted_secrets(repository.head_files(), found)
            if base:
                secrets += uncommitted_secrets(repository.files(repository.tree_of(base)), found)
        return cls(values, files, tuple(dict.fromkeys(ports)), list(dict.fromkeys(secrets)))

    @property
    def digest(self) -> str:
        return hashlib.sha256(ascii((self.variables, self.files, self.ports)).encode()).hexdigest()

    def require_servers(self) -> None:
        for port in self.ports:
            try:
                socket.create_connection(("localhost", port), timeout=5).close()
            except OSError:
                raise PawlError(f"Nothing listens on port {port}, which check_ports names. Start it.") from None

    @contextmanager
    def files_copied_into(self, tree: Tree) -> Iterator[None]:
        """The files are there for one command only.

        That keeps them from the set-up, which has the network, and from a model's file tools.
        """
        to_copy = []
        for path in self.files:
            if not os.path.lexists(tree.path / path) and is_inside(tree.path / path, tree.path):
                to_copy.append(path)
        if to_copy:
            record = tree.private_folder / _COPIED_FILES_RECORD
            write_atomically(record, json.dumps(to_copy).encode(), tree.private_folder)
        try:
            for path in to_copy:
                target = tree.path / path
                target.parent.mkdir(parents=True, exist_ok=True)
                target.write_bytes(self.files[path])
            yield
        finally:
            remove_check_files(tree)


def copied_check_files(tree: Tree) -> list[str]:
    """The paths that have been copied into the tree and not yet removed."""
    record = tree.private_folder / _COPIED_FILES_RECORD
    if not record.exists():
        return []
    paths: list[str] = json.loads(record.read_bytes())
    return paths


def remove_check_files(tree: Tree) -> None:
    """After a kill, call this before anything else uses the tree."""
    remove_inside(tree.path, copied_check_files(tree))
    (tree.private_folder / _COPIED_FILES_RECORD).unlink(missing_ok=True)


def uncommitted_secrets(committed: TreeFiles, secrets: list[str]) -> list[str]:
    if not secrets or not committed.paths_containing(secrets):  # One search settles the usual case.
        return secrets
    return [secret for secret in secrets if not committed.paths_containing([secret])]


def parse_assignments(data: bytes) -> list[tuple[str, str]]:
    """The names and values at the start of a configuration file. A value on a line of its own has an empty name."""
    text = decode_with_lf(data[:100_000]) or ""
    return [(name, value.strip("\"',")) for name, value in _ASSIGNMENT.findall(text)]


def resolve_variables(entries: Sequence[str], setting: str) -> dict[str, str]:
    """An entry is NAME=VALUE, or a NAME whose value comes from the environment."""
    values = {}
    for entry in entries:
        name, equals_sign, value = entry.partition("=")
        if equals_sign:
            values[name] = value
        elif name in os.environ:
            values[name] = os.environ[name]
        else:
            raise PawlError(f"{name} is not set, and {setting} names it. Export it, or write {name}=VALUE there.")
    return values


def _read_check_files(repository: Repository, paths: Sequence[str]) -> dict[str, bytes]:
    root = repository.root
    files: list[Path] = []
    for path in paths:
        source = root / path
        if not source.exists():
            raise PawlError(f"{path} is not in {root}, and check_files names it. Create it, or drop it there.")
        if not repository.ignores(path):
            raise PawlError(f"git does not ignore {path}, which check_files names. Ignore it, or commit it.")
        files += filter(Path.is_file, [source, *source.rglob("*")])
    if len(files) > MAX_CHECK_FILES or sum(file.stat().st_size for file in files) > MAX_CHECK_FILES_BYTES:
        megabytes = MAX_CHECK_FILES_BYTES // 10**6
        raise PawlError(f"check_files is over {MAX_CHECK_FILES:,} files or {megabytes} MB. Name fewer.")

    contents = {str(file.relative_to(root)): file.read_bytes() for file in files}
    for path in paths:
        if not any(file.is_relative_to(root / path) for file in files):
            contents[f"{path}/{EMPTY_FOLDER_MARKER}"] = b""
    return contents
