"""The chat page, and the script that puts it into a site."""

import html
from collections.abc import Iterator
from importlib.resources import files

from starlette.responses import Response
from starlette.routing import Route

from pawlwork.config.settings import Settings

_TYPES = {"html": "text/html", "css": "text/css", "js": "text/javascript"}


def page_routes(settings: Settings) -> Iterator[Route]:
    embedders = " ".join(["'self'", *settings.support_origins])
    policy = f"default-src 'self'; img-src data:; base-uri 'none'; form-action 'none'; frame-ancestors {embedders}"
    headers = {"Content-Security-Policy": policy, "X-Content-Type-Options": "nosniff", "Cache-Control": "no-cache"}
    for file in files(__package__).joinpath("page").iterdir():
        text, kind = file.read_text("utf-8"), file.name.rpartition(".")[2]
        if kind == "html":
            text = text.replace("{{ title }}", html.escape(settings.support_title))
        yield _route("/" if kind == "html" else f"/{file.name}", text, _TYPES[kind], headers)


def _route(path: str, text: str, media_type: str, headers: dict[str, str]) -> Route:
    async def endpoint(request: object) -> Response:
        return Response(text, headers=headers, media_type=media_type)

    return Route(path, endpoint)
