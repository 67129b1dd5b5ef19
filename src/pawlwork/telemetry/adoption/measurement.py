"""Measures the adoption of all the deliveries of one repository."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from pawlwork.errors import PawlError
from pawlwork.telemetry.adoption.blob_diffs import AddedLines, BlobDiffs, BlobPair
from pawlwork.telemetry.adoption.branch_history import BranchHistory
from pawlwork.telemetry.adoption.tree_diffs import FileChanges, diff_trees, resolve_trees
from pawlwork.workspace.git.command import Git, GitError
from pawlwork.workspace.git.repository import Repository
from pawlwork.workspace.trees.revisions import WATCHED_BRANCH_REF, default_branches

_MAX_COMMITS = 30


class Delivery(NamedTuple):
    base: str
    tree: str


class Adoption(NamedTuple):
    delivered: int
    merged: int


class _DeliveredFile(NamedTuple):
    path: str
    blob: str
    lines: AddedLines


# For each of a run's files, the blob that one commit has at its path, or "" if it has none.
_Version = tuple[str, ...]


class _LaterCommit(NamedTuple):
    version: _Version
    changes: FileChanges


def measure_adoption(checkout: str, deliveries: Sequence[Delivery]) -> dict[Delivery, Adoption]:
    """Give the oldest delivery first. One whose repository or objects are gone is left out.

    A squash or a rebase leaves no trace of the run's commit, so its lines are looked for in the first commits that
    touched its files. The commit that has the most of them counts, because a line that changed later was still merged.
    """
    try:
        repository = Repository.find(Path(checkout))
        changes = _read_changes(repository.git, deliveries)
        if not changes:
            return {}
        diffs = BlobDiffs(repository.git)
        files = _delivered_files(diffs, changes)
        histories = _read_histories(repository, changes)
    except PawlError:
        return {}
    commits = {}
    for delivery, delivered in files.items():
        commits[delivery] = _later_commits(histories, delivery.base, changes[delivery], delivered)
    return _count_merged_lines(diffs, files, _candidate_versions(diffs, files, commits))


def _read_changes(git: Git, deliveries: Sequence[Delivery]) -> dict[Delivery, FileChanges]:
    trees = resolve_trees(git, [name for delivery in deliveries for name in delivery])
    readable = [delivery for delivery in deliveries if delivery.base in trees and delivery.tree in trees]
    return _diff_deliveries(git, readable, trees)


def _diff_deliveries(git: Git, deliveries: list[Delivery], trees: dict[str, str]) -> dict[Delivery, FileChanges]:
    """If git fails, as for an object that is gone, each half is tried alone. So only that delivery is lost."""
    try:
        diffs = diff_trees(git, [(trees[base], trees[tree]) for base, tree in deliveries])
    except GitError:
        if len(deliveries) < 2:
            return {}
        middle = len(deliveries) // 2
        return _diff_deliveries(git, deliveries[:middle], trees) | _diff_deliveries(git, deliveries[middle:], trees)
    return dict(zip(deliveries, diffs, strict=True))


def _delivered_files(diffs: BlobDiffs, changes: dict[Delivery, FileChanges]) -> dict[Delivery, list[_DeliveredFile]]:
    diffs.compare(pair for change in changes.values() for pair in change.values())
    added_lines = diffs.added
    files: dict[Delivery, list[_DeliveredFile]] = {}
    for delivery, change in changes.items():
        if any(pair not in added_lines for pair in change.values()):
            continue
        files[delivery] = []
        for path, pair in change.items():
            if added_lines[pair]:
                files[delivery].append(_DeliveredFile(path, pair.new, added_lines[pair]))
    return files


def _read_histories(repository: Repository, changes: dict[Delivery, FileChanges]) -> list[BranchHistory]:
    branches = [WATCHED_BRANCH_REF, *default_branches(repository, is_checked_out=False)]
    tips = dict.fromkeys(map(repository.resolve, branches))
    bases = [delivery.base for delivery in changes]
    paths = {path for change in changes.values() for path in change}
    return [BranchHistory(repository, tip, bases, paths) for tip in tips if tip]


def _later_commits(
    histories: list[BranchHistory], base: str, change: FileChanges, files: list[_DeliveredFile]
) -> list[_LaterCommit]:
    """If a commit has exactly the run's files, only it is returned, since no other can have more of their lines."""
    delivered = tuple(file.blob for file in files)
    commits = []
    for history in histories:
        for position in history.commits_touching(change, base, _MAX_COMMITS):
            version = tuple(history.blob_at(position, file.path) for file in files)
            commit = _LaterCommit(version, history.changes[position])
            if version == delivered:
                return [commit]
            commits.append(commit)
    return commits


def _candidate_versions(
    diffs: BlobDiffs, files: dict[Delivery, list[_DeliveredFile]], commits: dict[Delivery, list[_LaterCommit]]
) -> dict[Delivery, set[_Version]]:
    """Keep the commits that added one of the run's lines.

    What a commit added is read once for all runs, while comparing it with a run's files is work for each of them.
    """
    comparisons = []
    for delivery, delivered in files.items():
        for file in delivered:
            texts = set(file.lines.values())
            for commit in commits[delivery]:
                if file.path in commit.changes:
                    comparisons.append((delivery, texts, commit.version, commit.changes[file.path]))
    diffs.compare(pair for *_, pair in comparisons)

    versions: dict[Delivery, set[_Version]] = {delivery: set() for delivery in files}
    for delivery, texts, version, pair in comparisons:
        if pair not in diffs.added or not texts.isdisjoint(diffs.added[pair].values()):
            versions[delivery].add(version)
    return versions


def _count_merged_lines(
    diffs: BlobDiffs, files: dict[Delivery, list[_DeliveredFile]], versions: dict[Delivery, set[_Version]]
) -> dict[Delivery, Adoption]:
    pairs = []
    for delivery, delivered in files.items():
        for version in versions[delivery]:
            pairs += [BlobPair(blob, file.blob) for blob, file in zip(version, delivered, strict=True)]
    diffs.compare(pairs)

    adoptions = {}
    for delivery, delivered in files.items():
        counts = [_count_lines_in(version, delivered, diffs) for version in versions[delivery]]
        adoptions[delivery] = Adoption(sum(len(file.lines) for file in delivered), max(counts, default=0))
    return adoptions


def _count_lines_in(version: _Version, files: list[_DeliveredFile], diffs: BlobDiffs) -> int:
    count = 0
    for blob, file in zip(version, files, strict=True):
        lacking = diffs.added.get(BlobPair(blob, file.blob), file.lines)
        count += len(file.lines.keys() - lacking.keys())
    return count
