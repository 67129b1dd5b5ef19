"""How the team works. It is all read from the base, so that the editor cannot write the reviewer's instructions."""

import re
from functools import cached_property

from pawlwork.editor.team_instructions import TeamInstructions
from pawlwork.forge.pull_request_template import PullRequestTemplate, find_template
from pawlwork.workflows.commit_style import CommitStyle, read_commit_style
from pawlwork.workflows.delivery.job import DeliveryJob

_PATH_WITH_A_FOLDER = re.compile(r"(?<![\w./-])[\w.-]+/[\w./-]*")


class TeamConventions:
    def __init__(self, job: DeliveryJob) -> None:
        self._job = job
        self.files = job.repository.files(job.state.base_tree)
        self.instructions = TeamInstructions(self.files)

    @cached_property
    def paths_in_view(self) -> list[str]:
        """The paths whose folders' instructions a role gets from the start."""
        state = self._job.state
        named = _PATH_WITH_A_FOLDER.findall("\n".join([state.goal, *state.instructions]))
        planned = state.plan.files if state.plan else []
        maybe_folders = [f"{path.removeprefix('./').rstrip('/.')}/*" for path in [*named, *planned]]
        return [*self._job.changed_files(), *maybe_folders]

    @cached_property
    def commit_style(self) -> CommitStyle:
        return read_commit_style(self._job.repository, self._job.state.base)

    @cached_property
    def template(self) -> PullRequestTemplate | None:
        """None also for a run that writes no pull request's text."""
        if not self._job.state.wants_description:
            return None
        return find_template(self.files.entries, lambda path: self.files.text(self.files.follow_links(path)))
