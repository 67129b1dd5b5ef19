"""The phases of an SDK run: survey, route, plan, a child run for each language, and a delivery for each repository."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from pawlwork.engine.events import ChildrenSpawned, Event, RunPaused, SignalReceived
from pawlwork.engine.workflow import End, Next, Outcome, Phase, Spawn, Wait, Workflow
from pawlwork.workflows.delivery.controller.next_step import DECISION_SIGNAL
from pawlwork.workflows.delivery.events import ChangeReviewed, PlanProposed, RoundEnded, RoundStarted, SnapshotSaved
from pawlwork.workflows.delivery.phases import before_ending, round_phases
from pawlwork.workflows.delivery.plan.phases import agreement
from pawlwork.workflows.delivery.plan.preparation import prepare_run
from pawlwork.workflows.delivery.rounds import ratchet
from pawlwork.workflows.delivery.state import DeliveryState, Review, ReviewRecord
from pawlwork.workflows.sdk import roles
from pawlwork.workflows.sdk.checks.checker import CHECK_KINDS
from pawlwork.workflows.sdk.checks.survey import Survey
from pawlwork.workflows.sdk.due import find_due_problems
from pawlwork.workflows.sdk.gaps import without_baseline
from pawlwork.workflows.sdk.job import SdkJob
from pawlwork.workflows.sdk.language_phases import ONE_LANGUAGE_WORKFLOW
from pawlwork.workflows.sdk.launch import language_launch, repository_launch
from pawlwork.workflows.sdk.openapi.description import Operation
from pawlwork.workflows.sdk.plan import (
    build_plan,
    build_tasks,
    describe_comparison,
    requested_operations,
    tests_to_open,
)
from pawlwork.workflows.sdk.problems.report import SdkCheckKind, SdkReport
from pawlwork.workflows.sdk.project.sdk_project import SdkProject
from pawlwork.workflows.sdk.release import plan_release, write_release
from pawlwork.workflows.sdk.retrieval import retrieve_documents
from pawlwork.workflows.sdk.state import (
    ONE_REPOSITORY,
    SDK,
    DueProblemsFound,
    ReleasesWritten,
    RepositoriesDelivered,
    RepositoryDelivery,
    Routed,
    RulesRead,
    SdkRelease,
    SdkState,
    SdkTask,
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
    """Checks every SDK at its last commit, to learn what is missing or wrong."""
    await prepare_run(job)
    surveyed = await _run_survey(job, job.project)
    if job.state.request == "prompt":
        return Next("routing", [surveyed])
    return Next("proposal", [surveyed])


async def _run_survey(job: SdkJob, project: SdkProject) -> Surveyed:
    named = [operation for operation in project.description.operations if operation.name in job.state.named]
    operations = list(dict.fromkeys([*project.operations, *named]))
    kinds = list(CHECK_KINDS)
    if job.state.request != "fix":
        kinds.remove("tests")  # The gate has already run them.
    reports = await _check_heads(job, project, operations, kinds=kinds, log_name="survey")
    reports = [without_baseline(report, job.baseline, operations) for report in reports]
    return Surveyed(reports=[_without_repeated_details(report) for report in reports])


async def _check_heads(
    job: SdkJob, project: SdkProject, operations: Sequence[Operation], kinds: Sequence[SdkCheckKind], log_name: str
) -> list[SdkReport]:
    state = job.state
    run = job.run
    trees = {Path(root): (head, _head_tree(state, root)) for root, head in state.heads.items()}
    logs = run.folder / "logs" / log_name
    announce = job.gate.context.announce
    surveyor = Survey(project, run.journal.home, logs, announce, run.observer.on_progress, run.record_timing)
    surveyor = replace(surveyor, may_use_builtin_driver=state.request != "drivers")
    return await surveyor.reports(project.select_sdks(state.languages), trees, operations, kinds)


def _head_tree(state: SdkState, root: str) -> str:
    return Repository.find(Path(root)).tree_of(state.heads[root])


def _without_repeated_details(report: SdkReport) -> SdkReport:
    """The state is stored at every step, so only the first problem of each operation and rule keeps its detail."""
    seen = set()
    problems = []
    for problem in report.problems:
        key = (problem.operation, problem.rule)
        if key in seen:
            problem = problem.model_copy(update={"detail": ""})
        seen.add(key)
        problems.append(problem)
    return report.model_copy(update={"problems": problems})


async def routing(job: SdkJob) -> Outcome:
    """The planner maps a free-form prompt to `new` or `update` and its operations, or asks a question."""
    questions = [pause.message for pause in job.run.recorded(RunPaused) if pause.reason == "question"]
    decisions = [signal.payload for signal in job.run.recorded(SignalReceived) if signal.signal == DECISION_SIGNAL]
    if decisions and decisions[-1]["answer"] == "reject":
        return End("stopped", "rejected", "The request was withdrawn.", final=True)
    answers = [str(decision.get("feedback") or "Choose yourself.") for decision in decisions]
    dialogue = list(zip(questions, answers, strict=False))
    result = await job.consult(roles.router_role(job, dialogue), f"route-{len(dialogue)}")
    route = result.submitted
    if not isinstance(route, roles.Route):
        message = f"The planner {result.fault}. `pawl sdk new` needs none."
        return End("failed", "no_plan", message, resume_phase="routing")
    if route.question or not route.workflow:
        return Wait(DECISION_SIGNAL, "question", f"The planner asks: {route.question}")
    named = [operation.name for operation in job.project.description.select_operations(route.operations)]
    if not job.run.recorded(Routed):
        await job.run.record(Routed(request=route.workflow, named=named, accepts_baseline=route.workflow == "update"))
    if job.baseline.known:
        # The first survey was made without the baseline, and kept the details of only some of its problems.
        return Next("proposal", [await _run_survey(job, job.project)])
    return Next("proposal")


async def proposal(job: SdkJob) -> Outcome:
    """The planner reads the business rules. The cases, the tasks and the plan follow from them."""
    state = job.state
    committed = job.committed_project
    if state.request == "update" and not job.run.recorded(DueProblemsFound):
        check_on_the_wire = partial(_check_heads, job, kinds=["wire"], log_name="removed")
        await job.run.record(DueProblemsFound(problems=await find_due_problems(job, check_on_the_wire)))
    operations = requested_operations(job)
    for operation in operations:
        failure = await _read_rules(job, operation)
        if failure:
            return failure
    conformance = committed.conformance
    for event in job.run.recorded(RulesRead):
        conformance = roles.merge_conformance(conformance, event.additions)
    project = replace(committed, conformance=conformance)
    if _is_survey_outdated(job, project, operations) and not job.run.recorded(Surveyed):
        await job.run.record(await _run_survey(job, project))

    tasks = build_tasks(state, operations)
    if not tasks and conformance == committed.conformance:
        message = "There is nothing to do: `pawl sdk check` shows why."
        if state.request == "update":
            message = " ".join([message, *describe_comparison(job, tasks)])
        return End("failed", "no_change", message, final=True)
    trees = {root: _head_tree(state, root) for root in state.heads}
    cases = []
    for operation in operations:
        cases += [format_case(case, project.description.base_path) for case in project.cases(operation)]
    schedule = TasksScheduled(
        conformance=conformance,
        cases=cases,
        tasks=tasks,
        trees=trees,
        open_tests=tests_to_open(job, tasks),
        releases=_plan_releases(job, tasks),
    )
    return Next("agreement", [schedule, PlanProposed(plan=build_plan(job, schedule, job.sdks))])


def _plan_releases(job: SdkJob, tasks: Sequence[SdkTask]) -> list[SdkRelease]:
    state = job.state
    if state.request != "update" or not state.writes_releases:
        return []
    sdks = job.committed_project.select_sdks(state.languages)
    releases = [plan_release(state, job.history, tasks, sdk, job.head_files(sdk)) for sdk in sdks]
    return [release for release in releases if release]


async def _read_rules(job: SdkJob, operation: Operation) -> End | None:
    """Records what the rules add to one operation. Returns the run's end if the planner fails."""
    if any(event.operation == operation.name for event in job.run.recorded(RulesRead)):
        return None
    documents = await retrieve_documents(job, "rule", operation)
    if not documents and not job.state.plans:  # Feedback on an earlier plan can state a rule too.
        return None
    result = await job.consult(roles.rule_reader_role(job, operation, documents), f"rules-{operation.name}")
    if not isinstance(result.submitted, roles.Additions):
        return End("failed", "no_plan", f"For {operation.name}, the planner {result.fault}.", resume_phase="proposal")
    additions = roles.merge_conformance(Conformance(), result.submitted)
    await job.run.record(RulesRead(operation=operation.name, additions=additions))
    return None


def _is_survey_outdated(job: SdkJob, project: SdkProject, operations: Sequence[Operation]) -> bool:
    """Whether new rules have changed the cases of an operation that some SDK already has."""
    for operation in operations:
        is_implemented = bool(job.state.statuses_of(operation.name) - {"missing"})
        if is_implemented and project.cases(operation) != job.project.cases(operation):
            return True
    return False


async def sdk_agreement(job: SdkJob) -> Outcome:
    """Waits for approval as a delivery does, and then goes on to the tasks."""
    outcome = await agreement(job)
    if isinstance(outcome, Next) and outcome.phase == "implementation":
        return replace(outcome, phase="languages")
    return outcome


async def languages(job: SdkJob) -> Outcome:
    """Starts the next task. Tasks run one at a time, so that each has the work and the corrections of the last."""
    if not job.state.tasks:
        return Next("repositories", [_write_releases(job)] if job.state.releases else [])
    task = job.state.tasks[0]
    launches = [language_launch(job, task, sdk) for sdk in job.project.select_sdks(task.languages)]
    return Spawn(launches, "gathering")


def _write_releases(job: SdkJob) -> ReleasesWritten:
    """They are written before the delivery, so that the gate judges them with the rest."""
    trees = dict(job.state.trees)
    written = []
    for release in job.state.releases:
        sdk = job.project.sdks[release.language]
        root = str(sdk.root)
        repository = Repository.find(sdk.root)
        if sdk.select_files(repository.changed_paths(_head_tree(job.state, root), trees[root])):
            trees[root] = write_release(release, sdk, trees[root])
            repository.set_ref(f"refs/pawl/{job.state.id}/gathered", trees[root])
            written.append(release)
    return ReleasesWritten(trees=trees, releases=written)


async def gathering(job: SdkJob) -> Outcome:
    """Merges the children's work. Each has changed only its own folder, so nothing conflicts."""
    trees = dict(job.state.trees)
    task = job.state.tasks[0]
    results = []
    for child in await _latest_children(job, len(task.languages)):
        repository = Repository.find(Path(child.checkout))
        entries = repository.files(child.tree).entries
        edits = {path: entries.get(path) for path in repository.changed_paths(child.base_tree, child.tree)}
        trees[child.checkout] = repository.edit_tree(trees[child.checkout], edits)
        repository.set_ref(f"refs/pawl/{job.state.id}/gathered", trees[child.checkout])
        result = SdkTaskResult(
            language=child.languages[0],
            operation=task.operation,
            run=child.id,
            rounds=child.round.number,
            evaluation=child.evaluation,
        )
        results.append(result)
    return Next("languages", [TaskDone(trees=trees, results=results)])


async def _latest_children(job: SdkJob, count: int) -> list[SdkState]:
    children = job.state.children
    return [await job.run.journal.state(run_id, SdkState) for run_id in children[len(children) - count :]]


async def repositories(job: SdkJob) -> Outcome:
    """Starts a delivery for each other repository that has changed."""
    launches = [repository_launch(job, root) for root in _other_changed_repositories(job.state)]
    if launches or job.run.recorded(ChildrenSpawned):
        return Spawn(launches, "assembly")
    return Next("assembly")


def _other_changed_repositories(state: SdkState) -> list[Path]:
    return [Path(root) for root, tree in state.trees.items() if root != state.home and tree != _head_tree(state, root)]


async def assembly(job: SdkJob) -> Outcome:
    """The children's work becomes this repository's first round, which the gate then judges as a whole."""
    state = job.state
    if job.run.parent:
        await prepare_run(job, is_quiet=True)
        return Next("draft_gate", _start_first_round(job, job.run.parent.state.trees[state.checkout]))

    children = await _latest_children(job, len(_other_changed_repositories(state)))
    delivered = RepositoriesDelivered(deliveries=[_delivery_of(child) for child in children])
    tree = state.trees[state.home]
    if state.conformance != job.committed_project.conformance:
        blob = job.repository.store_blob(state.conformance.to_json().encode(), "100644")
        tree = job.repository.edit_tree(tree, {job.settings.sdk_conformance: blob})
    if tree != state.base_tree:
        return Next("draft_gate", [delivered, *_start_first_round(job, tree)])
    message = "Nothing in this repository had to change."
    count = sum(child.status == "delivered" for child in children)
    if count:
        others = "another repository" if count == 1 else f"{count} other repositories"
        return End("delivered", message=f"The work is in {others}. {message}", final=True, events=[delivered])
    return End("failed", "no_change", message, final=True, events=[delivered])


def _delivery_of(child: SdkState) -> RepositoryDelivery:
    return RepositoryDelivery(
        repository=child.checkout,
        run=child.id,
        branch=child.branch,
        pull_request=child.pull_request.model_dump() if child.pull_request else None,
        message=child.message,
    )


def _start_first_round(job: SdkJob, tree: str) -> list[Event[DeliveryState]]:
    """Checks out `tree`, and returns the events of a round that has produced it."""
    progress = job.state.progress
    job.keep_ref(tree, "round-1")
    job.open_workspace().check_out(tree, progress)
    events: list[Event[DeliveryState]] = [
        RoundStarted(number=1),
        SnapshotSaved(tree=tree, progress=progress),
        RoundEnded(said="", fault=None, refused=[]),
    ]
    if job.settings.review:
        events.append(ChangeReviewed(record=_review_from_evaluations(job, tree)))
    return events


def _review_from_evaluations(job: SdkJob, tree: str) -> ReviewRecord:
    """The children's evaluations replace the first review. Later rounds, such as for CI, get the usual reviewer."""
    names = {sdk.name for sdk in job.sdks}
    scores = []
    advice = []
    for result in job.state.results:
        if result.language in names and result.evaluation:
            scores.append(f"{result.language}, {task_label(result.operation)}: {result.evaluation}")
            advice += result.evaluation.advice
    reviewer = f"{job.agent('reviewer').name} ({'; '.join(scores[:30]) or 'nothing was scored'})"
    return ReviewRecord(tree=tree, reviewer=reviewer, review=Review(result="PASS", issues=advice[:100]), blocking=[])


def _delivery_workflow(name: str, opening_phases: dict[str, Phase[SdkJob]]) -> Workflow[SdkState, SdkJob]:
    table = opening_phases | {"assembly": Phase(assembly, ["draft_gate"])} | round_phases("draft_pr")
    return Workflow(name, SdkState, SdkJob, table, ratchet.leave_best_on_branch, before_ending, opens_as_a_child=True)


SDK_WORKFLOWS = (
    _delivery_workflow(
        SDK,
        {
            "survey": Phase(survey, ["routing", "proposal"]),
            "routing": Phase(routing, ["proposal"]),
            "proposal": Phase(proposal, ["agreement"]),
            "agreement": Phase(sdk_agreement, ["languages", "proposal"]),
            "languages": Phase(languages, ["gathering", "repositories"]),
            "gathering": Phase(gathering, ["languages"]),
            "repositories": Phase(repositories, ["assembly"]),
        },
    ),
    _delivery_workflow(ONE_REPOSITORY, {}),
    ONE_LANGUAGE_WORKFLOW,
)
