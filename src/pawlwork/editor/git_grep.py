"""Searches a tree's files with `git grep`, which leaves out what git ignores."""

from collections.abc import Sequence

from pawlwork.editor.files import WorktreeFiles
from pawlwork.errors import ToolError
from pawlwork.workspace.git.command import GitError

_TIMEOUT_SECONDS = 30


def git_grep(files: WorktreeFiles, pattern: str, options: Sequence[str], pathspecs: Sequence[str]) -> bytes:
    # With --untracked git walks the folder, which never follows a link. Reading the index's paths could.
    command = ["grep", "--untracked", "-I", "--no-color", "--no-textconv", *options, "-e", pattern]
    pathspecs = [*pathspecs, ":(exclude,glob)**/node_modules/**"]
    last_error = None
    for regex_dialect in ("-P", "-E"):  # Some builds of git do not support Perl regular expressions.
        try:
            return files.tree.git.raw(*command, regex_dialect, "--", *pathspecs, ok=(0, 1), timeout=_TIMEOUT_SECONDS)
        except GitError as error:
            last_error = error
    raise ToolError(str(last_error))
