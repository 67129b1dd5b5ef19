"""Puts what an SDK returned or raised under the description's names, as a hand-written driver would."""

import re
from collections.abc import Iterator, Mapping

from pawlwork.workflows.sdk.openapi.description import normalize_name
from pawlwork.workflows.sdk.openapi.loader import Json, as_text
from pawlwork.workflows.sdk.wire.conformance import CaseReply


def translate(answer: Mapping[str, Json], reply: CaseReply) -> dict[str, Json]:
    if "error" not in answer:
        return {"result": _rename(answer.get("result"), reply.body)}
    # Headers may hold any number, and say nothing about the error.
    error = {name: value for name, value in answer["error"].items() if value and "header" not in name.lower()}
    status = re.compile(rf"(?<![\w.:-]){reply.status}(?![\w-])")  # Not a part of a port or of a sample value.
    if any(status.search(as_text(value)) for value in _leaves(error)):
        return {"error": {**error, "status": reply.status}}
    return {"error": error}


def is_comparable(result: Json, reply: CaseReply) -> bool:
    """A method may be meant to return a flag, a list's items or a wrapper of its own, in place of the reply."""
    body = reply.body
    if not isinstance(body, (dict, list)) or not body:
        return True
    if isinstance(body, list):
        return isinstance(result, list)
    if not isinstance(result, dict):
        return False
    inner = [value for name, value in result.items() if name not in body and isinstance(value, dict)]
    return not any(_rename(value, body).items() >= body.items() for value in inner)


def _rename(result: Json, body: Json) -> Json:
    if isinstance(result, list) and isinstance(body, list) and len(result) == len(body):
        return list(map(_rename, result, body))
    if not isinstance(result, dict) or not isinstance(body, dict):
        return result
    by_name = {normalize_name(name): value for name, value in result.items()}
    known = set(map(normalize_name, body))
    unknown = {name: value for name, value in result.items() if normalize_name(name) not in known}
    renamed = dict(unknown)
    for name, expected in body.items():
        if name in result or normalize_name(name) in by_name:
            renamed[name] = _rename(result.get(name, by_name[normalize_name(name)]), expected)
        elif isinstance(expected, str) and expected in unknown.values():  # The SDK has its own name for the field.
            renamed[name] = expected
    return renamed


def _leaves(value: Json) -> Iterator[Json]:
    if not isinstance(value, dict):
        yield value
        return
    for item in value.values():
        yield from _leaves(item)
