"""Holds what an SDK did against a case. Two spellings that any server takes alike are the same."""

import json
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from datetime import datetime
from email import message_from_bytes
from fnmatch import fnmatchcase
from typing import NamedTuple
from urllib.parse import parse_qsl, quote, unquote, urlencode

from pawlwork.text import one_line
from pawlwork.workflows.sdk.openapi.description import FORM, base_media_type
from pawlwork.workflows.sdk.openapi.loader import Json, as_text
from pawlwork.workflows.sdk.wire.conformance import ConformanceCase, ExpectedRequest
from pawlwork.workflows.sdk.wire.recorder import RecordedRequest

_NOTHING = object()
_RETRIED = (401, 408, 409, 429)  # And every 5xx.


class WireFault(NamedTuple):
    rule: str
    message: str


def find_faults(
    case: ConformanceCase, sent: Sequence[RecordedRequest], answer: Mapping[str, Json], base_path: str
) -> list[WireFault]:
    """`answer` is the driver's. One that prints a struct has `"error": null` beside its result."""
    answer = {key: value for key, value in answer.items() if not (key == "error" and value is None)}
    if case.request is None:
        is_refused = "error" in answer and not sent
        return [] if is_refused else [WireFault("wire-refusal", "it must refuse these inputs, and send nothing")]
    if not sent:
        return [WireFault("wire-request", f"no request was sent, and the driver says {_shown(answer)}")]
    faults = list(_in_request(case, case.request, sent[0], base_path))
    if len(sent) > 1 and case.reply.status < 500 and case.reply.status not in _RETRIED:
        faults.append(WireFault("wire-request", f"{len(sent)} requests were sent, in place of one"))
    elif not faults and case.reply.status != 401:  # After that an SDK may ask for a new token.
        again = (fault for each in sent[1:] for fault in _in_request(case, case.request, each, base_path))
        faults = [WireFault(rule, f"in a retry, {message}") for rule, message in dict.fromkeys(again)]
    return [*faults, *_in_outcome(case, answer)]


def _in_request(
    case: ConformanceCase, wanted: ExpectedRequest, sent: RecordedRequest, base_path: str
) -> Iterator[WireFault]:
    if sent.method != wanted.method:
        yield WireFault("wire-method", f"the method must be {wanted.method}, and is {sent.method}")
    if not _same_path(base_path + wanted.path, sent.path, case.is_path_exact):
        yield WireFault("wire-path", f"the path must be {base_path}{wanted.path}, and is {one_line(sent.path, 300)}")
    query = parse_qsl(sent.target.partition("?")[2], keep_blank_values=True)
    yield from (WireFault("wire-query", each) for each in _in_pairs(wanted.query, query, "query", case.may_send))
    for name, value in wanted.headers.items():
        given = sent.headers.get(name.lower())
        is_default = value is None and given == as_text(case.may_send.get(f"header.{name}"))
        if not _same_header(name, value, given) and not is_default:
            yield WireFault("wire-header", _mismatch(f"header.{name}", value or _NOTHING, given or _NOTHING))
    yield from (WireFault("wire-body", each) for each in _in_body(case, wanted, sent))


def _same_path(wanted: str, sent: str, is_exact: bool) -> bool:
    def segments(path: str) -> list[str]:
        in_capitals = re.sub("%..", lambda escape: escape[0].upper(), path)
        return [each if is_exact else unquote(each) for each in in_capitals.split("/")]

    is_well_formed = sent.isascii() and not re.search('["#]', sent) and wanted.count("/") == sent.count("/")
    return is_well_formed and all(map(str.__eq__ if is_exact else _same, segments(wanted), segments(sent)))


def _same_header(name: str, wanted: str | None, sent: str | None) -> bool:
    if wanted is None or sent is None:
        return wanted == sent
    if name.lower() == "content-type":
        return fnmatchcase(base_media_type(sent), base_media_type(wanted))  # As `image/*`.
    if name.lower() == "cookie":
        return sorted(wanted.split("; ")) == sorted(sent.split("; "))
    return _same(_read(wanted), _read(sent))


def _read(text: str) -> Json:
    """A number, or JSON, has more than one spelling."""
    with suppress(ValueError, RecursionError):
        if text.startswith(("{", "[")):
            return json.loads(text)
    return float(text) if re.fullmatch(r"-?(0|[1-9]\d{0,14})(\.\d+)?", text) else text


def _in_pairs(
    wanted: Iterable[tuple[str, str]], sent: Iterable[tuple[str, str]], place: str, may_send: Mapping[str, Json]
) -> Iterator[str]:
    def grouped(pairs: Iterable[tuple[str, str]]) -> dict[str, Json]:
        found = defaultdict(list)
        for name, text in pairs:
            found[name].append(_read(text))
        return {name: values if len(values) > 1 else values[0] for name, values in found.items()}

    return _in_values(grouped(wanted), grouped(sent), place, grouped(_repeated(may_send)))


def _repeated(values: Mapping[str, Json]) -> list[tuple[str, str]]:
    lists = {name: value if isinstance(value, list) else [value] for name, value in values.items()}
    return [(name, as_text(each)) for name, items in lists.items() for each in items]


def _in_body(case: ConformanceCase, wanted: ExpectedRequest, sent: RecordedRequest) -> Iterator[str]:
    media = next((value for name, value in wanted.headers.items() if name.lower() == "content-type"), None)
    text = sent.body.decode(errors="replace")
    if wanted.body is None and media:
        yield from _in_upload(case.inputs.get("body"), sent)
    elif wanted.body is None:
        # A server that reads no body passes over `{}`. With a GET, proxies refuse it.
        is_empty = not text or (text.strip() == "{}" and sent.method not in ("GET", "HEAD"))
        if not is_empty:
            yield _mismatch("body", _NOTHING, text)
    elif media == FORM and isinstance(wanted.body, dict):
        yield from _in_pairs(_repeated(wanted.body), parse_qsl(text, keep_blank_values=True), "body", case.may_send)
    else:
        try:
            body = json.loads(text)
        except (ValueError, RecursionError):
            body = text or _NOTHING
        yield from _in_values(wanted.body, body, "body", case.may_send)


def _in_upload(given: Json, sent: RecordedRequest) -> Iterator[str]:
    """The driver turns inputs into files as it likes, so only their presence is compared."""
    media = sent.headers.get("content-type", "")
    if isinstance(given, dict) and base_media_type(media) == "multipart/form-data":
        parts = message_from_bytes(f"Content-Type: {media}\r\n\r\n".encode() + sent.body).walk()
        names = [str(part.get_param("name", "", "content-disposition")) for part in parts]
        for name, value in given.items():
            if value not in (None, [], {}) and not any(re.match(rf"{re.escape(name)}($|[\[.])", n) for n in names):
                yield _mismatch(f"body.{name}", value, _NOTHING)
    elif given and not sent.body:
        yield _mismatch("body", given, _NOTHING)


def _in_values(wanted: Json, got: Json, place: str, may_send: Mapping[str, Json] | None) -> Iterator[str]:
    """Without `may_send`, anything may be added."""
    if isinstance(wanted, dict) and isinstance(got, dict):
        for key in dict.fromkeys([*wanted, *(() if may_send is None else got)]):
            default = (may_send or {}).get(re.sub(r"\[\d+\]", "", inner := f"{place}.{key}"), _NOTHING)
            if key in wanted or not _same(default, got[key]):
                yield from _in_values(wanted.get(key, _NOTHING), got.get(key, _NOTHING), inner, may_send)
    elif isinstance(wanted, list) and isinstance(got, list) and len(wanted) == len(got):
        for number, (one, other) in enumerate(zip(wanted, got, strict=True)):
            yield from _in_values(one, other, f"{place}[{number}]", may_send)
    elif not _same(wanted, got) and not (may_send is None and got in (_NOTHING, None) and wanted in (False, [], {})):
        yield _mismatch(place, wanted, got)


def _same(one: Json, other: Json) -> bool:
    with suppress(TypeError, ValueError):
        if "T" in one and "T" in other:
            return datetime.fromisoformat(one) == datetime.fromisoformat(other)
    return bool(one == other) and isinstance(one, bool) == isinstance(other, bool)


def _in_outcome(case: ConformanceCase, answer: Mapping[str, Json]) -> Iterator[WireFault]:
    status, body, error = case.reply.status, case.reply.body, answer.get("error")
    if status < 400 and "error" in answer:
        yield WireFault("wire-result", f"a reply of {status} became the error {_shown(error)}")
    elif status < 400 and body is not None and "json" in case.reply.media:
        yield from (WireFault("wire-result", each) for each in _in_values(body, answer.get("result"), "result", None))
    elif status >= 400 and "error" not in answer:
        yield WireFault("wire-error", f"a reply of {status} must be an error, and is swallowed")
    elif status >= 400 and (not isinstance(error, dict) or error.get("status") != status):
        yield WireFault("wire-error", f"the error must have the status {status}, and is {_shown(error)}")
    elif status >= 400:
        for lost in (each for each in _told(body) if json.dumps(each)[1:-1] not in json.dumps(error)):
            yield WireFault("wire-error", f"the error must have the server's {_shown(lost)}, and is {_shown(error)}")


def _told(body: Json) -> list[str]:
    """An error's code and message, which many APIs wrap in `error`."""
    if isinstance(body, dict):
        return [text for key in ("code", "message", "error") for text in _told(body.get(key))]
    return [body] if isinstance(body, str) else []


def _mismatch(place: str, wanted: Json, got: Json) -> str:
    if wanted is _NOTHING:
        return f"{place} must not be sent, and is {_shown(got)}"
    return f"{place} must be {_shown(wanted)}, and is {'missing' if got is _NOTHING else _shown(got)}"


def _shown(value: Json) -> str:
    return one_line(
        json.dumps(int(value) if isinstance(value, float) and value.is_integer() else value, ensure_ascii=False), 200
    )


def format_request(request: ExpectedRequest, base_path: str) -> str:
    query = f"?{urlencode(request.query, quote_via=quote)}" if request.query else ""
    return f"{request.method} {base_path}{request.path}{query}"


def format_case(case: ConformanceCase, base_path: str) -> str:
    request = case.request
    body = f" {one_line(as_text(request.body), 200)}" if request and request.body is not None else ""
    sent = f"{one_line(format_request(request, base_path), 300)}{body} -> {case.reply.status}" if request else "refused"
    return f"{case.operation}, {case.name}: {sent}"


def side_by_side(case: ConformanceCase, sent: Sequence[RecordedRequest], base_path: str) -> str:
    """Each part of the two requests, one above the other, since paths are too long for columns."""
    wanted, got = case.request, sent[0] if sent else None
    rows = [(format_request(wanted, base_path) if wanted else "", f"{got.method} {got.target}" if got else "")]
    for name, value in wanted.headers.items() if wanted and got else ():
        if got and not _same_header(name, value, given := got.headers.get(name.lower())):
            rows.append(((value and f"{name}: {value}") or "", (given and f"{name}: {given}") or ""))
    body = "" if not wanted or wanted.body is None else json.dumps(wanted.body, ensure_ascii=False)
    rows.append((body, got.body.decode(errors="replace") if got else ""))
    pairs = (zip(("expected", "sent"), row, strict=True) for row in rows if any(row))
    lines = [f"{label:<9}{one_line(text, 600) or '(nothing)'}" for pair in pairs for label, text in pair]
    return "\n".join([f"{'inputs':<9}{one_line(as_text(case.inputs), 600)}", *lines])
