"""A child run: one task in one language, in rounds, until the evidence and then the evaluator are satisfied."""

import time
from collections.abc import Awaitable, Callable
from dataclasses import replace
from importlib.resources import files

from pawlwork.engine.events import InstructionAdded, RunPaused
from pawlwork.engine.workflow import RESUME_SIGNAL, End, Next, Outcome, Phase, Wait, Workflow
from pawlwork.errors import Unavailable
from pawlwork.gate.verdict import Verdict
from pawlwork.templates import render
from pawlwork.workflows.delivery import phases
from pawlwork.workflows.delivery.context.corrections import save_corrections
from pawlwork.workflows.delivery.context.knowledge_search import KnowledgeSearch
from pawlwork.workflows.delivery.controller import next_step
from pawlwork.workflows.delivery.events import ChangeReviewed, RoundEnded, SettingsChanged, TreeJudged
from pawlwork.workflows.delivery.plan.preparation import prepare_run
from pawlwork.workflows.delivery.publish.commit import commit_locally
from pawlwork.workflows.delivery.snapshots import worktrees
from pawlwork.workflows.delivery.state import ReviewRecord
from pawlwork.workflows.delivery.state.review import Review
from pawlwork.workflows.sdk import roles
from pawlwork.workflows.sdk.docs.pages import SdkDocs
from pawlwork.workflows.sdk.history import changes_to
from pawlwork.workflows.sdk.job import ONE_LANGUAGE, SdkJob
from pawlwork.workflows.sdk.launch import OWN_SETTINGS
from pawlwork.workflows.sdk.problems.report import format_problems
from pawlwork.workflows.sdk.retrieval import retrieve
from pawlwork.workflows.sdk.state import DRIVER, ContextRetrieved, Evaluated, Evaluation, SdkChecked, SdkState
from pawlwork.workflows.sdk.wire.comparison import format_request

_NAMES = {"implementation": "code", "draft_gate": "docs", "reflection": "reflect"}


def _task_of(job: SdkJob) -> str:
    return job.state.targets[-1]


async def retrieval(job: SdkJob) -> Outcome:
    await prepare_run(job, is_quiet=True)
    (sdk,), task, project = job.sdks, _task_of(job), job.project
    operation = next((each for each in job.targets if each.name == task), None)
    rules, examples = [await retrieve(job, kind, operation, sdk.name) for kind in ("rule", "example")]
    corrections, editor = KnowledgeSearch(job).latest_corrections(), job.builtin_agent("editor")
    goal = render(
        __package__,
        "driver" if task == DRIVER else "task",
        sdk=sdk,
        project=project,
        operation=operation,
        cases=[(each, each.request and format_request(each.request, "")) for each in project.cases(operation)]
        if operation
        else [],
        changes=changes_to(job, operation) if operation else [],
        problems=format_problems(job.state.survey[0].problems, 15),
        rules=rules,
        examples=examples,
        corrections=corrections,
        protocol=files(__package__).joinpath("prompts/protocol.md").read_text("utf-8").strip(),
        is_small=bool(editor and editor.model.spec.is_small),
    )
    found = [*(each.id for each in (*rules, *examples)), *(f"correction {each.id}" for each in corrections)]
    return Next("code", [ContextRetrieved(goal=goal, found=found)])


async def docs(job: SdkJob) -> Outcome:
    (sdk,), state = job.sdks, job.state
    operation = next((each for each in job.targets if each.name == _task_of(job)), None)
    if not operation or state.round.stall:
        return Next("static")
    review = state.previous.review
    complaints = [each.path for each in state.static] + [each.path for each in (review.blocking if review else [])]
    is_lacking = any(SdkDocs(job.project, sdk, job.repository.files(state.tree)).problems(operation))
    if state.round.number > 1 and not is_lacking and not any(path.endswith(".md") for path in complaints):
        return Next("static")
    work = await job.agent("editor").perform(roles.writer(job, operation), "docs")
    snapshot, saved, _ = job.open_workspace().snapshot_round()
    job.keep_ref(snapshot.tree, f"round-{state.round.number}")
    fault = state.round.fault or work.fault
    return Next(
        "static", [saved, RoundEnded(said=state.round.said, fault=fault, refused=snapshot.refused, stall=work.stall)]
    )


async def static(job: SdkJob) -> Outcome:
    """What does not compile goes no further."""
    (sdk,), state, started = job.sdks, job.state, time.monotonic()
    examined = SdkChecked(problems=await job.examine(sdk, job.targets, ["static"]), is_static=True)
    if not any(each.rule in ("setup", "build") for each in examined.problems):
        return Next("sandbox", [examined])
    result = job.result(sdk, "static", examined.problems, time.monotonic() - started)
    verdict = Verdict(
        verdict="fail", tree=state.tree, base=state.base, checks=[result], sandbox=job.sandbox_config.sandbox.name
    )
    return Next("reflect", [examined, TreeJudged(verdict=verdict), next_step.score_round(state, verdict)])


async def sandbox(job: SdkJob) -> Outcome:
    """The gate, with the SDK's own tests, and the cases on the wire."""
    state = job.state
    if not state.round.verdict:
        await job.run.record(TreeJudged(verdict=await job.judge()))
    assert state.round.verdict
    if state.round.verdict.passed and state.tree == state.base_tree:
        return End("delivered", message="An earlier task has mended this too.")
    return next_step.after_checks(state, state.round.verdict) or Next(
        "score", [next_step.score_passing_round(state, state.round.verdict)]
    )


async def score(job: SdkJob) -> Outcome:
    """Reached only when no check fails, so no score can outweigh one. Findings for a person wait for the whole."""
    state = job.state
    if job.settings.review and not state.round.review and DRIVER not in state.targets:
        try:
            answer = await job.consult(roles.evaluator(job), f"score-{len(job.run.recorded(RunPaused))}")
        except Unavailable as error:
            return Wait(RESUME_SIGNAL, "review_unavailable", f"The checks pass, but there is no score: {error}")
        if not isinstance(evaluation := answer.submitted, Evaluation):
            return Wait(RESUME_SIGNAL, "review_unavailable", f"The checks pass, but the evaluator {answer.fault}.")
        blocking = evaluation.advice * (evaluation.score < job.settings.sdk_threshold)
        review = Review(result="NEEDS_FIX" if blocking else "PASS", issues=evaluation.advice)
        record = ReviewRecord(tree=state.tree, reviewer=job.agent("reviewer").name, review=review, blocking=blocking)
        await job.run.record(Evaluated(evaluation=evaluation), ChangeReviewed(record=record))
    if job.settings.review and state.round.review and state.round.review.blocking and not _is_enough(job):
        return Next("reflect")
    if state.has_unread_instructions("editor"):
        return Next("code")
    if state.round.verdict and state.round.verdict.passed:
        await commit_locally(job)
    return End("delivered")


def _is_enough(job: SdkJob) -> bool:
    return bool(job.state.evaluation and job.state.evaluation.score >= job.settings.sdk_threshold)


async def reflect(job: SdkJob) -> Outcome:
    state = job.state
    is_only_the_score = state.round.review and state.round.review.blocking
    if is_only_the_score and (_is_enough(job) or not job.settings.review):  # It was resumed with less asked of it.
        return Next("score")
    outcome = await phases.reflection(job)
    if isinstance(outcome, End) and is_only_the_score:
        scored = f"Its checks pass, and its scores are {state.evaluation}; --threshold sets the least."
        return replace(outcome, message=f"{outcome.message} {scored}")
    if isinstance(outcome, Wait) and outcome.signal != RESUME_SIGNAL:  # Nobody can answer a child.
        return End("failed", outcome.reason, f"{outcome.message} Use `pawl tell`.", resume_phase="code")
    return outcome


def _phase(work: Callable[[SdkJob], Awaitable[Outcome]], *leads_to: str) -> Phase[SdkJob]:
    async def run(job: SdkJob) -> Outcome:
        await _follow_the_parent(job)
        match outcome := await work(job):
            case Next():
                return replace(outcome, phase=_NAMES.get(outcome.phase, outcome.phase))
            case End(resume_phase=str(phase)):
                return replace(outcome, resume_phase=_NAMES.get(phase, phase))
        return outcome

    return Phase(run, leads_to)


async def _follow_the_parent(job: SdkJob) -> None:
    """Flags of a resume and a person's instructions go to the parent."""
    assert job.run.parent
    parent, state = job.run.parent.state, job.state
    settings = parent.settings.model_copy(update={name: getattr(state.settings, name) for name in OWN_SETTINGS})
    if settings != state.settings:
        await job.run.record(SettingsChanged(settings=settings))
        job.settings = state.settings
    if news := parent.instructions[len(state.instructions) :]:
        await job.run.record(*(InstructionAdded(text=text) for text in news))


async def _wind_up(job: SdkJob, ending: End) -> None:
    """Its work is a snapshot, so its worktree and its branch would only be litter."""
    if ending.status == "delivered":
        await save_corrections(job)
    if job.state.branch and await worktrees.remove_worktree(job.run) and not job.worktree.exists:
        job.repository.git("update-ref", "-d", f"refs/heads/{job.state.branch}")


ONE_LANGUAGE_WORKFLOW = Workflow(
    ONE_LANGUAGE,
    SdkState,
    SdkJob,
    {
        "retrieve": _phase(retrieval, "code"),
        "code": _phase(phases.implementation, "docs", "code"),
        "docs": _phase(docs, "static"),
        "static": _phase(static, "sandbox", "reflect"),
        "sandbox": _phase(sandbox, "score", "reflect"),
        "score": _phase(score, "reflect", "code"),
        "reflect": _phase(reflect, "code", "score"),
    },
    before_ending=_wind_up,
)
