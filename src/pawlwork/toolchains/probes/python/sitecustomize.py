"""Loaded by every Python that a check starts. It records unittest's results, selects tests, and keeps pytest's options.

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
_ONLY_IDS = os.environ.get("PAWLWORK_ONLY_IDS", "")
_ONLY_FILES = os.environ.get("PAWLWORK_ONLY_FILES", "")
_PYTEST_OPTIONS = os.environ.get("PAWLWORK_PYTEST", "")
_CHANGED_FILES = os.environ.get("PAWLWORK_REACH_PYTHON", "")
_FOLDER = __file__.rpartition(os.sep)[0]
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
        error = None
        if details and isinstance(details[-1], tuple):
            error = details[-1]
        if method != "addSubTest" or error:
            whole_test = getattr(test, "test_case", test)  # A subtest counts for its test.
            line = {
                "id": whole_test.id(),
                "outcome": _OUTCOMES[method],
                "file": _file_of(whole_test) or "",
                "message": _message(method, error, details),
                "is_expected_failure": method == "addExpectedFailure",
            }
            os.write(_report(self), (json.dumps(line) + "\n").encode())
        return original(self, test, *details)

    return recording


def _file_of(test: Any) -> Any:
    doctest = getattr(test, "_dt_test", None)
    if doctest:
        return doctest.filename
    module = sys.modules.get(type(test).__module__)
    return getattr(module, "__file__", "")


def _message(method: str, error: Any, details: Any) -> str:
    if error:
        return f"{error[0].__name__}: {str(error[1])[-400:]}{_origin_of_key_error(error)}"
    if method == "addSkip" and details:
        return str(details[0])
    return ""


def _origin_of_key_error(error: Any) -> str:
    """Written as pytest does. It tells a missing environment variable from any other missing key."""
    traceback = error[2]
    if error[0] is not KeyError or not traceback:
        return ""
    while traceback.tb_next:
        traceback = traceback.tb_next
    file_name = traceback.tb_frame.f_code.co_filename.rpartition(os.sep)[2]
    return f"\n{file_name}:{traceback.tb_lineno}: KeyError"


def _report(result: Any, open_file: Any = os.open) -> int:
    """The report is opened early and without `open`, which tests mock."""
    if not hasattr(result, "pawlwork_report"):
        path = f"{_REPORTS}/unittest-{os.getpid()}.jsonl"
        result.pawlwork_report = open_file(path, os.O_WRONLY | os.O_CREAT | os.O_APPEND)
    return int(result.pawlwork_report)


def _leave_children_alone() -> None:
    """A runner that a test starts is that test's business."""
    os.environ.pop("PAWLWORK_REPORTS", None)
    if _REPORTS in os.environ.get("PYTEST_ADDOPTS", ""):
        del os.environ["PYTEST_ADDOPTS"]


def _tell_reach(test_id: str) -> None:
    if _reach:
        _reach.start_test(test_id)


def _watch(runner: Any) -> None:
    start = runner.TextTestResult.startTest
    stop = runner.TextTestResult.stopTest

    def start_test(self: Any, test: Any) -> None:
        _report(self)
        _leave_children_alone()
        self.failfast = False  # An old failure would hide all tests after it.
        _tell_reach(test.id())
        start(self, test)

    def stop_test(self: Any, test: Any) -> None:
        _tell_reach("")
        stop(self, test)

    runner.TextTestResult.startTest = start_test
    runner.TextTestResult.stopTest = stop_test
    for method in _OUTCOMES:
        setattr(runner.TextTestResult, method, _record(method, getattr(runner.TextTestResult, method)))
    if _ONLY:
        sys.modules["unittest.loader"].TestLoader.testNamePatterns = [f"*.{name}" for name in _ONLY.split("\n")]


def pytest_ignore_collect(collection_path: Any) -> Any:
    """Importing the other test files can take longer than the selected tests do."""
    is_other_file = str(collection_path) not in _ONLY_FILES.split("\n") and collection_path.is_file()
    if _ONLY_FILES and is_other_file and collection_path.name != "__init__.py":
        return True
    return None


def pytest_collection_modifyitems(items: Any) -> None:
    """A test is selected by its id. If its parameters differ from run to run, its function's name has to do."""
    ids = set(_ONLY_IDS.split("\n"))
    names = set(_ONLY.split("\n"))
    names -= {item.name.partition("[")[0] for item in items if item.nodeid in ids}
    items[:] = [item for item in items if item.nodeid in ids or item.name.partition("[")[0] in names]


def _select_in_pytest(config: Any) -> None:
    plugin: Any = type(sys)("pawlwork_selection")
    plugin.pytest_collection_modifyitems = pytest_collection_modifyitems
    if int(sys.modules["_pytest"].__version__.partition(".")[0]) >= 7:  # Older ones give that hook other arguments.
        plugin.pytest_ignore_collect = pytest_ignore_collect
    sys.modules[plugin.__name__] = plugin
    config.default_plugins += (plugin.__name__,)


def _add_pytest_plugins(config: Any) -> None:
    if _ONLY:
        _select_in_pytest(config)
    if _reach:
        config.default_plugins += (_reach.__name__,)


def _add_pytest_options(environment: Any) -> None:
    options = environment.get("PYTEST_ADDOPTS", "")
    if _REPORTS not in options:
        environment["PYTEST_ADDOPTS"] = f"{options} {_PYTEST_OPTIONS}".strip()


def _with_probes(environment: Any) -> Any:
    added = {name: value for name, value in os.environ.items() if name.startswith("PAWLWORK_")}
    environment = {**environment, **added}
    folders = environment.get("PYTHONPATH", "")
    if not folders:
        environment["PYTHONPATH"] = _FOLDER
    elif _FOLDER not in folders:
        environment["PYTHONPATH"] = _FOLDER + os.pathsep + folders
    return environment


def _pass_probes_on(subprocess: Any) -> None:
    """tox, and scripts like it, start the runner in an environment of their own making."""
    start = subprocess.Popen.__init__

    def start_with_probes(self: Any, *arguments: Any, **options: Any) -> None:
        is_in_a_test = "PAWLWORK_REPORTS" not in os.environ or "PYTEST_CURRENT_TEST" in os.environ
        if options.get("env") is not None and not is_in_a_test:
            options["env"] = _with_probes(options["env"])
        start(self, *arguments, **options)

    start_with_probes.__wrapped__ = start  # type: ignore[attr-defined]  # For mocks that copy its signature.
    subprocess.Popen.__init__ = start_with_probes


class _AfterImport:
    """Acts once a module is imported. Importing it here would slow every Python, and show in `sys.modules`."""

    def __init__(self, name: str, then: Any) -> None:
        self._name = name
        self._then = then

    def find_spec(self, name: str, path: Any, target: Any = None) -> Any:
        if name != self._name:
            return None
        from importlib.machinery import PathFinder

        sys.meta_path.remove(self)
        spec: Any = PathFinder.find_spec(name, path)
        if spec:
            execute = spec.loader.exec_module

            def execute_and_watch(module: Any) -> None:
                execute(module)
                self._then(module)

            spec.loader.exec_module = execute_and_watch
        return spec


def _load_hidden_sitecustomize() -> None:
    """The project or the system may have a module of this name too."""
    sys.path[:] = [folder for folder in sys.path if folder != _FOLDER]
    this = sys.modules.pop(__name__)
    try:
        __import__(__name__)
    except ImportError:
        sys.modules[__name__] = this


_reach: Any = None
if __name__ == "sitecustomize":
    if _CHANGED_FILES:
        _reach = __import__("pawlwork_reach")
        _reach.install(_CHANGED_FILES)
    if "PAWLWORK_INPUTS_PLAN" in os.environ:
        __import__("pawlwork_inputs")  # Now, while this folder is on the path.
    if _REPORTS and "PYTEST_CURRENT_TEST" in os.environ:
        _leave_children_alone()
    elif _REPORTS:
        os.environ["PAWLWORK_PROCESS"] = str(os.getpid())  # pytest puts it into its report's name.
        _add_pytest_options(os.environ)
        sys.meta_path.insert(0, _AfterImport("unittest.runner", _watch))
        sys.meta_path.insert(0, _AfterImport("_pytest.config", _add_pytest_plugins))
        if "subprocess" in sys.modules:
            _pass_probes_on(sys.modules["subprocess"])
        else:
            sys.meta_path.insert(0, _AfterImport("subprocess", _pass_probes_on))
    _load_hidden_sitecustomize()
