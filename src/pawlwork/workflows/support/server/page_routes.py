"""Serves the files in `widget/`: the chat page at `/`, and its scripts and styles under their names."""

import html
import json
import re
from importlib.resources import files
from pathlib import PurePosixPath

from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from pawlwork.workflows.support.desk import Desk
from pawlwork.workflows.support.question import MAX_QUESTION_CHARACTERS

_MEDIA_TYPES = {".html": "text/html", ".css": "text/css", ".js": "text/javascript"}
_PLACEHOLDER = re.compile(r"\{\{ (\w+) \}\}")


def page_routes(desk: Desk) -> list[Route]:
    ancestors = " ".join(["'self'", *desk.settings.support_origins])
    policy = f"default-src 'self'; img-src data:; base-uri 'none'; form-action 'none'; frame-ancestors {ancestors}"
    headers = {"Content-Security-Policy": policy, "X-Content-Type-Options": "nosniff", "Cache-Control": "no-cache"}
    routes = []
    for file in files(__package__).joinpath("widget").iterdir():
        path = "/" if file.name == "index.html" else f"/{file.name}"
        text = _fill_in(file.read_text("utf-8"), desk)
        routes.append(_static_route(path, text, _MEDIA_TYPES[PurePosixPath(file.name).suffix], headers))
    return routes


def _fill_in(text: str, desk: Desk) -> str:
    link = desk.settings.support_handover
    page_settings = {"link": link, "takesMessages": desk.takes_messages, "maxCharacters": MAX_QUESTION_CHARACTERS}
    values = {
        "title": html.escape(desk.settings.support_title),
        "settings": html.escape(json.dumps(page_settings)),
        "link_in_script": json.dumps(link or "")[1:-1],  # It stands between double quotes.
    }
    return _PLACEHOLDER.sub(lambda placeholder: values[placeholder[1]], text)


def _static_route(path: str, text: str, media_type: str, headers: dict[str, str]) -> Route:
    async def endpoint(request: Request) -> Response:
        return Response(text, headers=headers, media_type=media_type)

    return Route(path, endpoint)
