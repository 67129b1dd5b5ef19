"""Runs git on the host, so that it executes nothing that an agent wrote."""

import os
import shutil
import subprocess
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from pawlwork.errors import FREE_SOME_SPACE, PawlError
from pawlwork.text import one_line

_FORCED_SETTINGS = (
    f"core.hooksPath={os.devnull}",
    "core.fsmonitor=false",
    "core.sparseCheckout=false",
    "core.splitIndex=false",
    "core.untrackedCache=false",
    "core.safecrlf=false",
    # Without these three, git misses an edit that keeps a file's size and modification time.
    "core.trustctime=true",
    "core.checkStat=default",
    "core.ignoreStat=false",
    "core.quotePath=false",
    "submodule.recurse=false",
    "gc.auto=0",
)
_FORCED_VARIABLES = {"GIT_OPTIONAL_LOCKS": "0", "GIT_TERMINAL_PROMPT": "0", "LC_ALL": "C"}
# Other GIT_ variables, which are set inside a hook or an alias, would point git at another repository.
_INHERITED_PREFIXES = (
    "GIT_CONFIG_",
    "GIT_AUTHOR_",
    "GIT_COMMITTER_",
    "GIT_SSL_",
    "GIT_SSH",
    "GIT_EXEC_PATH",
    "GIT_LFS_",
)
# When git cannot write a ref or a checked-out file, it leaves out the system's reason.
_DISK_FULL_MESSAGES = ("no space left on device", "disk quota exceeded", "couldn't write '", "unable to write file")
_SHA256_LENGTH = 64


class GitError(PawlError):
    stderr = ""  # All of git's error output. The message has only its start.

    @property
    def is_disk_full(self) -> bool:
        return _is_disk_full(self.stderr)


class GitOutput(NamedTuple):
    stdout: bytes
    stderr: str


@dataclass(frozen=True)
class Git:
    """Runs git on an explicit git folder, so that a `.git` inside the tree is never consulted."""

    folder: Path
    # The names of the user's filters. They are turned off, since an agent's .gitattributes could apply one to any
    # file. `GitFilters` runs them where the base asks for it.
    filters: tuple[str, ...] = ()
    tree: Path | None = None
    index: Path | None = None
    common: Path | None = None  # Replaces the folder that holds the configuration and `info/attributes`.
    settings: tuple[str, ...] = ()

    def __call__(self, *arguments: str | Path, ok: Collection[int] = (0,)) -> str:
        """The output as text, without its last newline. `ok` lists the exit statuses that are not errors."""
        return os.fsdecode(self.raw(*arguments, ok=ok)).removesuffix("\n")

    def records(self, command: str, *arguments: str | Path) -> list[str]:
        """The output of a command that takes `-z`."""
        return split_records(self.raw(command, "-z", *arguments))

    def raw(
        self,
        *arguments: str | Path,
        stdin: bytes = b"",
        variables: Mapping[str, str] | None = None,
        ok: Collection[int] = (0,),
        timeout: float | None = None,
    ) -> bytes:
        return self.run(*arguments, stdin=stdin, variables=variables, ok=ok, timeout=timeout).stdout

    def run(
        self,
        *arguments: str | Path,
        stdin: bytes = b"",
        variables: Mapping[str, str] | None = None,
        ok: Collection[int] = (0,),
        timeout: float | None = None,
    ) -> GitOutput:
        options = [f"--git-dir={self.folder}"]
        if self.tree:
            options.append(f"--work-tree={self.tree}")
        for name in self.filters:
            for setting in ("clean=", "smudge=", "process=", "required=false"):
                options += ["-c", f"filter.{name}.{setting}"]
        options += config_options(self.settings)

        variables = dict(variables or {})
        if self.index:
            variables["GIT_INDEX_FILE"] = str(self.index)
        if self.common:
            variables["GIT_COMMON_DIR"] = str(self.common)
        return _run([*options, *arguments], self.tree or self.folder, stdin, variables, ok, timeout)


def run_git(
    arguments: Sequence[str | Path],
    cwd: Path,
    *,
    stdin: bytes = b"",
    variables: Mapping[str, str] | None = None,
    ok: Collection[int] = (0,),
    timeout: float | None = None,
) -> bytes:
    """Run git in a folder, where it finds the repository by itself. In an agent's tree, use `Git` instead."""
    return _run(arguments, cwd, stdin, variables, ok, timeout).stdout


def git_argv(arguments: Sequence[str | Path]) -> list[str]:
    program = shutil.which("git")
    if not program:
        raise PawlError("git is not on PATH. Install it.")
    return [str(Path(program).absolute()), *config_options(_FORCED_SETTINGS), *map(str, arguments)]


def git_environment(variables: Mapping[str, str] | None) -> dict[str, str]:
    environment = {}
    for name, value in os.environ.items():
        if not name.startswith("GIT_") or name.startswith(_INHERITED_PREFIXES):
            environment[name] = value
    environment.update(_FORCED_VARIABLES)
    environment.update(variables or {})
    return environment


def _run(
    arguments: Sequence[str | Path],
    cwd: Path,
    stdin: bytes,
    variables: Mapping[str, str] | None,
    ok: Collection[int],
    timeout: float | None,
) -> GitOutput:
    try:
        result = subprocess.run(
            git_argv(arguments),
            cwd=cwd,
            input=stdin,
            capture_output=True,
            timeout=timeout,
            env=git_environment(variables),
            # Ctrl-C must not reach git in the middle of a write, or its lock files stay behind.
            start_new_session=True,
        )
    except subprocess.TimeoutExpired:
        raise GitError(f"git did not finish in {timeout} seconds") from None
    stderr = os.fsdecode(result.stderr)
    if result.returncode not in ok:
        error = GitError(_failure_message(stderr))
        error.stderr = stderr
        raise error
    return GitOutput(result.stdout, stderr)


def _is_disk_full(stderr: str) -> bool:
    return any(message in stderr.lower() for message in _DISK_FULL_MESSAGES)


def _failure_message(stderr: str) -> str:
    summary = one_line(stderr, 300)
    if _is_disk_full(stderr):
        return f"git cannot write, so the disk is probably full. {FREE_SOME_SPACE} It said: {summary}"
    return f"git failed: {summary}"


# The formats of git's input and output.


def config_options(settings: Iterable[str]) -> list[str]:
    options = []
    for setting in settings:
        options += ["-c", setting]
    return options


def split_records(output: bytes) -> list[str]:
    """Split the output of a command that was given `-z`."""
    return os.fsdecode(output).split("\0")[:-1]


def path_list(paths: Iterable[str]) -> bytes:
    """The input for a command that is given `-z --stdin`."""
    return b"".join(os.fsencode(path) + b"\0" for path in paths)


def literal_pattern(path: str) -> str:
    """A pattern for an ignore or attributes file that matches only this path."""
    pattern = "/"
    for character in path:
        if character in "\\*?[ ":
            pattern += "\\"
        pattern += character
    return pattern


def quoted(text: str) -> str:
    """Quote a path or a configuration value that may hold any character."""
    escaped = text.replace("\\", "\\\\").replace('"', '\\"').replace("\n", "\\n")
    return f'"{escaped}"'


def object_format_config(object_name: str) -> str:
    """The configuration that a new git folder needs in order to read objects with names like this one."""
    if len(object_name) == _SHA256_LENGTH:
        return "[core]\nrepositoryFormatVersion = 1\n[extensions]\nobjectFormat = sha256\n"
    return ""
