"""What the settings lend to checks from the host: variables, ignored files and ports."""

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
from pawlwork.workspace.trees.tree import Tree

EMPTY_FOLDER_MARKER = ".gitkeep"  # Only files are lent, so an empty folder gets this one.
_RECEIPT = "lent.json"
MAX_CHECK_FILES_BYTES = 50_000_000
MAX_CHECK_FILES = 1000
# A line of a .env, TOML, YAML, INI or JSON file, or else a line that is one word, as in a key file.
_ASSIGNMENT = re.compile(r"""^\s*(?:(?:export )?["']?([\w.-]{1,100})["']?\s*[=:](?![=/])\s*)?(["'].*["']|\S+)""", re.M)


@dataclass(frozen=True)
class HostAccess:
    variables: Mapping[str, str] = field(default_factory=dict)
    files: Mapping[str, bytes] = field(default_factory=dict)
    ports: Sequence[int] = ()
    secrets: Sequence[str] = ()

    @classmethod
    def from_settings(
        cls, repository: Repository, variables: Sequence[str], paths: Sequence[str], ports: Sequence[int]
    ) -> "HostAccess":
        """A value that is written in the settings or committed, as a default password is, is no secret."""
        values, files = resolve_variables(variables, "check_env"), _read(repository, paths)
        private = [(name, values[name]) for name in variables if name in values]
        secrets = find_secrets([*private, *(pair for data in files.values() for pair in parse_assignments(data))], True)
        return cls(values, files, tuple(dict.fromkeys(ports)), uncommitted_secrets(repository, secrets))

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
        """For one command only, so that neither set-up, which has the network, nor a model's file tools meet them."""
        root = tree.path
        if absent := [path for path in self.files if not os.path.lexists(root / path) and is_inside(root / path, root)]:
            write_atomically(tree.private_folder / _RECEIPT, json.dumps(absent).encode(), tree.private_folder)
        try:
            for path in absent:
                (root / path).parent.mkdir(parents=True, exist_ok=True)
                (root / path).write_bytes(self.files[path])
            yield
        finally:
            remove_check_files(tree)


def uncommitted_secrets(repository: Repository, secrets: list[str]) -> list[str]:
    if secrets and (committed := repository.head_files()).paths_containing(secrets):
        return [each for each in secrets if not committed.paths_containing([each])]
    return secrets


def copied_check_files(tree: Tree) -> list[str]:
    return json.loads(receipt.read_bytes()) if (receipt := tree.private_folder / _RECEIPT).exists() else []


def remove_check_files(tree: Tree) -> None:
    """After a kill, call this first."""
    remove_inside(tree.path, copied_check_files(tree))
    (tree.private_folder / _RECEIPT).unlink(missing_ok=True)


def parse_assignments(data: bytes) -> list[tuple[str, str]]:
    return [(name, value.strip("\"',")) for name, value in _ASSIGNMENT.findall(decode_with_lf(data[:100_000]) or "")]


def resolve_variables(entries: Sequence[str], setting: str) -> dict[str, str]:
    values = {}
    for name, has_value, value in (entry.partition("=") for entry in entries):
        if not has_value and name not in os.environ:
            raise PawlError(f"{name} is not set, and {setting} names it. Export it, or write {name}=VALUE there.")
        values[name] = value if has_value else os.environ[name]
    return values


def _read(repository: Repository, paths: Sequence[str]) -> dict[str, bytes]:
    root, files = repository.root, list[Path]()
    for path in paths:
        if not (root / path).exists():
            raise PawlError(f"{path} is not in {root}, and check_files names it. Create it, or drop it there.")
        if not repository.ignores(path):
            raise PawlError(f"git does not ignore {path}, which check_files names. Ignore it, or commit it.")
        files += filter(Path.is_file, [root / path, *(root / path).rglob("*")])
    if len(files) > MAX_CHECK_FILES or sum(file.stat().st_size for file in files) > MAX_CHECK_FILES_BYTES:
        raise PawlError(
            f"check_files is over {MAX_CHECK_FILES:,} files or {MAX_CHECK_FILES_BYTES // 10**6} MB. Name fewer."
        )
    empty = [path for path in paths if not any(file.is_relative_to(root / path) for file in files)]
    contents = {str(file.relative_to(root)): file.read_bytes() for file in files}
    return contents | {f"{path}/{EMPTY_FOLDER_MARKER}": b"" for path in empty}
