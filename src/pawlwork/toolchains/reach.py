"""How each language's tests come to run copies of the changed files, in which each changed statement reports itself.

The copies go only to compilers and module loaders, so linters and tests that read the source see the real files. Java
is the exception. The runtimes are in `probes/`, and each appends lines to the file in `PAWLWORK_REACH`:

    SITE<tab>TEST    That statement ran. TEST is an id or a name, or is empty if it is not known.
    loaded<tab>N     The copy of file N is in use.
    unseen<tab>N     File N may run, and its copy cannot be used.
"""

import json
import posixpath
import re
import shlex
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from pawlwork.toolchains import commands
from pawlwork.toolchains.probe_files import probe_text

REPORT_VARIABLE = "PAWLWORK_REACH"
_GO_PACKAGE = re.compile(r"^package\s+(\w+)", re.M)
_ISOLATED_PYTHON = re.compile(r"\bpython[\d.]*(?: +-[a-ln-zA-Z]+)*? +-[bBOsu]*[EIS]")  # It skips `sitecustomize`.
_JAVA_BUILD = re.compile(r"\b(mvnw?|gradlew?)\b")


@dataclass(frozen=True)
class ProbedFile:
    number: int
    path: str
    copy: Path
    sites: dict[int, int]  # The first line of each statement, by its number.


@dataclass(frozen=True)
class ReachProbe:
    hit: str  # An expression that reports `{site}` of `{file}`. `{outer}` is "super::" for each inline Rust module.
    crash: str  # An expression that compiles anywhere, and fails.
    # Takes the copies, the tree and a folder of its own. Returns environment variables.
    install: Callable[[Sequence[ProbedFile], Path, Path], dict[str, str]]
    runtime: Callable[[int, int], str] = lambda file, site_count: ""  # Is appended to each copy.
    replaces_files: bool = False  # The copies take the files' places in the tree while the command runs.
    fits: Callable[[str], bool] = lambda command: True
    may_not_load: Callable[[str], bool] = lambda command: False  # Then a file that reports nothing is not measured.


def _from_template(name: str) -> Callable[[int, int], str]:
    def fill(file: int, site_count: int) -> str:
        return "\n" + probe_text(name).replace("FILE", str(file)).replace("SITE_COUNT", str(site_count))

    return fill


def _listed_in(variable: str) -> Callable[[Sequence[ProbedFile], Path, Path], dict[str, str]]:
    def install(files: Sequence[ProbedFile], tree: Path, folder: Path) -> dict[str, str]:
        rows = []
        for file in files:
            sites = " ".join(f"{site}:{line}" for site, line in file.sites.items())
            rows.append(f"{file.number}\t{tree / file.path}\t{file.copy}\t{sites}")
        (folder / "files").write_text("\n".join(rows), encoding="utf-8")
        return {variable: str(folder / "files")}

    return install


def _install_go(files: Sequence[ProbedFile], tree: Path, folder: Path) -> dict[str, str]:
    """Go's `-overlay` flag replaces files, and gives each package one more with the runtime."""
    replacements = {}
    packages: dict[tuple[str, str], list[str]] = {}
    for file in files:
        package = _GO_PACKAGE.search(file.copy.read_text(encoding="utf-8"))
        if package:
            replacements[str(tree / file.path)] = str(file.copy)
            packages.setdefault((posixpath.dirname(file.path), package[1]), []).append(str(file.number))

    site_count = max(max(file.sites) for file in files) + 1
    for (package_folder, name), numbers in packages.items():
        runtime = folder / f"runtime-{numbers[0]}.go"
        text = probe_text("reach.go.txt").replace("SITE_COUNT", str(site_count)).replace("FILES", ", ".join(numbers))
        runtime.write_text(text.replace("PACKAGE", name), encoding="utf-8")
        replacements.setdefault(str(tree / package_folder / "pawlwork_reach.go"), str(runtime))
    (folder / "overlay.json").write_text(json.dumps({"Replace": replacements}), encoding="utf-8")
    numbers = [str(file.number) for file in files]
    return {"PAWLWORK_GO_OVERLAY": str(folder / "overlay.json"), "PAWLWORK_GO_FILES": " ".join(numbers)}


def _install_rust(files: Sequence[ProbedFile], tree: Path, folder: Path) -> dict[str, str]:
    """Cargo gives rustc relative paths, so a wrapper only has to start it in a mirror of the tree."""
    mirror = folder / "mirror"
    for file in files:
        (mirror / file.path).parent.mkdir(parents=True, exist_ok=True)
        (mirror / file.path).symlink_to(file.copy)
        (tree / file.path).touch()  # A commit hook may have built it already.
    for real_folder in {parent for file in files for parent in Path(file.path).parents}:
        for entry in (tree / real_folder).iterdir():
            if not (mirror / real_folder / entry.name).exists():
                (mirror / real_folder / entry.name).symlink_to(entry)

    wrapper = folder / "rustc-wrapper"
    numbers = " ".join(str(file.number) for file in files)
    settings = f"tree={shlex.quote(str(tree))} mirror={shlex.quote(str(mirror))} files='{numbers}'"
    wrapper.write_text(f"#!/bin/sh\n{settings}\n{probe_text('rustc-wrapper.sh')}", encoding="utf-8")
    wrapper.chmod(0o755)
    return {"RUSTC_WRAPPER": str(wrapper)}


def _is_only_a_java_build(command: str) -> bool:
    """Any other step might search the source for text that the copies split."""
    return all(_JAVA_BUILD.search(" ".join(words[:2])) for words in commands.checking_steps(command))


_NODE = ReachProbe(hit="__pawlHit({site})", crash='JSON.parse("")', install=_listed_in("PAWLWORK_REACH_NODE"))
_TYPESCRIPT = ReachProbe(
    hit=_NODE.hit,
    crash=_NODE.crash,
    install=_NODE.install,
    runtime=lambda file, site_count: "\ndeclare function __pawlHit(site: number): void;\n",
)
# By the name of the grammar.
PROBES = {
    "python": ReachProbe(
        hit="__pawl_hits__[{site}]",
        crash='int("")',
        install=_listed_in("PAWLWORK_REACH_PYTHON"),
        may_not_load=lambda command: bool(_ISOLATED_PYTHON.search(command)),
    ),
    "javascript": _NODE,
    "typescript": _TYPESCRIPT,
    "tsx": _TYPESCRIPT,
    "go": ReachProbe(hit="pawlHit({site})", crash="_ = []int(nil)[0]", install=_install_go),
    "rust": ReachProbe(
        hit="self::{outer}pawl_hit_{file}({site})",
        crash="None::<()>.unwrap()",
        install=_install_rust,
        runtime=_from_template("reach.rs.txt"),
    ),
    "java": ReachProbe(
        hit="PawlReach{file}.hit({site})",
        crash='"".charAt(0)',
        install=lambda files, tree, folder: {},
        runtime=_from_template("reach.java.txt"),
        replaces_files=True,
        fits=_is_only_a_java_build,
    ),
}
