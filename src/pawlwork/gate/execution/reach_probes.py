"""Makes copies of the changed files in which each changed statement reports the tests that reach it."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from pawlwork.gate.changed_code import ChangedCode, ChangedStatement
from pawlwork.gate.changes import statements, syntax
from pawlwork.gate.changes.syntax import SourceFile
from pawlwork.gate.observation import Hits
from pawlwork.gate.runners.collector import MAX_REPORT_BYTES
from pawlwork.toolchains.reach import PROBES, REPORT_VARIABLE, ProbedFile, ReachProbe
from pawlwork.workspace.filesystem import is_inside, remove_path
from pawlwork.workspace.shell import Shell


@dataclass(frozen=True)
class _Copy:
    number: int
    path: str
    probe: ReachProbe
    text: str
    sites: dict[int, int]


class ReachProbes:
    """A statement's site is its index in `code.statements`."""

    def __init__(self, code: ChangedCode) -> None:
        by_source: dict[SourceFile, dict[int, ChangedStatement]] = {}
        for site, statement in enumerate(code.statements):
            by_source.setdefault(statement.source, {})[site] = statement
        self._copies = [_copy_of(source, number, by_source[source]) for number, source in enumerate(by_source)]

    def __bool__(self) -> bool:
        return bool(self._copies)

    @contextmanager
    def installed(self, shell: Shell, folder: Path, command: str, hits: Hits) -> Iterator[dict[str, str]]:
        """Yields the command's variables, and fills `hits` in afterwards. The command must be able to read `folder`."""
        tree = shell.tree.path
        copies = [copy for copy in self._copies if copy.probe.fits(command) and _is_plain_file(tree, copy.path)]
        hits.unseen_paths.update(copy.path for copy in self._copies if copy not in copies)
        hits.unseen_paths.update(copy.path for copy in copies if copy.probe.may_not_load(command))
        report = shell.cache / "reach"
        remove_path(report)
        report.touch()
        variables = {REPORT_VARIABLE: str(report), **_install(copies, tree, folder / "reach")}

        replaced = [copy for copy in copies if copy.probe.replaces_files]
        for copy in replaced:
            (tree / copy.path).write_text(copy.text, encoding="utf-8")
            hits.loaded_paths.add(copy.path)
        try:
            yield variables
        finally:
            # A file that the command rewrote stays, so that the gate sees that.
            shell.tree.restore([copy.path for copy in replaced if _is_intact(copy, tree)])
            self._read_report(report, shell.cache, hits)

    def _read_report(self, report: Path, cache: Path, hits: Hits) -> None:
        """Code under test can write anything into it."""
        if not _is_plain_file(cache, report.name) or report.stat().st_size > MAX_REPORT_BYTES:
            hits.unseen_paths.update(copy.path for copy in self._copies)
            return
        paths = {str(copy.number): copy.path for copy in self._copies}
        for line in set(report.read_text(encoding="utf-8", errors="replace").split("\n")):
            first, _, second = line.partition("\t")
            if first.isdecimal() and len(first) < 10:
                hits.tests_by_site.setdefault(int(first), set()).add(second)
            elif second in paths:
                (hits.loaded_paths if first == "loaded" else hits.unseen_paths).add(paths[second])


def _copy_of(source: SourceFile, number: int, by_site: dict[int, ChangedStatement]) -> _Copy:
    probe = PROBES[source.language]
    insertions = []
    for site, statement in by_site.items():
        assert statement.insertion
        module_depth = sum(node.kind() == "mod_item" for node in statement.node.ancestors())
        hit = probe.hit.format(site=site, file=number, outer="super::" * module_depth)
        insertions.append((statement.insertion, hit))
    text = statements.with_insertions(source, insertions) + probe.runtime(number, max(by_site) + 1)
    sites = {site: syntax.line_of(statement.node) for site, statement in by_site.items()}
    return _Copy(number, source.path, probe, text, sites)


def _install(copies: Sequence[_Copy], tree: Path, folder: Path) -> dict[str, str]:
    variables: dict[str, str] = {}
    for group, install in enumerate(dict.fromkeys(copy.probe.install for copy in copies)):
        own_folder = folder / str(group)
        own_folder.mkdir(parents=True)
        files = []
        for copy in copies:
            if copy.probe.install is install:
                file = own_folder / f"{copy.number}{Path(copy.path).suffix}"
                file.write_text(copy.text, encoding="utf-8")
                files.append(ProbedFile(copy.number, copy.path, file, copy.sites))
        variables |= install(files, tree, own_folder)
    return variables


def _is_plain_file(folder: Path, path: str) -> bool:
    file = folder / path
    return os.access(file, os.R_OK) and is_inside(file, folder) and file.is_file() and not file.is_symlink()


def _is_intact(copy: _Copy, tree: Path) -> bool:
    written = copy.text.encode()
    file = tree / copy.path
    return _is_plain_file(tree, copy.path) and file.stat().st_size == len(written) and file.read_bytes() == written
