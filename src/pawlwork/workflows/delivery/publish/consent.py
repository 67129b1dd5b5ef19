"""What only a person can let out of the sandbox: changes to CI or deployment files, and a model's own commands."""

import re
from collections.abc import Sequence
from typing import Any

from pawlwork.engine.events import Event, RunPaused, SignalReceived
from pawlwork.engine.workflow import End, Next, Wait
from pawlwork.text import printable
from pawlwork.toolchains.detection import match_user_globs
from pawlwork.workflows.delivery.controller import decisions
from pawlwork.workflows.delivery.controller.next_step import DECISION_SIGNAL
from pawlwork.workflows.delivery.deploy.live_system import commands_of, needs_planned_commands
from pawlwork.workflows.delivery.events import DeliveryRequested, ReflectionRecorded
from pawlwork.workflows.delivery.events.publish import CommitPushed, ConsentGiven, DeployStarted, RemoteMerged
from pawlwork.workflows.delivery.events.steering import ManuallyEdited, RequestsGranted, reopen_if_published
from pawlwork.workflows.delivery.job import DeliveryJob
from pawlwork.workflows.delivery.publish.protected_files import ProtectedFiles
from pawlwork.workflows.delivery.state import DeliveryState
from pawlwork.workspace.git.history import history_contains
from pawlwork.workspace.git.repository import TreeEntry


async def obtain(job: DeliveryJob, to_deploy: bool = False, to_push: bool = False) -> Wait | None:
    """None if the tree may go. A person who is asked about files is asked about the commands with them."""
    state, events = job.state, await job.run.journal.events(job.state.id)
    paths, commands = _unapproved_paths(job, events), _are_commands_unapproved(state, events)
    earlier = _unapproved_history(job, events) if to_push else []
    if not paths and not earlier and not (commands and to_deploy):
        return None
    questions = _questions(state, paths, earlier, commands)
    if _is_approved(job, questions):
        await job.run.record(ConsentGiven(tree=state.tree, paths=paths, commands=commands, earlier=earlier))
        return None
    return Wait(DECISION_SIGNAL, "unapproved_change", " ".join(["The checks pass.", *questions]))


def refusal(job: DeliveryJob) -> Next | End | None:
    """It holds even if the question would no longer be put, as when the forge is down."""
    match decisions.latest_decision(job):
        case "revise", feedback:
            said = ReflectionRecorded(text=f"A person read the change and says: {feedback}")
            return Next("implementation", [*reopen_if_published(job.state), said])
        case "reject", _:
            return End("stopped", "rejected", "The change was rejected. It was not pushed or deployed.", final=True)
    return None


def _is_approved(job: DeliveryJob, questions: list[str]) -> bool:
    """A flag that comes with the answer, such as --deploy, can raise a question that was not put."""
    asked, approved = "", ""
    for event in job.run.recorded(Event):
        match event:
            case RunPaused():
                asked = event.message
            case SignalReceived() if event.payload.get("answer") == "approve":
                approved = asked
    return all(question in approved for question in questions)


def _questions(state: DeliveryState, paths: list[str], earlier: list[str], commands: bool) -> list[str]:
    files = f"No person has approved this change to CI or deployment files: {_shown(paths)}."
    past = f"Earlier commits go up too, with other versions of CI or deployment files: {_shown(earlier)}."
    listed = "".join(f"\n  {name}: $ {command}" for name, command in commands_of(state).items())
    asked = f"Approval lets the plan's commands run on this machine, outside the sandbox:{listed}"
    return [*([files] if paths else []), *([past] if earlier else []), *([asked] if commands else [])]


def _shown(names: list[str]) -> str:
    """Whole, since an approval covers what the question named, and nothing else."""
    return ", ".join(printable(name).replace("\n", " ") for name in names)


def _are_commands_unapproved(state: DeliveryState, events: Sequence[Event[Any]]) -> bool:
    is_approved = not state.approves_itself or any(isinstance(each, ConsentGiven) and each.commands for each in events)
    return needs_planned_commands(state.settings) and not is_approved


def protection_of(job: DeliveryJob) -> ProtectedFiles:
    return ProtectedFiles(job.state, job.repository.files(job.state.base_tree), job.repository.files(job.state.tree))


def _unapproved_paths(job: DeliveryJob, events: Sequence[Event[Any]]) -> list[str]:
    """A file that is as on the base again may differ from what has gone out, or from what a person wrote."""
    state, protection = job.state, protection_of(job)
    out = [each.commit for each in events if isinstance(each, CommitPushed | DeployStarted)]
    since = job.repository.changed_paths(out[-1], state.tree) if out else []
    return [
        path
        for path in dict.fromkeys([*job.changed_files(), *since, *state.hand_edited])
        if protection.covers(path)
        and not _is_planned(state, path, protection)
        and _entry(job, state.tree, path) != _entry(job, _approved_trees(job, path, events)[-1], path)
    ]


def _unapproved_history(job: DeliveryJob, events: Sequence[Event[Any]]) -> list[str]:
    """Nobody was asked about a delivery that stayed local, and a push takes it along."""
    state, repository, found = job.state, job.repository, []
    for commit in dict.fromkeys(each.commit for each in state.deliveries if each.commit):
        is_out = state.pushed and history_contains(repository, [state.pushed], commit)
        if is_out or not history_contains(repository, [state.parent_commit], commit):
            continue
        protection = ProtectedFiles(state, repository.files(state.base_tree), repository.files(commit))
        for path in filter(protection.covers, repository.changed_paths(f"{commit}^", commit)):
            known = [_entry(job, tree, path) for tree in (state.tree, *_approved_trees(job, path, events))]
            if _entry(job, commit, path) not in known and not _is_planned(state, path, protection):
                found.append(f"{path} in {commit[:10]}")
    approved = {name for each in events if isinstance(each, ConsentGiven) for name in each.earlier}
    return [name for name in found if name not in approved]


def _is_planned(state: DeliveryState, path: str, protection: ProtectedFiles) -> bool:
    """A glob such as `**` tells a person nothing. Nor does a plan foresee that CI is changed because it failed."""
    has_failed = {"ci", "deploy"} & {
        *(each.source for each in state.troubles),
        *(each.source for each in state.repairs),
    }
    if not state.plan or state.approves_itself or (has_failed and protection.judges(path)):
        return False
    stems = [
        re.split(r"[*?\[]", glob.removeprefix("./"))[0] for glob in state.plan.files if match_user_globs([path], [glob])
    ]
    return any(stem == path or (stem and protection.covers_by_name(f"{stem.rstrip('/')}/any")) for stem in stems)


def _approved_trees(job: DeliveryJob, path: str, events: Sequence[Event[Any]]) -> list[str]:
    """Those with a version of the file that a person wrote or accepted, or that has gone out already. Oldest first."""
    base, trees = job.state.base_tree, []
    for event in events:
        match event:
            case DeliveryRequested():
                trees.append(base := event.base_tree)
            case ConsentGiven() | ManuallyEdited() if path in event.paths:
                trees.append(event.tree)
            case RequestsGranted() if any(each.partition(" ")[2].startswith(f"{path} ") for each in event.findings):
                trees.append(event.tree)
            case RemoteMerged() if path in (event.theirs or []):
                trees.append(event.commit)
            case RemoteMerged() if _entry(job, base, path) != _entry(job, event.base_tree, path):
                trees.append(base := event.base_tree)
            case CommitPushed() | DeployStarted():
                trees.append(event.commit)
    return trees


def _entry(job: DeliveryJob, tree: str, path: str) -> TreeEntry | None:
    return job.repository.files(tree).entries.get(path)
