"""Who may see the pages: whoever has the token, and no other site on their behalf."""

import hashlib
import hmac
import re
import time
from urllib.parse import parse_qsl, urlsplit

from starlette.requests import Request
from starlette.responses import RedirectResponse, Response

from pawlwork.errors import PawlError
from pawlwork.servers import is_authorized, is_loopback

TOKEN_VARIABLE = "PAWL_WEB_TOKEN"
SESSION_PARAMETER = "session"
HEADERS = {
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
    "connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Cache-Control": "no-store",
}
_MAX_FORM_BYTES = 1_000_000
_SESSION_SECONDS = 24 * 3600


class DashboardAccess:
    def __init__(self, tokens: list[str], is_local: bool) -> None:
        self._tokens, self._is_local = tokens, is_local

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
        header = request.headers.get("authorization", "")
        if is_authorized(header, self._tokens):
            return True
        return self._is_a_session(request.query_params.get(SESSION_PARAMETER) or header.partition(" ")[2])

    def _is_a_session(self, key: str) -> bool:
        expiry = key.partition(".")[0]
        if not re.fullmatch(r"[0-9]{1,12}", expiry) or int(expiry) < time.time():
            return False
        return is_authorized(f"Bearer {key}", [_session_key(token, int(expiry)) for token in self._tokens])

    def signed_in(self, token: str, path: str) -> Response | None:
        """Leads to the page with a session's key in place of the token. The script takes that out of the address.

        No cookie is set, since a browser would send it to every port of the host.
        """
        if not is_authorized(f"Bearer {token}", self._tokens):
            return None
        is_own = path.startswith("/") and path[1:2] not in ("/", "\\") and path.isprintable()
        key = _session_key(token.strip(), int(time.time()) + _SESSION_SECONDS)
        return RedirectResponse(f"{path if is_own else '/'}?{SESSION_PARAMETER}={key}", 303)


def _session_key(token: str, expiry: int) -> str:
    signature = hmac.new(token.encode(errors="replace"), f"session {expiry}".encode(), hashlib.sha256)
    return f"{expiry}.{signature.hexdigest()}"


async def read_form(request: Request) -> dict[str, str]:
    body = b""
    async for chunk in request.stream():
        if len(body := body + chunk) > _MAX_FORM_BYTES:
            raise PawlError(f"The form is over {_MAX_FORM_BYTES:,} bytes. Shorten the text.")
    return {name: value.replace("\r\n", "\n") for name, value in parse_qsl(body.decode(errors="replace"))}
