"""How a repository words the subjects of its commits."""

import re
import textwrap
from typing import NamedTuple

from pawlwork.text import one_line
from pawlwork.workspace.git.repository import Repository
from pawlwork.workspace.git.tree_files import TreeFiles

MAX_TITLE_CHARACTERS = 100  # What commitlint allows. Most teams keep to 72, and so does a title that Pawlwork words.
_COMMITS_READ = 30
_CONVENTIONAL = re.compile(r"(build|chore|ci|docs|feat|fix|perf|refactor|revert|style|test)(\([^()]+\))?!?: (?=\S)")
_TOOL_FILE = re.compile(r"\.?commitlint(rc|\.config)(\.\w+)?|\.?cz\.\w+|package\.json|\.pre-commit-config\.yaml")
_TOOL_SETTING = re.compile(r"config-conventional|cz_conventional_commits|conventional-pre-commit|id: commitizen\b")
_TYPES_BY_VERB = {
    "fix": "fix|correct|repair|handle|prevent|avoid",
    "feat": "add|implement|support|allow|introduce",
    "refactor": "refactor|rename|move|extract|simplify",
    "docs": "document",
}


class CommitStyle(NamedTuple):
    subjects: list[str]  # Recent ones, newest first.
    is_conventional: bool

    def adapt(self, title: str, default_type: str) -> str:
        subject = one_line(title, 1000).rstrip(".")
        if self.is_conventional:
            subject = as_conventional(subject, default_type)
        return shorten(subject, MAX_TITLE_CHARACTERS)


def read_commit_style(repository: Repository, commit: str) -> CommitStyle:
    listing = repository.git("rev-list", "--no-merges", f"--max-count={_COMMITS_READ}", "--format=%s", commit, "--")
    lines = [line for line in listing.splitlines() if not re.fullmatch(r"commit [0-9a-f]{40,}", line)]
    subjects = [one_line(line, MAX_TITLE_CHARACTERS) for line in lines]
    # A bot's updates are conventional in any repository.
    by_people = [subject for subject in subjects if not re.match(r"\w+\(deps(-dev)?\)", subject)]
    conventional = sum(map(is_conventional, by_people))
    is_the_habit = conventional >= 2 and conventional * 2 >= len(by_people)
    return CommitStyle(by_people, is_the_habit or _has_conventional_tool(repository.files(repository.tree_of(commit))))


def _has_conventional_tool(files: TreeFiles) -> bool:
    return any(_TOOL_SETTING.search(files.text(path) or "") for path in filter(_TOOL_FILE.fullmatch, files.entries))


def is_conventional(subject: str) -> bool:
    return bool(_CONVENTIONAL.match(subject))


def as_conventional(subject: str, default_type: str) -> str:
    """The type follows from the subject's first word, if that is a telling verb."""
    if is_conventional(subject):
        return subject
    verb, _, rest = subject.partition(" ")
    if is_conventional(f"{verb.lower()} {rest}"):
        return f"{verb.lower()} {rest}"
    kinds = (kind for kind, verbs in _TYPES_BY_VERB.items() if re.fullmatch(verbs, verb.lower()))
    kind = next(kinds, default_type)
    if verb.lower() == kind and rest:
        verb, _, rest = rest.partition(" ")
    if verb.istitle():  # An acronym or an identifier keeps its case.
        verb = verb.lower()
    return f"{kind}: {verb} {rest}".rstrip()


def shorten(subject: str, limit: int) -> str:
    """It is cut between words, unless it is one long word."""
    shortened = textwrap.shorten(subject, limit, placeholder="…")
    return one_line(subject, limit) if len(shortened) < limit // 2 else shortened
