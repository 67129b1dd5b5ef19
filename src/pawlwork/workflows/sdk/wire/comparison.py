"""Compares what an SDK sent and returned with a case. Spellings that every server treats alike count as equal."""

import json
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from datetime import datetime
from email import message_from_bytes
from fnmatch import fnmatchcase
from typing import Literal, NamedTuple
from urllib.parse import parse_qsl, quote, unquote, urlencode

from pawlwork.text import one_line
from pawlwork.workflows.sdk.openapi.description import FORM_MEDIA_TYPE, base_media_type
from pawlwork.workflows.sdk.openapi.loader import Json, as_list, as_text
from pawlwork.workflows.sdk.problems.rules import SdkRule
from pawlwork.workflows.sdk.wire.conformance import ConformanceCase, ExpectedRequest
from pawlwork.workflows.sdk.wire.forms import bracket_pairs, decode_form
from pawlwork.workflows.sdk.wire.recorder import RecordedRequest

_Manner = Literal["missing", "extra", "different", "different date", "different list"]

_ABSENT = object()
_RETRYABLE_STATUSES = (401, 408, 409, 429)  # Every 5xx may be retried too.


class WireFault(NamedTuple):
    rule: SdkRule
    message: str
    subject: str = ""  # The part that is wrong, such as `query.limit`.
    manner: _Manner = "different"


def find_faults(
    case: ConformanceCase, requests: Sequence[RecordedRequest], answer: Mapping[str, Json], base_path: str
) -> list[WireFault]:
    """`answer` is the line that the driver printed for this case."""
    answer = dict(answer)
    if answer.get("error") is None:  # A driver that prints a struct has `"error": null` beside its result.
        answer.pop("error", None)
    if case.request is None:
        if "error" in answer and not requests:
            return []
        return [WireFault(SdkRule.WIRE_REFUSAL, "it must refuse these inputs, and send nothing")]
    if not requests:
        return [WireFault(SdkRule.WIRE_REQUEST, f"no request was sent, and the driver says {_format_value(answer)}")]

    status = case.reply.status
    faults = list(_request_faults(case, case.request, requests[0], base_path))
    if len(requests) > 1 and status < 500 and status not in _RETRYABLE_STATUSES:
        faults.append(WireFault(SdkRule.WIRE_REQUEST, f"{len(requests)} requests were sent, in place of one"))
    elif not faults and status != 401:  # After a 401, the next request may be for a new token.
        faults += _retry_faults(case, case.request, requests[1:], base_path)
    if status < 400:
        faults += _result_faults(case, answer)
    else:
        faults += _error_faults(case, answer)
    return [fault for fault in faults if not _is_default_left_out(case, fault)]


def _is_default_left_out(case: ConformanceCase, fault: WireFault) -> bool:
    """A `false` or `0` need not be sent if it is the server's default. With PATCH, what is left out stays as it was."""
    default = case.may_send.get(re.sub(r"\[\d+\]", "", fault.subject), _ABSENT)
    if default not in (False, 0) or (case.request and case.request.method == "PATCH"):
        return False
    return fault in [_mismatch(fault.rule, fault.subject, value, _ABSENT) for value in (default, as_text(default))]


def _retry_faults(
    case: ConformanceCase, expected: ExpectedRequest, retries: Sequence[RecordedRequest], base_path: str
) -> list[WireFault]:
    faults = []
    for retry in retries:
        for fault in _request_faults(case, expected, retry, base_path):
            faults.append(fault._replace(message=f"in a retry, {fault.message}", subject=f"{fault.subject} in a retry"))
    return list(dict.fromkeys(faults))


def _request_faults(
    case: ConformanceCase, expected: ExpectedRequest, sent: RecordedRequest, base_path: str
) -> Iterator[WireFault]:
    if sent.method != expected.method:
        yield WireFault(SdkRule.WIRE_METHOD, f"the method must be {expected.method}, and is {sent.method}", "method")
    expected_path = base_path + expected.path
    is_same_path = _is_same_path(expected_path, sent.path, case.is_path_exact)
    if not is_same_path:
        message = f"the path must be {expected_path}, and is {one_line(sent.path, 300)}"
        yield WireFault(SdkRule.WIRE_PATH, message, "path")
    if is_same_path or "%3F" not in expected_path:  # After a `?` that is not escaped, the query is the path's rest.
        yield from _query_faults(expected.query, sent.query, case.may_send)
    for name, value in expected.headers.items():
        subject = f"header.{name}"
        actual = sent.headers.get(name.lower())
        is_server_default = value is None and subject in case.may_send and actual == as_text(case.may_send[subject])
        is_own_key = value is None and "idempotency" in name.lower()  # An SDK makes one up, so that it can retry.
        if not _is_same_header(name, value, actual) and not is_server_default and not is_own_key:
            yield _mismatch(SdkRule.WIRE_HEADER, subject, value or _ABSENT, actual or _ABSENT)
    yield from _body_faults(case, expected, sent)


def _is_same_path(expected: str, sent: str, is_exact: bool) -> bool:
    if not sent.isascii() or re.search('["#]', sent) or expected.count("/") != sent.count("/"):
        return False
    if is_exact:
        return _uppercase_escapes(expected) == _uppercase_escapes(sent)
    return all(map(_is_same_value, _decoded_segments(expected), _decoded_segments(sent)))


def _uppercase_escapes(path: str) -> str:
    return re.sub("%..", lambda escape: escape[0].upper(), path)


def _decoded_segments(path: str) -> list[str]:
    return [unquote(segment) for segment in _uppercase_escapes(path).split("/")]


def _is_same_header(name: str, expected: str | None, sent: str | None) -> bool:
    if name.lower() == "cookie":
        return sorted((expected or "").split("; ")) == sorted((sent or "").split("; "))
    if expected is None or sent is None:
        return expected == sent
    if name.lower() == "content-type":  # The expected type may be a pattern, such as `image/*`.
        return fnmatchcase(base_media_type(sent), base_media_type(expected))
    return _is_same_value(_parse_value(expected), _parse_value(sent))


def _is_same_value(first: Json, second: Json) -> bool:
    """Two spellings of one instant are equal. `true` and `1` are not."""
    with suppress(TypeError, ValueError):
        if "T" in first and "T" in second:
            return datetime.fromisoformat(first) == datetime.fromisoformat(second)
    return bool(first == second) and isinstance(first, bool) == isinstance(second, bool)


def _parse_value(text: str) -> Json:
    """Numbers and JSON have several spellings, so they are compared as values."""
    if text.startswith(("{", "[")):
        with suppress(ValueError, RecursionError):
            return json.loads(text)
    if re.fullmatch(r"-?(0|[1-9]\d{0,14})(\.\d+)?", text):
        return float(text)
    return text


def _query_faults(expected: Iterable[tuple[str, str]], query: str, may_send: Mapping[str, Json]) -> Iterator[WireFault]:
    sent = _group_by_name(parse_qsl(query, keep_blank_values=True))
    return _value_faults(SdkRule.WIRE_QUERY, "query", _group_by_name(expected), sent, _as_form_defaults(may_send))


def _form_faults(expected: Mapping[str, Json], encoded: str, may_send: Mapping[str, Json]) -> Iterator[WireFault]:
    """A nested value may be sent as JSON or with brackets, unless the expected names have brackets."""
    pairs = parse_qsl(encoded, keep_blank_values=True)
    bracketed = {name.partition("[")[0] for name in expected if "[" in name}
    for name, text in pairs:
        if name in bracketed and text.startswith("{"):
            yield WireFault(SdkRule.WIRE_BODY, f"body.{name} must be sent as {name}[KEY], and is JSON", f"body.{name}")
    wanted = decode_form(bracket_pairs(expected), _parse_value)
    sent = decode_form(pairs, _parse_value)
    yield from _value_faults(SdkRule.WIRE_BODY, "body", wanted, sent, _as_form_defaults(may_send))


def _as_form_defaults(may_send: Mapping[str, Json]) -> dict[str, Json]:
    return _group_by_name(_to_pairs(may_send))


def _group_by_name(pairs: Iterable[tuple[str, str]]) -> dict[str, Json]:
    """A name that is repeated gets the list of its values."""
    grouped: dict[str, Json] = defaultdict(list)
    for name, text in pairs:
        grouped[name].append(_parse_value(text))
    for name, values in grouped.items():
        if len(values) == 1:
            grouped[name] = values[0]
    return dict(grouped)


def _to_pairs(values: Mapping[str, Json]) -> Iterator[tuple[str, str]]:
    for name, value in values.items():
        for item in as_list(value):
            yield name, as_text(item)


def _body_faults(case: ConformanceCase, expected: ExpectedRequest, sent: RecordedRequest) -> Iterator[WireFault]:
    media = next((value for name, value in expected.headers.items() if name.lower() == "content-type"), None)
    text = sent.body.decode(errors="replace")
    if expected.body is None and media:
        yield from _upload_faults(case.inputs.get("body"), sent)
    elif expected.body is None:
        # A server that reads no body ignores `{}`, and the path's ids. With GET or HEAD, proxies reject any body.
        is_harmless = _only_repeats_path(text, case.inputs, expected.path) and sent.method not in ("GET", "HEAD")
        if text and not is_harmless:
            yield _mismatch(SdkRule.WIRE_BODY, "body", _ABSENT, text)
    elif media == FORM_MEDIA_TYPE and isinstance(expected.body, dict):
        yield from _form_faults(expected.body, text, case.may_send)
    else:
        try:
            body = json.loads(text)
        except (ValueError, RecursionError):
            body = text or _ABSENT
        body = _as_expected(body, expected.body, "body", case.one_or_many)
        yield from _value_faults(SdkRule.WIRE_BODY, "body", expected.body, body, case.may_send)


def _only_repeats_path(text: str, inputs: Mapping[str, Json], path: str) -> bool:
    ids = [value for value in inputs.values() if as_text(value) in _decoded_segments(path)]
    body = _parse_value(text.strip())
    return isinstance(body, dict) and all(value in ids for value in body.values())


def _as_expected(sent: Json, expected: Json, subject: str, one_or_many: Sequence[str]) -> Json:
    """Where a field takes one value or many, a list of one is that value."""
    if isinstance(sent, dict) and isinstance(expected, dict):
        return {key: _as_expected(sent[key], expected.get(key), f"{subject}.{key}", one_or_many) for key in sent}
    if isinstance(sent, list) and isinstance(expected, list) and len(sent) == len(expected):
        return [_as_expected(*pair, subject, one_or_many) for pair in zip(sent, expected, strict=True)]
    return expected if subject in one_or_many and sent == [expected] else sent


def _upload_faults(inputs: Json, sent: RecordedRequest) -> Iterator[WireFault]:
    """The driver is free in how it turns inputs into files, so only their presence is checked."""
    media = sent.headers.get("content-type", "")
    if not isinstance(inputs, dict) or base_media_type(media) != "multipart/form-data":
        if inputs and not sent.body:
            yield _mismatch(SdkRule.WIRE_BODY, "body", inputs, _ABSENT)
        return
    message = message_from_bytes(f"Content-Type: {media}\r\n\r\n".encode() + sent.body)
    part_names = [str(part.get_param("name", "", "content-disposition")) for part in message.walk()]
    for name, value in inputs.items():
        is_sent = any(re.match(rf"{re.escape(name)}($|[\[.])", part_name) for part_name in part_names)
        if value not in (None, [], {}) and not is_sent:
            yield _mismatch(SdkRule.WIRE_BODY, f"body.{name}", value, _ABSENT)


def _value_faults(
    rule: SdkRule, subject: str, expected: Json, actual: Json, may_send: Mapping[str, Json] | None
) -> Iterator[WireFault]:
    """Compares two JSON values recursively.

    A request may only add the defaults in `may_send`. For a result `may_send` is None: it may add any field, and may
    leave out one that is false or empty.
    """
    if isinstance(expected, dict) and isinstance(actual, dict):
        for key in [*expected, *_unexpected_keys(subject, expected, actual, may_send)]:
            field = f"{subject}.{key}"
            yield from _value_faults(rule, field, expected.get(key, _ABSENT), actual.get(key, _ABSENT), may_send)
    elif isinstance(expected, list) and isinstance(actual, list) and len(expected) == len(actual):
        for index, item in enumerate(expected):
            yield from _value_faults(rule, f"{subject}[{index}]", item, actual[index], may_send)
    elif not _is_same_value(expected, actual):
        is_omitted_empty_value = may_send is None and actual in (_ABSENT, None) and expected in (False, [], {})
        if not is_omitted_empty_value:
            yield _mismatch(rule, subject, expected, actual)


def _unexpected_keys(
    subject: str, expected: Mapping[str, Json], actual: Mapping[str, Json], may_send: Mapping[str, Json] | None
) -> Iterator[str]:
    if may_send is None:
        return
    for key, value in actual.items():
        without_indexes = re.sub(r"\[\d+\]", "", f"{subject}.{key}")
        allowed = [may_send.get(without_indexes, _ABSENT), *as_list(may_send.get(f"{subject}.*", []))]
        if key not in expected and not any(_is_same_value(each, value) for each in allowed):
            yield key


def _result_faults(case: ConformanceCase, answer: Mapping[str, Json]) -> Iterator[WireFault]:
    reply = case.reply
    if "error" in answer:
        message = f"a reply of {reply.status} became the error {_format_value(answer['error'])}"
        yield WireFault(SdkRule.WIRE_RESULT, message)
    elif reply.body is not None and "json" in reply.media:
        yield from _value_faults(SdkRule.WIRE_RESULT, "result", reply.body, answer.get("result"), may_send=None)


def _error_faults(case: ConformanceCase, answer: Mapping[str, Json]) -> Iterator[WireFault]:
    status = case.reply.status
    if "error" not in answer:
        yield WireFault(SdkRule.WIRE_ERROR, f"a reply of {status} must be an error, and is swallowed")
        return
    error = answer["error"]
    if not isinstance(error, dict) or error.get("status") != status:
        message = f"the error must have the status {status}, and is {_format_value(error)}"
        yield WireFault(SdkRule.WIRE_ERROR, message, "error")
        return
    for text in _error_texts(case.reply.body):
        escaped = json.dumps(text)[1:-1]
        if escaped not in json.dumps(error):
            message = f"the error must have the server's {_format_value(text)}, and is {_format_value(error)}"
            yield WireFault(SdkRule.WIRE_ERROR, message, "error")


def _error_texts(body: Json) -> Iterator[str]:
    """Yields the code and the message of an error reply, which many APIs wrap in `error`."""
    if isinstance(body, str):
        yield body
    elif isinstance(body, dict):
        for key in ("code", "message", "error"):
            yield from _error_texts(body.get(key))


def _mismatch(rule: SdkRule, subject: str, expected: Json, actual: Json) -> WireFault:
    if expected is _ABSENT:
        return WireFault(rule, f"{subject} must not be sent, and is {_format_value(actual)}", subject, "extra")
    if actual is _ABSENT:
        return WireFault(rule, f"{subject} must be {_format_value(expected)}, and is missing", subject, "missing")
    message = f"{subject} must be {_format_value(expected)}, and is {_format_value(actual)}"
    return WireFault(rule, message, subject, _manner_of_difference(rule, expected))


def _manner_of_difference(rule: SdkRule, expected: Json) -> _Manner:
    """An SDK tends to spell all dates of a query in one place, and likewise all lists."""
    if rule == SdkRule.WIRE_QUERY and isinstance(expected, list):
        return "different list"
    if rule == SdkRule.WIRE_QUERY and re.match(r"\d{4}-\d\d-\d\d", as_text(expected)):
        return "different date"
    return "different"


def _format_value(value: Json) -> str:
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    return one_line(json.dumps(value, ensure_ascii=False), 200)


def format_request(request: ExpectedRequest, base_path: str) -> str:
    line = f"{request.method} {base_path}{request.path}"
    if request.query:
        line += f"?{urlencode(request.query, quote_via=quote)}"
    return line


def format_case(case: ConformanceCase, base_path: str) -> str:
    if not case.request:
        return f"{case.operation}, {case.name}: refused"
    request = one_line(format_request(case.request, base_path), 300)
    if case.request.body is not None:
        request += f" {one_line(as_text(case.request.body), 200)}"
    return f"{case.operation}, {case.name}: {request} -> {case.reply.status}"


def format_comparison(case: ConformanceCase, requests: Sequence[RecordedRequest], base_path: str) -> str:
    """Shows each part of the expected request above the one that was sent. Paths are too long for two columns."""
    sent = requests[0] if requests else None
    lines = [f"inputs   {one_line(as_text(case.inputs), 600)}"]
    for expected_text, sent_text in _compared_parts(case.request, sent, base_path):
        if expected_text or sent_text:
            lines.append(f"expected {one_line(expected_text, 600) or '(nothing)'}")
            lines.append(f"sent     {one_line(sent_text, 600) or '(nothing)'}")
    return "\n".join(lines)


def _compared_parts(
    expected: ExpectedRequest | None, sent: RecordedRequest | None, base_path: str
) -> Iterator[tuple[str, str]]:
    """Yields the request lines, the headers that differ, and the bodies."""
    expected_line = expected_body = sent_line = sent_body = ""
    if expected:
        expected_line = format_request(expected, base_path)
        if expected.body is not None:
            expected_body = json.dumps(expected.body, ensure_ascii=False)
    if sent:
        sent_line = f"{sent.method} {sent.target}"
        sent_body = sent.body.decode(errors="replace")
    yield expected_line, sent_line
    if expected and sent:
        for name, value in expected.headers.items():
            actual = sent.headers.get(name.lower())
            if not _is_same_header(name, value, actual):
                yield _format_header(name, value), _format_header(name, actual)
    yield expected_body, sent_body


def _format_header(name: str, value: str | None) -> str:
    if not value:
        return ""
    return f"{name}: {value}"
