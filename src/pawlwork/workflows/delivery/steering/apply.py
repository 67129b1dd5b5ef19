"""`pawl apply`: merges a run's result into the user's checkout, as uncommitted edits."""

from pathlib import Path
from typing import NamedTuple

from pawlwork.editor.search_replace import most_common_line_end
from pawlwork.errors import PawlError
from pawlwork.text import DecodedText, decode, read_user_file
from pawlwork.workflows.delivery.events import AppliedToCheckout, DeliveryRequested
from pawlwork.workflows.delivery.job import DeliveryJob
from pawlwork.workflows.delivery.progress.progress_file import EMPTY_PROGRESS
from pawlwork.workflows.delivery.progress.todos import untick
from pawlwork.workflows.delivery.rounds.ratchet import round_results
from pawlwork.workflows.delivery.state import CheckoutApplication, DeliveryRecord, WorkSnapshot
from pawlwork.workspace.apply.merge import CheckoutMerge, merge_text
from pawlwork.workspace.filesystem import is_inside, write_atomically


class ApplyResult(NamedTuple):
    changed: list[str]
    conflicts: list[str]  # If there are any, nothing was changed.


async def apply_to_checkout(job: DeliveryJob, is_trial: bool) -> ApplyResult:
    """A trial only looks for conflicts."""
    with job.repository.protect_from_gc():
        return await _apply(job, is_trial)


async def _apply(job: DeliveryJob, is_trial: bool) -> ApplyResult:
    state = job.state
    root = job.repository.root
    result = await _result_to_apply(job)

    # Whatever the checkout already has of the run can serve as the base of the merge.
    earlier = state.applications_in(str(root))
    base_progress = [await _initial_progress(job), *(application.progress for application in earlier)]
    base_trees = [state.base_tree]
    base_trees += [delivery.tree for delivery in state.deliveries if _was_merged(job, delivery)]
    base_trees += [application.tree for application in earlier]

    merge = CheckoutMerge(job.repository, base_trees, result.tree)
    progress_merge = _ProgressMerge(root, job.settings.progress_file, base_progress, result.progress)
    if is_trial or merge.conflicts or progress_merge.conflicts:
        return ApplyResult(changed=[], conflicts=[*merge.conflicts, *progress_merge.conflicts])

    content = progress_merge.new_content()
    progress_file = progress_merge.file.resolve()  # So that a symbolic link stays one.
    extra_files = {}
    if content and progress_file.is_relative_to(root):
        extra_files[str(progress_file.relative_to(root))] = content
    with merge.apply(extra_files):
        if content and not extra_files:
            write_atomically(progress_file, content, progress_file.parent)
        application = CheckoutApplication(tree=result.tree, progress=result.progress, checkout=str(root))
        await job.run.record(AppliedToCheckout(application=application))

    changed = list(merge.changed_paths)
    if content:
        changed.append(job.settings.progress_file)
    return ApplyResult(changed=changed, conflicts=[])


async def _result_to_apply(job: DeliveryJob) -> WorkSnapshot:
    """The latest snapshot, or for a failed run what its branch holds. Unconfirmed ticks are left open."""
    state = job.state
    result = WorkSnapshot(state.tree, state.progress)
    if state.status == "failed" and state.best_round is not None:
        best = (await round_results(job)).get(state.best_round)
        if best and state.deliveries:
            result = WorkSnapshot(state.deliveries[-1].tree, state.deliveries[-1].progress)
        elif best:
            result = WorkSnapshot(best.tree, best.progress)
    if result.tree == state.base_tree:
        raise PawlError(f"Run {state.id} has no result to apply. See `pawl status {state.id}`.")
    unconfirmed = state.model_copy(update={"progress": result.progress}).claims
    return WorkSnapshot(result.tree, untick(result.progress, unconfirmed))


def _was_merged(job: DeliveryJob, delivery: DeliveryRecord) -> bool:
    """Git's history tells, or else, as after a squash, the content of the files."""
    if delivery.commit and job.repository.has_merged(delivery.commit):
        return True
    return CheckoutMerge(job.repository, [job.state.base_tree], delivery.tree).is_already_applied


async def _initial_progress(job: DeliveryJob) -> str:
    events = await job.run.journal.events(job.state.id)
    return next(event.progress for event in events if isinstance(event, DeliveryRequested))


class _ProgressMerge:
    """Merges the progress file, which is in no tree. The user's file keeps its encoding and line endings."""

    def __init__(self, root: Path, name: str, bases: list[str], progress: str) -> None:
        self.file = root / name
        self.conflicts: list[str] = []
        self._present_text: str | None = None
        self._new_text: str | None = None

        if self.file.is_file():
            self._present_text = read_user_file(self.file)
            merged = merge_text([base.encode() for base in bases], self._present_text.encode(), progress.encode())
            if merged is None:
                self.conflicts.append(name)
            else:
                self._new_text = merged.decode()
        elif progress not in (EMPTY_PROGRESS, bases[0]):
            self._new_text = progress
            if self.file.exists() or not is_inside(self.file, root):
                self.conflicts.append(name)

    def new_content(self) -> bytes | None:
        """None if the file stays as it is."""
        if not self._new_text or self._new_text == self._present_text:
            return None
        old = DecodedText("")
        if self._present_text:
            old = decode(self.file.read_bytes()) or old
        text = self._new_text.replace("\n", most_common_line_end(old.text))
        try:
            return old.encode(text)
        except UnicodeEncodeError:
            return text.encode()
