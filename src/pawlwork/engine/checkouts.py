"""Which project a run belongs to, and where that project is now. It imports little, as `listing` does."""

from functools import cached_property
from pathlib import Path

from pawlwork.project_id import find_checkout, git_folder_of, project_id, stored_project_id


class Checkout:
    """A path that may hold a checkout. What it has read is kept, so it is meant for one question or one listing."""

    def __init__(self, root: Path) -> None:
        self.root = root

    @classmethod
    def current(cls) -> "Checkout | None":
        try:
            root = find_checkout(Path.cwd())
        except OSError:  # The working folder was deleted.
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
        """Those that have refs here. It is how a run that was stored without a project is known."""
        refs = self._git("for-each-ref", "--format=%(refname)", "refs/pawl/")
        return {ref.split("/")[2] for ref in refs}

    def owns(self, run_id: str, project: str | None) -> bool:
        if project:
            return project == self.project
        return run_id in self.run_ids_with_refs

    def has_objects(self, hashes: list[str]) -> bool:
        answers = self._git("cat-file", "--batch-check", feed="\n".join(hashes))
        return bool(answers) and not any(answer.endswith(" missing") for answer in answers)

    def is_run_worktree(self, home: Path) -> bool:
        return self.root.is_relative_to(home / "runs")

    def _git(self, *arguments: str, feed: str = "") -> list[str]:
        import subprocess

        command = ["git", f"--git-dir={self.git_folder}", *arguments]
        done = subprocess.run(command, input=feed, capture_output=True, text=True, errors="replace")
        return done.stdout.splitlines()


def current_project_id() -> str | None:
    """Of the working folder. A checkout that cannot be written to gets no id."""
    here = Checkout.current()
    try:
        return project_id(here.git_folder) if here else None
    except OSError:
        return None


class CheckoutLocator:
    """Finds the checkouts that have moved. One is found only from within, since nothing else knows its new path."""

    def __init__(self, home: Path) -> None:
        self._home = home
        self._checkouts: dict[str, Checkout] = {}
        self.current = Checkout.current()

    def checkout_at(self, path: str) -> Checkout:
        return self._checkouts.setdefault(path, Checkout(Path(path)))

    def find_path(self, run_id: str, project: str | None, recorded: str) -> str:
        """A run stays with its checkout for as long as that is the project's, whatever copies and worktrees exist."""
        here = self.current
        if not here or str(here.root) == recorded or here.is_run_worktree(self._home):
            return recorded
        if here.owns(run_id, project) and not self.checkout_at(recorded).owns(run_id, project):
            return str(here.root)
        return recorded
