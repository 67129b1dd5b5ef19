"""Writes a diff for a person: what breaks comes first, and a change that many operations share is listed once."""

from pawlwork.quantities import count_of
from pawlwork.text import one_line
from pawlwork.workflows.sdk.diff.changes import Effect
from pawlwork.workflows.sdk.diff.operations import ApiDiff

_HEADINGS = {
    Effect.BREAKING: "Breaks callers",
    Effect.UNCLASSIFIED: "Cannot be classified, and may break callers",
    Effect.DEPRECATION: "Deprecated",
    Effect.RENAME: "Renamed, which changes generated code but nothing on the wire",
    Effect.COMPATIBLE: "Compatible",
}
_MAX_REPEATS = 4


def format_diff(diff: ApiDiff) -> str:
    if not diff.added and not diff.removed and not diff.changed:
        return "No operation has changed. Prose, examples and unused components are not compared."
    blocks = []
    for effect, heading in _HEADINGS.items():
        lines = []
        if effect is Effect.BREAKING:
            lines += [f"removed  {one_line(route, 200)}" for route in diff.removed]
        if effect is Effect.COMPATIBLE:
            lines += [f"added    {one_line(route, 200)}" for route in diff.added]
        lines += _changes_with(effect, diff)
        if lines:
            blocks.append("\n  ".join([f"{heading}:", *lines]))
    return "\n\n".join([*blocks, _conclusion(diff)])


def _changes_with(effect: Effect, diff: ApiDiff) -> list[str]:
    occurrences: dict[str, list[tuple[str, str]]] = {}  # Routes, each with its own words for the change.
    for route, changes in diff.changed.items():
        for change in changes:
            if change.effect is effect:
                occurrences.setdefault(change.in_schema or change.text, []).append((route, change.text))
    texts_by_routes: dict[tuple[str, ...], list[str]] = {}
    for shared_text, places in occurrences.items():
        routes = tuple(dict.fromkeys(route for route, _ in places))
        if len(routes) > _MAX_REPEATS:
            texts_by_routes.setdefault(routes, []).append(shared_text)
            continue
        for route, text in places:
            texts_by_routes.setdefault((route,), []).append(text)

    lines = []
    for group, texts in sorted(texts_by_routes.items(), key=lambda entry: (-len(entry[0]), entry[0])):
        subject = ", ".join(group)
        if len(group) > 1:
            subject = f"{len(group):,} operations: {subject}"
        lines.append(f"changed  {one_line(subject, 200)}")
        lines += [f"    {one_line(text, 600)}" for text in texts]
    return lines


def _conclusion(diff: ApiDiff) -> str:
    counts = f"{len(diff.added)} added, {len(diff.removed)} removed, {len(diff.changed)} changed"
    conclusion = f"Operations: {counts}. {len(diff.breaking)} of them break callers."
    if diff.unclassified:
        conclusion += f" Look at {count_of(len(diff.unclassified), 'operation')} with unclassified changes."
    return conclusion
