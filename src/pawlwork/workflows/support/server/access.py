"""Identifies the caller, checks what they may do, and limits the rate of their requests."""

import ipaddress
import math
import time
from collections import OrderedDict
from enum import IntEnum
from urllib.parse import urlsplit

from starlette.exceptions import HTTPException
from starlette.requests import Request

from pawlwork.config.settings import Settings
from pawlwork.errors import PawlError
from pawlwork.servers import host_name, is_authorized, is_loopback, keys_from_variable
from pawlwork.text import one_line

SERVER_KEY = "PAWL_SERVER_KEY"
OPERATOR_KEY = "PAWL_OPERATOR_KEY"
DEFAULT_RATE = 20
_MAX_VISITORS = 100_000
_ROUNDING_SECONDS = 1e-6


class Caller(IntEnum):
    """Each one may do everything that the one before it may."""

    CUSTOMER = 0
    SERVER = 1  # The company's own backend, which knows who is logged in.
    OPERATOR = 2


class TooManyRequests(HTTPException):
    def __init__(self, seconds: int) -> None:
        super().__init__(429, f"Too many requests. Try again in {seconds} s.", {"Retry-After": str(seconds)})


class RateLimiter:
    """A token bucket for each visitor. It holds a minute's worth of requests, and refills evenly."""

    def __init__(self, requests_per_minute: int) -> None:
        self._seconds_per_request = 60 / requests_per_minute
        self._full_again_at: OrderedDict[str, float] = OrderedDict()  # The most recent visitor is last.

    def seconds_to_wait(self, visitor: str, now: float) -> float:
        """Return 0 and count the request if it is allowed."""
        full_again_at = max(self._full_again_at.get(visitor, now), now) + self._seconds_per_request
        excess = full_again_at - now - 60
        if excess > _ROUNDING_SECONDS:
            return excess
        self._full_again_at[visitor] = full_again_at
        self._full_again_at.move_to_end(visitor)
        self._forget_idle_visitors(now)
        return 0

    def _forget_idle_visitors(self, now: float) -> None:
        while len(self._full_again_at) > _MAX_VISITORS or next(iter(self._full_again_at.values())) < now:
            self._full_again_at.popitem(last=False)


class ApiAccess:
    def __init__(self, settings: Settings, host: str) -> None:
        self.origins = settings.support_origins
        self._operator_keys = keys_from_variable(OPERATOR_KEY)
        self._server_keys = keys_from_variable(SERVER_KEY)
        self._proxy_count = settings.support_proxies
        self._is_public = settings.support_public
        self._is_local_only = not self._is_public and not self._server_keys
        if self._is_local_only and not is_loopback(host):
            raise PawlError(f"Serving on {host} needs a key in {SERVER_KEY}, or --public to let anyone ask.")
        if set(self._operator_keys) & set(self._server_keys):
            raise PawlError(
                f"{SERVER_KEY} equals {OPERATOR_KEY}, so customers would see the agent's thoughts. Change one."
            )
        rate = settings.support_rate
        if rate == "default":
            rate = None if self._is_local_only else DEFAULT_RATE
        self._rate_limiter = RateLimiter(rate) if rate else None

    @property
    def admits_customers(self) -> bool:
        return self._is_public or self._is_local_only

    def authenticate(self, request: Request, at_least: Caller = Caller.CUSTOMER) -> Caller:
        """Return who is calling, or raise a 401 or a 403."""
        self._check_origin(request)
        caller = self._identify(request.headers.get("authorization", ""))
        if caller is None or caller < at_least:
            problem = f"This needs the key in the server's {SERVER_KEY}, as `Authorization: Bearer KEY`."
            raise HTTPException(401, problem, {"WWW-Authenticate": "Bearer"})
        # A web page can reach loopback through DNS rebinding, but its requests then have its own name as `Host`.
        if (
            caller == Caller.CUSTOMER
            and self._is_local_only
            and not is_loopback(host_name(request.headers.get("host", "")))
        ):
            raise HTTPException(403, "This server answers only as localhost. Start it with --public, or with a key.")
        return caller

    def _identify(self, authorization: str) -> Caller | None:
        if is_authorized(authorization, self._operator_keys):
            return Caller.OPERATOR
        if is_authorized(authorization, self._server_keys):
            return Caller.SERVER
        has_keys = bool(self._operator_keys or self._server_keys)
        has_wrong_key = has_keys and authorization.lower().startswith("bearer ")
        if has_wrong_key or not self.admits_customers:
            return None
        return Caller.CUSTOMER

    def _check_origin(self, request: Request) -> None:
        """CORS only hides the answer from another site. The request would still cost money."""
        origin = request.headers.get("origin", "").lower()
        if not origin or origin in self.origins or "*" in self.origins:
            return
        if origin.partition("://")[2] == request.headers.get("host", "").lower():
            return
        if request.headers.get("sec-fetch-site") == "same-origin":  # A proxy may have changed `Host`.
            return
        raise HTTPException(403, f"Pages of {one_line(origin)} may not call this server. Name it with --origin.")

    def count_request(self, request: Request, route: str, caller: Caller, customer: str | None = None) -> None:
        """Count the request against the customer, or else the caller's address. Each route has its own count."""
        if not self._rate_limiter or caller == Caller.OPERATOR:
            return
        if caller == Caller.SERVER and not customer:
            return  # All customers of a backend share its address.
        visitor = f"customer {customer}" if customer else self._visitor_address(request)
        wait = self._rate_limiter.seconds_to_wait(f"{route} {visitor}", time.monotonic())
        if wait:
            raise TooManyRequests(math.ceil(wait))

    def _visitor_address(self, request: Request) -> str:
        """Each proxy appends the address that it saw. Anything before our own proxies' entries may be forged."""
        hops = []
        for header in request.headers.getlist("x-forwarded-for"):
            hops += [address.strip() for address in header.split(",")]
        hops.append(request.client.host if request.client else "")
        if len(hops) <= self._proxy_count:
            return _subscriber_network(hops[-1])
        return _subscriber_network(hops[-1 - self._proxy_count])


def _subscriber_network(address: str) -> str:
    """Drop the port that some proxies add. An IPv6 subscriber has a whole /64, so that counts as one address."""
    host = address
    try:
        if address.startswith("[") or address.count(":") == 1:
            host = urlsplit(f"//{address}").hostname or ""
        parsed = ipaddress.ip_address(host)
    except ValueError:
        return address[:100]
    if isinstance(parsed, ipaddress.IPv6Address):
        return str(parsed.ipv4_mapped or ipaddress.ip_network((int(parsed), 64), strict=False))
    return str(parsed)
