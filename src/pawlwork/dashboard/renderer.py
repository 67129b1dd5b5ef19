"""Turns a template and its values into a page. Every value is escaped."""

import hashlib
import json
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from functools import cache
from pathlib import PurePath
from typing import Any, Generic, TypeVar
from urllib.parse import urlencode

import jinja2
from starlette.requests import Request
from starlette.responses import HTMLResponse, Response

from pawlwork.dashboard.access import SESSION_PARAMETER
from pawlwork.quantities import count_of, format_cost, format_duration
from pawlwork.text import clip, one_line, printable

T = TypeVar("T")
_LONGEST_TEXT = 40_000


def _arguments(written: str) -> dict[str, str]:
    with suppress(ValueError, RecursionError, AttributeError):
        return {
            k: v if isinstance(v, str) else json.dumps(v, ensure_ascii=False) for k, v in json.loads(written).items()
        }
    return {"arguments": written} if written else {}


def words(name: object) -> str:
    return str(name).replace("draft_pr", "draft PR").replace("_", " ")


@cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
    )
    environment.filters.update(
        arguments=_arguments,
        cost=format_cost,
        count_of=count_of,
        duration=format_duration,
        folder=lambda path: PurePath(path).name,
        line=one_line,
        moment=lambda value: value if isinstance(value, datetime) else datetime.fromisoformat(value),
        number="{:,.0f}".format,
        percent=lambda share: "none" if share is None else f"{share:.0%}",
        text=lambda text: printable(clip(text, _LONGEST_TEXT)),
        words=words,
    )
    return environment


def render_page(request: Request, name: str, status: int = 200, /, **values: Any) -> Response:
    """A page keeps itself current by asking again with its ETag."""

    def link(**changes: object) -> str:
        query = {name: value for name, value in (dict(request.query_params) | changes).items() if value}
        query.pop(SESSION_PARAMETER, None)
        return f"{request.url.path}?{urlencode(query)}"

    template = _environment().get_template(f"{name}.html")
    body = template.render(values, path=request.url.path, link=link).encode(errors="replace")
    tag = f'"{hashlib.sha256(body).hexdigest()[:20]}"'
    if request.headers.get("if-none-match") == tag:
        return Response(status_code=304)
    return HTMLResponse(body, status, {"ETag": tag})


@dataclass(frozen=True)
class Pagination(Generic[T]):
    """One page of a long list."""

    items: Sequence[T]
    number: int
    last: int

    @classmethod
    def of(cls, items: Sequence[T], size: int, number: int) -> "Pagination[T]":
        last = max(1, -(-len(items) // size))
        number = min(max(1, number), last)
        return cls(items[(number - 1) * size : number * size], number, last)


def query_number(request: Request, name: str, default: int) -> int:
    written = request.query_params.get(name, "")
    return int(written) if written.isascii() and written.isdigit() and len(written) < 10 else default
