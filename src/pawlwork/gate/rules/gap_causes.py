"""Causes that need no experiment: the test's own message gives them, or the gate knows what it could not provide."""

import os
import re
import shutil
import subprocess
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cache, cached_property
from pathlib import Path

from pawlwork.gate import sandbox_hints
from pawlwork.gate.gaps import advice
from pawlwork.gate.gaps.extras import Extra
from pawlwork.gate.gaps.network import denies_tcp, reaches_services
from pawlwork.gate.gaps.source_scan import TestTexts, uses_sockets
from pawlwork.gate.observation import Gap, Observation
from pawlwork.toolchains.languages.python.environments import checkout_environment
from pawlwork.toolchains.results import CaseResult
from pawlwork.workspace.git.repository import Repository, TreeFiles
from pawlwork.workspace.shell import SandboxConfig

_UNAVAILABLE = re.compile(
    r"(?i)\b(50[0234]|429)\b|unavailable|bad gateway|timed? ?out|connection ?(refused|reset|error|aborted|closed)"
    r"|ECONN|RemoteDisconnected|(can't|could not|failed to|unable to) connect|OperationalError|URLError|fetch failed"
)
_DENIED = re.compile(r"(?i)permission ?denied|PermissionError|\bE(ACCES|PERM|ROFS)\b|not permitted|read-only file sys")
_NO_PACKAGE = re.compile(r"(?:No module named|Cannot find (?:module|package)|could not import) '(@?\w[\w./-]{0,200})'")
_NO_METADATA = re.compile(r"No package metadata was found for ([\w.-]+)")
_NO_PROGRAM = re.compile(r"([\w.+-]+): (?:command )?not found|spawn(?:Sync)? ([\w.+-]+) ENOENT")
_FULL_PATH = re.compile(r"""["'](~?/[\w.-]+(?:/[\w.@+-]+)*)/?["']""")
# Elsewhere in a test, a path is mostly just a value.
_LOOKS_FOR_A_PATH = re.compile(r"(?i:exist|is_?(dir|file)|stat(Sync)?\(|skip|open\(|no such)|^(const )?[A-Z_]+ *=")
_FIND_MODULE = "import importlib.util, sys; sys.exit(not importlib.util.find_spec(sys.argv[1]))"


class Causes:
    def __init__(self, repository: Repository, confinement: SandboxConfig, files: TreeFiles) -> None:
        self._repository = repository
        self._confinement = confinement
        self._files = files

    def gaps(self, seen: Observation, tests: Sequence[str]) -> list[Gap]:
        """For tests that fail or are skipped, and would be excused."""
        cases = [seen.cases[test] for test in tests]
        texts = TestTexts(self._files, cases)
        of_a_failure = cache(lambda message: list(self._of_a_failure(message)))
        hidden_paths = cache(lambda text: list(self._hidden_paths(text)))
        found: dict[str, list[str]] = defaultdict(list)
        for case in cases:
            causes = of_a_failure(case.message) if case.outcome == "failed" else self._of_a_skip(case, texts)
            for cause in dict.fromkeys([*causes, *hidden_paths(texts.of(case))]):
                found[cause].append(case.id)
        return [Gap(tests=affected, advice=cause) for cause, affected in found.items()]

    def gaps_of_new_skips(self, seen: Observation, tests: Sequence[str], extras: Sequence[Extra]) -> list[Gap]:
        """The change's code is lent nothing to experiment with, so a test that it adds is only read."""
        texts = TestTexts(self._files, [seen.cases[test] for test in tests])
        gaps = []
        for extra in extras:
            if naming := [test for test in tests if texts.name(seen.cases[test], extra.word)]:
                gaps.append(Gap(tests=naming, advice=extra.advice))
        return gaps

    def _of_a_failure(self, message: str) -> Iterator[str]:
        confinement = self._confinement
        is_confined = confinement.sandbox.name != "none"
        if denies_tcp(confinement) and self._uses_sockets:
            yield advice.NO_TCP
            return
        yield from sandbox_hints.sandbox_causes(message, confinement, self._repository)
        if reaches_services(confinement) and _UNAVAILABLE.search(message):
            yield advice.SERVICE_DOWN
        if is_confined and _DENIED.search(message):
            yield advice.NOT_PERMITTED
        for name in _NO_PACKAGE.findall(message):
            if not self._is_the_projects(name):
                yield advice.about_package(name)
        yield from map(advice.about_package, _NO_METADATA.findall(message))
        for names in _NO_PROGRAM.findall(message):
            yield advice.about_package("".join(names))

    def _of_a_skip(self, case: CaseResult, texts: TestTexts) -> list[str]:
        if denies_tcp(self._confinement) and texts.speak_of_a_network(case):
            return [advice.NO_TCP]
        if self._confinement.host_access.ports and _UNAVAILABLE.search(case.message):
            return [advice.SERVICE_DOWN]
        modules = {name.partition(".")[0] for name in _NO_PACKAGE.findall(case.message)}
        if checkout_environment(self._repository.root):  # The gate has all that it has.
            return []
        return [advice.about_package(name) for name in sorted(modules) if _user_can_import(name)]

    def _hidden_paths(self, text: str) -> Iterator[str]:
        """Full paths that a test names, which this machine has and the sandbox does not show."""
        if self._confinement.sandbox.name == "none":
            return
        shown = [*self._confinement.host.readable, *map(Path, ("/dev", "/proc", "/sys", "/etc", "/run"))]
        looking = "\n".join(filter(_LOOKS_FOR_A_PATH.search, text.splitlines()))
        for written in dict.fromkeys(_FULL_PATH.findall(looking)):
            path = Path(os.path.expanduser(written))  # noqa: PTH111 - never raises
            is_a_usual_folder = len(path.parts) <= 2 or path.parts[1:] in (("var", "tmp"), ("var", "log"))
            if not is_a_usual_folder and os.path.exists(path) and not any(map(path.is_relative_to, shown)):  # noqa: PTH110
                yield advice.for_hidden_path(str(path))

    def _is_the_projects(self, module: str) -> bool:
        return re.split(r"[./]", module)[0] in self._own_names

    @cached_property
    def _own_names(self) -> set[str]:
        paths = (path.removesuffix(".py") for path in self._files.entries if path.endswith(".py"))
        return {part for path in paths for part in path.split("/")}

    @cached_property
    def _uses_sockets(self) -> bool:
        return uses_sockets(self._files)


@cache
def _user_can_import(module: str) -> bool:
    """Nothing is imported, and no folder of the project is searched."""
    python = shutil.which("python3")
    if not python or not module.isidentifier():
        return False
    with suppress(OSError, subprocess.TimeoutExpired):
        command = [python, "-E", "-c", _FIND_MODULE, module]
        return subprocess.run(command, cwd=os.path.dirname(python), capture_output=True, timeout=30).returncode == 0  # noqa: PTH120
    return False
