"""Which changed files the user asked for with `pawl tell`, and so need no second approval."""

import re
from collections.abc import Collection, Sequence
from pathlib import PurePosixPath

from pawlwork.agent.events import ConversationOpened, InstructionsSent, ToolFinished
from pawlwork.engine.events import Event
from pawlwork.toolchains.file_kinds import is_test_path
from pawlwork.workflows.delivery.controller.change_requests import files_named
from pawlwork.workflows.delivery.events import ScopeWidened
from pawlwork.workflows.delivery.job import DeliveryJob

_CLAUSE_END = re.compile(r"(?i)[.!?](?:\s|$)|[;\n]|,? (?:but|and) (?=do not|don.t|never|leave|keep)| (?=without )")
_FORBIDS = re.compile(r"(?i)\b(not|never|no|without|avoid|leave|keep|undo|revert|restore|stop|except)\b|n['\u2019]t\b")
_FOLDER = re.compile(r"(?<![\w./-])(?:\./)?([\w./-]+/)(?![\w-])")
# "Fix test_a.py" is not among these, since it may well mean that the test should pass as it is.
_CHANGE_VERB = r"\b(?:change|update|edit|modify|rewrite|adjust|delete|remove)\s+"
_FILLER = r"(?:(?:the|our|file|workflow|old|existing|in|from|tests?|test_\w+|assertions?)\s+)*"
_ADD_TO = r"\badd\b[^,]{1,100}?\bto\s+(?:the\s+)?"


def widen_scope(job: DeliveryJob, tree: str) -> list[ScopeWidened]:
    """For the end of a round whose snapshot is `tree`."""
    state = job.state
    heard = state.instructions[: state.heard.get("editor", 0)]
    if not heard:
        return []
    changed = job.repository.changed_paths(state.base_tree, tree)
    files: set[str] = set()
    outright: set[str] = set()
    forbidden: set[str] = set()
    for clause in _clauses_of(heard):
        named = _paths_named(clause, changed)
        if _FORBIDS.search(clause):
            forbidden.update(named)
        else:
            forbidden.difference_update(named)
            files.update(named)
            outright.update(path for path in named if _says_to_change(clause, path))
    files.update(_changed_for_a_general_request(job, tree))

    widened = ScopeWidened(
        files=sorted(files.intersection(changed) - forbidden - set(state.told_files)),
        outright=sorted(outright - forbidden - set(state.told_to_change)),
    )
    return [widened] if widened.files or widened.outright else []


def _clauses_of(instructions: Sequence[str]) -> list[str]:
    return [clause for clause in _CLAUSE_END.split("\n".join(instructions)) if clause.strip()]


def _paths_named(clause: str, paths: Collection[str]) -> list[str]:
    folders = tuple(_FOLDER.findall(clause))
    return [*files_named(clause, paths), *(path for path in paths if path.startswith(folders))]


def _says_to_change(clause: str, path: str) -> bool:
    """An existing test or a CI file needs words that leave no doubt. Adding to a test file needs no consent."""
    start = _CHANGE_VERB + _FILLER
    if not is_test_path(path):
        start = f"(?:{start}|{_ADD_TO})"
    name = re.escape(PurePosixPath(path).name)
    return bool(re.search(rf"(?i){start}[`'\"]?(?:[\w./-]*/)?{name}", clause))


def _changed_for_a_general_request(job: DeliveryJob, tree: str) -> list[str]:
    """An instruction that names no file, such as "update the docs too", covers what was edited upon hearing it."""
    state = job.state
    tree_before = state.tree
    heard_before = state.round.heard_before
    paths = {*job.repository.files(state.base_tree).entries, *job.repository.files(tree).entries}
    for event in job.run.recorded(Event):
        if isinstance(event, ToolFinished) and event.files:
            tree_before = event.files
        if not isinstance(event, ConversationOpened | InstructionsSent):
            continue
        count = event.heard if isinstance(event, ConversationOpened) else event.count
        requests = [text for text in state.instructions[heard_before:count] if _is_general_request(text, paths)]
        heard_before = max(heard_before, count)
        # Before any work, it would cover the whole change, and so void the plan.
        is_before_any_work = isinstance(event, ConversationOpened) and state.round.number == 1
        if requests and not is_before_any_work and job.repository.has_tree(tree_before):
            return job.repository.changed_paths(tree_before, tree)
    return []


def _is_general_request(instruction: str, paths: Collection[str]) -> bool:
    clauses = [clause for clause in _clauses_of([instruction]) if not _FORBIDS.search(clause)]
    return bool(clauses) and not any(_paths_named(clause, paths) for clause in clauses)
