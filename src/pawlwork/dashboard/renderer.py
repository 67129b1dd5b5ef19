"""Renders a template into a page, with every value escaped, and splits long lists into pages."""

import hashlib
import json
import math
from collections.abc import Sequence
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

_MAX_TEXT_LENGTH = 40_000


def render_page(request: Request, name: str, status: int = 200, /, **values: Any) -> Response:
    """The response has an ETag, with which an open page polls for changes."""

    def link(**changes: object) -> str:
        """Returns this page's address with some query parameters changed. An empty value removes a parameter."""
        parameters = dict(request.query_params) | changes
        query = {key: value for key, value in parameters.items() if value and key != SESSION_PARAMETER}
        return f"{request.url.path}?{urlencode(query)}"

    template = _environment().get_template(f"{name}.html")
    body = template.render(values, path=request.url.path, link=link).encode(errors="replace")
    etag = f'"{hashlib.sha256(body).hexdigest()[:20]}"'
    if request.headers.get("if-none-match") == etag:
        return Response(status_code=304)
    return HTMLResponse(body, status, {"ETag": etag})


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
        arguments=_tool_arguments,
        cost=format_cost,
        count_of=count_of,
        duration=format_duration,
        folder=lambda path: PurePath(path).name,
        humanize=humanize,
        line=one_line,
        moment=_as_datetime,
        number="{:,.0f}".format,
        percent=_format_percent,
        text=lambda text: printable(clip(text, _MAX_TEXT_LENGTH)),
        whole_text=printable,
    )
    return environment


def humanize(identifier: object) -> str:
    return str(identifier).replace("draft_pr", "draft PR").replace("_", " ")


def _tool_arguments(text: str) -> dict[str, str]:
    """Splits a tool call's JSON into its arguments. Anything but a JSON object is shown whole."""
    if not text:
        return {}
    try:
        arguments = json.loads(text)
        for name, value in arguments.items():
            if not isinstance(value, str):
                arguments[name] = json.dumps(value, ensure_ascii=False)
    except (ValueError, RecursionError, AttributeError):
        return {"arguments": text}
    return dict(arguments)


def _as_datetime(value: datetime | str) -> datetime:
    if isinstance(value, datetime):
        return value
    return datetime.fromisoformat(value)


def _format_percent(share: float | None) -> str:
    if share is None:
        return "none"
    return f"{share:.0%}"


@dataclass(frozen=True)
class Pagination(Generic[T]):
    """One page of a long list. Pages are numbered from 1."""

    items: Sequence[T]
    number: int
    last: int


def paginate(request: Request, items: Sequence[T], page_size: int, default_page: int = 1) -> Pagination[T]:
    last = max(1, math.ceil(len(items) / page_size))
    number = min(max(1, query_number(request, "page", default_page)), last)
    start = (number - 1) * page_size
    return Pagination(items[start : start + page_size], number, last)


def query_number(request: Request, name: str, default: int) -> int:
    text = request.query_params.get(name, "")
    if text.isascii() and text.isdigit() and len(text) < 10:
        return int(text)
    return default
