"""Access control: whoever has the token may use the dashboard, and no other site may use it on their behalf."""

import hashlib
import hmac
import re
import time
from urllib.parse import parse_qsl, urlsplit

from starlette.requests import Request
from starlette.responses import RedirectResponse, Response

from pawlwork.errors import PawlError
from pawlwork.servers import host_name, is_authorized, is_loopback

TOKEN_VARIABLE = "PAWL_WEB_TOKEN"
SESSION_PARAMETER = "session"
SECURITY_HEADERS = {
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
        self._tokens = tokens
        self._is_local = is_local

    def is_cross_site(self, request: Request) -> bool:
        """Another site may link to a page. It may not post, fetch, or point a host name of its own at this server."""
        headers = request.headers
        host = headers.get("host", "")
        if self._is_local and not is_loopback(host_name(host)):
            return True
        if request.method in ("GET", "HEAD") and headers.get("sec-fetch-mode", "navigate") == "navigate":
            return False
        if headers.get("sec-fetch-site"):
            return headers["sec-fetch-site"] not in ("same-origin", "none")
        return "origin" in headers and urlsplit(headers["origin"]).netloc != host

    def is_signed_in(self, request: Request) -> bool:
        authorization = request.headers.get("authorization", "")
        if is_authorized(authorization, self._tokens):
            return True
        session_key = request.query_params.get(SESSION_PARAMETER) or authorization.partition(" ")[2]
        return self._is_valid_session(session_key)

    def _is_valid_session(self, key: str) -> bool:
        expiry = key.partition(".")[0]
        if not re.fullmatch(r"[0-9]{1,12}", expiry) or int(expiry) < time.time():
            return False
        valid_keys = [_session_key(token, int(expiry)) for token in self._tokens]
        return is_authorized(f"Bearer {key}", valid_keys)

    def sign_in(self, token: str, path: str) -> Response | None:
        """Redirects to `path` with a session key, which the page's script removes from the address.

        Returns None if the token is wrong. No cookie is set, because a browser would send it to every port of the host.
        """
        if not is_authorized(f"Bearer {token}", self._tokens):
            return None
        is_local_path = path.startswith("/") and not path.startswith(("//", "/\\")) and path.isprintable()
        if not is_local_path:
            path = "/"
        key = _session_key(token.strip(), int(time.time()) + _SESSION_SECONDS)
        return RedirectResponse(f"{path}?{SESSION_PARAMETER}={key}", 303)


def _session_key(token: str, expiry: int) -> str:
    signature = hmac.new(token.encode(errors="replace"), f"session {expiry}".encode(), hashlib.sha256)
    return f"{expiry}.{signature.hexdigest()}"


async def read_form(request: Request) -> dict[str, str]:
    body = b""
    async for chunk in request.stream():
        body += chunk
        if len(body) > _MAX_FORM_BYTES:
            raise PawlError(f"The form is over {_MAX_FORM_BYTES:,} bytes. Shorten the text.")
    return {name: value.replace("\r\n", "\n") for name, value in parse_qsl(body.decode(errors="replace"))}
