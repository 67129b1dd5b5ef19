"""The phases of a child run, which does one task in one language until the checks and then the evaluator pass it."""

import time
from collections.abc import Awaitable, Callable
from dataclasses import replace
from importlib.resources import files

from pawlwork.engine.events import InstructionAdded, RunPaused
from pawlwork.engine.workflow import RESUME_SIGNAL, End, Next, Outcome, Phase, Wait, Workflow
from pawlwork.errors import Unavailable
from pawlwork.gate.verdict import Verdict
from pawlwork.templates import render
from pawlwork.workflows.delivery.context.corrections import save_corrections
from pawlwork.workflows.delivery.context.knowledge_search import KnowledgeSearch
from pawlwork.workflows.delivery.controller.next_step import after_checks
from pawlwork.workflows.delivery.controller.score import score_passing_round, score_round
from pawlwork.workflows.delivery.events import ChangeReviewed, RoundEnded, SettingsChanged, TreeJudged
from pawlwork.workflows.delivery.plan.preparation import prepare_run
from pawlwork.workflows.delivery.publish.commit import commit_locally
from pawlwork.workflows.delivery.rounds.phases import implementation, reflection
from pawlwork.workflows.delivery.snapshots import worktrees
from pawlwork.workflows.delivery.state import Review, ReviewRecord
from pawlwork.workflows.sdk import roles
from pawlwork.workflows.sdk.docs.rules import SdkDocs
from pawlwork.workflows.sdk.job import SdkJob
from pawlwork.workflows.sdk.launch import LANGUAGE_RUN_SETTINGS
from pawlwork.workflows.sdk.openapi.description import Operation
from pawlwork.workflows.sdk.problems.report import format_problems
from pawlwork.workflows.sdk.problems.rules import BUILD_RULES
from pawlwork.workflows.sdk.retrieval import retrieve_documents
from pawlwork.workflows.sdk.state import (
    DRIVER,
    ONE_LANGUAGE,
    ContextRetrieved,
    Evaluated,
    Evaluation,
    SdkChecked,
    SdkState,
)
from pawlwork.workflows.sdk.update.lifecycle import DEPRECATED, REMOVED
from pawlwork.workflows.sdk.wire.comparison import format_request

# The phases that are shared with delivery name their successors as delivery does.
_RENAMED_PHASES = {"implementation": "code", "draft_gate": "docs", "reflection": "reflect"}


def _current_task(job: SdkJob) -> str:
    return job.state.targets[-1]


def _current_operation(job: SdkJob) -> Operation | None:
    """Returns None if the task is the driver, a removal or the SDK as a whole."""
    for operation in job.target_operations:
        if operation.name == _current_task(job):
            return operation
    return None


async def retrieve(job: SdkJob) -> Outcome:
    """Writes the editor's task, from the cases and from the rules, examples and corrections that bear on it."""
    await prepare_run(job, is_quiet=True)
    sdk = job.sdk
    operation = _current_operation(job)
    rules = await retrieve_documents(job, "rule", operation, sdk.name)
    examples = await retrieve_documents(job, "example", operation, sdk.name)
    corrections = KnowledgeSearch(job).latest_corrections()
    editor = job.builtin_agent("editor")
    cases = []
    changes = []
    if operation:
        for case in job.project.cases(operation):
            request_line = format_request(case.request, "") if case.request else None
            cases.append((case, request_line))
        changes = job.history.changes_to(operation)
    goal = render(
        __package__,
        _prompt_for(job),
        sdk=sdk,
        project=job.project,
        operation=operation,
        cases=cases,
        removed=next((gone for gone in job.history.removed if gone.name == _current_task(job)), None),
        open_tests=job.state.open_tests,
        has_driver=not job.uses_builtin_driver(sdk),
        changes=changes,
        problems=format_problems(job.state.survey[0].problems, 15),
        rules=rules,
        examples=examples,
        corrections=corrections,
        protocol=files(__package__).joinpath("prompts/protocol.md").read_text("utf-8").strip(),
        is_small=bool(editor and editor.model.spec.is_small),
    )
    sources = [document.id for document in rules + examples]
    sources += [f"correction {correction.id}" for correction in corrections]
    return Next("code", [ContextRetrieved(goal=goal, found=sources)])


def _prompt_for(job: SdkJob) -> str:
    if _current_task(job) == DRIVER:
        return "driver"
    rules = {problem.rule for problem in job.state.survey[0].problems}
    if REMOVED in rules:
        return "removal"
    if rules == {DEPRECATED}:
        return "deprecation"
    return "task"


async def docs(job: SdkJob) -> Outcome:
    """The editor writes the operation's page, with a fresh context."""
    state = job.state
    operation = _current_operation(job)
    if not operation or not job.sdk.has_docs_pages or state.round.stall or not _docs_need_work(job, operation):
        return Next("static")
    result = await job.perform(roles.docs_writer_role(job, operation), "docs")
    snapshot, saved, _ = job.open_workspace().snapshot_round()
    job.keep_ref(snapshot.tree, f"round-{state.round.number}")
    fault = state.round.fault or result.fault
    ended = RoundEnded(said=state.round.said, fault=fault, refused=snapshot.refused, stall=result.stall)
    return Next("static", [saved, ended])


def _docs_need_work(job: SdkJob, operation: Operation) -> bool:
    state = job.state
    if state.round.number <= 1:
        return True
    criticized_paths = [problem.path for problem in state.static]
    if state.previous.review:
        criticized_paths += [issue.path for issue in state.previous.review.blocking]
    if any(path.endswith(".md") for path in criticized_paths):
        return True
    return any(SdkDocs(job.project, job.sdk, job.repository.files(state.tree)).problems(operation))


async def static(job: SdkJob) -> Outcome:
    """Runs the static checks. A round that does not build goes no further."""
    state = job.state
    started = time.monotonic()
    problems = await job.find_blocking_problems(job.sdk, job.target_operations, ["static"])
    checked = SdkChecked(problems=problems, is_static=True)
    if not any(problem.rule in BUILD_RULES for problem in problems):
        return Next("sandbox", [checked])
    result = job.check_result(job.sdk, "static", problems, time.monotonic() - started)
    verdict = Verdict(
        verdict="fail", tree=state.tree, base=state.base, checks=[result], sandbox=job.sandbox_config.sandbox.name
    )
    return Next("reflect", [checked, TreeJudged(verdict=verdict), score_round(state, verdict)])


async def sandbox(job: SdkJob) -> Outcome:
    """Runs the gate, with the SDK's own tests and the conformance cases."""
    state = job.state
    if not state.round.verdict:
        await job.run.record(TreeJudged(verdict=await job.judge()))
    verdict = state.round.verdict
    assert verdict
    if verdict.passed and state.tree == state.base_tree:
        return End("delivered", message="An earlier task has fixed this too.")
    outcome = after_checks(state, verdict)
    if outcome:
        return outcome
    return Next("score", [score_passing_round(state, verdict)])


async def score(job: SdkJob) -> Outcome:
    """Asks the evaluator. This phase is reached only when no check fails, so a score cannot outweigh a check.

    Findings that need a person's decision are left for the delivery of the whole.
    """
    state = job.state
    if job.settings.review and not state.round.review and DRIVER not in state.targets:
        wait = await _evaluate(job)
        if wait:
            return wait
    if _has_blocking_advice(state) and _needs_higher_score(job):
        return Next("reflect")
    if state.has_unread_instructions("editor"):
        return Next("code")
    if state.round.verdict and state.round.verdict.passed:
        await commit_locally(job)
    return End("delivered")


async def _evaluate(job: SdkJob) -> Wait | None:
    """Records the evaluation as the round's review. Returns a pause if there is none to be had."""
    conversation = f"score-{len(job.run.recorded(RunPaused))}"
    try:
        result = await job.consult(roles.evaluator_role(job), conversation)
    except Unavailable as error:
        return Wait(RESUME_SIGNAL, "review_unavailable", f"The checks pass, but there is no score: {error}")
    evaluation = result.submitted
    if not isinstance(evaluation, Evaluation):
        return Wait(RESUME_SIGNAL, "review_unavailable", f"The checks pass, but the evaluator {result.fault}.")
    blocking = []
    if evaluation.score < job.settings.sdk_threshold:
        blocking = list(evaluation.advice)
    review = Review(result="NEEDS_FIX" if blocking else "PASS", issues=evaluation.advice)
    record = ReviewRecord(tree=job.state.tree, reviewer=job.agent("reviewer").name, review=review, blocking=blocking)
    await job.run.record(Evaluated(evaluation=evaluation), ChangeReviewed(record=record))
    return None


def _has_blocking_advice(state: SdkState) -> bool:
    return bool(state.round.review and state.round.review.blocking)


def _needs_higher_score(job: SdkJob) -> bool:
    """Uses the current settings, since a resume can lower the threshold or turn the review off."""
    if not job.settings.review:
        return False
    evaluation = job.state.evaluation
    return not evaluation or evaluation.score < job.settings.sdk_threshold


async def reflect(job: SdkJob) -> Outcome:
    state = job.state
    failed_only_on_score = _has_blocking_advice(state)
    if failed_only_on_score and not _needs_higher_score(job):
        return Next("score")
    outcome = await reflection(job)
    if isinstance(outcome, End) and failed_only_on_score:
        scores = f"Its checks pass, and its scores are {state.evaluation}; --threshold sets the least."
        return replace(outcome, message=f"{outcome.message} {scores}")
    if isinstance(outcome, Wait) and outcome.signal != RESUME_SIGNAL:  # A person cannot answer a child run.
        return End("failed", outcome.reason, f"{outcome.message} Use `pawl tell`.", resume_phase="code")
    return outcome


def _child_phase(work: Callable[[SdkJob], Awaitable[Outcome]], *leads_to: str) -> Phase[SdkJob]:
    async def run(job: SdkJob) -> Outcome:
        await _sync_with_parent(job)
        outcome = await work(job)
        if isinstance(outcome, Next) and outcome.phase in _RENAMED_PHASES:
            return replace(outcome, phase=_RENAMED_PHASES[outcome.phase])
        if isinstance(outcome, End) and outcome.resume_phase in _RENAMED_PHASES:
            return replace(outcome, resume_phase=_RENAMED_PHASES[outcome.resume_phase])
        return outcome

    return Phase(run, leads_to)


async def _sync_with_parent(job: SdkJob) -> None:
    """The flags of a resume and a person's instructions are recorded on the parent, so the child copies them."""
    assert job.run.parent
    parent = job.run.parent.state
    state = job.state
    child_values = {name: getattr(state.settings, name) for name in LANGUAGE_RUN_SETTINGS}
    settings = parent.settings.model_copy(update=child_values)
    if settings != state.settings:
        await job.run.record(SettingsChanged(settings=settings))
        job.settings = state.settings
    new_instructions = parent.instructions[len(state.instructions) :]
    if new_instructions:
        await job.run.record(*(InstructionAdded(text=text) for text in new_instructions))


async def _before_ending(job: SdkJob, ending: End) -> None:
    """The parent takes the child's work from a snapshot, so its worktree and its branch are no longer needed."""
    if ending.status == "delivered":
        await save_corrections(job)
    if job.state.branch and await worktrees.remove_worktree(job.run) and not job.worktree.exists:
        job.repository.git("update-ref", "-d", f"refs/heads/{job.state.branch}")


ONE_LANGUAGE_WORKFLOW = Workflow(
    ONE_LANGUAGE,
    SdkState,
    SdkJob,
    {
        "retrieve": _child_phase(retrieve, "code"),
        "code": _child_phase(implementation, "docs", "code"),
        "docs": _child_phase(docs, "static"),
        "static": _child_phase(static, "sandbox", "reflect"),
        "sandbox": _child_phase(sandbox, "score", "reflect"),
        "score": _child_phase(score, "reflect", "code"),
        "reflect": _child_phase(reflect, "code", "score"),
    },
    before_ending=_before_ending,
)
