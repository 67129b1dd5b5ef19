"""Calls a changed function again with varied arguments. `gate/proof/variation/protocol.py` has the files' formats.

This runs on the project's own Python, and imports nothing of Pawlwork.
"""

from __future__ import annotations

import copy
import functools
import itertools
import os
import re
import sys
import threading
import types
import zlib
from pathlib import Path

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

_MAX_CALLS = 200
_MAX_DEPTH = 6
_MAX_LEAVES = 2000
_REPEATS = 8
_ADDRESS = re.compile(r"0x[\da-f]{6,}|id='\d+'")

_report = os.open(os.environ["PAWLWORK_INPUTS_REPORT"], os.O_WRONLY | os.O_APPEND)
_plan = dict(line.split("\t") for line in Path(os.environ["PAWLWORK_INPUTS_PLAN"]).read_text().splitlines())
_write = os.write  # Tests mock it.
_calls: list[str] = []
_lock = threading.Lock()
_touched = [False]


def touch() -> None:
    _touched[0] = True


def _hex(text: str) -> str:
    return text.encode("utf-8", "replace").hex()


class _Copier:
    """Copies a value, lists its leaves, and applies edits on the way."""

    def __init__(self, variant: str = "") -> None:
        self.edits = dict(edit.split("=") for edit in variant.split())
        self.leaves: list[str] = []

    def copy(self, value: Any, path: str) -> Any:
        if path.count(".") > _MAX_DEPTH or len(self.leaves) > _MAX_LEAVES:
            return value
        kind = type(value)
        if kind in (int, float):
            return kind(self._leaf(path, "i" if kind is int else "f", repr(value)))
        if kind is str:
            return bytes.fromhex(self._leaf(path, "s", _hex(value))).decode()
        if kind is bytes and value.isascii():
            return bytes.fromhex(self._leaf(path, "s", value.hex()))
        if kind is list:
            order = self._leaf(path, "l", ",".join(map(str, range(len(value)))))
            items = self._items(value, path)
            return [items[int(index)] for index in order.split(",") if index]
        if isinstance(value, tuple):
            return getattr(kind, "_make", tuple)(self._items(value, path))
        if kind in (set, frozenset):
            return kind(self._items(sorted(value, key=repr), path + "k"))
        if isinstance(value, dict):
            duplicate = copy.copy(value)
            duplicate.clear()
            for key, item in zip(self._items(value, path + "k"), self._items(value.values(), path)):  # noqa: B905
                duplicate[key] = item
            return duplicate
        if _is_plain_object(value):
            duplicate = object.__new__(kind)
            for name, item in vars(value).items():
                vars(duplicate)[name] = self.copy(item, f"{path}.{_hex(name)}")
            return duplicate
        self._leaf(path, "o", _hex(_ADDRESS.sub("", repr(value))[:200]))
        return value

    def _items(self, items: Any, path: str) -> list[Any]:
        return [self.copy(item, f"{path}.{index}") for index, item in enumerate(items)]

    def _leaf(self, path: str, kind: str, value: str) -> str:
        self.leaves.append(f"{path}={kind}{value}")
        return str(self.edits.get(path, value))


def _is_plain_object(value: Any) -> bool:
    """An instance of one of the project's own classes, with all its state in its attributes."""
    kind = type(value)
    file = getattr(sys.modules.get(kind.__module__), "__file__", None) or sys.base_prefix
    if file.startswith(sys.base_prefix + "/lib") or "site-packages" in file:
        return False
    has_other_state = any(vars(base).get("__slots__") or "__new__" in vars(base) for base in kind.__mro__[:-1])
    return hasattr(value, "__dict__") and not has_other_state


def _digest(value: Any) -> str:
    copier = _Copier()
    copier.copy(value, "r")
    return f"{zlib.crc32(' '.join(copier.leaves).encode()):x}"


def _outcome(function: Callable[..., Any], receiver: list[Any], arguments: list[Any]) -> str:
    _touched[0] = False
    try:
        result = function(*receiver, *arguments[0], **arguments[1])
        if isinstance(result, types.GeneratorType):
            result = list(itertools.islice(result, _MAX_LEAVES))
        outcome = _digest([result, arguments])
    except (Exception, SystemExit) as error:  # noqa: BLE001 - Any error is an outcome.
        outcome = "!" + _digest(type(error).__name__)
    return "+-"[not _touched[0]] + outcome


def _vary(number: int, function: Callable[..., Any], receiver: tuple[Any, ...], arguments: tuple[Any, Any]) -> None:
    def copies(copier: _Copier) -> tuple[list[Any], list[Any]]:
        return [copier.copy(item, "r") for item in receiver], list(copier.copy(arguments, "a"))

    original = _Copier()
    shared_receiver, _ = copies(original)
    name = f"{number}:{_digest(arguments)}"
    _calls.append(name)
    name += f":{_calls.count(name)}"

    outcomes = []
    if name in _plan:
        for _ in range(_REPEATS):
            outcomes.append(_outcome(function, shared_receiver, copies(_Copier())[1]))
        for variant in _plan[name].split(";"):
            outcomes.append(_outcome(function, *copies(_Copier(variant))))
    _write(_report, f"{name}\t{' '.join(original.leaves)}\t{' '.join(outcomes)}\n".encode())


def varied(number: int, receivers: int) -> Callable[[Any], Any]:
    """A decorator. `receivers` is 1 for a method, and otherwise 0."""

    def decorate(function: Callable[..., Any]) -> Callable[..., Any]:
        @functools.wraps(function)
        def wrapper(*positional: Any, **named: Any) -> Any:
            if len(_calls) < _MAX_CALLS and _lock.acquire(blocking=False):
                try:
                    _vary(number, function, positional[:receivers], (positional[receivers:], named))
                finally:
                    _lock.release()
            return function(*positional, **named)

        return wrapper

    return decorate
