"""Finds a repository's pull request template, and fills it in."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from typing import NamedTuple

from pawlwork.templates import defuse_forge_keywords

_LOCATIONS = [
    r"\.(forgejo|gitea|github)/pull_request_template(\.md|\.txt)?",
    r"(docs/)?pull_request_template(\.md|\.txt)?",
    r"\.gitlab/merge_request_templates/default\.md",
    r"\.github/pull_request_template/(default|pull_request_template)\.md",
]
_MAX_CHARACTERS = 20_000
_FRONT_MATTER = re.compile(r"(?s)\A---\n\w+:.*?\n---\n")
_COMMENT = re.compile(r"(?s)<!--.*?(?:-->|\Z)")
_UNDERLINED_HEADING = re.compile(r"(?m)^(\w[^\n]*)\n(?:={3,}|-{3,})[ \t]*$")
_HEADING = re.compile(r" {0,3}#{1,6} +(?P<marked>.+?)[ #]*|\*\*(?P<bold>[^*]+)\*\*:?\s*")
_CHECKBOX = re.compile(r"(?P<bullet>\s*[-*+] +)\[[ xX]\] +(?P<text>.+)")
# Lines that ask for something: an instruction, a placeholder, an empty bullet, or an issue's number to fill in.
_PROMPT = re.compile(
    r"(?i)\W*(please|describe|explain|provide|include|list|briefly|replace|summari[sz]e|write|link"
    r"|a (clear|brief|short))\b.*"
    r"|\s*([-*+] +)?(\[[^\]]*\]|_[^_]+_|\.\.\.|todo|tbd)\s*"
)
_TO_DROP = re.compile(
    r"(?i)\s*([-*+]|\d+\.)\s*|/[a-z_]+( .*)?"
    r"|\W*(fix(es)?|closes?|resolves?)\W*(issue\W*)?(#.{0,40}|<.*>|\(.*\)|\[.*\])?\W*"
)
_KINDS = {
    "checklist": re.compile(r"(?i)check ?list|type of|kind of"),
    "tests": re.compile(r"(?i)\btest|verif|validat|\bQA\b"),
    "issue": re.compile(r"(?i)\bissues?\b(?<!known issues)|ticket|related|^(closes|fixes)\b"),
    "caveats": re.compile(r"(?i)risk|caveat|limitation|known issues|notes|additional"),
    "summary": re.compile(
        r"(?i)descri|summary|^what|^(proposed )?changes?\b|overview|purpose|motivation|^why|context|about|solution"
    ),
}
_ABOUT_AI = re.compile(r"\b(AI|LLMs?)\b|(?i:generative|coding agent)")
_SAYS_USED = re.compile(r"(?i)\b(used?|generated|assisted|written|created|contains)\b")
_SAYS_MORE = re.compile(r"(?i)\b(no|not|none|without|if|read|policy|reviewed|understand|verified|disclosed)\b|n't")
# Only a person can say these of themselves.
_PLEDGE = re.compile(
    r"(?i)\b(CLA|DCO|licen[cs]e|agree|sign(ed)?|certify|I.{0,6} (read|understand|reviewed)|self-review)\b"
)
_UNANSWERED = "*Not answered.*"
_TICKS_NOTE = "*Each tick above is the editor's own word. What Pawlwork checked is under Checks.*"


class TemplateAnswers(NamedTuple):
    """All of it is safe Markdown."""

    summary: str
    tests: str  # What the gate found.
    issue: str  # The line that closes the issue, if there is one.
    has_caveats: bool
    sections: Mapping[str, str]  # The editor's answers, by heading.
    checked: Sequence[str]  # The checklist's items that the editor says are true.


@dataclass
class _Section:
    heading_line: str = ""
    heading: str = ""
    lines: list[str] = field(default_factory=list)

    @property
    def kind(self) -> str | None:
        if _ABOUT_AI.search(self.heading):
            return "ai"
        return next((kind for kind, pattern in _KINDS.items() if pattern.search(self.heading)), None)


class PullRequestTemplate:
    def __init__(self, source: str) -> None:
        self.source = source  # Its comments tell a contributor what to do.
        self._sections = _split(source)

    @property
    def headings(self) -> list[str]:
        return [section.heading for section in self._sections if section.heading]

    def fill(self, answers: TemplateAnswers) -> str:
        own_answers = {_words(heading): text for heading, text in answers.sections.items() if text.strip()}
        unplaced = {"summary": answers.summary, "issue": answers.issue}
        blocks = []
        for section in self._sections:
            answer = _answer_for(section, own_answers.get(_words(section.heading), ""), unplaced, answers)
            kept = _kept_lines(section, bool(answer), answers.checked)
            if section.heading and not answer and not kept and section.lines:
                answer = _UNANSWERED
            blocks += [section.heading_line, answer, kept]
        text = "\n\n".join(block for block in [*unplaced.values(), *blocks] if block)
        if answers.checked and re.search(r"(?m)^\s*[-*+] +\[x\]", text):
            text += f"\n\n{_TICKS_NOTE}"
        return text


def find_template(paths: Iterable[str], read: Callable[[str], str | None]) -> PullRequestTemplate | None:
    candidates = [path for path in paths if "_request_template" in path.lower()]
    for location in _LOCATIONS:
        for path in candidates:
            text = read(path) if re.fullmatch(location, path, re.I) else None
            if text and text.strip():
                return PullRequestTemplate(text[:_MAX_CHARACTERS])
    return None


def _split(source: str) -> list[_Section]:
    text = _UNDERLINED_HEADING.sub(r"## \1", _COMMENT.sub("", _FRONT_MATTER.sub("", source)))
    sections = [_Section()]
    in_code = False
    for line in text.split("\n"):
        in_code ^= line.lstrip().startswith(("```", "~~~"))
        heading = None if in_code else _HEADING.fullmatch(line)
        if heading:
            sections.append(_Section(line.strip(), (heading["marked"] or heading["bold"]).strip("*: ")))
        else:
            sections[-1].lines.append(line.rstrip())
    if in_code:
        sections[-1].lines.append("```")
    for section, following in pairwise(sections):
        is_a_title = following.heading_line.startswith(section.heading_line.partition(" ")[0] + "#")
        if is_a_title and not any(section.lines):
            section.heading = ""
        elif not section.lines:
            section.lines.append("")
    return sections


def _answer_for(section: _Section, own_answer: str, unplaced: dict[str, str], answers: TemplateAnswers) -> str:
    """Takes what it uses out of `unplaced`."""
    match section.kind:
        case "summary":
            summary = unplaced.pop("summary", "")
            parts = [own_answer] if summary in own_answer else [summary, own_answer]
        case "issue":
            parts = [unplaced.pop("issue", ""), own_answer]
            parts = parts if any(parts) else ["None was named."]
        case "tests":
            parts = [own_answer, answers.tests]
        case "caveats":
            parts = [own_answer or ("See the caveats at the top." if answers.has_caveats else "")]
        case "ai":
            parts = ["An AI agent wrote this change, under Pawlwork.", own_answer]
        case _:
            parts = [own_answer]
    return "\n\n".join(part for part in parts if part)


def _kept_lines(section: _Section, is_answered: bool, checked: Sequence[str]) -> str:
    lines = []
    for line in section.lines:
        checkbox = _CHECKBOX.fullmatch(line)
        if checkbox:
            mark = "x" if _is_ticked(checkbox["text"], section, checked) else " "
            lines.append(f"{checkbox['bullet']}[{mark}] {defuse_forge_keywords(checkbox['text'])}")
        elif not line or not (_TO_DROP.fullmatch(line) or (is_answered and _PROMPT.fullmatch(line))):
            lines.append(line)
    return re.sub(r"\n{3,}", "\n\n", "\n".join(lines)).strip("\n")


def _is_ticked(item: str, section: _Section, checked: Sequence[str]) -> bool:
    answer = _words(item).partition(" ")[0]
    if section.kind == "ai" and answer in ("yes", "no"):
        return answer == "yes" and bool(_SAYS_USED.search(section.heading))
    if _ABOUT_AI.search(item):
        return bool(_SAYS_USED.search(item)) and not _SAYS_MORE.search(item)
    if _PLEDGE.search(item):
        return False
    return any(claim and f"{_words(item)} ".startswith(f"{claim} ") for claim in map(_words, checked))


def _words(text: str) -> str:
    return " ".join(re.findall(r"\w+", re.sub(r"^\W*\[[ xX]\]", "", text).lower()))
