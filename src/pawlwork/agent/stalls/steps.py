"""A step as the rules see it: its kind, and its call and result without what varies by itself."""

import re
from typing import Literal, NamedTuple

from pawlwork.text import clip, one_line

StepKind = Literal["read", "edit", "run"]
_COMPARED_CHARACTERS = 4000
_SHORT_CHARACTERS = 1000  # A longer result of a read is a file, in which nothing varies by itself.
_VARYING = re.compile(
    r"""(?=[\da-f/:pPs ])(?:\b0x[0-9a-fA-F]{6,}                                                 # An address,
    |\b\d{4}-\d\d-\d\d[T\ ][\d:.,]+ | \b\d\d?:\d\d:\d\d[.,\d]*              # a time,
    |\b\d[\d.,hm]*\ ?(?:[nµum]?s|sec(?:ond)?s?)\b | (?<=duration_ms):?\ [\d.]+   # a duration,
    |/(?:tmp|var/folders)/[\w.+/-]*?(?:tmp\w{6,}|[\w.-]*\d[\w.-]*)           # a temporary path,
    |\b[0-9a-f]{8}-[0-9a-f-]{27} | \b(?:pid|PID|seed)[ =:]+\d+              # an id,
    |(?<=127\.0\.0\.1:)\d{5} | (?<=localhost:)\d{5}                         # or a port that was free.
    )""",
    re.X,
)
_FAILURE = re.compile(
    r"^(?:E {2,}\S|[ \t]*[\w.]*(?:Error|Exception|Failure)\b(?::|$)|[ \t]*(?:--- |not ok|FAIL|ERROR\b)).*"
    r"|^.{0,200}(?:\b[Ee]rror(?:\[\w+\])?:|\bpanicked at|\b[1-9]\d* (?:failed|failing|errors?)\b).*",
    re.M,
)
_PLACE = re.compile(r"(?<=line )\d+|(?<=\w:)\d+(?::\d+)?")
_SUCCESS = re.compile(
    r"\b[1-9]\d* (?:passed|passing)\b|^(?:OK|ok|PASS)\b|^. pass [1-9]|no issues|All checks passed|SUCCESS", re.M
)

_LOOKING = "awk cat diff file find grep head less ls nl pwd rg sed stat tail tree wc which"
_LOOKS = re.compile(
    rf"\s*(?:cd|echo|sort|uniq|cut|xargs|{'|'.join(_LOOKING.split())}|git (?:diff|log|show|status|grep|blame))\b"
)
_WRITES = re.compile(
    r"(?<![\d&=<>-])>>?\s*(?!/dev/|&)([\w./~$-]*[\w][./][\w./-]+|[./][\w./-]+)"
    r"|\btee (?:-a )?(\S+)|\b(?:sed|perl) (?:-\w+ )*-\w*i.* (\S+)"
    r"|(?:^|[;&] *)(?:patch|git (?:apply|checkout|restore|stash)|mv|cp|rm|touch)\b(.*)"
)
_QUOTED_TARGET = re.compile(r"""(?<=\s>)(>?\s*)(['"])([\w./~$-]+)\2""")
# A name with no dot or slash could be the right side of a comparison, but not after a command that only prints.
_PRINTS_INTO = re.compile(r"(?:^|[;&] *)(?:cat|echo|printf)\b[^;&|]*?\s>>?\s*(\w[\w-]*)(?![^\s;&|<])")


class AgentStep(NamedTuple):
    kind: StepKind
    call: int  # Equal for two calls that are the same, as the next two are for results.
    result: int
    failure: int | None  # Of the lines that say what went wrong, if something did.
    is_refused: bool  # The tool did not do it at all.
    is_success: bool  # It says that all is well, or says nothing.
    target: str  # The file that an edit changed, where that is known.
    state: str | None  # What the files are like after it, where that is known.
    shown: str
    said: str


def make_step(
    kind: StepKind,
    call: str,
    result: str,
    *,
    shown: str,
    is_refused: bool = False,
    has_failed: bool = False,
    target: str = "",
    state: str | None = None,
    unseen: str = "",
) -> AgentStep:
    """`has_failed` is a command's exit status, where that is known. `unseen` stands for a part that `result` lacks."""
    text = clip(result, _COMPARED_CHARACTERS)
    text = mask_volatile(text) if kind == "run" or len(text) < _SHORT_CHARACTERS else text
    if len(result) > _COMPARED_CHARACTERS and kind != "run":
        unseen = result
    # What a file holds is no failure, whatever its words.
    lines = _FAILURE.findall(text) if kind == "run" or is_refused else []
    complaint = "\n".join(lines) or (text if has_failed else text.strip().partition("\n")[0] if is_refused else None)
    return AgentStep(
        kind=kind,
        call=hash(" ".join(call.split()) if kind == "run" else call),
        result=hash((text, unseen)),
        failure=None if complaint is None else hash(_PLACE.sub("", complaint)),
        is_refused=is_refused,
        is_success=complaint is None and (not text.strip() or (kind == "run" and bool(_SUCCESS.search(text)))),
        target=target,
        state=state,
        shown=shown,
        said=one_line(lines[0] if lines else text.strip()[:400], 160),
    )


def mask_volatile(text: str) -> str:
    return _VARYING.sub("#", text)


def kind_of_command(command: str) -> tuple[StepKind, str]:
    """What a shell command does, going by its words, and the file that it writes."""
    first_line = command.strip().partition("\n")[0][:2000]
    unquoted = re.sub(r"""'[^']*'|"[^"]*\"""", "''", _QUOTED_TARGET.sub(r"\1\3", first_line))
    if written := _WRITES.search(unquoted) or _PRINTS_INTO.search(unquoted):
        return "edit", next(filter(None, written.groups()), "").strip()
    return "read" if all(map(_LOOKS.match, re.split(r"&&|\|\|?|;", unquoted))) else "run", ""
