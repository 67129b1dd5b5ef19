"""Asks the runners behind a command for single results, and gathers what they leave."""

import codecs
import re
from collections.abc import Callable, Collection, Iterator
from contextlib import suppress
from pathlib import Path

from pawlwork.gate.runners.output import read_printed_cases
from pawlwork.text import decode_with_lf, printable
from pawlwork.toolchains import junit, probe_files
from pawlwork.toolchains.discovery import all_runners
from pawlwork.toolchains.profiles import CaseReader, ProbeRequest
from pawlwork.toolchains.results import CaseResult, index_by_id
from pawlwork.workspace.filesystem import is_inside, remove_path
from pawlwork.workspace.shell import Shell

MAX_REPORT_BYTES = 32_000_000
_FOLDERS_WITHOUT_REPORTS = ("node_modules", ".venv", "target/debug", "target/release")
_SIGNATURE_CHARACTERS = 500
_PRINTED_JUNIT = re.compile(r"<testsuites\b.*</testsuites>", re.S)
# Tests ask whether these are set at all, so an empty value in `check_env` takes them away.
_UNSET_IF_EMPTY = ("CI", "NO_COLOR")
# A file that starts like this may have another encoding than UTF-8.
_XML_OR_BYTE_ORDER_MARK = (b"<", codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE, codecs.BOM_UTF8)


class ResultCollector:
    """Serves one run of one command. `only` are the tests to run, for the runners that can select tests."""

    def __init__(self, shell: Shell, only: Collection[CaseResult] = ()) -> None:
        self._shell = shell
        self._selected_tests = list(only)
        self.folder = shell.tree.private_folder / "probes"
        self._reports_folder = shell.cache / "reports"
        remove_path(self.folder)
        remove_path(self._reports_folder)
        self._reports_folder.mkdir(parents=True)
        self._started = self._reports_folder.stat().st_ctime_ns
        probe_files.write_probes(self.folder, shell.search_path)

    def wrap_command(self, command: str, keeps_colours: bool) -> str:
        command = probe_files.keep_python_probe(command, self.folder)
        check_variables = self._shell.sandbox_config.host_access.variables
        emptied = [name for name in _UNSET_IF_EMPTY if check_variables.get(name) == ""]
        if keeps_colours and "NO_COLOR" not in check_variables:
            emptied.append("NO_COLOR")
        if emptied:
            return f"unset {' '.join(emptied)}; {command}"
        return command

    @property
    def variables(self) -> dict[str, str]:
        request = ProbeRequest(self._reports_folder, self._selected_tests, self._shell.tool_environment.variables)
        variables = probe_files.probe_variables(self.folder, self._shell.search_path, self._shell.tree.path, request)
        # On a dumb terminal, line editors such as Node's readline ignore keys, and tests of prompts fail.
        variables["TERM"] = self._shell.sandbox_config.host_access.variables.get("TERM", "xterm")
        return variables

    def was_refused(self, output: str) -> bool:
        """Whether a runner rejected what the probes added, so that the command must run again without them."""
        return any(runner.probe_refused and runner.probe_refused in output for runner in all_runners())

    def collect_cases(self, output: str, resolve: Callable[[str], str | None]) -> dict[str, CaseResult]:
        """`output` is all that the command printed. `resolve` gives a path as the repository has it."""
        cases = read_printed_cases(output) + self._requested_cases()
        # A report that the project asked for repeats those cases, unless it comes from a runner that has no other.
        if not cases:
            cases = self._junit_cases_in_tree("*.xml")
        elif self._expects_junit_reports(output):
            cases += self._junit_cases_in_tree("*TEST-*.xml")
        if not cases:
            cases = _printed_junit_cases(output)
        remove_path(self._reports_folder)  # Secrets in these files have not been masked.
        return index_by_id(case._replace(file=resolve(case.file) or "") for case in cases)

    def _requested_cases(self) -> list[CaseResult]:
        cases = []
        for runner in all_runners():
            if runner.read_report:
                for report in self._reports_folder.glob(f"{runner.name}-*"):
                    cases += _read_safely(runner.read_report, self._text_of(report))
        return cases

    def _expects_junit_reports(self, output: str) -> bool:
        for runner in all_runners():
            if runner.left_junit_reports and runner.left_junit_reports(output, self._shell.cache):
                return True
        return False

    def _junit_cases_in_tree(self, glob: str) -> list[CaseResult]:
        cases = []
        for report in self._files_written(glob):
            text = self._text_of(report)
            cases += _read_safely(_junit_reader_for(text), text)
        return cases

    def _files_written(self, glob: str) -> Iterator[Path]:
        """Files that the command wrote. A report that came with the tree proves nothing."""
        tree = self._shell.tree
        excludes = [f"--exclude={folder}" for folder in _FOLDERS_WITHOUT_REPORTS]
        paths = tree.git.records("ls-files", "--others", "--modified", *excludes, "--", glob)
        for path in dict.fromkeys(paths):
            with suppress(OSError):
                if (tree.path / path).lstat().st_ctime_ns >= self._started:
                    yield tree.path / path

    def _text_of(self, report: Path) -> str:
        return read_output(report, self._shell.tree.path, within=self._shell.tree.private_folder)


def _junit_reader_for(report: str) -> CaseReader:
    start = report[:_SIGNATURE_CHARACTERS]
    for runner in all_runners():
        if runner.read_report and runner.junit_signature and runner.junit_signature in start:
            return runner.read_report
    return junit.read_cases


def _printed_junit_cases(output: str) -> list[CaseResult]:
    report = _PRINTED_JUNIT.search(output)
    if not report:
        return []
    return _read_safely(junit.read_cases, report[0])


def _read_safely(read: CaseReader, report: str) -> list[CaseResult]:
    """Code under test can write anything into a report."""
    try:
        return list(filter(_is_well_formed, read(report)))
    except (ValueError, LookupError, TypeError, AttributeError, SyntaxError, RecursionError):
        return []


def _is_well_formed(case: CaseResult) -> bool:
    return all(isinstance(text, str) for text in (case.id, case.outcome, case.name, case.file, case.message))


def read_output(file: Path, tree: Path, within: Path) -> str:
    """A log or a report, with paths made relative. It is empty if the file is too large, or is not inside `within`."""
    if not is_inside(file, within) or not file.is_file() or file.stat().st_size > MAX_REPORT_BYTES:
        return ""
    data = file.read_bytes()
    text = None
    if data.startswith(_XML_OR_BYTE_ORDER_MARK):
        text = decode_with_lf(data)
    return strip_tree_path(tree, printable(text or data.decode(errors="replace")))


def strip_tree_path(tree: Path, text: str) -> str:
    """The base, the change and the editor may each have another folder, which must not show in results."""
    return text.replace(f"file://{tree}/", "").replace(f"{tree}/", "")
