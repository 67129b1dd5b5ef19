"""Hands a command one file to read and one to write, each named by a variable."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from pawlwork.gate.runners.collector import read_output
from pawlwork.workspace.filesystem import remove_path
from pawlwork.workspace.shell import Shell


@dataclass
class FileExchange:
    request_variable: str
    request: str
    report_variable: str
    report: str = ""  # Is filled in once the command has run.

    @contextmanager
    def installed(self, shell: Shell, folder: Path) -> Iterator[dict[str, str]]:
        """Yields the command's variables. The command must be able to read `folder`."""
        request_file = folder / "request"
        request_file.write_text(self.request, encoding="utf-8")
        report_file = shell.cache / "report"
        remove_path(report_file)
        report_file.touch()
        try:
            yield {self.request_variable: str(request_file), self.report_variable: str(report_file)}
            self.report = read_output(report_file, shell.tree.path, within=shell.cache)
        finally:
            remove_path(report_file)  # Secrets in it have not been masked.
