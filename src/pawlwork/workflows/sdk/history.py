"""How an operation came to differ, as git's history of the description tells."""

from contextlib import suppress
from pathlib import Path

from pawlwork.errors import PawlError
from pawlwork.workflows.sdk.job import SdkJob
from pawlwork.workflows.sdk.openapi.description import Operation
from pawlwork.workflows.sdk.openapi.diff import ApiChange, diff_descriptions
from pawlwork.workflows.sdk.project.sdk_project import read_description
from pawlwork.workspace.git.repository import Repository

_MOST_VERSIONS = 10


def changes_to(job: SdkJob, operation: Operation) -> list[ApiChange]:
    """Its latest. They only explain: the cases say what must hold."""
    home, now = Repository.find(Path(job.state.home)), job.project.description
    commits = home.git("rev-list", f"--max-count={_MOST_VERSIONS}", job.state.heads[job.state.home], "--", *now.files)
    for commit in commits.split()[1:]:
        with suppress(PawlError):
            found = diff_descriptions(read_description(home.files(home.tree_of(commit)), job.settings), now)
            if operation.route in (*found.added, *found.changed):
                return found.changed.get(operation.route, [])
    return []
