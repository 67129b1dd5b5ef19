"""Where a stored document came from, beyond its absolute path.

The provenance is encoded in the document's fingerprint, because stores can list fingerprints without loading documents.
"""

import json
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

# Raise this when a reader gives different text for the same bytes, so that `pawl kb add` reads every file again.
READER_VERSION = 2
# Change this when `ingest/chunking.py` splits differently, so that `pawl kb add` splits every document again.
CHUNKING_VERSION = "headings/1"


class SourceCheckout(NamedTuple):
    """The git checkout that contains a source."""

    root: str
    project: str
    upstream: str  # All clones of one repository have the same value.


CheckoutLookup = Callable[[Path], SourceCheckout | None]


class Provenance(NamedTuple):
    """The fields are stored by position, so add new ones at the end."""

    digest: str  # The digest of the content and of the options that it was read with.
    reader_version: int = 0  # It is 0 for a document that was stored before documents had a provenance.
    project: str = ""
    upstream: str = ""
    path: str = ""  # Relative to the root of the checkout.
    depth: int | None = None  # How many levels below its source the file is. It is 0 if the file is the source.

    @classmethod
    def parse(cls, fingerprint: str) -> "Provenance":
        digest, _, fields_json = fingerprint.partition(" ")
        if not fields_json.startswith("["):
            return cls(fingerprint)
        known_fields = json.loads(fields_json)[: len(cls._fields) - 1]
        return cls(digest, *known_fields)

    @property
    def fingerprint(self) -> str:
        return f"{self.digest} {json.dumps(self[1:])}"

    def in_checkout(self, checkout: SourceCheckout, origin: str) -> "Provenance":
        path = origin.removeprefix(checkout.root).lstrip("/")
        return self._replace(project=checkout.project, upstream=checkout.upstream, path=path)

    def is_from(self, checkout: SourceCheckout) -> bool:
        """Return whether the document was read from this checkout, or from a worktree or a clone of it."""
        if not self.project:
            return False
        return not {self.project, self.upstream}.isdisjoint({checkout.project, checkout.upstream})
