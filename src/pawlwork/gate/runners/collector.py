"""Asks the runners behind a command for single results, and gathers what they leave."""

import os
import re
import shlex
import shutil
from collections.abc import Callable, Collection, Iterator
from contextlib import suppress
from importlib.resources import as_file
from importlib.resources import files as package_files
from pathlib import Path

from pawlwork.gate.runners import reports
from pawlwork.gate.runners.output import read_printed_cases
from pawlwork.text import decode_with_lf, printable
from pawlwork.toolchains.results import CaseResult, index_by_id
from pawlwork.workspace.filesystem import is_inside, remove_path
from pawlwork.workspace.shell import Shell

MAX_REPORT_BYTES = 32_000_000
_SHIMMED = ("python", "python3", "pytest", "node", "cargo")
_NOT_REPORTS = ("node_modules", ".venv", "target/debug", "target/release")
_READERS = {".json": reports.jest_cases, ".jsonl": reports.unittest_cases, ".mocha": reports.mocha_cases}
# Tests ask whether these are set at all, so an empty value in `check_env` takes them away.
_UNSET_IF_EMPTY = ("CI", "NO_COLOR")


class ResultCollector:
    """For one command in one tree. `only` names the tests to run, for the runners that can be told."""

    def __init__(self, shell: Shell, only: Collection[str] = ()) -> None:
        self._shell, self._only = shell, sorted(only)
        self.folder, self._reports = shell.tree.private_folder / "probes", shell.cache / "reports"
        for folder in (self.folder, self._reports):
            remove_path(folder)
        self._reports.mkdir(parents=True)
        self._started = self._reports.stat().st_ctime_ns
        with as_file(package_files(__package__) / "probes") as source:
            shutil.copytree(source, self.folder)
        (self.folder / "shim.sh").chmod(0o755)
        (self.folder / "bin").mkdir()
        for name in _SHIMMED:
            if shutil.which(name, path=shell.search_path):
                (self.folder / "bin" / name).symlink_to("../shim.sh")

    def wrap_command(self, command: str) -> str:
        # No shim stands in for a Python that is named by its path.
        assignment = r"(?<![^\s;&(])PYTHONPATH=(?=[\w./]+ +\S*/(python|pytest))"
        command = re.sub(assignment, self._keeping_the_probe, command)
        unset = [name for name in _UNSET_IF_EMPTY if self._shell.sandbox_config.host_access.variables.get(name) == ""]
        return f"unset {' '.join(unset)}; {command}" if unset else command

    def _keeping_the_probe(self, assignment: re.Match[str]) -> str:
        return f"{assignment[0]}{shlex.quote(str(self.folder / 'python'))}:"

    @property
    def variables(self) -> dict[str, str]:
        own = self._shell.tool_environment.variables
        names = [name for name in self._only if re.fullmatch(r"[\w.]+", name)]
        pytest = [f"--junitxml={self._reports}/pytest-$PAWLWORK_PROCESS.xml", "--override-ini=junit_family=xunit1"]
        pytest += ["--continue-on-collection-errors", "--maxfail=0", *(["-k", " or ".join(names)] if names else [])]
        maven = f"-Dtest=*#{'+'.join(names)} -Dsurefire.failIfNoSpecifiedTests=false" if names else ""
        return {
            "PAWLWORK_REPORTS": str(self._reports),
            "PAWLWORK_ONLY": "\n".join(self._only),
            "PATH": os.pathsep.join([str(self.folder / "bin"), self._shell.search_path]),
            "PYTHONPATH": os.pathsep.join(filter(None, [str(self.folder / "python"), own.get("PYTHONPATH")])),
            "PYTEST_ADDOPTS": shlex.join(pytest),
            "PAWLWORK_PYTEST": shlex.join(pytest),  # For a script that sets PYTEST_ADDOPTS for itself.
            "NODE_OPTIONS": f'--require "{self.folder}/node.cjs"',
            "GOFLAGS": "-test.v -test.count=1" + (f" -test.run=^({'|'.join(names)})$" if names else ""),
            "MAKEFLAGS": "k",
            "MAVEN_OPTS": f"{own.get('MAVEN_OPTS', '')} {maven}",
        }

    def collect_cases(self, output: str, resolve: Callable[[str], str | None]) -> dict[str, CaseResult]:
        """`output` is all that the command printed. `resolve` gives a path as the repository has it."""
        found = read_printed_cases(output) + [case for report in self._reports.glob("*") for case in self._read(report)]
        # A project's own report repeats what was read above, unless it is Maven's or Gradle's.
        if not found or (self._shell.cache / "maven").exists() or "BUILD " in output:
            found += [
                case for report in self._fresh("*TEST-*.xml" if found else "*.xml") for case in self._read(report)
            ]
        if not found and (printed := re.search(r"(?s)<testsuites\b.*</testsuites>", output)):
            found += _parsed(reports.junit_cases(printed[0]))
        remove_path(self._reports)  # No mask has been over them.
        return index_by_id(case._replace(file=resolve(case.file) or "") for case in found)

    def _fresh(self, glob: str) -> Iterator[Path]:
        """Files that the command wrote. A report that came with the tree proves nothing."""
        tree = self._shell.tree
        excludes = [f"--exclude={folder}" for folder in _NOT_REPORTS]
        for path in dict.fromkeys(tree.git.records("ls-files", "--others", "--modified", *excludes, "--", glob)):
            with suppress(OSError):
                if (tree.path / path).lstat().st_ctime_ns >= self._started:
                    yield tree.path / path

    def _read(self, report: Path) -> list[CaseResult]:
        text = read_output(report, self._shell.tree.path, within=self._shell.tree.private_folder)
        if report.suffix == ".xml":
            from_pytest = report.parent == self._reports or '<testsuite name="pytest"' in text[:500]
            return _parsed(reports.junit_cases(text, from_pytest))
        read = _READERS.get(report.suffix)
        return _parsed(read(text)) if read else []


def _parsed(cases: Iterator[CaseResult]) -> list[CaseResult]:
    """Code under test can write anything into a report."""
    try:
        return [case for case in cases if all(isinstance(field, str) for field in case[:5])]
    except (ValueError, LookupError, TypeError, AttributeError, SyntaxError, RecursionError):
        return []


def read_output(file: Path, tree: Path, within: Path) -> str:
    """A log or a report, with paths made relative. Empty if it is too large, or no plain file inside `within`."""
    if not is_inside(file, within) or not file.is_file() or file.stat().st_size > MAX_REPORT_BYTES:
        return ""
    data = file.read_bytes()
    text = decode_with_lf(data) if data.startswith((b"<", b"\xff\xfe", b"\xfe\xff", b"\xef\xbb\xbf")) else None
    return strip_tree_path(tree, printable(text or data.decode(errors="replace")))


def strip_tree_path(tree: Path, text: str) -> str:
    """The base, the candidate and the editor each have another folder."""
    return text.replace(f"file://{tree}/", "").replace(f"{tree}/", "")
