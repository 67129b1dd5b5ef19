"""Keeps a writer clear of the moment in which `reembed` empties an index and copies it back."""

import time
from collections.abc import Callable
from contextlib import suppress
from typing import TypeVar

from pawlwork.errors import PawlError
from pawlwork.knowledge.stores.store import Manifest, Store

_Result = TypeVar("_Result")

_PATIENCE_SECONDS = 30  # Without progress. Then the process that was copying is taken for dead.
_POLL_SECONDS = 0.1


class SwapGuard:
    """`reembed` marks its copy as whole and then compares; a writer writes and then looks for the mark.

    So either the comparison sees the write, or the writer sees the mark or the new edition, and writes again.
    """

    def __init__(self, index: Store, copy: Store) -> None:
        self._index = index
        self._copy = copy

    def close(self) -> None:
        self._copy.close()

    def steadily(self, act: Callable[[], _Result]) -> _Result:
        """`act` must be safe to repeat."""
        while True:
            before = self.settled_manifest()
            try:
                result = act()
            except PawlError:
                if self._is_still(before):
                    raise
            else:
                if self._is_still(before):
                    return result

    def settled_manifest(self) -> Manifest | None:
        """That of the index, once no swap is under way."""
        while True:
            self._wait()
            manifest = self._index.manifest()
            if self._is_still(manifest):
                return manifest

    def _is_still(self, before: Manifest | None) -> bool:
        return not self._is_swapping() and _edition(self._index.manifest()) == _edition(before)

    def _is_swapping(self) -> bool:
        manifest = self._copy.manifest()
        return bool(manifest and manifest.is_whole_copy)

    def _wait(self) -> None:
        progress = None
        deadline = time.monotonic() + _PATIENCE_SECONDS
        while self._is_swapping():
            now = self._progress()
            if now != progress:
                progress = now
                deadline = time.monotonic() + _PATIENCE_SECONDS
            if time.monotonic() > deadline:
                raise PawlError(
                    f"A move of the index at {self._index.location} to another embedder was cut off. "
                    "Run `pawl kb reembed` on it again, and then repeat this."
                )
            time.sleep(_POLL_SECONDS)

    def _progress(self) -> tuple[int, int] | None:
        with suppress(PawlError):  # Either may be gone for a moment.
            if self._index.manifest():
                return self._index.count([]), self._copy.count([])
        return None


def _edition(manifest: Manifest | None) -> int:
    return manifest.edition if manifest else 0
