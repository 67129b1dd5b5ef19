"""The pull request's description and commit statuses: what a reviewer needs, to trust a change they did not write."""

import re
from collections import defaultdict
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path

from pawlwork.engine.storage.database import LeaseLost
from pawlwork.errors import PawlError, Unavailable
from pawlwork.forge import description_sections
from pawlwork.gate.changes.file_kinds import is_test
from pawlwork.gate.report import verdict_markdown
from pawlwork.quantities import count_of
from pawlwork.templates import inert_markdown, render
from pawlwork.workflows.delivery.deploy.live_system import commands_of
from pawlwork.workflows.delivery.events.publish import DescriptionSent, GateStatusSet
from pawlwork.workflows.delivery.job import DeliveryJob
from pawlwork.workflows.delivery.progress.progress_file import known_issues
from pawlwork.workflows.delivery.publish.consent import protection_of
from pawlwork.workflows.delivery.publish.destination import ForgeConnection
from pawlwork.workspace.git.repository import LineCount
from pawlwork.workspace.sandbox.selection import choose_sandbox

_FILES_TO_READ_FIRST = 7
_GENERATED = re.compile(r"(\.lock|-lock\.(json|yaml)|\.sum|\.snap|\.min\.\w+)$")
_SECTION_START = "\0"  # No text from outside can hold it, since all of that goes through a filter.


def sections_of(job: DeliveryJob) -> dict[str, str]:
    state, verdict = job.state, job.state.round.verdict
    assert verdict
    counts, in_base = job.repository.line_counts(state.base_tree, state.tree), job.repository.files(state.base_tree)
    tests = {path: count for path, count in counts.items() if is_test(path)}
    read_first = _to_read_first(job, counts)
    text = render(
        __package__,
        "pull_request",
        section=lambda name: f"{_SECTION_START}{name}",
        state=state,
        verdict=verdict,
        evidence=verdict_markdown(verdict, title=False),
        read_first=read_first,
        others=[path for path in counts if path not in dict(read_first) and path not in tests],
        old_tests={path: count for path, count in tests.items() if path in in_base.entries},
        new_tests=[path for path in tests if path not in in_base.entries],
        known_issues=known_issues(state.progress),
        sandbox_gaps=choose_sandbox(job.settings.sandbox).gaps,
        verify=commands_of(state).get("verify"),
        has_worked_deployed=any(each.result == "verified" and each.tree == state.tree for each in state.deployments),
    )
    parts = (part.partition("\n") for part in job.run.journal.redactor.mask(text).split(_SECTION_START))
    return {name: content.strip() for name, _, content in parts if content.strip()}


def _to_read_first(job: DeliveryJob, counts: dict[str, LineCount]) -> list[tuple[str, list[str]]]:
    """Risk comes before size."""
    state, verdict, protection = job.state, job.state.round.verdict, protection_of(job)
    assert verdict
    in_base, reasons = job.repository.files(state.base_tree).entries, defaultdict(list)
    issues = state.reviews[-1].review.issues if state.reviews else []
    objected = [each for each in verdict.findings if each.severity != "note" or each.identity in state.granted_findings]
    for paths, reason in (
        ([each.path for each in objected], "the gate objected, and a person accepted it"),
        (filter(protection.covers, counts), "CI or a deployment obeys it"),
        (
            (path for path in counts if is_test(path) and path in in_base and counts[path].removed),
            "existing tests changed",
        ),
        ([each.path for each in issues], "the review raised an issue here"),
        ([each.manifest for each in verdict.dependencies], "it adds or changes a dependency"),
    ):
        for path in dict.fromkeys(paths):
            if path in counts:
                reasons[path].append(reason)
    sources = [path for path in counts if not is_test(path) and not _GENERATED.search(path)]
    for rank, path in enumerate(sorted(sources, key=lambda path: -sum(counts[path]))[:3]):
        size = f"{count_of(counts[path].added, 'line')} added, {counts[path].removed:,} removed"
        reasons[path].append(size if rank or len(sources) == 1 else f"the largest part of the change ({size})")
    return list(reasons.items())[:_FILES_TO_READ_FIRST]


def write_to_file(job: DeliveryJob) -> None:
    if job.state.description:
        title = f"# {inert_markdown(job.run.journal.redactor.mask(job.state.title))}"
        Path(job.state.description).write_text(
            "\n\n".join([title, *sections_of(job).values()]) + "\n", encoding="utf-8"
        )


@asynccontextmanager
async def noting_failure(job: DeliveryJob, what: str) -> AsyncIterator[None]:
    """The work is safe by now, so a report that cannot be made ends no run."""
    try:
        yield
    except LeaseLost:
        raise
    except (PawlError, Unavailable) as error:
        await job.run.note(f"{what}. {error}")


async def update(job: DeliveryJob, link: ForgeConnection) -> None:
    state, sections = job.state, sections_of(job)
    assert state.pull_request
    write_to_file(job)
    async with noting_failure(job, "The description was not updated"):
        present = (await link.forge.get_pull_request(state.pull_request.number)).body
        if (wanted := description_sections.update_sections(present, sections, state.described)) != present:
            await link.forge.set_description(state.pull_request.number, wanted)
        await job.run.record(DescriptionSent(digests=description_sections.section_digests(sections)))


async def set_status(job: DeliveryJob, link: ForgeConnection, name: str, passed: bool, summary: str) -> None:
    assert job.state.commit
    async with noting_failure(job, "The commit status was not set"):
        await link.forge.set_status(job.state.commit, name, passed, job.run.journal.redactor.mask(summary))
        if name == "gate":
            await job.run.record(GateStatusSet(commit=job.state.commit))
