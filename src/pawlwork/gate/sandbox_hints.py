"""Tells when the sandbox is the likely cause of a failed check, and which setting would fix it."""

import os
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from pawlwork.gate import rule_table
from pawlwork.gate.check import CheckResult
from pawlwork.gate.finding import Finding
from pawlwork.gate.gaps import advice
from pawlwork.gate.gaps.advice import Advice
from pawlwork.text import MAX_USER_FILE_BYTES
from pawlwork.toolchains.detection import third_party_paths
from pawlwork.workspace.git.repository import Repository
from pawlwork.workspace.host_access import parse_assignments
from pawlwork.workspace.shell import SandboxConfig

_MAX_HINTS_OF_A_KIND = 3
_MAX_PATHS_TRIED = 200
_REFUSED = re.compile(r"(?i)connection ?refused|ECONNREFUSED|couldn't connect|(can't|could not|failed to) connect")
_LOCAL_PORT = re.compile(r"(?:localhost|127\.0\.0\.1|::1)\b.{0,30}?(?::|port[ =]|, )(\d{4,5})\b")
_NO_NETWORK = re.compile(
    r"(?i)failure in name resolution|service not known|\bENOTFOUND|EAI_AGAIN|ENETUNREACH|network is unreachable"
    r"|Could not resolve host|UnknownHostException|dial tcp: lookup|failed to lookup address"
)
_SOMETHING_MISSING = re.compile(
    r"(?i)KeyError|unbound variable|not (set|defined|found|present)|NotPresent|unset|undefined|missing|required"
    r"|must be|empty|environment variable|No such file|ENOENT|does not exist|FileNotFound|cannot (open|find|read)"
)
_MISSING_MODULE = re.compile(r"No module named '(\w[\w.]{0,200})'")
_VARIABLE = re.compile(r"\b[A-Z][A-Z0-9_]{2,}\b")
_WORD = re.compile(r"[\w./@+~-]{1,300}")
_LOOKS_LIKE_A_PATH = re.compile(r"\w[./]|[./]\w")
_ALWAYS_SET = {"HOME", "PATH", "PWD", "TERM", "TMPDIR", "SHLVL", "LANG"}


def sandbox_hints(results: Sequence[CheckResult], config: SandboxConfig, repository: Repository) -> list[Finding]:
    failed_outputs = []
    skip_reasons = []
    for result in results:
        if not result.passed and result.kind != "setup":
            failed_outputs.append(result.output)
        skip_reasons += result.skip_reasons
    failure_causes = sandbox_causes("\n".join(failed_outputs), config, repository)
    skip_causes = _skip_causes("\n".join(skip_reasons), config, repository)
    findings = []
    for cause in dict.fromkeys(failure_causes):
        message = f"The sandbox may be the cause: {cause.text}"
        findings.append(Finding.of(rule_table.SANDBOX, message, advice=cause.text, flag=cause.flag))
    for cause in dict.fromkeys(skip_causes):
        if cause not in failure_causes:
            message = f"Tests are skipped, and the sandbox may be why: {cause.text}"
            finding = Finding.of(rule_table.SANDBOX, message, variant="skips", advice=cause.text, flag=cause.flag)
            findings.append(finding)
    return findings


def lacks_network(output: str) -> bool:
    return bool(_NO_NETWORK.search(output))


def without_repeated_hints(hints: Sequence[Finding], findings: Sequence[Finding]) -> list[Finding]:
    already_given = {finding.advice for finding in findings if finding.rule == rule_table.MISSING_EVIDENCE.id}
    return [hint for hint in hints if hint.advice not in already_given]


def sandbox_causes(output: str, config: SandboxConfig, repository: Repository) -> list[Advice]:
    """The advice for each thing that the output complains about, and that the sandbox withholds."""
    complaints = "\n".join(filter(_SOMETHING_MISSING.search, output.splitlines()))
    causes = _network_causes(output, config)
    causes += list(_variable_causes(complaints, config, repository))[:_MAX_HINTS_OF_A_KIND]
    causes += list(_file_causes(complaints, config, repository))[:_MAX_HINTS_OF_A_KIND]
    causes += list(_module_causes(output, config, repository))[:_MAX_HINTS_OF_A_KIND]
    return causes


def _skip_causes(reasons: str, config: SandboxConfig, repository: Repository) -> list[Advice]:
    causes = [*_network_causes(reasons, config), *_variable_causes(reasons, config, repository)]
    return causes[:_MAX_HINTS_OF_A_KIND]


def _network_causes(output: str, config: SandboxConfig) -> list[Advice]:
    if config.network or config.sandbox.name == "none":
        return []
    if _NO_NETWORK.search(output):
        return [advice.NO_NETWORK]
    refusals = list(filter(_REFUSED.search, output.splitlines()))
    ports: list[int] = []
    for line in refusals:
        ports += map(int, _LOCAL_PORT.findall(line))
    open_ports = config.host_access.ports
    if refusals and not ports and not open_ports:
        return [advice.NO_SERVER]
    closed_ports = [port for port in dict.fromkeys(ports) if port not in open_ports]
    return list(map(advice.for_port, closed_ports[:_MAX_HINTS_OF_A_KIND]))


def _variable_causes(complaints: str, config: SandboxConfig, repository: Repository) -> Iterator[Advice]:
    in_sandbox = {*config.host_access.variables, *config.host.variables, *_ALWAYS_SET}
    names = [name for name in dict.fromkeys(_VARIABLE.findall(complaints)) if name not in in_sandbox]
    if not names:
        return
    for name in names:
        if name in os.environ:
            yield advice.for_variable(name)
    for file in sorted(repository.root.glob(".env*")):
        with suppress(OSError):
            if _assigns_any(file, names):
                yield from _ignored_path_causes([file.name], config, repository)


def _assigns_any(file: Path, names: Sequence[str]) -> bool:
    if not file.is_file() or file.stat().st_size > MAX_USER_FILE_BYTES:
        return False
    assigned = dict(parse_assignments(file.read_bytes()))
    return any(name in assigned for name in names)


def _file_causes(complaints: str, config: SandboxConfig, repository: Repository) -> Iterator[Advice]:
    paths = _existing_paths(complaints, repository.root)
    relative_paths = [path for path in paths if not path.startswith("/")]
    yield from _ignored_path_causes(relative_paths, config, repository)
    if config.sandbox.name == "none":
        return
    visible = [*config.host.readable, config.state_folder, Path("/dev"), Path("/proc")]
    for path in map(Path, paths):
        if path.is_absolute() and path.is_file() and not any(map(path.is_relative_to, visible)):
            yield advice.for_hidden_path(str(path))


def _existing_paths(text: str, root: Path) -> list[str]:
    words = dict.fromkeys(word.rstrip(".").removeprefix("./") for word in _WORD.findall(text))
    candidates = [word for word in words if _LOOKS_LIKE_A_PATH.search(word) and ".." not in word]
    # Unlike Path.exists, this never raises.
    return [path for path in candidates[:_MAX_PATHS_TRIED] if os.path.exists(root / path)]  # noqa: PTH110


def _module_causes(output: str, config: SandboxConfig, repository: Repository) -> Iterator[Advice]:
    """Ignored Python modules: generated ones, such as protobuf's, and local settings."""
    for module in dict.fromkeys(_MISSING_MODULE.findall(output)):
        for folder in ("", "src/"):
            path = f"{folder}{module.replace('.', '/')}.py"
            if (repository.root / path).is_file():
                yield from _ignored_path_causes([path], config, repository)


def _ignored_path_causes(paths: list[str], config: SandboxConfig, repository: Repository) -> Iterator[Advice]:
    for path in paths:
        is_given = any(Path(file).is_relative_to(path) for file in config.host_access.files)
        is_third_party = third_party_paths([path, *Path(path).parts])
        if not is_given and not is_third_party and repository.ignores(path):
            yield advice.for_ignored_path(path)
