"""The whole run: survey, route, plan, a child for each language, and a delivery for each repository."""

from dataclasses import replace
from pathlib import Path

from pawlwork.engine.events import ChildrenSpawned, Event, RunPaused, SignalReceived
from pawlwork.engine.workflow import End, Next, Outcome, Phase, Spawn, Wait, Workflow
from pawlwork.workflows.delivery import phases
from pawlwork.workflows.delivery.controller.next_step import DECISION_SIGNAL
from pawlwork.workflows.delivery.events import ChangeReviewed, PlanProposed, RoundEnded, RoundStarted, SnapshotSaved
from pawlwork.workflows.delivery.plan.preparation import prepare_run
from pawlwork.workflows.delivery.rounds import ratchet
from pawlwork.workflows.delivery.state import ReviewRecord
from pawlwork.workflows.delivery.state.review import Review
from pawlwork.workflows.sdk import launch, roles
from pawlwork.workflows.sdk import plan as planning
from pawlwork.workflows.sdk.checks.checker import CHECK_KINDS
from pawlwork.workflows.sdk.checks.survey import Survey
from pawlwork.workflows.sdk.job import SdkJob
from pawlwork.workflows.sdk.language_phases import ONE_LANGUAGE_WORKFLOW
from pawlwork.workflows.sdk.problems.report import SdkProblem
from pawlwork.workflows.sdk.project.sdk_project import SdkProject
from pawlwork.workflows.sdk.retrieval import retrieve
from pawlwork.workflows.sdk.state import (
    RepositoriesDelivered,
    RepositoryDelivery,
    Routed,
    RulesRead,
    SdkState,
    SdkTaskResult,
    Surveyed,
    TaskDone,
    TasksScheduled,
    task_label,
)
from pawlwork.workflows.sdk.wire.comparison import format_case
from pawlwork.workflows.sdk.wire.conformance import Conformance
from pawlwork.workspace.git.repository import Repository


async def survey(job: SdkJob) -> Outcome:
    await prepare_run(job)
    return Next("routing" if job.state.request == "prompt" else "proposal", [await _surveyed(job, job.project)])


async def _surveyed(job: SdkJob, project: SdkProject) -> Surveyed:
    state, run = job.state, job.run
    trees = {Path(root): (head, Repository.find(Path(root)).tree_of(head)) for root, head in state.heads.items()}
    logs, say = run.folder / "logs/survey", job.gate.context.announce
    looking = Survey(project, run.journal.home, logs, say, run.observer.on_progress, run.record_timing)
    operations = list(dict.fromkeys([*project.operations, *project.description.select_operations(state.named)]))
    kinds = [each for each in CHECK_KINDS if each != "tests" or state.request == "fix"]  # The gate has run those.
    reports = await looking.reports(project.select_sdks(state.languages), trees, operations, kinds)
    return Surveyed(reports=[each.model_copy(update={"problems": _briefly(each.problems)}) for each in reports])


def _briefly(problems: list[SdkProblem]) -> list[SdkProblem]:
    """The state is stored at every step, so only the first of each kind keeps its detail."""
    first = {(each.operation, each.rule): each for each in reversed(problems)}
    return [
        each if first[each.operation, each.rule] is each else each.model_copy(update={"detail": ""})
        for each in problems
    ]


async def routing(job: SdkJob) -> Outcome:
    questions = [each.message for each in job.run.recorded(RunPaused) if each.reason == "question"]
    answers = [each.payload for each in job.run.recorded(SignalReceived) if each.signal == DECISION_SIGNAL]
    if answers and answers[-1]["answer"] == "reject":
        return End("stopped", "rejected", "The request was withdrawn.", final=True)
    said = list(zip(questions, (str(each.get("feedback") or "Choose yourself.") for each in answers), strict=False))
    answer = await job.consult(roles.router(job, said), f"route-{len(said)}")
    if not isinstance(route := answer.submitted, roles.Route):
        return End(
            "failed", "no_plan", f"The planner {answer.fault}. `pawl sdk new` needs none.", resume_phase="routing"
        )
    if route.question or not route.workflow:
        return Wait(DECISION_SIGNAL, "question", f"The planner asks: {route.question}")
    named = [each.name for each in job.project.description.select_operations(route.operations)]
    return Next("proposal", [Routed(request=route.workflow, named=named)])


async def proposal(job: SdkJob) -> Outcome:
    state, stored = job.state, job.stored_project
    operations, conformance = planning.operations_in_question(state, stored), stored.conformance
    for operation in operations:
        if operation.name not in (each.operation for each in job.run.recorded(RulesRead)):
            if not (found := await retrieve(job, "rule", operation)) and not state.plans:
                continue
            answer = await job.consult(roles.rule_reader(job, operation, found), f"rules-{operation.name}")
            if not isinstance(read := answer.submitted, roles.Additions):
                return End(
                    "failed", "no_plan", f"For {operation.name}, the planner {answer.fault}.", resume_phase="proposal"
                )
            await job.run.record(
                RulesRead(operation=operation.name, additions=roles.merge_conformance(Conformance(), read))
            )
    for each in job.run.recorded(RulesRead):
        conformance = roles.merge_conformance(conformance, each.additions)
    project = replace(stored, conformance=conformance)
    present = [each for each in operations if any(report.standing(each.name) != "missing" for report in state.survey)]
    if any(project.cases(each) != job.project.cases(each) for each in present) and not job.run.recorded(Surveyed):
        await job.run.record(await _surveyed(job, project))
    tasks = planning.tasks_for(state, operations)
    if not tasks and conformance == stored.conformance:
        return End("failed", "no_change", "There is nothing to do: `pawl sdk check` shows why.", final=True)
    trees = {root: Repository.find(Path(root)).tree_of(head) for root, head in state.heads.items()}
    cases = [format_case(case, project.description.base_path) for each in operations for case in project.cases(each)]
    scheduled = TasksScheduled(conformance=conformance, cases=cases, tasks=tasks, trees=trees)
    return Next("agreement", [scheduled, PlanProposed(plan=planning.plan_for(job, tasks, job.sdks, conformance))])


async def agreement(job: SdkJob) -> Outcome:
    outcome = await phases.agreement(job)
    return (
        replace(outcome, phase="languages")
        if isinstance(outcome, Next) and outcome.phase == "implementation"
        else outcome
    )


async def languages(job: SdkJob) -> Outcome:
    """One task at a time, so that each starts from the last one's work and corrections."""
    if not job.state.tasks:
        return Next("repositories")
    task = job.state.tasks[0]
    return Spawn(
        [launch.language_launch(job, task, sdk) for sdk in job.project.select_sdks(task.languages)], "gathering"
    )


async def _children(job: SdkJob, count: int) -> list[SdkState]:
    return [
        await job.run.journal.state(each, SdkState) for each in job.state.children[len(job.state.children) - count :]
    ]


async def gathering(job: SdkJob) -> Outcome:
    """Each child has changed only its own folder, so nothing conflicts."""
    trees, task, results = dict(job.state.trees), job.state.tasks[0], []
    for child in await _children(job, len(task.languages)):
        repository = Repository.find(Path(child.checkout))
        entries = repository.files(child.tree).entries
        edits = {path: entries.get(path) for path in repository.changed_paths(child.base_tree, child.tree)}
        trees[child.checkout] = repository.edit_tree(trees[child.checkout], edits)
        repository.set_ref(f"refs/pawl/{job.state.id}/gathered", trees[child.checkout])
        facts = {"language": child.languages[0], "operation": task.operation, "rounds": child.round.number}
        results.append(SdkTaskResult.model_validate(facts | {"run": child.id, "evaluation": child.evaluation}))
    return Next("languages", [TaskDone(trees=trees, results=results)])


def _others(job: SdkJob) -> list[Path]:
    state = job.state
    roots = (Path(root) for root in state.trees if root != state.home)
    return [root for root in roots if Repository.find(root).tree_of(state.heads[str(root)]) != state.trees[str(root)]]


async def repositories(job: SdkJob) -> Outcome:
    launches = [launch.repository_launch(job, root) for root in _others(job)]
    return Spawn(launches, "assembly") if launches or job.run.recorded(ChildrenSpawned) else Next("assembly")


async def assembly(job: SdkJob) -> Outcome:
    """The children's work becomes this repository's first round, which the gate then judges as a whole."""
    state, events = job.state, list[Event[SdkState]]()
    if job.run.parent:
        await prepare_run(job, is_quiet=True)
        tree = job.run.parent.state.trees[state.checkout]
    else:
        tree, children = state.trees[state.home], await _children(job, len(_others(job)))
        events.append(RepositoriesDelivered(deliveries=list(map(_delivery_of, children))))
        if state.conformance != job.stored_project.conformance:
            file = job.repository.store_blob(state.conformance.text().encode(), "100644")
            tree = job.repository.edit_tree(tree, {job.settings.sdk_conformance: file})
        if tree == state.base_tree:
            message = "Nothing in this repository had to change."
            if any(child.status == "delivered" for child in children):
                return End("delivered", message=message, final=True, events=events)
            return End("failed", "no_change", message, final=True, events=events)
    job.keep_ref(tree, "round-1")
    job.open_workspace().check_out(tree, state.progress)
    done = [
        RoundStarted(number=1),
        SnapshotSaved(tree=tree, progress=state.progress),
        RoundEnded(said="", fault=None, refused=[]),
    ]
    return Next("draft_gate", [*events, *done, *_evaluations(job, tree)])


def _delivery_of(child: SdkState) -> RepositoryDelivery:
    pull = child.pull_request and child.pull_request.model_dump()
    return RepositoryDelivery(
        repository=child.checkout, run=child.id, branch=child.branch, pull_request=pull, message=child.message
    )


def _evaluations(job: SdkJob, tree: str) -> list[ChangeReviewed]:
    """They stand for the review. Later rounds, such as for CI, get the usual reviewer."""
    own = [each for each in job.state.results if each.language in (sdk.name for sdk in job.sdks)]
    if not job.settings.review:
        return []
    scores = [f"{each.language}, {task_label(each.operation)}: {each.evaluation}" for each in own if each.evaluation]
    advice = [issue for each in own if each.evaluation for issue in each.evaluation.advice]
    reviewer = f"{job.agent('reviewer').name} ({'; '.join(scores[:30]) or 'nothing was scored'})"
    return [
        ChangeReviewed(
            record=ReviewRecord(
                tree=tree, reviewer=reviewer, review=Review(result="PASS", issues=advice[:100]), blocking=[]
            )
        )
    ]


def _delivering(name: str, first: dict[str, Phase[SdkJob]]) -> Workflow[SdkState, SdkJob]:
    table = first | {"assembly": Phase(assembly, ["draft_gate"])} | phases.round_phases("draft_pr")
    return Workflow(
        name, SdkState, SdkJob, table, ratchet.leave_best_on_branch, phases.before_ending, opens_as_a_child=True
    )


SDK_WORKFLOWS = (
    _delivering(
        launch.SDK,
        {
            "survey": Phase(survey, ["routing", "proposal"]),
            "routing": Phase(routing, ["proposal"]),
            "proposal": Phase(proposal, ["agreement"]),
            "agreement": Phase(agreement, ["languages", "proposal"]),
            "languages": Phase(languages, ["gathering", "repositories"]),
            "gathering": Phase(gathering, ["languages"]),
            "repositories": Phase(repositories, ["assembly"]),
        },
    ),
    _delivering(launch.ONE_REPOSITORY, {}),
    ONE_LANGUAGE_WORKFLOW,
)
