"""The pre-commit framework installs an environment for each hook on first use, and checks have no network for that."""

import json
import os
import re
import shlex
import sqlite3
from contextlib import closing, suppress
from pathlib import Path

from pawlwork.workspace.git.tree_files import TreeFiles
from pawlwork.workspace.sandbox.host_view import paths_for_program

CONFIG_FILE = ".pre-commit-config.yaml"

_REPOSITORY = re.compile(r"""^[ -]*repo: *["']?([^\s"'#]+)""", re.M)
# pre-commit clones without git's variables. Under Landlock, git would then fail on the system's unreadable settings.
_WRAP_GIT = r"""wrappers=$(mktemp -d)
printf '#!/bin/sh\nGIT_CONFIG_NOSYSTEM=1 exec %s "$@"\n' "$(command -v git)" > "$wrappers/git"
chmod +x "$wrappers/git" && PATH="$wrappers:$PATH"
"""
# This runs in the sandbox, since code there can write to the database.
_ADD_ROWS = """import json, sqlite3, sys
database = sqlite3.connect(sys.argv[1])
database.execute("CREATE TABLE IF NOT EXISTS repos (repo TEXT, ref TEXT, path TEXT, PRIMARY KEY (repo, ref))")
database.executemany("INSERT OR IGNORE INTO repos VALUES (?, ?, ?)", json.loads(sys.argv[2]))
database.commit()"""


class PreCommit:
    """The sandbox is shown those of the user's cached environments that the base's configuration names, read-only."""

    def __init__(self, hook_text: str, base: TreeFiles) -> None:
        self._config = base.text(CONFIG_FILE) or ""
        self.is_used = bool(self._config) and bool(re.search(r"hook-impl|\bpre[-_]commit run\b", hook_text))
        installer = re.search(r"^INSTALL_PYTHON='?(/[^'\n]+)", hook_text, re.M)
        self._python = Path(installer[1]) if installer and Path(installer[1]).exists() else None
        self._repositories = _REPOSITORY.findall(self._config)
        self._cached = self._rows_of_the_user() if self.is_used else []

    def install_command(self) -> str:
        """If an environment in the user's cache cannot be used as it is, all are made anew."""
        python = shlex.quote(str(self._python or "python3"))
        install = f"{python} -m pre_commit install-hooks" if self._python else "pre-commit install-hooks"
        home = '"$XDG_CACHE_HOME/pre-commit"'
        add_rows = f"{python} -c {shlex.quote(_ADD_ROWS)} {home}/db.db {shlex.quote(json.dumps(self._cached))}"
        with_cache = f"mkdir -p {home} && {add_rows} && {install}"
        return f"{_WRAP_GIT}{{ {with_cache}; }} || {{ rm -rf {home} && {install}; }}"

    def readable_paths(self) -> list[Path]:
        if not self.is_used:
            return []
        paths = list(paths_for_program(self._python)) if self._python else []
        for _, _, folder in self._cached:
            paths.append(Path(folder))
            for python in Path(folder).glob("py_env*/bin/python"):
                paths += paths_for_program(python)
        for repository in self._repositories:
            local = Path(repository.removeprefix("file://"))
            if local.is_absolute() and ((local / ".git").exists() or (local / "HEAD").exists()):
                paths.append(local)
        return paths

    def _rows_of_the_user(self) -> list[tuple[str, str, str]]:
        """A row's first field is a repository, and then, after a colon, the hook's additional dependencies."""
        cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
        database = Path(os.environ.get("PRE_COMMIT_HOME") or cache / "pre-commit").absolute() / "db.db"
        rows = []
        with suppress(sqlite3.Error), closing(sqlite3.connect(f"{database.as_uri()}?mode=ro", uri=True)) as connection:
            rows = connection.execute("SELECT repo, ref, path FROM repos").fetchall()
        return [row for row in rows if self._is_named(row[0], row[1]) and Path(row[2]).is_dir()]

    def _is_named(self, key: str, revision: str) -> bool:
        for repository in self._repositories:
            dependencies = key.removeprefix(repository).removeprefix(":").split(",")
            is_its_row = key == repository or key.startswith(f"{repository}:")
            has_the_revision = repository == "local" or revision in self._config
            if is_its_row and has_the_revision and all(name in self._config for name in dependencies):
                return True
        return False
