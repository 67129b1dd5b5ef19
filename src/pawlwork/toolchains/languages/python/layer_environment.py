"""Makes a virtual environment that sees all the packages of the Python that runs this, and can be added to.

This runs on the project's own Python, so it imports nothing of Pawlwork: layer_environment.py FOLDER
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
    below = [path for path in sys.path if path in (*site.getsitepackages(), site.getusersitepackages())]
    own = next(folder.glob("lib/*/site-packages"))
    # By the plain line pip knows to hide that folder, with its old setuptools, from an isolated build.
    (own / "below.pth").write_text("".join(f"{path}\nimport site; site.addsitedir({path!r})\n" for path in below))
    for program in filter(Path.is_file, Path(sysconfig.get_path("scripts")).glob("*")):
        mine = folder / "bin" / program.name
        if os.path.lexists(mine) or not os.access(program, os.R_OK):
            continue
        with program.open("rb") as file:
            is_python_script = re.match(rb"#!.*(python|\n'''exec')", file.read(300))
        if is_python_script:  # Its first line names the other Python, which lacks the new packages.
            words = " ".join(shlex.quote(str(each)) for each in (folder / "bin/python", program))
            mine.write_text(f'#!/bin/sh\nexec {words} "$@"\n')
            mine.chmod(0o755)
        elif sys.prefix != sys.base_prefix:
            mine.symlink_to(program)


if __name__ == "__main__":
    main(Path(sys.argv[1]).absolute())
