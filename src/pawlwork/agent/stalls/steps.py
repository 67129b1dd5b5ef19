"""A step as the stall rules see it: its kind, and hashes of its call and result without times and other noise."""

import re
from typing import Literal, NamedTuple

from pawlwork.text import clip, one_line

StepKind = Literal["read", "edit", "run"]

_COMPARED_CHARACTERS = 4000
_FILE_CONTENT_CHARACTERS = 1000  # A longer result of a read is a file's content, which has no noise to mask.

# Patterns for a result
_VOLATILE = re.compile(
    r"""(?=[\da-f/:pPs ])(?:\b0x[0-9a-fA-F]{6,}                                   # A memory address,
    |\b\d{4}-\d\d-\d\d[T\ ][\d:.,]+ | \b\d\d?:\d\d:\d\d[.,\d]*                    # a time,
    |\b\d[\d.,hm]*\ ?(?:[nµum]?s|sec(?:ond)?s?)\b | (?<=duration_ms):?\ [\d.]+    # a duration,
    |/(?:tmp|var/folders)/[\w.+/-]*?(?:tmp\w{6,}|[\w.-]*\d[\w.-]*)                # a temporary path,
    |\b[0-9a-f]{8}-[0-9a-f-]{27} | \b(?:pid|PID|seed)[ =:]+\d+                    # an id,
    |(?<=127\.0\.0\.1:)\d{5} | (?<=localhost:)\d{5}                               # or an ephemeral port.
    )""",
    re.X,
)
_FAILURE_LINE = re.compile(
    r"^(?:E {2,}\S|[ \t]*[\w.]*(?:Error|Exception|Failure)\b(?::|$)|[ \t]*(?:--- |not ok|FAIL|ERROR\b)).*"
    r"|^.{0,200}(?:\b[Ee]rror(?:\[\w+\])?:|\bpanicked at|\b[1-9]\d* (?:failed|failing|errors?)\b).*",
    re.M,
)
_FAILURE_TOTAL = re.compile(r"\b(\d{1,9}) (?:failed|failing|errors?)\b|\b(?:failures|errors)[=:] ?(\d{1,9})", re.I)
_LINE_NUMBER = re.compile(r"(?<=line )\d+|(?<=\w:)\d+(?::\d+)?")
_SUCCESS = re.compile(
    r"\b[1-9]\d* (?:passed|passing)\b|^(?:OK|ok|PASS)\b|^. pass [1-9]|no issues|All checks passed|SUCCESS", re.M
)

# Patterns for a shell command
_READ_ONLY_COMMAND = re.compile(
    r"\s*(?:cd|echo|sort|uniq|cut|xargs|awk|cat|diff|file|find|grep|head|less|ls|nl|pwd|rg|sed|stat|tail|tree|wc|which"
    r"|git (?:diff|log|show|status|grep|blame))\b"
)
_WRITING_COMMAND = re.compile(
    r"(?<![\d&=<>-])>>?\s*(?!/dev/|&)([\w./~$-]*[\w][./][\w./-]+|[./][\w./-]+)"
    r"|\btee (?:-a )?(\S+)|\b(?:sed|perl) (?:-\w+ )*-\w*i.* (\S+)"
    r"|(?:^|[;&] *)(?:patch|git (?:apply|checkout|restore|stash)|mv|cp|rm|touch)\b(.*)"
)
# After `>`, a name with no dot or slash could be the right side of a comparison, unless the command only prints.
_PRINT_TO_FILE = re.compile(r"(?:^|[;&] *)(?:cat|echo|printf)\b[^;&|]*?\s>>?\s*(\w[\w-]*)(?![^\s;&|<])")
_QUOTED_REDIRECT_TARGET = re.compile(r"""(?<=\s>)(>?\s*)(['"])([\w./~$-]+)\2""")
_QUOTED_STRING = re.compile(r"""'[^']*'|"[^"]*\"""")
_COMMAND_SEPARATOR = re.compile(r"&&|\|\|?|;")


class AgentStep(NamedTuple):
    kind: StepKind
    call_hash: int
    result_hash: int
    failure_hash: int | None  # The hash of the lines that say what went wrong, if something did.
    failure_count: int  # How many tests or other things failed.
    is_refused: bool  # The tool did not carry out the call at all.
    is_success: bool  # The result reports success, or is empty.
    has_passed: bool  # It does, or the command is known to have exited with 0.
    target: str  # The file that an edit changed, if that is known.
    files_hash: str | None  # The state of the files after the step, if that is known.
    label: str  # The call, as a stall's evidence quotes it.
    excerpt: str  # The result, as a stall's evidence quotes it.


class CallEffect(NamedTuple):
    kind: StepKind
    target: str = ""  # The file that it changes, if that is known.


def make_step(
    kind: StepKind,
    call: str,
    result: str,
    *,
    label: str,
    is_refused: bool = False,
    has_failed: bool | None = None,
    target: str = "",
    files_hash: str | None = None,
    full_result_id: str = "",
) -> AgentStep:
    """`has_failed` is None if the exit status is unknown. `full_result_id` identifies a result that is cut short."""
    text = clip(result, _COMPARED_CHARACTERS)
    if kind == "run" or len(text) < _FILE_CONTENT_CHARACTERS:
        text = mask_volatile(text)
    if len(result) > _COMPARED_CHARACTERS and kind != "run":
        full_result_id = result
    if kind == "run":
        call = " ".join(call.split())

    failure_lines = []
    if kind == "run" or is_refused:  # A file's content is not a failure, whatever words it contains.
        failure_lines = _FAILURE_LINE.findall(text)
    failure = _describe_failure(text, failure_lines, bool(has_failed), is_refused)
    failure_hash = None
    if failure is not None:
        failure_hash = hash(_LINE_NUMBER.sub("", failure))

    is_success = failure is None and _reports_success(kind, text)
    excerpt = failure_lines[0] if failure_lines else text.strip()[:400]
    return AgentStep(
        kind=kind,
        call_hash=hash(call),
        result_hash=hash((text, full_result_id)),
        failure_hash=failure_hash,
        failure_count=_count_failures(failure_lines),
        is_refused=is_refused,
        is_success=is_success,
        has_passed=is_success or (failure is None and has_failed is not None),
        target=target,
        files_hash=files_hash,
        label=label,
        excerpt=one_line(excerpt, 160),
    )


def mask_volatile(text: str) -> str:
    """Replace times, durations, ids and whatever else differs between two runs of the same command."""
    return _VOLATILE.sub("#", text)


def classify_command(command: str) -> CallEffect:
    """Guess what a shell command does from the words of its first line."""
    first_line = command.strip().partition("\n")[0][:2000]
    line = _QUOTED_REDIRECT_TARGET.sub(r"\1\3", first_line)
    line = _QUOTED_STRING.sub("''", line)
    write = _WRITING_COMMAND.search(line) or _PRINT_TO_FILE.search(line)
    if write:
        # Each alternative of the patterns has one group, which holds the file.
        target = "".join(write.groups(default=""))
        return CallEffect("edit", target.strip())
    if all(_READ_ONLY_COMMAND.match(part) for part in _COMMAND_SEPARATOR.split(line)):
        return CallEffect("read")
    return CallEffect("run")


def _describe_failure(text: str, failure_lines: list[str], has_failed: bool, is_refused: bool) -> str | None:
    """The part of a result that identifies what went wrong, or None if nothing did."""
    if failure_lines:
        return "\n".join(failure_lines)
    if has_failed:
        return text
    if is_refused:
        return text.strip().partition("\n")[0]
    return None


def _count_failures(failure_lines: list[str]) -> int:
    """A runner's own totals come first, since a long output is cut."""
    totals = _FAILURE_TOTAL.findall("\n".join(failure_lines))
    return sum(int(before or after) for before, after in totals) or len(set(failure_lines))


def _reports_success(kind: StepKind, text: str) -> bool:
    if not text.strip():
        return True
    return kind == "run" and bool(_SUCCESS.search(text))
