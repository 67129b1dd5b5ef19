"""Asks git what it ignores, for the knowledge base, which knows nothing of git."""

from pathlib import Path

from pawlwork.workspace.repository import Repository


def ignored_by_git(folder: Path) -> list[Path]:
    """Nothing outside a checkout, nor in a folder that is ignored as a whole: whoever names that one means it."""
    if not (repository := Repository.around(folder)) or not folder.is_relative_to(repository.root):
        return []
    if repository.ignores(inner := str(folder.relative_to(repository.root))):
        return []
    options = ["--others", "--ignored", "--exclude-standard", "--directory"]
    listed = repository.checkout.entries("ls-files", *options, "--", f":(literal){inner}")
    ignored = [repository.root / each for each in listed]
    return [] if folder in ignored else ignored
