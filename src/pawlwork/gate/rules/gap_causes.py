"""Finds gaps in the sandbox without an experiment, by reading a test's error message and its source."""

import os
import re
import shutil
import subprocess
from collections import defaultdict
from collections.abc import Sequence
from functools import cache, cached_property
from pathlib import Path

from pawlwork.gate.gaps import advice
from pawlwork.gate.gaps.advice import Advice
from pawlwork.gate.gaps.extras import Extra
from pawlwork.gate.gaps.network import can_reach_services, denies_tcp
from pawlwork.gate.gaps.source_scan import TestSources, uses_sockets
from pawlwork.gate.observation import Gap, Observation
from pawlwork.gate.sandbox_hints import sandbox_causes
from pawlwork.toolchains.languages.python.environments import checkout_environment
from pawlwork.toolchains.results import CaseResult
from pawlwork.workspace.git.repository import Repository
from pawlwork.workspace.git.tree_files import TreeFiles
from pawlwork.workspace.shell import SandboxConfig

_UNAVAILABLE = re.compile(
    r"(?i)\b(50[0234]|429)\b|unavailable|bad gateway|timed? ?out|connection ?(refused|reset|error|aborted|closed)"
    r"|ECONN|RemoteDisconnected|(can't|could not|failed to|unable to) connect|OperationalError|URLError|fetch failed"
)
_DENIED = re.compile(r"(?i)permission ?denied|PermissionError|\bE(ACCES|PERM|ROFS)\b|not permitted|read-only file sys")
_NO_PACKAGE = re.compile(r"(?:No module named|Cannot find (?:module|package)|could not import) '(@?\w[\w./-]{0,200})'")
_NO_METADATA = re.compile(r"No package metadata was found for ([\w.-]+)")
_NO_PROGRAM = re.compile(r"([\w.+-]+): (?:command )?not found|spawn(?:Sync)? ([\w.+-]+) ENOENT")
_ABSOLUTE_PATH = re.compile(r"""["'](~?/[\w.-]+(?:/[\w.@+-]+)*)/?["']""")
# On other lines of a test, a path is usually just a value.
_LOOKS_FOR_A_PATH = re.compile(r"(?i:exist|is_?(dir|file)|stat(Sync)?\(|skip|open\(|no such)|^(const )?[A-Z_]+ *=")
_SYSTEM_FOLDERS = (Path("/dev"), Path("/proc"), Path("/sys"), Path("/etc"), Path("/run"))
_FIND_MODULE = "import importlib.util, sys; sys.exit(not importlib.util.find_spec(sys.argv[1]))"


class GapReader:
    def __init__(self, repository: Repository, sandbox_config: SandboxConfig, files: TreeFiles) -> None:
        self._repository = repository
        self._sandbox_config = sandbox_config
        self._files = files

    def gaps_from_messages(self, observation: Observation, tests: Sequence[str]) -> list[Gap]:
        """`tests` fail or are skipped, and would be excused."""
        cases = [observation.cases[test] for test in tests]
        sources = TestSources(self._files, cases)
        # Many tests share one message or one file.
        advice_for_failure = cache(self._advice_for_failure)
        advice_for_hidden_paths = cache(self._advice_for_hidden_paths)

        tests_by_advice: dict[Advice, list[str]] = defaultdict(list)
        for case in cases:
            if case.outcome == "failed":
                from_message = advice_for_failure(case.message)
            else:
                from_message = self._advice_for_skip(case, sources)
            from_source = advice_for_hidden_paths(sources.text_of(case))
            for gap_advice in dict.fromkeys([*from_message, *from_source]):
                tests_by_advice[gap_advice].append(case.id)
        return [Gap(tests=affected, advice=gap_advice) for gap_advice, affected in tests_by_advice.items()]

    def gaps_of_new_skips(self, observation: Observation, tests: Sequence[str], extras: Sequence[Extra]) -> list[Gap]:
        """The change's code never runs in an experiment, so its new tests are only searched for the extras' names."""
        cases = {test: observation.cases[test] for test in tests}
        sources = TestSources(self._files, cases.values())
        gaps = []
        for extra in extras:
            affected = [test for test in tests if sources.mentions(cases[test], extra.name_in_code)]
            if affected:
                gaps.append(Gap(tests=affected, advice=extra.advice))
        return gaps

    def _advice_for_failure(self, message: str) -> list[Advice]:
        config = self._sandbox_config
        if denies_tcp(config) and self._project_uses_sockets:
            return [advice.NO_TCP]

        causes = list(sandbox_causes(message, config, self._repository))
        if can_reach_services(config) and _UNAVAILABLE.search(message):
            causes.append(advice.SERVICE_DOWN)
        if config.sandbox.name != "none" and _DENIED.search(message):
            causes.append(advice.NOT_PERMITTED)
        for module in _NO_PACKAGE.findall(message):
            if not self._is_project_module(module):
                causes.append(advice.for_package(module))
        for package in _NO_METADATA.findall(message):
            causes.append(advice.for_package(package))
        for named_by_shell, named_by_node in _NO_PROGRAM.findall(message):
            causes.append(advice.for_package(named_by_shell or named_by_node))
        return causes

    def _advice_for_skip(self, case: CaseResult, sources: TestSources) -> list[Advice]:
        if denies_tcp(self._sandbox_config) and sources.mentions_network(case):
            return [advice.NO_TCP]
        if self._sandbox_config.host_access.ports and _UNAVAILABLE.search(case.message):
            return [advice.SERVICE_DOWN]
        if checkout_environment(self._repository.root):  # The gate then has every package that the user has.
            return []
        packages = {module.partition(".")[0] for module in _NO_PACKAGE.findall(case.message)}
        return [advice.for_package(package) for package in sorted(packages) if _user_can_import(package)]

    def _advice_for_hidden_paths(self, test_source: str) -> list[Advice]:
        """For absolute paths that a test names, which exist on this machine but not in the sandbox."""
        if self._sandbox_config.sandbox.name == "none":
            return []
        visible_folders = [*self._sandbox_config.host.readable, *_SYSTEM_FOLDERS]
        lines = [line for line in test_source.splitlines() if _LOOKS_FOR_A_PATH.search(line)]

        causes = []
        for literal in dict.fromkeys(_ABSOLUTE_PATH.findall("\n".join(lines))):
            path = Path(os.path.expanduser(literal))  # noqa: PTH111 - never raises
            is_standard_folder = len(path.parts) <= 2 or path.parts[1:] in (("var", "tmp"), ("var", "log"))
            if is_standard_folder or not os.path.exists(path):  # noqa: PTH110 - never raises
                continue
            if not any(path.is_relative_to(folder) for folder in visible_folders):
                causes.append(advice.for_hidden_path(str(path)))
        return causes

    def _is_project_module(self, module: str) -> bool:
        top_level_name = re.split(r"[./]", module)[0]
        return top_level_name in self._project_module_names

    @cached_property
    def _project_module_names(self) -> set[str]:
        names: set[str] = set()
        for path in self._files.entries:
            if path.endswith(".py"):
                names.update(path.removesuffix(".py").split("/"))
        return names

    @cached_property
    def _project_uses_sockets(self) -> bool:
        return uses_sockets(self._files)


@cache
def _user_can_import(module: str) -> bool:
    """This runs outside the sandbox, so it imports nothing and searches no folder of the project."""
    python = shutil.which("python3")
    if not python or not module.isidentifier():
        return False
    command = [python, "-E", "-c", _FIND_MODULE, module]
    try:
        process = subprocess.run(command, cwd=os.path.dirname(python), capture_output=True, timeout=30)  # noqa: PTH120
    except (OSError, subprocess.TimeoutExpired):
        return False
    return process.returncode == 0
