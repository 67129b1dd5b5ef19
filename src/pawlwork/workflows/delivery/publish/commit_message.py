"""The title of a change, and the message of its commit."""

import re
import textwrap

from pawlwork.gate.dependencies.manifest_diff import changed_dependencies
from pawlwork.gate.verdict import Dependency
from pawlwork.templates import defuse_forge_keywords
from pawlwork.text import one_line, printable
from pawlwork.toolchains.file_kinds import is_test_path
from pawlwork.workflows.commit_style import as_conventional, shorten
from pawlwork.workflows.delivery.context.conventions import TeamConventions
from pawlwork.workflows.delivery.job import DeliveryJob
from pawlwork.workflows.delivery.state import DeliveryState

_SUBJECT_CHARACTERS = 72
_BODY_CHARACTERS = 72
_TRAILER_CHARACTERS = 100
_MAX_LINES_OF_A_KIND = 20
_SENTENCE_END = re.compile(r"(?<=\w\w|\w[)`])[.!?](?:\s|$)|\n")
_DOCUMENT = re.compile(r"\.(md|mdx|rst|adoc)$")
_REPAIR_SUBJECTS = {
    "comment": "Address the review's comments",
    "ci": "Fix what failed in CI",
    "deploy": "Fix what failed once deployed",
    "merge": "Merge what is new on the remote",
}


def change_title(job: DeliveryJob) -> str:
    """The pull request's title, and the subject of the first commit."""
    title = _title_before_the_hook(job)
    return job.state.reworded_titles.get(title, title)


def rewording(job: DeliveryJob, subject: str) -> dict[str, str]:
    """What to remember if the commit-msg hook accepted this subject."""
    title = _title_before_the_hook(job)
    return {title: subject} if subject != title and not job.state.earlier_commits else {}


def change_summary(state: DeliveryState) -> str:
    if state.change and state.change.summary.strip():
        return state.change.summary.strip()
    return state.plan.summary if state.plan else state.goal[:2000]


def commit_messages(job: DeliveryJob) -> list[str]:
    """The message, and then the same under other subjects, for a commit-msg hook that refuses it."""
    state = job.state
    title = change_title(job)
    subjects = [title, as_conventional(title, _default_type(job))]
    body = change_summary(state)
    caveats = state.change.caveats if state.change else []
    if state.earlier_commits and not _has_new_title(job, title):
        subjects.insert(0, TeamConventions(job).commit_style.adapt(_follow_up_subject(state), "chore"))
        body = "\n".join(f"- {one_line(request.title, 200)}" for request in state.troubles)
        caveats = []
    paragraphs = [
        "" if body.rstrip(".") in (title, state.title.rstrip(".")) and len(body) <= _SUBJECT_CHARACTERS else body,
        _titled_list("Caveats:", caveats),
        _titled_list("Instructions on the way:", state.instructions),
    ]
    paragraphs = [_wrap(_safe(job, text), _BODY_CHARACTERS) for text in paragraphs if text]
    paragraphs.append("\n".join(_fold(_safe(job, trailer)) for trailer in _trailers(job)))
    return ["\n\n".join([subject, *paragraphs]) + "\n" for subject in dict.fromkeys(_safe(job, s) for s in subjects)]


def _title_before_the_hook(job: DeliveryJob) -> str:
    state = job.state
    title = state.change.title.strip() if state.change else ""
    if not title:
        title = _first_sentence_that_fits([state.title, change_summary(state)])
    return _safe(job, TeamConventions(job).commit_style.adapt(title, _default_type(job)))


def _first_sentence_that_fits(texts: list[str]) -> str:
    sentences = [_SENTENCE_END.split(text.strip(), maxsplit=1)[0] for text in texts]
    fitting = [sentence for sentence in sentences if 0 < len(sentence) <= _SUBJECT_CHARACTERS]
    return fitting[0] if fitting else shorten(sentences[0], _SUBJECT_CHARACTERS)


def _default_type(job: DeliveryJob) -> str:
    """The conventional type for a title whose words do not tell."""
    changed = job.changed_files()
    if changed and all(map(_DOCUMENT.search, changed)):
        return "docs"
    if changed and all(map(is_test_path, changed)):
        return "test"
    return "fix" if job.state.baseline and job.state.baseline.failed_checks else "chore"


def _has_new_title(job: DeliveryJob, title: str) -> bool:
    state = job.state
    if not state.change or not state.change.title:
        return False
    earlier_subjects = job.repository.git("rev-list", "--no-walk", "--format=%s", *state.earlier_commits, "--")
    return title not in earlier_subjects.splitlines()


def _follow_up_subject(state: DeliveryState) -> str:
    sources = {request.source for request in state.troubles}
    for source, subject in _REPAIR_SUBJECTS.items():
        if source in sources:
            return subject
    return _first_sentence_that_fits([*state.instructions[-1:], "Revise the change"])


def _titled_list(title: str, items: list[str]) -> str:
    if not items:
        return ""
    return "\n".join([title, *(f"- {one_line(item, 1000)}" for item in items[-_MAX_LINES_OF_A_KIND:])])


def _safe(job: DeliveryJob, text: str) -> str:
    return defuse_forge_keywords(job.run.journal.redactor.mask(printable(text)))


def _wrap(text: str, width: int) -> str:
    lines = []
    for line in text.splitlines():
        indent = "  " if line.startswith(("- ", "* ")) else ""
        lines += textwrap.wrap(line, width, subsequent_indent=indent, break_long_words=False, break_on_hyphens=False)
        if not line.strip():
            lines.append("")
    return "\n".join(lines)


def _fold(trailer: str) -> str:
    """Git reads an indented line as part of the trailer above it."""
    return textwrap.fill(
        trailer, _TRAILER_CHARACTERS, subsequent_indent=" ", break_long_words=False, break_on_hyphens=False
    )


def _trailers(job: DeliveryJob) -> list[str]:
    state = job.state
    objections = state.round.verdict.objections if state.round.verdict else []
    trailers = []
    for finding in objections[:_MAX_LINES_OF_A_KIND]:
        trailers.append("Accepted-Finding: " + one_line(f"{finding.rule} {finding.place}", 200))
    for command in state.waived:
        trailers.append("Waived-Check: " + one_line(command, 200))
    for request in state.requests:
        if request.status == "granted":
            trailers.append("Granted-Request: " + one_line(f"{request.what} ({request.reason})", 300))
    for dependency in _new_dependencies(job)[:_MAX_LINES_OF_A_KIND]:
        trailers.append("New-Dependency: " + one_line(str(dependency), 200))
    trailers.append(f"Pawlwork-Run: {state.id}")
    return trailers


def _new_dependencies(job: DeliveryJob) -> list[Dependency]:
    """Those that the run adds or changes, and that no earlier commit of the run has named."""
    state = job.state
    base_files = job.repository.files(state.base_tree)
    dependencies = changed_dependencies(base_files, job.repository.files(state.tree))
    committed_trees = [delivery.tree for delivery in state.deliveries if delivery.commit]
    if not committed_trees:
        return dependencies
    already_named = changed_dependencies(base_files, job.repository.files(committed_trees[-1]))
    return [dependency for dependency in dependencies if dependency not in already_named]
