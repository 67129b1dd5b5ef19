"""What is known of a stored document besides its absolute path. It is part of the fingerprint, which stores list."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

READER_VERSION = 1  # Raised when a reader gives other text for the same bytes, so that `add` reads each file again.


class SourceCheckout(NamedTuple):
    """The git checkout that a source is in."""

    root: str
    project: str
    upstream: str  # Clones of one repository share it.


CheckoutLookup = Callable[[Path], SourceCheckout | None]


class Provenance(NamedTuple):
    digest: str  # Of what was read, and of how.
    reading: int = 0  # 0 in what was stored before documents had a provenance.
    project: str = ""
    upstream: str = ""
    path: str = ""  # From the root of the checkout.
    depth: int | None = None  # How far below its source the file is. 0 if it was named itself.

    @classmethod
    def of(cls, fingerprint: str) -> "Provenance":
        digest, _, rest = fingerprint.partition(" ")
        if not rest.startswith("["):
            return cls(fingerprint)
        return cls(digest, *json.loads(rest)[: len(cls._fields) - 1])

    @property
    def fingerprint(self) -> str:
        return f"{self.digest} {json.dumps(self[1:])}"

    def within(self, home: SourceCheckout, origin: str) -> "Provenance":
        path = origin.removeprefix(home.root).lstrip("/")
        return self._replace(project=home.project, upstream=home.upstream, path=path)

    def is_from(self, home: SourceCheckout | None) -> bool:
        """From that checkout, or from a worktree or a clone of it."""
        if not home or not self.project:
            return False
        return not {self.project, self.upstream}.isdisjoint({home.project, home.upstream})
