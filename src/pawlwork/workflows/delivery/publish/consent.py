"""What only the user can let out of the sandbox: changes to CI or deployment files, and commands that a model wrote."""

import re
from collections.abc import Sequence
from typing import Any

from pawlwork.engine.events import Event, RunPaused, SignalReceived
from pawlwork.engine.workflow import End, Next, Wait
from pawlwork.gate.finding_identity import identity_has_path
from pawlwork.text import printable, replace_surrogates
from pawlwork.toolchains.globs import match_user_globs
from pawlwork.workflows.delivery.controller.decisions import UserDecision, latest_decision
from pawlwork.workflows.delivery.controller.next_step import DECISION_SIGNAL
from pawlwork.workflows.delivery.events import (
    CommitPushed,
    ConsentGiven,
    ConsentRequested,
    DeliveryRequested,
    DeployStarted,
    ManuallyEdited,
    ReflectionRecorded,
    RemoteMerged,
    RequestsGranted,
    RevisionRequested,
    reopen_if_published,
)
from pawlwork.workflows.delivery.job import DeliveryJob
from pawlwork.workflows.delivery.publish.protected_files import ProtectedFiles, protected_files_in
from pawlwork.workflows.delivery.state import DeliveryState
from pawlwork.workflows.delivery.state.deploy import needs_planned_commands
from pawlwork.workspace.git.history import history_contains
from pawlwork.workspace.git.tree_files import TreeEntry


async def require_consent(job: DeliveryJob, to_deploy: bool = False, to_push: bool = False) -> Wait | None:
    """None if the tree may go out. A user who is asked about files is asked about the commands at the same time."""
    state = job.state
    events = await job.run.journal.events(state.id)
    paths = _unapproved_paths(job, events)
    has_unapproved_commands = _has_unapproved_commands(state, events)
    earlier = _unapproved_history(job, events) if to_push else []
    if not paths and not earlier and not (has_unapproved_commands and to_deploy):
        return None

    commands = state.deploy_commands if has_unapproved_commands else {}
    # It is compared with a stored request, and the journal cannot hold a file name that is not UTF-8.
    request = ConsentRequested(
        paths=[replace_surrogates(path) for path in paths],
        earlier=[replace_surrogates(version) for version in earlier],
        commands=commands,
    )
    if _is_approved(job, request):
        await job.run.record(
            ConsentGiven(tree=state.tree, paths=paths, commands=has_unapproved_commands, earlier=earlier)
        )
        return None
    await job.run.record(request)
    return Wait(DECISION_SIGNAL, "unapproved_change", " ".join(["The checks pass.", *_questions(request)]))


def outcome_of_refusal(job: DeliveryJob) -> Next | End | None:
    """A refusal holds even if the question would no longer be asked, as when the forge is down."""
    match latest_decision(job):
        case UserDecision("revise", feedback):
            advice = ReflectionRecorded(text=f"A person read the change and says: {feedback}")
            return Next(
                "implementation", [*reopen_if_published(job.state), RevisionRequested(feedback=feedback), advice]
            )
        case UserDecision("reject"):
            return End("stopped", "rejected", "The change was rejected. It was not pushed or deployed.", final=True)
    return None


def _is_approved(job: DeliveryJob, needed: ConsentRequested) -> bool:
    """A flag that comes with the approval, such as --deploy, can raise a question that was not asked."""
    asked = None
    pause_message = ""
    is_approved = False
    for event in job.run.recorded(Event):
        match event:
            case ConsentRequested():
                asked = event
            case RunPaused():
                pause_message = event.message
            case SignalReceived() if event.payload.get("answer") == "approve":
                if asked:
                    is_approved = asked.covers(needed)
                else:  # Older journals have the questions only in the message.
                    is_approved = all(question in pause_message for question in _questions(needed))
    return is_approved


def _questions(request: ConsentRequested) -> list[str]:
    questions = []
    if request.paths:
        questions.append(f"No person has approved this change to CI or deployment files: {_list_all(request.paths)}.")
    if request.earlier:
        versions = _list_all(request.earlier)
        questions.append(f"Earlier commits go up too, with other versions of CI or deployment files: {versions}.")
    if request.commands:
        commands = "".join(f"\n  {name}: $ {command}" for name, command in request.commands.items())
        questions.append(f"Approval lets the plan's commands run on this machine, outside the sandbox:{commands}")
    return questions


def _list_all(names: list[str]) -> str:
    """The list is never shortened, since the user must see everything that an approval covers."""
    return ", ".join(printable(name).replace("\n", " ") for name in names)


def _has_unapproved_commands(state: DeliveryState, events: Sequence[Event[Any]]) -> bool:
    """Approving the plan approves its deployment commands, unless that was done in advance with --yes."""
    if not needs_planned_commands(state.settings) or not state.approves_itself:
        return False
    return not any(isinstance(event, ConsentGiven) and event.commands for event in events)


def _unapproved_paths(job: DeliveryJob, events: Sequence[Event[Any]]) -> list[str]:
    """The protected files whose present version the user has not approved."""
    state = job.state
    # A file that is as on the base again may still differ from what has gone out, or from what the user wrote.
    candidates = list(job.changed_files())
    commits_sent = [event.commit for event in events if isinstance(event, CommitPushed | DeployStarted)]
    if commits_sent:
        candidates += job.repository.changed_paths(commits_sent[-1], state.tree)
    candidates += state.hand_edited

    protected = protected_files_in(job, state.tree)
    unapproved = []
    for path in dict.fromkeys(candidates):
        if not protected.covers(path) or _is_planned(state, path, protected):
            continue
        last_approved_tree = _approved_trees(job, path, events)[-1]
        if _entry(job, state.tree, path) != _entry(job, last_approved_tree, path):
            unapproved.append(path)
    return unapproved


def _unapproved_history(job: DeliveryJob, events: Sequence[Event[Any]]) -> list[str]:
    """Versions of protected files in earlier deliveries that stayed local. Nobody was asked, and a push sends them."""
    state = job.state
    approved = set()
    for event in events:
        if isinstance(event, ConsentGiven):
            approved.update(event.earlier)

    versions = []
    for commit in dict.fromkeys(state.earlier_commits):
        is_pushed = state.pushed and history_contains(job.repository, [state.pushed], commit)
        if is_pushed or not history_contains(job.repository, [state.parent_commit], commit):
            continue
        for path in _unapproved_paths_in_commit(job, commit, events):
            versions.append(f"{path} in {commit[:10]}")
    return [version for version in versions if version not in approved]


def _unapproved_paths_in_commit(job: DeliveryJob, commit: str, events: Sequence[Event[Any]]) -> list[str]:
    protected = protected_files_in(job, commit)
    unapproved = []
    for path in job.repository.changed_paths(f"{commit}^", commit):
        if not protected.covers(path) or _is_planned(job.state, path, protected):
            continue
        # The present version is asked about separately.
        known_trees = [job.state.tree, *_approved_trees(job, path, events)]
        known_versions = [_entry(job, tree, path) for tree in known_trees]
        if _entry(job, commit, path) not in known_versions:
            unapproved.append(path)
    return unapproved


def _is_planned(state: DeliveryState, path: str, protected: ProtectedFiles) -> bool:
    """Whether the user said to change the file, or approved a plan that names it or its folder of protected files."""
    # A plan does not foresee that CI or the verification is changed because it failed.
    sources = [request.source for request in state.troubles] + [repair.source for repair in state.repairs]
    if ("ci" in sources or "deploy" in sources) and protected.can_hide_a_failure(path):
        return False
    if path in state.told_to_change:
        return True
    if not state.plan or state.approves_itself:
        return False

    for glob in state.plan.files:
        if not match_user_globs([path], [glob]):
            continue
        # Only the part before the first wildcard counts, since a glob such as `**` tells the user nothing.
        prefix = re.split(r"[*?\[]", glob.removeprefix("./"))[0]
        if prefix == path or (prefix and protected.covers_by_name(f"{prefix.rstrip('/')}/any")):
            return True
    return False


def _approved_trees(job: DeliveryJob, path: str, events: Sequence[Event[Any]]) -> list[str]:
    """The trees with a version of the file that a person wrote or accepted, or that has gone out. Oldest first."""
    base_tree = job.state.base_tree
    trees = []
    for event in events:
        match event:
            case DeliveryRequested():
                base_tree = event.base_tree
                trees.append(base_tree)
            case ConsentGiven() | ManuallyEdited() if path in event.paths:
                trees.append(event.tree)
            case RequestsGranted() if any(identity_has_path(identity, path) for identity in event.findings):
                trees.append(event.tree)
            case RemoteMerged() if path in (event.theirs or []):
                trees.append(event.commit)
            case RemoteMerged() if _entry(job, base_tree, path) != _entry(job, event.base_tree, path):
                base_tree = event.base_tree
                trees.append(base_tree)
            case CommitPushed() | DeployStarted():
                trees.append(event.commit)
    return trees


def _entry(job: DeliveryJob, tree: str, path: str) -> TreeEntry | None:
    return job.repository.files(tree).entries.get(path)
