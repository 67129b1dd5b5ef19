"""Works out which project a run belongs to, and where that project's checkout is now.

`pawl status` uses this module, so it must not import pydantic or asyncio.
"""

from functools import cached_property
from pathlib import Path

from pawlwork.project_id import find_checkout, git_folder_of, project_id, stored_project_id


class Checkout:
    """A path that may hold a checkout. It caches what it reads, so use one only for a single lookup or listing."""

    def __init__(self, root: Path) -> None:
        self.root = root

    @classmethod
    def current(cls) -> "Checkout | None":
        """The checkout that contains the working directory."""
        try:
            root = find_checkout(Path.cwd())
        except OSError:  # The working directory was deleted.
            return None
        return cls(root) if root else None

    @cached_property
    def git_folder(self) -> Path:
        return git_folder_of(self.root)

    @cached_property
    def project(self) -> str | None:
        return stored_project_id(self.git_folder)

    @cached_property
    def run_ids_with_refs(self) -> set[str]:
        refs = self._git("for-each-ref", "--format=%(refname)", "refs/pawl/")
        return {ref.split("/")[2] for ref in refs}

    def owns(self, run_id: str, project: str | None) -> bool:
        """Whether the run belongs to this project. A run that was stored without a project id is known by its refs."""
        if project:
            return project == self.project
        return run_id in self.run_ids_with_refs

    def has_objects(self, hashes: list[str]) -> bool:
        lines = self._git("cat-file", "--batch-check", stdin="\n".join(hashes))
        if not lines:
            return False
        return not any(line.endswith(" missing") for line in lines)

    def is_run_worktree(self, home: Path) -> bool:
        return self.root.is_relative_to(home / "runs")

    def _git(self, *arguments: str, stdin: str = "") -> list[str]:
        import subprocess  # Most listings never start git, and the import slows down start-up.

        command = ["git", f"--git-dir={self.git_folder}", *arguments]
        process = subprocess.run(command, input=stdin, capture_output=True, text=True, errors="replace")
        return process.stdout.splitlines()


def current_project_id() -> str | None:
    """The project id of the working directory. A checkout that cannot be written to gets none."""
    checkout = Checkout.current()
    if not checkout:
        return None
    try:
        return project_id(checkout.git_folder)
    except OSError:
        return None


class CheckoutLocator:
    """Finds a checkout that has moved. That works only from inside the checkout, as nothing else knows its new path."""

    def __init__(self, home: Path) -> None:
        self._home = home
        self._checkouts: dict[str, Checkout] = {}
        self.current = Checkout.current()

    def checkout_at(self, path: str) -> Checkout:
        return self._checkouts.setdefault(path, Checkout(Path(path)))

    def find_path(self, run_id: str, project: str | None, recorded: str) -> str:
        """The present path of a run's checkout.

        The `recorded` path is kept for as long as it holds the project, whatever copies and worktrees also exist.
        """
        current = self.current
        if not current or str(current.root) == recorded or current.is_run_worktree(self._home):
            return recorded
        if current.owns(run_id, project) and not self.checkout_at(recorded).owns(run_id, project):
            return str(current.root)
        return recorded
