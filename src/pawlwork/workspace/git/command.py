"""The one way in which git runs on the host. Nothing that an agent wrote is executed by it."""

import os
import shutil
import subprocess
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from pawlwork.errors import FREE_SOME_SPACE, PawlError
from pawlwork.text import one_line

_SETTINGS = (
    f"core.hooksPath={os.devnull}",
    "core.fsmonitor=false",
    "core.sparseCheckout=false",
    "core.splitIndex=false",
    "core.untrackedCache=false",
    "core.safecrlf=false",
    # Without these, an edit that keeps a file's size and time goes unseen.
    "core.trustctime=true",
    "core.checkStat=default",
    "core.ignoreStat=false",
    "core.quotePath=false",
    "submodule.recurse=false",
    "gc.auto=0",
)
# Other GIT_ variables, as set inside a hook or an alias, would point git at another repository.
_KEPT_VARIABLES = (
    "GIT_CONFIG_",
    "GIT_AUTHOR_",
    "GIT_COMMITTER_",
    "GIT_SSL_",
    "GIT_SSH",
    "GIT_EXEC_PATH",
    "GIT_LFS_",
)


class GitError(PawlError):
    stderr = ""  # All that git said. The message has only its start.

    @property
    def is_disk_full(self) -> bool:
        return _is_disk_full(self.stderr)


class GitOutput(NamedTuple):
    stdout: bytes
    stderr: str


def invocation(
    arguments: Sequence[str | Path], variables: Mapping[str, str] | None = None
) -> tuple[list[str], dict[str, str]]:
    """The command line and the environment."""
    if not (program := shutil.which("git")):
        raise PawlError("git is not on PATH. Install it.")
    inherited = {k: v for k, v in os.environ.items() if not k.startswith("GIT_") or k.startswith(_KEPT_VARIABLES)}
    options = [word for setting in _SETTINGS for word in ("-c", setting)]
    quiet = {"GIT_OPTIONAL_LOCKS": "0", "GIT_TERMINAL_PROMPT": "0", "LC_ALL": "C"}
    return [str(Path(program).absolute()), *options, *map(str, arguments)], {**inherited, **quiet, **(variables or {})}


def run_git(
    arguments: Sequence[str | Path],
    cwd: Path,
    *,
    stdin: bytes = b"",
    variables: Mapping[str, str] | None = None,
    ok: Collection[int] = (0,),
    timeout: float | None = None,
) -> bytes:
    return _run(arguments, cwd, stdin, variables, ok, timeout).stdout


def _run(
    arguments: Sequence[str | Path],
    cwd: Path,
    feed: bytes,
    variables: Mapping[str, str] | None,
    ok: Collection[int],
    timeout: float | None,
) -> GitOutput:
    argv, environment = invocation(arguments, variables)
    try:
        finished = subprocess.run(
            argv,
            cwd=cwd,
            input=feed,
            capture_output=True,
            timeout=timeout,
            env=environment,
            # Ctrl-C must not reach git halfway through a write, or its lock files stay behind.
            start_new_session=True,
        )
    except subprocess.TimeoutExpired:
        raise GitError(f"git did not finish in {timeout} seconds") from None
    stderr = os.fsdecode(finished.stderr)
    if finished.returncode not in ok:
        error = GitError(_failure(stderr))
        error.stderr = stderr
        raise error
    return GitOutput(finished.stdout, stderr)


def _is_disk_full(complaint: str) -> bool:
    # For a ref or a checked-out file, git leaves the system's reason out.
    signs = ("no space left on device", "disk quota exceeded", "couldn't write '", "unable to write file")
    return any(sign in complaint.lower() for sign in signs)


def _failure(complaint: str) -> str:
    if _is_disk_full(complaint):
        return f"git cannot write, so the disk is probably full. {FREE_SOME_SPACE} It said: {one_line(complaint, 300)}"
    return f"git failed: {one_line(complaint, 300)}"


def path_list(paths: Iterable[str]) -> bytes:
    """For a command's `-z --stdin`."""
    return b"".join(os.fsencode(path) + b"\0" for path in paths)


def index_rows(entries: Mapping[str, tuple[str, str]]) -> bytes:
    """For `git update-index -z --index-info`, from each path's mode and hash."""
    return os.fsencode("".join(f"{mode} {name}\t{path}\0" for path, (mode, name) in entries.items()))


def literal_pattern(path: str) -> str:
    """A pattern of ignore or attributes files that matches this one path."""
    return "/" + "".join(f"\\{character}" if character in "\\*?[ " else character for character in path)


def quoted(text: str) -> str:
    """As git reads a path or a setting that may hold any character."""
    escaped = text.replace("\\", "\\\\").replace('"', '\\"').replace("\n", "\\n")
    return f'"{escaped}"'


@dataclass(frozen=True)
class Git:
    """Git on an explicit folder, so that a `.git` inside the tree is never consulted."""

    folder: Path
    # Names of the user's filters, which are turned off: an agent's .gitattributes could aim one anywhere.
    # `Filters` runs them where the base asks for it.
    filters: tuple[str, ...] = ()
    tree: Path | None = None
    index: Path | None = None
    common: Path | None = None  # Stands in for the folder that has the settings and `info/attributes`.
    settings: tuple[str, ...] = ()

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
        options = [f"--git-dir={self.folder}", *([f"--work-tree={self.tree}"] if self.tree else [])]
        for name in self.filters:
            for setting in ("clean=", "smudge=", "process=", "required=false"):
                options += ["-c", f"filter.{name}.{setting}"]
        for setting in self.settings:
            options += ["-c", setting]
        variables = dict(variables or {})
        if self.index:
            variables["GIT_INDEX_FILE"] = str(self.index)
        if self.common:
            variables["GIT_COMMON_DIR"] = str(self.common)
        return _run([*options, *arguments], self.tree or self.folder, stdin, variables, ok, timeout)

    def __call__(self, *arguments: str | Path, ok: Collection[int] = (0,)) -> str:
        return os.fsdecode(self.raw(*arguments, ok=ok)).removesuffix("\n")

    def records(self, command: str, *arguments: str | Path) -> list[str]:
        """The output of a command that takes `-z`."""
        return os.fsdecode(self.raw(command, "-z", *arguments)).split("\0")[:-1]
