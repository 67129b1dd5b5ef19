"""Loaded by every Python that a check starts. It writes down unittest's results, and stays out of the way.

This runs on the project's own Python, which may be an old one, so it imports nothing of Pawlwork.
"""

from __future__ import annotations

import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_REPORTS = os.environ.get("PAWLWORK_REPORTS", "")
_ONLY = os.environ.get("PAWLWORK_ONLY", "")
_OUTCOMES = {
    "addSuccess": "passed",
    "addFailure": "failed",
    "addError": "failed",
    "addSubTest": "failed",
    "addUnexpectedSuccess": "failed",
    "addSkip": "skipped",
    "addExpectedFailure": "skipped",
}


def _record(method: str, original: Any) -> Any:
    import json

    def recording(self: Any, test: Any, *details: Any) -> Any:
        error = details[-1] if details and isinstance(details[-1], tuple) else None
        if method != "addSubTest" or error:
            whole = getattr(test, "test_case", test)
            doctest = getattr(whole, "_dt_test", None)
            module = sys.modules.get(type(whole).__module__)
            reason = str(details[0]) if method == "addSkip" and details else ""
            line = {
                "id": whole.id(),
                "outcome": _OUTCOMES[method],
                "file": (doctest.filename if doctest else getattr(module, "__file__", "")) or "",
                "message": f"{error[0].__name__}: {str(error[1])[-400:]}" if error else reason,
            }
            os.write(_report(self), (json.dumps(line) + "\n").encode())
        return original(self, test, *details)

    return recording


def _report(result: Any, open_file: Any = os.open) -> int:
    """Opened early and without `open`, which tests mock."""
    if not hasattr(result, "pawlwork_report"):
        path = f"{_REPORTS}/unittest-{os.getpid()}.jsonl"
        result.pawlwork_report = open_file(path, os.O_WRONLY | os.O_CREAT | os.O_APPEND)
    return int(result.pawlwork_report)


def _leave_children_alone() -> None:
    """A runner that a test starts is that test's business."""
    os.environ.pop("PAWLWORK_REPORTS", None)
    if _REPORTS in os.environ.get("PYTEST_ADDOPTS", ""):
        del os.environ["PYTEST_ADDOPTS"]


def _watch(runner: Any) -> None:
    start = runner.TextTestResult.startTest

    def start_test(self: Any, test: Any) -> None:
        _report(self)
        _leave_children_alone()
        self.failfast = False  # An old failure would hide all after it.
        start(self, test)

    runner.TextTestResult.startTest = start_test
    for method in _OUTCOMES:
        setattr(runner.TextTestResult, method, _record(method, getattr(runner.TextTestResult, method)))
    if _ONLY:
        sys.modules["unittest.loader"].TestLoader.testNamePatterns = [f"*.{name}" for name in _ONLY.split("\n")]


class _AfterImport:
    """Importing unittest here would slow every Python, and show in `sys.modules`."""

    def find_spec(self, name: str, path: Any, target: Any = None) -> Any:
        if name != "unittest.runner":
            return None
        from importlib.machinery import PathFinder

        sys.meta_path.remove(self)
        spec: Any = PathFinder.find_spec(name, path)
        if spec:
            execute = spec.loader.exec_module

            def execute_and_watch(module: Any) -> None:
                execute(module)
                _watch(module)

            spec.loader.exec_module = execute_and_watch
        return spec


def _load_the_one_that_this_hides() -> None:
    here = __file__.rpartition(os.sep)[0]
    sys.path[:] = [folder for folder in sys.path if folder != here]
    this = sys.modules.pop(__name__)
    try:
        __import__(__name__)
    except ImportError:
        sys.modules[__name__] = this


if __name__ == "sitecustomize":
    if _REPORTS and "PYTEST_CURRENT_TEST" in os.environ:
        _leave_children_alone()
    elif _REPORTS:
        os.environ["PAWLWORK_PROCESS"] = str(os.getpid())  # pytest puts it into its report's name.
        sys.meta_path.insert(0, _AfterImport())
    _load_the_one_that_this_hides()
