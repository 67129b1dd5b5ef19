"""What the text of tests says about the things that they need."""

import os
import re
from collections.abc import Collection, Sequence
from functools import cached_property

from pawlwork.toolchains.detection import all_languages
from pawlwork.toolchains.results import CaseResult
from pawlwork.workspace.git.repository import TreeFiles

CODE = [f"*{suffix}" for suffix in sorted({suffix for language in all_languages() for suffix in language.sources})]
_NETWORK = re.compile(
    r"(?i)socket|localhost|127\.0\.0\.1|urllib|\brequests\b|httpx|aiohttp|net/http|\bfetch\(|\.listen\(|connect|\bdial"
    r"|network|internet|\bo(n|ff)line|reachable|\bserver\b|database|postgres|psycopg|mysql|redis|mongo|docker"
)
_SOCKETS = "socket localhost 127.0.0.1 http.server urllib httptest net.Listen TcpListener TcpStream .listen( Socket"
_SOCKETS += " supertest createServer uvicorn aiohttp LiveServer httpserver requests. httpx fetch("


def names_quoted_in(files: TreeFiles, names: Collection[str], globs: Sequence[str]) -> set[str]:
    """Those that stand in a string or a path of the code, or follow `env.`."""
    plain = [name for name in names if name.isprintable()]
    if not plain:
        return set()
    choices = "|".join(re.sub(r"([][.*+?^$(){}|\\])", r"\\\1", name) for name in plain)
    pattern = os.fsencode(f"""(["'`/$]|env\\.)({choices})([^A-Za-z0-9_.-]|$)""")
    output = files.git.raw("grep", "-ohIEf-", files.tree, "--", *globs, stdin=pattern, ok=(0, 1))
    found = {line.removeprefix("env")[1:] for line in os.fsdecode(output).splitlines()}
    return {name for name in plain if name in found or any(name == text[:-1] for text in found)}


def uses_sockets(files: TreeFiles) -> bool:
    return bool(files.paths_containing(_SOCKETS.split(), CODE))


class TestTexts:
    """The source files of some tests. Where the runner names none, those that hold the test's name."""

    def __init__(self, files: TreeFiles, cases: Collection[CaseResult]) -> None:
        self._files = files
        self._cases = cases
        self._texts: dict[str, str] = {}

    def of(self, case: CaseResult) -> str:
        """With what the runner said of it."""
        if case.file:
            folders = case.file.split("/")[:-1]
            fixtures = ["/".join([*folders[:depth], "conftest.py"]) for depth in range(len(folders) + 1)]
            paths = [case.file, *(path for path in fixtures if case.file.endswith(".py"))]
        else:
            paths = [path for path in self._unplaced if case.name and case.name in self._text(path)]
        return "\n".join([case.message, *map(self._text, paths)])

    def speak_of_a_network(self, case: CaseResult) -> bool:
        return bool(_NETWORK.search(self.of(case)))

    def name(self, case: CaseResult, word: str) -> bool:
        return bool(re.search(rf"(?<![\w.-]){re.escape(word)}(?![\w-])|env\.{re.escape(word)}\b", self.of(case)))

    @cached_property
    def _unplaced(self) -> list[str]:
        names = {case.name for case in self._cases if not case.file and case.name.strip()}
        return self._files.paths_containing([name.partition("\n")[0] for name in names], CODE)

    def _text(self, path: str) -> str:
        if path not in self._texts:
            self._texts[path] = (self._files.text(path) or "") if path in self._files.entries else ""
        return self._texts[path]
