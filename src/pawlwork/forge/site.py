"""A server that runs a forge, and the token for it."""

from dataclasses import dataclass, field
from urllib.parse import urlsplit

from pawlwork.engine.state import FrozenModel

LOOPBACK_HOSTS = ("localhost", "127.0.0.1", "::1")


class ForgeSite(FrozenModel):
    kind: str  # The name of a module in `providers/`.
    web: str
    api: str

    @property
    def host(self) -> str:
        return urlsplit(self.web).netloc


@dataclass(frozen=True)
class ForgeToken:
    value: str = field(repr=False)
    source: str  # Where the user can change it, such as the name of an environment variable.


def hostname_of(url: str) -> str:
    """The host name in a URL or in a bare `host:port`. Empty if there is none."""
    if "://" not in url:
        url = f"//{url}"
    try:
        return urlsplit(url).hostname or ""
    except ValueError:
        return ""
