"""Recognises an agent's word that its subscription is used up, and reads when that ends."""

import re
from contextlib import suppress
from datetime import UTC, datetime, timedelta, tzinfo
from itertools import takewhile
from typing import Any
from zoneinfo import ZoneInfo

from pawlwork.engine.events import Event, RunEnded, RunPaused
from pawlwork.engine.run import Run
from pawlwork.errors import TryLater, Unavailable
from pawlwork.text import one_line

_LIMIT = (
    r"usage.?limit.?(?:has been |was |is )?(?:reached|exceeded|error)|(?:hit|reached) your\b.{0,30} limit"
    r"|\b(?:hour|session|weekly|daily) limit reached|rate.?limit (?:exceeded|reached)"
    r"|quota will reset|exhausted your(?: capacity)?|out of (?:extra )?usage"
)
# A notice opens with such words as a clause of their own. A report of work only mentions them.
_NOTICE = re.compile(
    r"(?i)(?:(?:API )?Error: )?(?:You\W?(?:ve|re| have| are) |Your |Claude(?: AI)? |Go |The |\d+-)?"
    rf"(?:{_LIMIT})(?: ?[.,:;!|·∙—]| (?:for|on|after) )"
)
_EPOCH = re.compile(r"(?i)(?:\||resets?_?at\W{1,4})(\d{10})")
_ISO = re.compile(r"\d{4}-\d\d-\d\dT\d\d:\d\d[\d:.]*(?:Z|[+-]\d\d:\d\d)?")
_AMOUNT = r"(\d[\d.]{0,8}) ?(ms|weeks?|d(?:ays?)?|h(?:(?:ou)?rs?)?|m(?:in(?:ute)?s?)?|s(?:ec(?:ond)?s?)?)(?![a-z])"
_SPAN = re.compile(rf"(?i)\b(?:in|after)\W{{1,3}}((?:{_AMOUNT}[, ]*(?:and )?){{1,4}})")
_RETRY_AFTER = re.compile(r"(?i)retry.?after\W{1,4}(\d{1,7})\b(?![.\d]* ?[a-z])")
_CLOCK = re.compile(
    r"(?i)(?:resets?|again)(?: at| on)? "
    r"(?:(?P<month>[a-z]{3})[a-z]* (?P<day>\d\d?)[a-z]*,?(?: (?P<year>\d{4}),?)?(?: at)? )?"
    r"(?P<hour>\d\d?)(?=:\d\d|\s?[ap]m)(?::(?P<minute>\d\d))?\s?(?P<half>[ap]m)?(?: \((?P<zone>[\w/+-]+)\))?"
)
_SECONDS = {"w": 604800, "d": 86400, "h": 3600, "m": 60, "s": 1, "ms": 0.001}
_MONTHS = "jan feb mar apr may jun jul aug sep oct nov dec"
_FIRST_GUESS, _LONGEST_GUESS, _LONGEST_WAIT = timedelta(minutes=15), timedelta(hours=2), timedelta(days=8)
_MOST_WAITS = 12
_NOTICE_CHARACTERS = 500


def is_usage_limit(text: str, has_failed: bool) -> bool:
    """An agent that did not fail may only be talking about limits, unless that is all it says and it names a time."""
    text = " ".join(text.split())  # Some agents wrap their lines.
    if has_failed:
        return bool(re.search(_LIMIT, text[-2 * _NOTICE_CHARACTERS :], re.I))
    return len(text) < _NOTICE_CHARACTERS and bool(_NOTICE.match(text) and reset_time(text, datetime.now(UTC)))


def pause_for(run: Run[Any], agent: str, text: str) -> Exception:
    since_a_stop = takewhile(lambda event: not isinstance(event, RunEnded), reversed(run.recorded(Event)))
    waits, now = sum(isinstance(event, RunPaused) for event in since_a_stop), datetime.now(UTC)
    said = one_line(_from_the_notice(text), 200).rstrip(".")
    if waits >= _MOST_WAITS:
        return Unavailable(f"{agent} is still at its usage limit after {waits} waits ({said}). Resume later.")
    until = reset_time(text, now) or now + min(_FIRST_GUESS * 2**waits, _LONGEST_GUESS)
    until = min(max(until, now + timedelta(seconds=2**waits)), now + _LONGEST_WAIT)
    return TryLater(until, f"{agent} is at its usage limit ({said}). Waiting until {until.astimezone():%a %H:%M}.")


def _from_the_notice(text: str) -> str:
    """Without the log's fields or other output before it."""
    text = " ".join(text.split())[-2 * _NOTICE_CHARACTERS :]
    found = re.search(rf"(?i)(?:[\w'-]+ ){{0,3}}\w*(?:{_LIMIT})", text)
    return text[found.start() :] if found else text[-200:]


def reset_time(text: str, now: datetime) -> datetime | None:
    text = " ".join(text.split())
    with suppress(ValueError, OverflowError):
        if epoch := _EPOCH.search(text):
            return datetime.fromtimestamp(int(epoch[1]), UTC)
        written = (datetime.fromisoformat(each).astimezone(UTC) for each in _ISO.findall(text))
        if to_come := next((time for time in written if time > now), None):  # One that has passed dates a log's line.
            return to_come
        if clock := _CLOCK.search(text):
            return _next_time(clock, now.astimezone(_zone(clock["zone"])))
        if spans := [_seconds_in(span[1]) for span in _SPAN.finditer(text)]:
            return now + timedelta(seconds=max(spans))  # The shorter ones are the agent's own retries.
        if header := _RETRY_AFTER.search(text):
            return now + timedelta(seconds=int(header[1]))
    return None


def _seconds_in(span: str) -> float:
    return sum(
        float(count) * _SECONDS.get(unit, _SECONDS[unit[0]]) for count, unit in re.findall(_AMOUNT, span.lower())
    )


def _zone(name: str | None) -> tzinfo | None:
    with suppress(KeyError, ValueError, OSError):
        return ZoneInfo(name) if name else None
    return None


def _next_time(clock: re.Match[str], now: datetime) -> datetime:
    hour = int(clock["hour"]) % 12 + 12 * (clock["half"].lower() == "pm") if clock["half"] else int(clock["hour"])
    time = now.replace(hour=hour, minute=int(clock["minute"] or 0), second=0, microsecond=0)
    just_now = now - timedelta(minutes=10)  # Clocks differ, and a notice rounds its time.
    if not clock["month"]:
        return time if time > just_now else time + timedelta(days=1)
    month = _MONTHS.split().index(clock["month"].lower()) + 1
    time = time.replace(year=int(clock["year"] or now.year), month=month, day=int(clock["day"]))
    return time if time > just_now or clock["year"] else time.replace(year=now.year + 1)
