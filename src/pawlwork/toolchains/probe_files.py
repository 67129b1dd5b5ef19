"""Puts the probes into a folder that a check can read, and makes every Python and Node.js load them.

A probe is code that runs inside a runner's process and asks it for single results, whichever script started it.
"""

import json
import os
import re
import shlex
import shutil
from functools import cache
from importlib.resources import as_file
from importlib.resources import files as package_files
from pathlib import Path

from pawlwork.toolchains.discovery import all_runners
from pawlwork.toolchains.profiles import ProbeRequest

# For these programs, `shim.sh` puts back a probe that a script has dropped.
_INTERPRETERS = ("python", "python3", "pytest", "node")
_MAX_VARIABLE_CHARACTERS = 20_000
_PYTHONPATH_BEFORE_A_FULL_PATH = re.compile(r"(?<![^\s;&(])PYTHONPATH=(?=[\w./]+ +\S*/(python|pytest))")


@cache
def probe_text(name: str) -> str:
    return (package_files(__package__) / "probes" / name).read_text(encoding="utf-8")


def write_probes(folder: Path, search_path: str) -> None:
    """`folder` must not exist. A shim is made only for a program that is on `search_path`."""
    with as_file(package_files(__package__) / "probes") as source:
        shutil.copytree(source, folder)
    _append_node_probes(folder / "node.cjs")
    _write_shims(folder, search_path)


def _append_node_probes(file: Path) -> None:
    with file.open("a", encoding="utf-8") as node_probes:
        for runner in all_runners():
            if runner.node_probe:
                name = json.dumps(runner.name)
                program = json.dumps(runner.node_probe.program)
                node_probes.write(f"\nprobe({name}, {program}, (reportPath) => {{{runner.node_probe.script}\n}});\n")


def _write_shims(folder: Path, search_path: str) -> None:
    programs = set(_INTERPRETERS)
    for runner in all_runners():
        if runner.shim:
            programs.add(runner.shim.program)
            # This appends, since several runners may stand behind one program.
            with (folder / f"{runner.shim.program}.shim").open("a", encoding="utf-8") as script:
                script.write(f"{runner.shim.script}\n")
    (folder / "shim.sh").chmod(0o755)
    (folder / "bin").mkdir()
    for program in programs:
        if shutil.which(program, path=search_path):
            (folder / "bin" / program).symlink_to("../shim.sh")


def probe_variables(folder: Path, search_path: str, tree: Path, request: ProbeRequest) -> dict[str, str]:
    python_path = str(folder / "python")
    if request.tree_variables.get("PYTHONPATH"):
        python_path += os.pathsep + request.tree_variables["PYTHONPATH"]
    variables = {
        "PAWLWORK_REPORTS": str(request.reports_folder),
        "PAWLWORK_ONLY": "\n".join(request.names),
        "PAWLWORK_ONLY_IDS": _as_list([case.id for case in request.selected]),
        "PAWLWORK_ONLY_FILES": _as_list([case.file and str(tree / case.file) for case in request.selected]),
        "PATH": os.pathsep.join([str(folder / "bin"), search_path]),
        "PYTHONPATH": python_path,
        "NODE_OPTIONS": f'--require "{folder}/node.cjs"',
    }
    for runner in all_runners():
        if runner.variables:
            variables.update(runner.variables(request))
    return variables


def _as_list(values: list[str]) -> str:
    """Empty if one is unknown, or if they are too many for a variable. The tests' names then select alone."""
    text = "\n".join(sorted(set(values)))
    if not all(values) or len(text) > _MAX_VARIABLE_CHARACTERS:
        return ""
    return text


def keep_python_probe(command: str, folder: Path) -> str:
    """No shim stands in for a Python that is named by its path, so the probe is added to a PYTHONPATH set for one."""
    probe = shlex.quote(str(folder / "python"))
    return _PYTHONPATH_BEFORE_A_FULL_PATH.sub(lambda assignment: f"{assignment[0]}{probe}:", command)
