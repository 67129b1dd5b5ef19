"""Any project with a Makefile, a justfile or a test script. It serves when no language has a check."""

from collections.abc import Iterator

from pawlwork.toolchains.profiles import LanguageProfile
from pawlwork.workspace.git.tree_files import TreeFiles

_SCRIPTS = ["script/test", "scripts/test", "scripts/test.sh", "test.sh", "run_tests.sh", "run-tests.sh", "runtests.sh"]


def _own_scripts(folder: str, files: TreeFiles) -> Iterator[str]:
    for path in _SCRIPTS:
        entry = files.entries.get(folder + path)
        if entry and entry.is_regular_file:
            yield f"./{path}" if entry.mode == "100755" else f"bash {path}"


PROFILE = LanguageProfile(
    name="make",
    order=900,
    files=["Makefile", "justfile", "Justfile", ".justfile", *_SCRIPTS],
    is_fallback=True,
    candidate_checks=_own_scripts,
)
