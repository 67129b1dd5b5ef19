"""Tells who is calling, and whether they may."""

import ipaddress
import math
import time
from collections import OrderedDict
from contextlib import suppress
from enum import IntEnum
from urllib.parse import urlsplit

from starlette.exceptions import HTTPException
from starlette.requests import Request

from pawlwork.config.settings import Settings
from pawlwork.errors import PawlError
from pawlwork.servers import is_authorized, is_loopback, keys_from_variable
from pawlwork.text import one_line

SERVER_KEY, OPERATOR_KEY = "PAWL_SERVER_KEY", "PAWL_OPERATOR_KEY"
DEFAULT_RATE = 20
_MOST_VISITORS = 100_000


class Caller(IntEnum):
    """Each may do all that the one before may."""

    CUSTOMER = 0
    SERVER = 1  # The company's own backend, which knows who is logged in.
    OPERATOR = 2


class RateLimiter:
    """A visitor has a minute's worth of requests, and earns them back evenly."""

    def __init__(self, a_minute: int) -> None:
        self._interval = 60 / a_minute
        self._rested_at = OrderedDict[str, float]()

    def seconds_to_wait(self, visitor: str, now: float) -> float:
        """0 admits the request, and counts it."""
        rested_at = max(self._rested_at.get(visitor, now), now) + self._interval
        if (excess := rested_at - now - 60) > 1e-6:
            return excess
        self._rested_at[visitor] = rested_at
        self._rested_at.move_to_end(visitor)
        while len(self._rested_at) > _MOST_VISITORS or next(iter(self._rested_at.values())) < now:
            self._rested_at.popitem(last=False)
        return 0


class ApiAccess:
    def __init__(self, settings: Settings, host: str) -> None:
        self._keys = {Caller.OPERATOR: keys_from_variable(OPERATOR_KEY), Caller.SERVER: keys_from_variable(SERVER_KEY)}
        self._is_public, self._proxies = settings.support_public, settings.support_proxies
        self._is_private = not self._is_public and not self._keys[Caller.SERVER]  # To this machine.
        if self._is_private and not is_loopback(host):
            raise PawlError(f"Serving on {host} needs a key in {SERVER_KEY}, or --public to let anyone ask.")
        if set(self._keys[Caller.OPERATOR]) & set(self._keys[Caller.SERVER]):
            raise PawlError(
                f"{SERVER_KEY} equals {OPERATOR_KEY}, so customers would see the agent's thoughts. Change one."
            )
        self.origins = settings.support_origins
        rate = (
            (None if self._is_private else DEFAULT_RATE)
            if settings.support_rate == "default"
            else settings.support_rate
        )
        self._rate = RateLimiter(rate) if rate else None

    @property
    def admits_customers(self) -> bool:
        return self._is_public or self._is_private

    def caller(self, request: Request, least: Caller = Caller.CUSTOMER) -> Caller:
        self._mind_the_origin(request)
        given = request.headers.get("authorization", "")
        known = next((caller for caller, keys in self._keys.items() if is_authorized(given, keys)), Caller.CUSTOMER)
        is_wrong = given.lower().startswith("bearer ") and any(self._keys.values())
        if known < least or (known == Caller.CUSTOMER and (is_wrong or not self.admits_customers)):
            problem = f"This needs the key in the server's {SERVER_KEY}, as `Authorization: Bearer KEY`."
            raise HTTPException(401, problem, {"WWW-Authenticate": "Bearer"})
        # A page in a browser can reach loopback too, by a name of its own that it points there.
        if known == Caller.CUSTOMER and self._is_private and not is_loopback(_host_in(request)):
            raise HTTPException(403, "This server answers only as localhost. Start it with --public, or with a key.")
        return known

    def _mind_the_origin(self, request: Request) -> None:
        """CORS only hides the answer from another site. Its request would still cost money."""
        origin = request.headers.get("origin", "").lower()
        is_own = origin.partition("://")[2] == request.headers.get("host", "").lower()
        is_own = is_own or request.headers.get("sec-fetch-site") == "same-origin"  # A proxy may have changed `Host`.
        if origin and not is_own and not {origin, "*"} & {*self.origins}:
            raise HTTPException(403, f"Pages of {one_line(origin)} may not call this server. Name it with --origin.")

    def count(self, request: Request, caller: Caller, customer: str | None) -> None:
        """All customers of a backend share its address, so it is limited only for those that it names."""
        if not self._rate or caller == Caller.OPERATOR or (caller == Caller.SERVER and not customer):
            return
        visitor = f"customer {customer}" if customer else self._address(request)
        if seconds := math.ceil(self._rate.seconds_to_wait(f"{request.scope['path']} {visitor}", time.monotonic())):
            raise HTTPException(429, f"Too many messages. Try again in {seconds} s.", {"Retry-After": str(seconds)})

    def _address(self, request: Request) -> str:
        """Each proxy appends the address that it saw. All before those is the visitor's own word."""
        forwarded = [each.strip() for line in request.headers.getlist("x-forwarded-for") for each in line.split(",")]
        hops = [*forwarded, request.client.host if request.client else ""]
        return _network_of(hops[-1 - self._proxies] if len(hops) > self._proxies else hops[-1])


def _host_in(request: Request) -> str:
    with suppress(ValueError):
        return urlsplit(f"//{request.headers.get('host', '')}").hostname or ""
    return ""


def _network_of(address: str) -> str:
    """Some proxies add the port. One subscriber to IPv6 has a whole /64."""
    with suppress(ValueError):
        has_port = address.startswith("[") or address.count(":") == 1
        parsed = ipaddress.ip_address(urlsplit(f"//{address}").hostname or "" if has_port else address)
        if isinstance(parsed, ipaddress.IPv6Address):
            return str(parsed.ipv4_mapped or ipaddress.ip_network((int(parsed), 64), strict=False))
        return str(parsed)
    return address[:100]
