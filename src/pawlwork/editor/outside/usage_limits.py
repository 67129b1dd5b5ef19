"""Recognises an agent's notice that its subscription's usage limit is reached, and reads when the limit resets."""

import re
from datetime import UTC, datetime, timedelta, tzinfo
from typing import Any
from zoneinfo import ZoneInfo

from pawlwork.engine.events import RunEnded
from pawlwork.engine.run import Run
from pawlwork.errors import TryLater, Unavailable
from pawlwork.text import one_line

_LIMIT_PHRASE = (
    r"usage.?limit.?(?:has been |was |is )?(?:reached|exceeded|error)|(?:hit|reached) your\b.{0,30} limit"
    r"|\b(?:hour|session|weekly|daily) limit reached|rate.?limit (?:exceeded|reached)"
    r"|quota will reset|exhausted your(?: capacity)?|out of (?:extra )?usage"
)
# A notice starts with the phrase as a clause of its own. A report about the agent's work would only mention it.
_NOTICE = re.compile(
    r"(?i)(?:(?:API )?Error: )?(?:You\W?(?:ve|re| have| are) |Your |Claude(?: AI)? |Go |The |\d+-)?"
    rf"(?:{_LIMIT_PHRASE})(?: ?[.,:;!|·∙—]| (?:for|on|after) )"
)
_PHRASE_WITH_LEADING_WORDS = re.compile(rf"(?i)(?:[\w'-]+ ){{0,3}}\w*(?:{_LIMIT_PHRASE})")
_MAX_NOTICE_CHARACTERS = 500
_SEARCHED_CHARACTERS = 1000  # Only the end of a failed agent's output is searched.

# The ways in which a notice gives the time of the reset
_EPOCH_SECONDS = re.compile(r"(?i)(?:\||resets?_?at\W{1,4})(\d{10})")
_ISO_TIMESTAMP = re.compile(r"\d{4}-\d\d-\d\dT\d\d:\d\d[\d:.]*(?:Z|[+-]\d\d:\d\d)?")
_CLOCK_TIME = re.compile(
    r"(?i)(?:resets?|again)(?: at| on)? "
    r"(?:(?P<month>[a-z]{3})[a-z]* (?P<day>\d\d?)[a-z]*,?(?: (?P<year>\d{4}),?)?(?: at)? )?"
    r"(?P<hour>\d\d?)(?=:\d\d|\s?[ap]m)(?::(?P<minute>\d\d))?\s?(?P<am_pm>[ap]m)?(?: \((?P<zone>[\w/+-]+)\))?"
)
_AMOUNT = r"(\d[\d.]{0,8}) ?(ms|weeks?|d(?:ays?)?|h(?:(?:ou)?rs?)?|m(?:in(?:ute)?s?)?|s(?:ec(?:ond)?s?)?)(?![a-z])"
_DURATION = re.compile(rf"(?i)\b(?:in|after)\W{{1,3}}((?:{_AMOUNT}[, ]*(?:and )?){{1,4}})")
_RETRY_AFTER = re.compile(r"(?i)retry.?after\W{1,4}(\d{1,7})\b(?![.\d]* ?[a-z])")
_SECONDS_PER_UNIT = {"w": 604800, "d": 86400, "h": 3600, "m": 60, "s": 1, "ms": 0.001}
_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_CLOCK_TOLERANCE = timedelta(minutes=10)  # Clocks differ, and a notice rounds its time.

# The first two apply if the notice gives no time.
_FIRST_DEFAULT_WAIT = timedelta(minutes=15)
_MAX_DEFAULT_WAIT = timedelta(hours=2)
_MAX_WAIT = timedelta(days=8)
_MAX_WAITS = 12


class UsageLimitReached(TryLater):
    def __init__(self, until: datetime, cause: str) -> None:
        super().__init__(until, f"{cause} Waiting until {until.astimezone():%a %H:%M}.")
        self.cause = cause  # The message for a caller that will not wait.


def is_usage_limit(text: str, has_failed: bool) -> bool:
    """An agent that did not fail may just be discussing limits, so its text must be only a notice, with a time."""
    text = _unwrap(text)
    if has_failed:
        return bool(re.search(_LIMIT_PHRASE, text[-_SEARCHED_CHARACTERS:], re.I))
    if len(text) >= _MAX_NOTICE_CHARACTERS or not _NOTICE.match(text):
        return False
    return parse_reset_time(text, datetime.now(UTC)) is not None


def usage_limit_error(run: Run[Any], agent: str, text: str) -> UsageLimitReached | Unavailable:
    """The error that pauses the run until the limit resets, or that stops it after too many waits."""
    waits = run.count_pauses_since(RunEnded)
    now = datetime.now(UTC)
    notice = one_line(_extract_notice(text), 200).rstrip(".")
    if waits >= _MAX_WAITS:
        return Unavailable(f"{agent} is still at its usage limit after {waits} waits ({notice}). Resume later.")
    until = parse_reset_time(text, now)
    if until is None:
        until = now + min(_FIRST_DEFAULT_WAIT * 2**waits, _MAX_DEFAULT_WAIT)
    earliest = now + timedelta(seconds=2**waits)
    until = min(max(until, earliest), now + _MAX_WAIT)
    return UsageLimitReached(until, f"{agent} is at its usage limit ({notice}).")


def parse_reset_time(text: str, now: datetime) -> datetime | None:
    text = _unwrap(text)
    try:
        return _find_timestamp(text, now) or _find_clock_time(text, now) or _find_time_after_delay(text, now)
    except (ValueError, OverflowError):
        return None


def _unwrap(text: str) -> str:
    """Some agents wrap their output into lines."""
    return " ".join(text.split())


def _extract_notice(text: str) -> str:
    """The notice without the log fields or other output before it."""
    text = _unwrap(text)[-_SEARCHED_CHARACTERS:]
    match = _PHRASE_WITH_LEADING_WORDS.search(text)
    if not match:
        return text[-200:]
    return text[match.start() :]


def _find_timestamp(text: str, now: datetime) -> datetime | None:
    epoch = _EPOCH_SECONDS.search(text)
    if epoch:
        return datetime.fromtimestamp(int(epoch[1]), UTC)
    for timestamp in _ISO_TIMESTAMP.findall(text):
        time = datetime.fromisoformat(timestamp).astimezone(UTC)
        if time > now:  # A time in the past is the timestamp of a log line.
            return time
    return None


def _find_clock_time(text: str, now: datetime) -> datetime | None:
    """The next occurrence of a time such as "resets 3pm (Europe/Paris)" or "again at Oct 9, 14:30"."""
    clock = _CLOCK_TIME.search(text)
    if not clock:
        return None
    now = now.astimezone(_find_zone(clock["zone"]))
    hour = int(clock["hour"])
    if clock["am_pm"]:
        hour %= 12
        if clock["am_pm"].lower() == "pm":
            hour += 12
    time = now.replace(hour=hour, minute=int(clock["minute"] or 0), second=0, microsecond=0)
    if clock["month"]:
        month = _MONTHS.index(clock["month"].lower()) + 1
        time = time.replace(year=int(clock["year"] or now.year), month=month, day=int(clock["day"]))

    if clock["year"] or time > now - _CLOCK_TOLERANCE:
        return time
    if clock["month"]:
        return time.replace(year=now.year + 1)
    return time + timedelta(days=1)


def _find_zone(name: str | None) -> tzinfo | None:
    """None stands for the local time zone."""
    if not name:
        return None
    try:
        return ZoneInfo(name)
    except (KeyError, ValueError, OSError):
        return None


def _find_time_after_delay(text: str, now: datetime) -> datetime | None:
    delays = [_parse_seconds(duration[1]) for duration in _DURATION.finditer(text)]
    if delays:
        return now + timedelta(seconds=max(delays))  # The shorter delays are those of the agent's own retries.
    header = _RETRY_AFTER.search(text)
    if header:
        return now + timedelta(seconds=int(header[1]))
    return None


def _parse_seconds(duration: str) -> float:
    seconds = 0.0
    for amount, unit in re.findall(_AMOUNT, duration.lower()):
        unit_key = "ms" if unit == "ms" else unit[0]
        seconds += float(amount) * _SECONDS_PER_UNIT[unit_key]
    return seconds
