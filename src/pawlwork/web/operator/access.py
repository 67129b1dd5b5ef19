"""Who may see the pages: whoever has the token, and no other site on their behalf."""

import hashlib
import hmac
from urllib.parse import parse_qsl, urlsplit

from starlette.requests import Request
from starlette.responses import RedirectResponse, Response

from pawlwork.errors import PawlError
from pawlwork.hosting import bears, is_loopback

TOKEN_VARIABLE = "PAWL_WEB_TOKEN"
HEADERS = {
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
    "connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Cache-Control": "no-store",
}
_MAX_FORM_BYTES = 1_000_000


class Access:
    def __init__(self, tokens: list[str], is_local: bool, port: int) -> None:
        self._tokens, self._is_local = tokens, is_local
        self._cookie = f"pawl-web-{port}"  # A browser shares cookies between the ports of a host.

    def is_from_elsewhere(self, request: Request) -> bool:
        """Another site may link to a page. It may not post, fetch, or come under a name that it controls."""
        headers = request.headers
        host = headers.get("host", "")
        if self._is_local and not is_loopback(host.rpartition(":")[0].strip("[]") or host):
            return True
        if request.method in ("GET", "HEAD") and headers.get("sec-fetch-mode", "navigate") == "navigate":
            return False
        if site := headers.get("sec-fetch-site"):
            return site not in ("same-origin", "none")
        return urlsplit(headers["origin"]).netloc != host if "origin" in headers else False

    def admits(self, request: Request) -> bool:
        cookie = f"Cookie {request.cookies.get(self._cookie, '')}"
        return bears(request.headers.get("authorization", ""), self._tokens) or bears(cookie, map(_pass, self._tokens))

    def signed_in(self, request: Request, token: str, path: str) -> Response | None:
        """Leads to the page without the token in its address."""
        if not bears(f"Bearer {token}", self._tokens):
            return None
        is_own = path.startswith("/") and path[1:2] not in ("/", "\\") and path.isprintable()
        response = RedirectResponse(path if is_own else "/", 303)
        is_secure = request.headers.get("x-forwarded-proto") == "https"
        response.set_cookie(self._cookie, _pass(token.strip()), httponly=True, samesite="lax", secure=is_secure)
        return response


def _pass(token: str) -> str:
    return hmac.new(token.encode(errors="replace"), b"session", hashlib.sha256).hexdigest()


async def form_of(request: Request) -> dict[str, str]:
    body = b""
    async for chunk in request.stream():
        if len(body := body + chunk) > _MAX_FORM_BYTES:
            raise PawlError(f"The form is over {_MAX_FORM_BYTES:,} bytes. Shorten the text.")
    return {name: value.replace("\r\n", "\n") for name, value in parse_qsl(body.decode(errors="replace"))}
