"""Protects writers from the swap: the moment in which `pawl kb reembed` empties an index and copies it back."""

import time
from collections.abc import Callable
from contextlib import suppress
from typing import TypeVar

from pawlwork.errors import PawlError
from pawlwork.knowledge.stores.store import Manifest, Store

_Result = TypeVar("_Result")

_STALL_TIMEOUT_SECONDS = 30  # After this long without progress, the process that was copying is presumed dead.
_POLL_SECONDS = 0.1


class SwapGuard:
    """`reembed` marks its copy as whole and then compares it with the index. A writer writes and then checks the mark.

    So either the comparison sees the write, or the writer sees the mark or the new edition, and writes again.
    """

    def __init__(self, index: Store, working_copy: Store) -> None:
        self._index = index
        self._working_copy = working_copy

    def close(self) -> None:
        self._working_copy.close()

    def run(self, action: Callable[[], _Result]) -> _Result:
        """Run `action` until it finishes without a swap having started. It must be safe to repeat."""
        while True:
            manifest = self.settled_manifest()
            try:
                result = action()
            except PawlError:
                if self._has_no_swap_since(manifest):
                    raise
                continue
            if self._has_no_swap_since(manifest):
                return result

    def settled_manifest(self) -> Manifest | None:
        """Wait until no swap is under way, and return the index's manifest."""
        while True:
            self._wait_for_swap()
            manifest = self._index.manifest()
            if self._has_no_swap_since(manifest):
                return manifest

    def _has_no_swap_since(self, earlier: Manifest | None) -> bool:
        return not self._is_swapping() and _edition(self._index.manifest()) == _edition(earlier)

    def _is_swapping(self) -> bool:
        manifest = self._working_copy.manifest()
        return manifest is not None and manifest.is_whole_copy

    def _wait_for_swap(self) -> None:
        last_counts = None
        deadline = time.monotonic() + _STALL_TIMEOUT_SECONDS
        while self._is_swapping():
            counts = self._document_counts()
            if counts != last_counts:
                last_counts = counts
                deadline = time.monotonic() + _STALL_TIMEOUT_SECONDS
            if time.monotonic() > deadline:
                raise PawlError(
                    f"A move of the index at {self._index.location} to another embedder was interrupted. "
                    "Run `pawl kb reembed` on it again, and then repeat this."
                )
            time.sleep(_POLL_SECONDS)

    def _document_counts(self) -> list[int] | None:
        with suppress(PawlError):  # Either store may be gone for a moment.
            if self._index.manifest():
                return [self._index.count([]), self._working_copy.count([])]
        return None


def _edition(manifest: Manifest | None) -> int:
    return manifest.edition if manifest else 0
