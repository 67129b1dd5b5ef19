"""Searches the source of tests for signs of what they need."""

import os
import re
from collections.abc import Collection, Sequence
from functools import cached_property

from pawlwork.toolchains.file_kinds import fixture_files, source_globs
from pawlwork.toolchains.results import CaseResult
from pawlwork.workspace.git.tree_files import TreeFiles

_MENTIONS_NETWORK = re.compile(
    r"(?i)socket|localhost|127\.0\.0\.1|urllib|\brequests\b|httpx|aiohttp|net/http|\bfetch\(|\.listen\(|connect|\bdial"
    r"|network|internet|\bo(n|ff)line|reachable|\bserver\b|database|postgres|psycopg|mysql|redis|mongo|docker"
)
_SOCKET_WORDS = (
    "socket localhost 127.0.0.1 http.server urllib httptest net.Listen TcpListener TcpStream .listen( Socket "
    "supertest createServer uvicorn aiohttp LiveServer httpserver requests. httpx fetch("
)
_SPECIAL_TO_GREP = re.compile(r"([][.*+?^$(){}|\\])")


def names_quoted_in(files: TreeFiles, names: Collection[str], globs: Sequence[str]) -> set[str]:
    """The names that appear in a string or a path in these files, or after `env.`."""
    printable_names = [name for name in names if name.isprintable()]
    if not printable_names:
        return set()
    alternatives = "|".join(_SPECIAL_TO_GREP.sub(r"\\\1", name) for name in printable_names)
    pattern = os.fsencode(f"""(["'`/$]|env\\.)({alternatives})([^A-Za-z0-9_.-]|$)""")
    output = files.git.raw("grep", "-ohIEf-", files.tree, "--", *globs, stdin=pattern, ok=(0, 1))

    matched = set()
    for match in os.fsdecode(output).splitlines():
        # A match includes what precedes the name, and also the next character unless the line ends there.
        text = match.removeprefix("env")[1:]
        matched.add(text)
        matched.add(text[:-1])
    return matched.intersection(printable_names)


def uses_sockets(files: TreeFiles) -> bool:
    return bool(files.paths_containing(_SOCKET_WORDS.split(), source_globs()))


class TestSources:
    """The source files of some tests. If the runner names no file, those that contain the test's name are used."""

    def __init__(self, files: TreeFiles, cases: Collection[CaseResult]) -> None:
        self._files = files
        self._cases = cases
        self._texts: dict[str, str] = {}

    def text_of(self, case: CaseResult) -> str:
        """The runner's message about the test, followed by its source files."""
        texts = [self._read(path) for path in self._paths_of(case)]
        return "\n".join([case.message, *texts])

    def mentions_network(self, case: CaseResult) -> bool:
        return bool(_MENTIONS_NETWORK.search(self.text_of(case)))

    def mentions(self, case: CaseResult, name: str) -> bool:
        escaped = re.escape(name)
        return bool(re.search(rf"(?<![\w.-]){escaped}(?![\w-])|env\.{escaped}\b", self.text_of(case)))

    def _paths_of(self, case: CaseResult) -> list[str]:
        if not case.file:
            return [path for path in self._files_naming_a_test if case.name and case.name in self._read(path)]
        return [case.file, *fixture_files(case.file)]

    @cached_property
    def _files_naming_a_test(self) -> list[str]:
        names = {case.name for case in self._cases if not case.file and case.name.strip()}
        first_lines = [name.partition("\n")[0] for name in names]
        return self._files.paths_containing(first_lines, source_globs())

    def _read(self, path: str) -> str:
        if path not in self._files.entries:
            return ""
        if path not in self._texts:
            self._texts[path] = self._files.text(path) or ""
        return self._texts[path]
