"""Makes Python import the copies of the changed files, and records which test reaches each of their statements.

`toolchains/reach.py` has the report's format. This runs on the project's own Python, and imports nothing of Pawlwork.
"""

from __future__ import annotations

import atexit
import builtins
import os
import sys
from importlib.machinery import SourceFileLoader

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_REPORT = os.environ.get("PAWLWORK_REACH", "")
_SYSTEM = (os.open, os.write, os.close, os.environ)  # Tests mock these.
_FLAGS = os.O_WRONLY | os.O_APPEND
_files: list[list[str]] = []
_loaded: set[str] = set()
_current_test = [os.environ.get("PAWLWORK_TEST", "")]


def _write(line: str) -> None:
    open_file, write, close, _ = _SYSTEM
    try:
        report = open_file(_REPORT, _FLAGS)
    except OSError:
        return
    write(report, f"{line}\n".encode("utf-8", "replace"))
    close(report)


class _Hits(dict):  # type: ignore[type-arg]
    """A statement looks itself up here, which costs next to nothing after the first time in each test."""

    def __missing__(self, site: int) -> None:
        self[site] = None
        _write(f"{site}\t{_current_test[0]}")


_hits = _Hits()


def start_test(test_id: str) -> None:
    _current_test[0] = test_id
    _SYSTEM[3]["PAWLWORK_TEST"] = ascii(test_id)[1:-1]  # For the programs that the test starts.
    _hits.clear()


def pytest_runtest_logstart(nodeid: str) -> None:
    start_test(nodeid)


def pytest_runtest_logfinish() -> None:
    start_test("")


def _read(path: str) -> bytes:
    return SourceFileLoader("", path).get_data(path)


def _changed_file(path: str) -> list[str] | None:
    """An installed copy counts too, such as tox makes."""
    namesakes = [file for file in _files if os.path.basename(file[1]) == os.path.basename(path)]  # noqa: PTH119
    namesakes.sort(key=lambda file: file[1] != os.path.abspath(path))  # noqa: PTH100
    for file in namesakes:
        try:
            if _read(file[1]) == _read(path):
                return file
        except OSError:
            continue
    return None


def _import_copies() -> None:
    get_code = SourceFileLoader.get_code

    def get_probed_code(self: Any, name: str) -> Any:
        file = _changed_file(self.path)
        if not file:
            return get_code(self, name)
        number, _, copy, _ = file
        try:
            self.source_to_code(_read(self.path), self.path)  # The copy's brackets could mend a syntax error.
            code = self.source_to_code(_read(copy).decode("utf-8"), self.path)
        except (SyntaxError, ValueError):
            return get_code(self, name)
        _loaded.add(number)
        _write(f"loaded\t{number}")
        return code

    SourceFileLoader.get_code = get_probed_code  # type: ignore[method-assign,assignment]


def _trace_script(path: str, file: list[str]) -> None:
    """No loader reads a script that is named on the command line."""
    number, _, _, sites = file
    sites_by_line: dict[int, list[int]] = {}
    for pair in sites.split():
        site, line = pair.split(":")
        sites_by_line.setdefault(int(line), []).append(int(site))

    def trace(frame: Any, event: str, argument: Any) -> Any:
        if not frame.f_code.co_filename.endswith(path):
            return None
        for site in sites_by_line.get(frame.f_lineno, ()) if event == "line" else ():
            _hits[site]
        return trace

    _loaded.add(number)
    _write(f"loaded\t{number}")
    sys.settrace(trace)


def _report_other_imports() -> None:
    """pytest, for one, compiles its plugins itself."""
    for module in list(sys.modules.values()):
        path = module.__dict__.get("__file__") if type(module) is type(sys) else None
        file = _changed_file(path) if isinstance(path, str) else None
        if file and file[0] not in _loaded:
            _write(f"unseen\t{file[0]}")


def install(listing: str) -> None:
    _files.extend(row.split("\t") for row in _read(listing).decode("utf-8").split("\n"))
    builtins.__pawl_hits__ = _hits  # type: ignore[attr-defined]
    _import_copies()
    script = getattr(sys, "argv", [""])[0]
    file = _changed_file(script)
    if file:
        _trace_script(script, file)
    atexit.register(_report_other_imports)
