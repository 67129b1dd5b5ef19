"""Works out the changelog entry and the version step that an SDK's tasks call for. No model writes them."""

import re
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime

from pawlwork.editor.search_replace import most_common_line_end
from pawlwork.text import DecodedText, decode, one_line
from pawlwork.workflows.sdk.diff.changes import Effect
from pawlwork.workflows.sdk.project.languages import Sdk
from pawlwork.workflows.sdk.state import SdkRelease, SdkState, SdkTask
from pawlwork.workflows.sdk.update import changelog, versions
from pawlwork.workflows.sdk.update.history import ApiHistory
from pawlwork.workflows.sdk.update.lifecycle import DEPRECATED, REMOVED
from pawlwork.workflows.sdk.update.versions import VersionStep
from pawlwork.workspace.git.repository import Repository
from pawlwork.workspace.git.tree_files import TreeFiles, read_blobs

_HEADINGS = ("Added", "Changed", "Deprecated", "Removed", "Fixed")  # Those of keepachangelog.com.
_STEPS: tuple[VersionStep, ...] = ("patch", "minor", "major")
_CHANGELOG = re.compile(r"(?i)(changelog|changes|history)\.md")
_MAX_CHANGES_LISTED = 8
_MAX_FILE_BYTES = 20_000_000

_Entry = tuple[str, str, VersionStep]  # Its heading, its text, and the step that it calls for.


def plan_release(
    state: SdkState, history: ApiHistory, tasks: Sequence[SdkTask], sdk: Sdk, files: TreeFiles
) -> SdkRelease | None:
    entries: list[_Entry] = []
    for task in tasks:
        if sdk.name in task.languages:
            entries += _entries_for(task.operation, state, history, sdk.name)
    if not entries:
        return None
    step = max((step for _, _, step in entries), key=_STEPS.index)
    by_heading = {name: [text for heading, text, _ in entries if heading == name] for name in _HEADINGS}
    texts = _texts_of(_read_files(sdk, files))
    old_version = versions.current_version(texts)
    obstacle = _obstacle_to_stepping(old_version, step, texts, f"{sdk.folder}go.mod" in files.entries)
    return SdkRelease(
        language=sdk.name,
        step=step,
        old_version=old_version,
        new_version="" if obstacle else versions.next_version(old_version, step),
        obstacle=obstacle,
        entries={heading: lines for heading, lines in by_heading.items() if lines},
    )


def _entries_for(name: str, state: SdkState, history: ApiHistory, language: str) -> Iterator[_Entry]:
    operation = next((one for one in [*history.current.operations, *history.removed] if one.name == name), None)
    if not operation:
        return
    title = f"`{one_line(operation.route, 200)}`"
    due = {problem.rule for problem in state.due if (problem.language, problem.operation) == (language, name)}
    if REMOVED in due:
        yield "Removed", f"**Breaking:** {title}, which the API no longer has.", "major"
        return
    if DEPRECATED in due:
        yield "Deprecated", f"{title}.", "minor"
    [status] = [report.standing(name) for report in state.survey if report.language == language]
    changes = [change for change in history.changes_to(operation) if change.effect is not Effect.RENAME]
    changes = [change for change in changes if DEPRECATED not in due or change.effect is not Effect.DEPRECATION]
    changes.sort(key=lambda change: list(Effect).index(change.effect))
    has_moved = history.is_new(operation) and any(earlier.name == name for earlier in history.earlier.operations)
    if status == "missing" or (history.is_new(operation) and not has_moved):
        yield "Added", f"{title}.", "minor"
    elif has_moved:
        yield "Changed", f"`{name}` now calls {title}.", "major"  # Two routes are not compared, so assume the worst.
    elif changes:
        breaks = changes[0].effect in (Effect.BREAKING, Effect.UNCLASSIFIED)
        listed = "; ".join(change.text for change in changes[:_MAX_CHANGES_LISTED])
        if len(changes) > _MAX_CHANGES_LISTED:
            listed += f"; and {len(changes) - _MAX_CHANGES_LISTED:,} more"
        text = f"{title}: {one_line(listed, 1000)}."
        yield ("Changed", f"**Breaking:** {text}", "major") if breaks else ("Changed", text, "minor")
    elif status != "consistent":
        yield "Fixed", f"{title} now matches the API's description.", "patch"


def _obstacle_to_stepping(version: str, step: VersionStep, texts: dict[str, str], is_go_module: bool) -> str:
    if changelog.collects_unreleased(texts.get(_changelog_name(texts), "")):
        return "its changelog collects unreleased changes"
    if not version:
        return "no file states a version of three numbers"
    if is_go_module and step == "major" and not version.startswith("0."):
        return "a Go module then needs a new path"
    return ""


def write_release(release: SdkRelease, sdk: Sdk, tree: str) -> str:
    """Returns `tree` with the changelog entry and the new version."""
    repository = Repository.find(sdk.root)
    files = repository.files(tree)
    originals = _read_files(sdk, files)
    texts = _texts_of(originals)
    edited = {}
    if release.new_version:
        # An editor may have stepped it already, though not to the approved one.
        edited = versions.with_version(texts, release.old_version, release.new_version)
        edited |= versions.with_version(texts | edited, versions.current_version(texts), release.new_version)
    name = _changelog_name(texts)
    today = datetime.now(UTC).date()
    edited[name] = changelog.with_entries(texts.get(name, ""), release.new_version, release.entries, today)

    edits = {}
    for path, text in edited.items():
        original = originals.get(path, DecodedText(""))
        data = original.encode(text.replace("\n", most_common_line_end(original.text)))
        entry = files.entries.get(sdk.folder + path)
        edits[sdk.folder + path] = repository.store_blob(data, entry.mode if entry and path in texts else "100644")
    return repository.edit_tree(tree, edits)


def _changelog_name(texts: dict[str, str]) -> str:
    return next(filter(_CHANGELOG.fullmatch, sorted(texts)), "CHANGELOG.md")


def _read_files(sdk: Sdk, files: TreeFiles) -> dict[str, DecodedText]:
    """The changelog and the files that may state the version, by their paths in the SDK."""
    entries = {}
    for path in sdk.select_files(files.entries):
        name = path.removeprefix(sdk.folder)
        if _CHANGELOG.fullmatch(name) or versions.may_hold_version(name):
            entries[name] = files.entries[path]
    blobs = read_blobs(files.git, list(entries.values()), _MAX_FILE_BYTES)
    decoded = {name: decode(blobs[entry.hash]) for name, entry in entries.items() if entry.hash in blobs}
    return {name: text for name, text in decoded.items() if text}


def _texts_of(files: dict[str, DecodedText]) -> dict[str, str]:
    return {name: decoded.text.replace("\r\n", "\n") for name, decoded in files.items()}
