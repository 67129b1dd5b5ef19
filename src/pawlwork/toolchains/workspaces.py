"""How the projects of one repository are nested."""

from collections.abc import Callable, Mapping

from pawlwork.workspace.git.tree_files import TreeFiles


def folders_above(folder: str) -> list[str]:
    """Each has a closing slash. The nearest comes first, and the root, which is empty, last."""
    parts = folder.split("/")[:-1]
    return ["".join(f"{part}/" for part in parts[:depth]) for depth in reversed(range(len(parts)))]


def declared_above(signs: Mapping[str, str]) -> Callable[[str, TreeFiles], bool]:
    """A test for whether a folder above a project has a file of one of these names that contains its sign."""

    def is_declared(folder: str, files: TreeFiles) -> bool:
        for above in folders_above(folder):
            for name, sign in signs.items():
                if above + name in files.entries and sign in (files.text(above + name) or ""):
                    return True
        return False

    return is_declared
