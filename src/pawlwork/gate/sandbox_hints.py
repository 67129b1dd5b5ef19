"""Tells when the sandbox is the likely cause of a failed check, and which setting would mend it."""

import os
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from pawlwork.gate.gaps import advice
from pawlwork.gate.verdict import MISSING_EVIDENCE, SANDBOX_HINT, CheckResult, Finding
from pawlwork.text import MAX_USER_FILE_BYTES
from pawlwork.toolchains.detection import third_party_paths
from pawlwork.workspace.git.repository import Repository
from pawlwork.workspace.host_access import parse_assignments
from pawlwork.workspace.shell import SandboxConfig

_MOST_OF_A_KIND = 3
_REFUSED = re.compile(r"(?i)connection ?refused|ECONNREFUSED|couldn't connect|(can't|could not|failed to) connect")
_LOCAL_PORT = re.compile(r"(?:localhost|127\.0\.0\.1|::1)\b.{0,30}?(?::|port[ =]|, )(\d{4,5})\b")
_NO_NETWORK = re.compile(
    r"(?i)failure in name resolution|service not known|\bENOTFOUND|EAI_AGAIN|ENETUNREACH|network is unreachable"
    r"|Could not resolve host|UnknownHostException|dial tcp: lookup|failed to lookup address"
)
_LACKING = re.compile(
    r"(?i)KeyError|unbound variable|not (set|defined|found|present)|NotPresent|unset|undefined|missing|required"
    r"|must be|empty|environment variable|No such file|ENOENT|does not exist|FileNotFound|cannot (open|find|read)"
)
_MODULE = re.compile(r"No module named '(\w[\w.]{0,200})'")
_VARIABLE = re.compile(r"\b[A-Z][A-Z0-9_]{2,}\b")
_PATH = re.compile(r"[\w./@+~-]{1,300}")
_ALWAYS_THERE = {"HOME", "PATH", "PWD", "TERM", "TMPDIR", "SHLVL", "LANG"}


def sandbox_hints(results: Sequence[CheckResult], confinement: SandboxConfig, repository: Repository) -> list[Finding]:
    output = "\n".join(result.output for result in results if not result.passed and result.kind != "setup")
    skips = "\n".join(reason for result in results for reason in result.skip_reasons)
    hints = sandbox_causes(output, confinement, repository)
    of_skips = [*_of_the_network(skips, confinement), *_of_variables(skips, confinement, repository)][:_MOST_OF_A_KIND]
    messages = [f"The sandbox may be the cause: {hint}" for hint in hints]
    messages += [f"Tests are skipped, and the sandbox may be why: {hint}" for hint in of_skips if hint not in hints]
    return [Finding(rule=SANDBOX_HINT, message=message) for message in dict.fromkeys(messages)]


def without_repeated_hints(hints: Sequence[Finding], findings: Sequence[Finding]) -> list[Finding]:
    said = [finding.message for finding in findings if finding.rule == MISSING_EVIDENCE]
    return [hint for hint in hints if not any(text.endswith(hint.message.partition(": ")[2]) for text in said)]


def sandbox_causes(output: str, confinement: SandboxConfig, repository: Repository) -> list[str]:
    complaints = "\n".join(filter(_LACKING.search, output.splitlines()))
    return [
        *_of_the_network(output, confinement),
        *list(_of_variables(complaints, confinement, repository))[:_MOST_OF_A_KIND],
        *list(_of_files(complaints, confinement, repository))[:_MOST_OF_A_KIND],
        *list(_of_modules(output, confinement, repository))[:_MOST_OF_A_KIND],
    ]


def _of_the_network(output: str, confinement: SandboxConfig) -> Iterator[str]:
    if confinement.network or confinement.sandbox.name == "none":
        return
    if _NO_NETWORK.search(output):
        yield advice.NO_NETWORK
    elif refusals := [line for line in output.splitlines() if _REFUSED.search(line)]:
        named = dict.fromkeys(int(port) for line in refusals for port in _LOCAL_PORT.findall(line))
        for port in [port for port in named if port not in confinement.host_access.ports][:_MOST_OF_A_KIND]:
            yield advice.for_port(port)
        if not named and not confinement.host_access.ports:
            yield advice.NO_SERVER


def _of_variables(complaints: str, confinement: SandboxConfig, repository: Repository) -> Iterator[str]:
    given = {*confinement.host_access.variables, *confinement.host.variables, *_ALWAYS_THERE}
    names = [name for name in dict.fromkeys(_VARIABLE.findall(complaints)) if name not in given]
    for name in filter(os.environ.__contains__, names):
        yield advice.for_variable(name)
    for file in sorted(repository.root.glob(".env*")) if names else []:
        with suppress(OSError):
            if file.is_file() and file.stat().st_size <= MAX_USER_FILE_BYTES:
                assigned = dict(parse_assignments(file.read_bytes()))
                if any(name in assigned for name in names):
                    yield from _of_ignored([file.name], confinement, repository)


def _of_files(complaints: str, confinement: SandboxConfig, repository: Repository) -> Iterator[str]:
    words = dict.fromkeys(word.rstrip(".").removeprefix("./") for word in _PATH.findall(complaints))
    named = [word for word in words if re.search(r"\w[./]|[./]\w", word) and ".." not in word][:200]
    present = [word for word in named if os.path.exists(repository.root / word)]  # noqa: PTH110 - never raises
    yield from _of_ignored([word for word in present if not word.startswith("/")], confinement, repository)
    shown = [*confinement.host.readable, confinement.state_folder, Path("/dev"), Path("/proc")]
    for path in map(Path, present) if confinement.sandbox.name != "none" else []:
        if path.is_absolute() and path.is_file() and not any(map(path.is_relative_to, shown)):
            yield advice.for_hidden_path(str(path))


def _of_modules(output: str, confinement: SandboxConfig, repository: Repository) -> Iterator[str]:
    """Generated ones, such as protobuf's, and local settings."""
    names = dict.fromkeys(_MODULE.findall(output))
    paths = [f"{folder}{name.replace('.', '/')}.py" for name in names for folder in ("", "src/")]
    yield from _of_ignored([path for path in paths if (repository.root / path).is_file()], confinement, repository)


def _of_ignored(paths: list[str], confinement: SandboxConfig, repository: Repository) -> Iterator[str]:
    for path in paths:
        is_lent = any(Path(lent).is_relative_to(path) for lent in confinement.host_access.files)
        if not is_lent and not third_party_paths([path, *Path(path).parts]) and repository.ignores(path):
            yield advice.for_ignored_path(path)
