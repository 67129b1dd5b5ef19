"""Makes a virtual environment that sees all the packages of the Python that runs this, and can be added to.

This runs on the project's own Python, so it imports nothing of Pawlwork. Usage: layer_environment.py FOLDER
"""

import os
import re
import shlex
import site
import sys
import sysconfig
import venv
from importlib.util import find_spec
from pathlib import Path


def main(folder: Path) -> None:
    venv.create(str(folder), symlinks=True, with_pip=not find_spec("pip"))
    add_outer_packages(folder)
    for program in Path(sysconfig.get_path("scripts")).glob("*"):
        if program.is_file():
            add_outer_program(program, folder)


def add_outer_packages(folder: Path) -> None:
    outer_folders = [*site.getsitepackages(), site.getusersitepackages()]
    lines = []
    for path in sys.path:
        if path in outer_folders:
            # The plain line tells pip to hide that folder, with its old setuptools, from an isolated build.
            lines.append(f"{path}\n")
            lines.append(f"import site; site.addsitedir({path!r})\n")
    packages = next(folder.glob("lib/*/site-packages"))
    (packages / "below.pth").write_text("".join(lines))


def add_outer_program(program: Path, folder: Path) -> None:
    target = folder / "bin" / program.name
    if os.path.lexists(target) or not os.access(program, os.R_OK):
        return
    with program.open("rb") as file:
        is_python_script = re.match(rb"#!.*(python|\n'''exec')", file.read(300))
    if is_python_script:  # Its first line names the outer Python, which lacks the new packages.
        python = shlex.quote(str(folder / "bin/python"))
        target.write_text(f'#!/bin/sh\nexec {python} {shlex.quote(str(program))} "$@"\n')
        target.chmod(0o755)
    elif sys.prefix != sys.base_prefix:
        target.symlink_to(program)


if __name__ == "__main__":
    main(Path(sys.argv[1]).absolute())
