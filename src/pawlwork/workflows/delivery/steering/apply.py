"""`pawl apply`: a run's result into the user's checkout, as uncommitted edits."""

from pathlib import Path
from typing import NamedTuple

from pawlwork.editor.search_replace import most_common_line_end
from pawlwork.errors import PawlError
from pawlwork.text import DecodedText, decode, read_user_file
from pawlwork.workflows.delivery.events import DeliveryRequested
from pawlwork.workflows.delivery.events.steering import AppliedToCheckout
from pawlwork.workflows.delivery.job import DeliveryJob
from pawlwork.workflows.delivery.progress.progress_file import EMPTY_PROGRESS
from pawlwork.workflows.delivery.progress.todos import untick
from pawlwork.workflows.delivery.rounds.ratchet import round_results
from pawlwork.workflows.delivery.state import CheckoutApplication, DeliveryRecord
from pawlwork.workspace.apply.merge import CheckoutMerge, merge_text
from pawlwork.workspace.filesystem import is_inside, write_atomically


class ApplyResult(NamedTuple):
    changed: list[str]
    conflicts: list[str]  # If there are any, nothing was changed.


async def apply_to_checkout(job: DeliveryJob) -> ApplyResult:
    with job.repository.protect_from_gc():
        return await _apply(job)


async def _apply(job: DeliveryJob) -> ApplyResult:
    state, rounds = job.state, await round_results(job)
    best = rounds.get(state.best_round) if state.status == "failed" and state.best_round is not None else None
    if best and state.deliveries:  # As on the branch.
        best = best._replace(tree=state.unchanged_tree, progress=state.deliveries[-1].progress)
    tree, progress = (best.tree, best.progress) if best else (state.tree, state.progress)
    if tree == state.base_tree:
        raise PawlError(f"Run {state.id} has no result to apply. See `pawl status {state.id}`.")
    progress = untick(progress, state.model_copy(update={"progress": progress}).claims)
    start = CheckoutApplication(tree=state.base_tree, progress=await _first_progress(job))
    checkout = str(job.repository.root)
    earlier = state.applications_in(checkout)
    merged = [each.tree for each in state.deliveries if _was_merged(job, each)]
    merge = CheckoutMerge(job.repository, [start.tree, *merged, *(each.tree for each in earlier)], tree)
    notes = _Notes(job.repository.root, job.settings.progress_file, [start, *earlier], progress)
    if conflicts := [*merge.conflicts, *notes.conflicts]:
        return ApplyResult([], conflicts)
    data = notes.encoded()
    root, file = job.repository.root, notes.file.resolve()  # A link stays one.
    inside = {str(file.relative_to(root)): data} if data and file.is_relative_to(root) else {}
    with merge.apply(inside):
        if data and not inside:
            write_atomically(file, data, file.parent)
        await job.run.record(
            AppliedToCheckout(application=CheckoutApplication(tree=tree, progress=progress, checkout=checkout))
        )
    changed = [*merge.changed_paths, job.settings.progress_file] if data else merge.changed_paths
    return ApplyResult(changed, [])


def _was_merged(job: DeliveryJob, delivery: DeliveryRecord) -> bool:
    """By git's history, or, as after a squash, by what the files hold."""
    if delivery.commit and job.repository.has_merged(delivery.commit):
        return True
    return CheckoutMerge(job.repository, [job.state.base_tree], delivery.tree).is_already_applied


async def _first_progress(job: DeliveryJob) -> str:
    return next(
        each.progress for each in await job.run.journal.events(job.state.id) if isinstance(each, DeliveryRequested)
    )


class _Notes:
    """The progress file, which is in no tree. It keeps the encoding and the line ends that the user gave it."""

    def __init__(self, root: Path, name: str, bases: list[CheckoutApplication], progress: str) -> None:
        self.file = root / name
        self._present = read_user_file(self.file) if self.file.is_file() else None
        if self._present is None:
            self._text = None if progress in (EMPTY_PROGRESS, bases[0].progress) else progress
            is_blocked = self._text is not None and (self.file.exists() or not is_inside(self.file, root))
        else:
            merged = merge_text([each.progress.encode() for each in bases], self._present.encode(), progress.encode())
            self._text, is_blocked = (merged or b"").decode(), merged is None
        self.conflicts = [name] if is_blocked else []

    def encoded(self) -> bytes | None:
        """None if the file stays as it is."""
        if not self._text or self._text == self._present:
            return None
        old = (decode(self.file.read_bytes()) if self._present else None) or DecodedText("")
        text = self._text.replace("\n", most_common_line_end(old.text))
        try:
            return old.encode(text)
        except UnicodeEncodeError:
            return text.encode()
