"""The shell commands that make a virtual environment, and install into it with pip."""

import shlex
from collections.abc import Iterable, Sequence
from importlib.resources import files as package_files

from pawlwork.toolchains.languages.python.interpreters import Interpreter
from pawlwork.toolchains.languages.python.requirements import locked_versions
from pawlwork.workspace.git.tree_files import TreeFiles

_ALL_INSTALLED = """import sys, importlib.metadata as m
lacking = [name for name in sys.argv[1:] if not list(m.distributions(name=name))]
sys.exit(sys.executable + " lacks " + ", ".join(lacking) if lacking else 0)"""


def has_all_packages(python: str, names: Sequence[str]) -> str:
    return shlex.join([python, "-c", _ALL_INSTALLED, *names])


def new_environment(interpreter: Interpreter, with_pip: bool) -> str:
    """Installing pip takes seconds, so an environment that uv or Poetry fills gets it only if it is needed."""
    command = shlex.join([interpreter.program, "-m", "venv", *([] if with_pip else ["--without-pip"]), ".venv"])
    if interpreter.missing_version:
        command = shlex.join(["uv", "venv", "--seed", "--python", interpreter.missing_version]) + f" || {command}"
    return f"[ -e .venv/pyvenv.cfg ] || {command} || exit"


def layer(python: str, folder: str, pip_arguments: Sequence[str], files: TreeFiles) -> str:
    """Makes an environment in the tree on top of that of `python`, which stays as it is."""
    program = package_files(__package__).joinpath("layer_environment.py").read_text(encoding="utf-8")
    make_layer = shlex.join([python, "-c", program, folder])
    if not pip_arguments:
        return make_layer
    return f"{make_layer} && {pip_install(folder, pip_arguments, files)}"


def pip_install(folder: str, arguments: Sequence[str], files: TreeFiles) -> str:
    """Tries the lock file's versions first. They may be out of date, or made for another Python."""
    install = shlex.join([f"{folder}/bin/python", "-m", "pip", "install", *arguments])
    pins = locked_versions(files)
    if not pins:
        return install
    print_pins = shlex.join(["printf", r"%s\n", *pins])
    return f"{{ {print_pins} > {folder}/locked.txt && {install} -c {folder}/locked.txt || {install}; }}"


def each_with(flag: str, values: Iterable[str]) -> list[str]:
    arguments = []
    for value in values:
        arguments += [flag, value]
    return arguments
