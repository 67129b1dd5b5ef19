"""The one way in which git runs on the host. Nothing that an agent wrote is executed by it."""

import os
import shutil
import subprocess
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from pawlwork.errors import FREE_SOME_SPACE, PawlError
from pawlwork.text import one_line

_SETTINGS = (
    f"core.hooksPath={os.devnull}",
    "core.fsmonitor=false",
    "core.sparseCheckout=false",
    "core.splitIndex=false",
    "core.untrackedCache=false",
    "core.safecrlf=false",
    "core.quotePath=false",
    "submodule.recurse=false",
    "gc.auto=0",
)
# Other GIT_ variables, as set inside a hook or an alias, would point git at another repository.
_KEPT_VARIABLES = ("GIT_CONFIG_", "GIT_AUTHOR_", "GIT_COMMITTER_", "GIT_SSL_", "GIT_SSH", "GIT_EXEC_PATH")


class GitError(PawlError):
    pass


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
    feed: bytes = b"",
    variables: Mapping[str, str] | None = None,
    ok: Collection[int] = (0,),
    timeout: float | None = None,
) -> bytes:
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
    if finished.returncode not in ok:
        raise GitError(_failure(os.fsdecode(finished.stderr)))
    return finished.stdout


def _failure(complaint: str) -> str:
    # For a ref, git leaves the system's reason out.
    if "No space left on device" in complaint or "couldn't write '" in complaint:
        return f"git cannot write, so the disk is probably full. {FREE_SOME_SPACE} It said: {one_line(complaint, 300)}"
    return f"git failed: {one_line(complaint, 300)}"


@dataclass(frozen=True)
class Git:
    """Git on an explicit folder, so that a `.git` inside the tree is never consulted."""

    folder: Path
    # Names of the user's filters. An agent's .gitattributes could aim one at a script of its own.
    filters: tuple[str, ...] = ()
    tree: Path | None = None
    index: Path | None = None

    def raw(
        self,
        *arguments: str | Path,
        feed: bytes = b"",
        variables: Mapping[str, str] | None = None,
        ok: Collection[int] = (0,),
        timeout: float | None = None,
    ) -> bytes:
        options = [f"--git-dir={self.folder}", *([f"--work-tree={self.tree}"] if self.tree else [])]
        for name in self.filters:
            for setting in ("clean=", "smudge=", "process=", "required=false"):
                options += ["-c", f"filter.{name}.{setting}"]
        variables = {**(variables or {}), **({"GIT_INDEX_FILE": str(self.index)} if self.index else {})}
        cwd = self.tree or self.folder
        return run_git([*options, *arguments], cwd, feed=feed, variables=variables, ok=ok, timeout=timeout)

    def __call__(self, *arguments: str | Path, ok: Collection[int] = (0,)) -> str:
        return os.fsdecode(self.raw(*arguments, ok=ok)).removesuffix("\n")

    def entries(self, command: str, *arguments: str | Path) -> list[str]:
        """The output of a command that takes `-z`."""
        return os.fsdecode(self.raw(command, "-z", *arguments)).split("\0")[:-1]
