"""The pull request's description and commit statuses: what a reviewer needs to trust a change they did not write."""

import re
from collections import defaultdict
from collections.abc import AsyncIterator, Iterable
from contextlib import asynccontextmanager
from pathlib import Path

from pawlwork.engine.storage.database import LeaseLost
from pawlwork.errors import PawlError, TryLater, Unavailable
from pawlwork.forge import description_sections
from pawlwork.forge.pull_request_template import TemplateAnswers
from pawlwork.forge.values import PullRequestDetails
from pawlwork.gate.report import verdict_markdown
from pawlwork.gate.verdict import Verdict
from pawlwork.quantities import count_of
from pawlwork.templates import inert_blocks, inert_markdown, render
from pawlwork.text import printable
from pawlwork.toolchains.file_kinds import is_test_path
from pawlwork.workflows.delivery.context.conventions import TeamConventions
from pawlwork.workflows.delivery.events import DescriptionSent, GateStatusSet
from pawlwork.workflows.delivery.job import DeliveryJob
from pawlwork.workflows.delivery.progress.progress_file import known_issues
from pawlwork.workflows.delivery.publish.commit_message import change_summary, change_title
from pawlwork.workflows.delivery.publish.destination import ForgeConnection
from pawlwork.workflows.delivery.publish.protected_files import protected_files_in
from pawlwork.workflows.delivery.publish.public_text import public_text
from pawlwork.workflows.delivery.publish.routes import describe_verdict
from pawlwork.workspace.git.repository import LineCount
from pawlwork.workspace.sandbox.selection import choose_sandbox

_MAX_FILES_TO_READ_FIRST = 7
_LARGEST_FILES_NAMED = 3
_GENERATED_FILE = re.compile(r"(\.lock|-lock\.(json|yaml)|\.sum|\.snap|\.min\.\w+)$")
_SECTION_START = "\0"  # No outside text can contain it, since the template filters all such text.


def render_sections(job: DeliveryJob) -> dict[str, str]:
    """The text of each section of the description, by its name."""
    state = job.state
    verdict = state.round.verdict
    assert verdict
    line_counts = job.repository.line_counts(state.base_tree, state.tree)
    base_entries = job.repository.files(state.base_tree).entries
    tests = [path for path in line_counts if is_test_path(path)]
    read_first = _files_to_read_first(job, verdict, line_counts)
    verified_trees = [deployment.tree for deployment in state.deployments if deployment.result == "verified"]
    test_results = render(__package__, "test_results", verdict=verdict)
    text = render(
        __package__,
        "pull_request",
        section=lambda name: f"{_SECTION_START}{name}",
        state=state,
        verdict=verdict,
        summary=_summary(job, test_results),
        test_results=test_results,
        undescribed=_undescribed_files(job, line_counts),
        evidence=verdict_markdown(verdict, title=False),
        read_first=read_first,
        others=[path for path in line_counts if path not in read_first and not is_test_path(path)],
        old_tests={path: line_counts[path] for path in tests if path in base_entries},
        new_tests=[path for path in tests if path not in base_entries],
        known_issues=known_issues(state.progress),
        sandbox_gaps=choose_sandbox(job.settings.sandbox).gaps,
        verify=state.deploy_commands.get("verify"),
        has_worked_deployed=state.tree in verified_trees,
    )

    sections = {}
    for part in public_text(text, job.run.journal, state.user_checkout).split(_SECTION_START):
        name, _, content = part.partition("\n")
        if content.strip():
            sections[name] = content.strip()
    return sections


def _summary(job: DeliveryJob, test_results: str) -> str:
    """The editor's account of the change, in the repository's template if there is one."""
    state = job.state
    summary = inert_blocks(change_summary(state))
    issue = f"Closes #{state.issue}" if state.issue else ""
    template = TeamConventions(job).template
    if not template:
        return f"{summary}\n\n{issue}".strip()
    change = state.change
    sections = change.sections if change else {}
    answers = TemplateAnswers(
        summary=summary,
        tests=test_results,
        issue=issue,
        has_caveats=bool(change and change.caveats),
        sections={heading: inert_blocks(text) for heading, text in sections.items()},
        checked=change.checked if change else [],
    )
    return printable(template.fill(answers))


def _undescribed_files(job: DeliveryJob, changed: Iterable[str]) -> list[str]:
    """Those of the changed files that were edited after the editor last described the change."""
    change = job.state.change
    if not change or not change.tree or not job.repository.has_tree(change.tree):
        return []
    edited_since = set(job.repository.changed_paths(change.tree, job.state.tree))
    return [path for path in changed if path in edited_since]


def _files_to_read_first(job: DeliveryJob, verdict: Verdict, line_counts: dict[str, LineCount]) -> dict[str, list[str]]:
    """The files that most need a reviewer's attention, each with the reasons. Risk ranks above size."""
    state = job.state
    reasons: dict[str, list[str]] = defaultdict(list)

    def add_reason(paths: Iterable[str], reason: str) -> None:
        for path in dict.fromkeys(paths):
            if path in line_counts:
                reasons[path].append(reason)

    accepted = []
    for finding in verdict.findings:
        if finding.severity != "note" or finding.identity in state.granted_findings:
            accepted.append(finding.path)
    add_reason(accepted, "the gate objected, and a person accepted it")

    protected = protected_files_in(job, state.tree)
    add_reason(filter(protected.covers, line_counts), "CI or a deployment obeys it")

    base_entries = job.repository.files(state.base_tree).entries
    shortened = [path for path, count in line_counts.items() if count.removed and path in base_entries]
    add_reason(filter(is_test_path, shortened), "existing tests changed")

    if state.reviews:
        add_reason([issue.path for issue in state.reviews[-1].review.issues], "the review raised an issue here")
    add_reason([dependency.manifest for dependency in verdict.dependencies], "it adds or changes a dependency")

    for path, size in _largest_sources(line_counts).items():
        add_reason([path], size)
    return dict(list(reasons.items())[:_MAX_FILES_TO_READ_FIRST])


def _largest_sources(line_counts: dict[str, LineCount]) -> dict[str, str]:
    """The source files that changed most, each with its size in words."""
    sources = [path for path in line_counts if not is_test_path(path) and not _GENERATED_FILE.search(path)]
    sources.sort(key=lambda path: sum(line_counts[path]), reverse=True)
    sizes = {}
    for path in sources[:_LARGEST_FILES_NAMED]:
        count = line_counts[path]
        size = f"{count_of(count.added, 'line')} added, {count.removed:,} removed"
        if path == sources[0] and len(sources) > 1:
            size = f"the largest part of the change ({size})"
        sizes[path] = size
    return sizes


def write_to_file(job: DeliveryJob) -> None:
    if not job.state.description:
        return
    title = inert_markdown(change_title(job))
    text = "\n\n".join([f"# {title}", *render_sections(job).values()])
    Path(job.state.description).write_text(f"{text}\n", encoding="utf-8")


@asynccontextmanager
async def warn_on_failure(job: DeliveryJob, warning: str, even_at_a_rate_limit: bool = False) -> AsyncIterator[None]:
    """The work is safe by now, so a failure to report on it does not end the run."""
    try:
        yield
    except LeaseLost:
        raise
    except (PawlError, Unavailable, TryLater) as error:
        if isinstance(error, TryLater) and not even_at_a_rate_limit:
            raise
        await job.run.note(f"{warning}. {error}")


async def update_on_forge(job: DeliveryJob, connection: ForgeConnection) -> None:
    state = job.state
    assert state.pull_request
    number = state.pull_request.number
    sections = render_sections(job)
    write_to_file(job)
    async with warn_on_failure(job, "The description was not updated"):
        details = await connection.forge.get_pull_request(number)
        body = description_sections.update_sections(details.body, sections, state.described)
        if body != details.body:
            await connection.forge.set_description(number, body)
        title = await _update_title(job, connection, details)
        await job.run.record(DescriptionSent(digests=description_sections.section_digests(sections), title=title))


async def _update_title(job: DeliveryJob, connection: ForgeConnection, details: PullRequestDetails) -> str:
    """A title that a person has rewritten stays, and so does a prefix such as `Draft:`."""
    sent = job.state.sent_title
    title = change_title(job)
    if sent and title != sent and details.title.endswith(sent):
        await connection.forge.set_title(details.pull_request.number, details.title.removesuffix(sent) + title)
    return title


async def set_commit_status(
    job: DeliveryJob, connection: ForgeConnection, name: str, passed: bool, summary: str
) -> None:
    commit = job.state.pushed
    assert commit
    async with warn_on_failure(job, "The commit status was not set"):
        await connection.forge.set_status(commit, name, passed, job.run.journal.redactor.mask(summary))
        if name == "gate":
            await job.run.record(GateStatusSet(commit=commit if passed else None))


async def set_gate_status(job: DeliveryJob, connection: ForgeConnection) -> None:
    assert job.state.round.verdict
    await set_commit_status(job, connection, "gate", True, describe_verdict(job.state.round.verdict))
