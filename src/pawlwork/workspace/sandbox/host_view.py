"""What a sandbox shows of the host: system folders, toolchains and a few harmless environment variables."""

import os
import re
import shutil
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from pawlwork.redaction import has_password
from pawlwork.workspace.sandbox.credentials import files_with_credentials
from pawlwork.workspace.shell_words import simple_commands

_SYSTEM_FOLDERS = "usr bin sbin lib lib32 lib64 libx32 nix/store snap System Library/Developer Library/Frameworks"
# On a Mac, /usr/bin/git, cc, make and python3 only start the programs in Xcode, if its licence has been accepted.
_XCODE_GLOBS = "Applications/Xcode*.app Library/Apple Library/Preferences/com.apple.dt.Xcode.plist"
# The rest of /etc stays hidden: it holds host keys, password hashes and the credentials of package managers.
_ETC_GLOBS = """alternatives ca-certificates* chromium.d crypto-policies debian_version fonts gai.conf group hosts java*
    ld.so.* localtime magic maven mime.types nsswitch.conf os-release passwd perl php pki/ca-trust pki/java
    pki/tls/certs pki/tls/cert.pem pki/tls/openssl.cnf protocols python* resolv.conf services ssl/cert.pem ssl/certs
    ssl/openssl.cnf timezone"""
# If one of these lies beside a `bin` folder, their parent is the installation of a toolchain.
_TOOLCHAIN_MARKERS = """Cellar boot conda-meta lib/jvm.cfg lib/node_modules lib/python3*/os.py lib/ruby lib/rustlib
    libexec pkg/tool pyvenv.cfg shims"""
# Version managers find their installations through the home folder, which the sandbox replaces.
_VERSION_MANAGER_FOLDERS = {
    "RUSTUP_HOME": ".rustup",
    "ASDF_DATA_DIR": ".asdf",
    "MISE_DATA_DIR": ".local/share/mise",
    "VOLTA_HOME": ".volta",
}
_HARMLESS_VARIABLES = re.compile(
    r"LANG|LC_\w+|TZ|JAVA_HOME|GOROOT|PYENV_VERSION|RUSTUP_TOOLCHAIN|CONDA_PREFIX|OPENBLAS_\w+|DEVELOPER_DIR|SDKROOT"
)
_CERTIFICATE_VARIABLES = re.compile(r"SSL_CERT_(FILE|DIR)|\w+_CA_BUNDLE|NODE_EXTRA_CA_CERTS|PIP_CERT|\w+_CAINFO")
_PROXY_AND_REGISTRY_VARIABLES = re.compile(
    r"(HTTPS?|NO|ALL)_PROXY|(PIP|UV)_\w*INDEX\w*|NPM_CONFIG_REGISTRY|GO(PROXY|SUMDB|PRIVATE)", re.I
)
_INTERPRETER = re.compile(r"python[\d.]*|(ba|da|z)?sh|node|ruby|perl")
_OPT = Path("/opt")


@dataclass(frozen=True)
class HostView:
    readable: list[Path]
    variables: dict[str, str]
    network_variables: dict[str, str]  # Only commands that have the network get these.
    # The readable files that hold credentials, each with its content without them.
    credential_files: dict[Path, bytes] = field(default_factory=dict)
    requested: list[Path] = field(default_factory=list)  # The readable paths that the user asked for.


def build_host_view(commands: Iterable[str], extra: Iterable[Path], checkout: Path) -> HostView:
    """`commands` are the user's own, and a program or script that one of them runs by its full path is shown too.

    `extra` are the paths that the user asked for. They are shown whole, with any credentials in them.
    """
    home = Path.home()
    system = system_paths()
    path_folders = [Path(os.path.normpath(entry)) for entry in os.get_exec_path() if Path(entry).is_absolute()]
    variables = _variables_matching(_HARMLESS_VARIABLES)
    variables["PATH"] = os.pathsep.join(map(str, path_folders))

    candidates = _program_paths(commands, path_folders, system)
    for variable, default in _VERSION_MANAGER_FOLDERS.items():
        folder = Path(os.environ.get(variable) or home / default)
        if folder.is_dir():
            variables[variable] = str(folder)
            candidates.append(folder)
    user_packages = list(home.glob(".local/lib/python3*"))
    if user_packages:
        variables["PYTHONUSERBASE"] = str(home / ".local")
        candidates += user_packages
    candidates += _paths_in_variables()

    too_wide = {home, *home.parents, checkout, *checkout.parents, home / ".local", Path("/tmp"), Path("/run"), _OPT}
    toolchains = [path for path in candidates if path.is_absolute() and path not in too_wide]
    path_parents = [folder.parent for folder in path_folders]
    credential_files = files_with_credentials({*system, *toolchains, *path_parents})
    requested = list(extra)
    for path in requested:
        credential_files.pop(path.resolve(), None)
    readable = list(dict.fromkeys([*system, *toolchains, *requested]))
    return HostView(readable, variables, _network_variables(), credential_files, requested)


def system_paths() -> list[Path]:
    candidates = [Path("/", name) for name in _SYSTEM_FOLDERS.split()]
    candidates.append(Path("/sys/devices/system/cpu"))
    paths = [path for path in candidates if path.exists()]
    for pattern in _ETC_GLOBS.split():
        paths += Path("/etc").glob(pattern)
    for pattern in _XCODE_GLOBS.split():
        paths += Path("/").glob(pattern)
    return paths


def outermost_paths(paths: Iterable[Path], hidden: Collection[Path]) -> list[Path]:
    """The paths that exist and that no other one already shows, and the targets of those that are links."""
    existing = {Path(os.path.normpath(path)) for path in paths if os.path.exists(path)}  # noqa: PTH110 - never raises
    existing |= {path.resolve() for path in existing if not path.is_relative_to("/etc")}
    mounts = {*existing, *hidden}
    return sorted(path for path in existing if _nearest_parent(path, mounts) not in existing)


def folders_to_hide(private: Iterable[Path], visible: Collection[Path]) -> list[Path]:
    """The private folders that were not asked for by name, and that no other private folder already hides."""
    hidden = set(private) - {*visible, Path("/"), Path("/tmp")}
    mounts = {*hidden, *visible}
    return sorted(path for path in hidden if _nearest_parent(path, mounts) not in hidden)


def _nearest_parent(path: Path, folders: Collection[Path]) -> Path | None:
    for parent in path.parents:
        if parent in folders:
            return parent
    return None


# Environment variables


def _variables_matching(pattern: re.Pattern[str]) -> dict[str, str]:
    return {name: value for name, value in os.environ.items() if pattern.fullmatch(name)}


def _network_variables() -> dict[str, str]:
    variables = _variables_matching(_CERTIFICATE_VARIABLES)
    for name, value in _variables_matching(_PROXY_AND_REGISTRY_VARIABLES).items():
        if not has_password(value):
            variables[name] = value
    return variables


def _paths_in_variables() -> list[Path]:
    names = [*_variables_matching(_CERTIFICATE_VARIABLES), "JAVA_HOME", "GOROOT", "DEVELOPER_DIR"]
    return [Path(os.environ[name]) for name in names if os.environ.get(name)]


# Programs and their installations


def toolchain_paths(folder: Path) -> Iterator[Path]:
    """The installation that a `bin` folder belongs to. For a virtual environment, also that of its Python."""
    root = folder.parent
    with suppress(OSError):
        if folder.name in ("bin", "shims") and _is_toolchain(root):
            yield root
        elif folder.is_relative_to(_OPT) and folder != _OPT:
            yield _OPT / folder.relative_to(_OPT).parts[0]
        if (root / "pyvenv.cfg").is_file():
            venv_config = (root / "pyvenv.cfg").read_text(errors="replace")
            for python_home in map(Path, re.findall(r"^home *= *(/.*)$", venv_config, re.M)):
                yield python_home.parent if python_home.name == "bin" else python_home
            yield (folder / "python").resolve().parent.parent


def paths_for_program(program: Path) -> Iterator[Path]:
    """What must be visible for the program to run."""
    for path in (program, program.resolve()):
        yield path
        yield from toolchain_paths(path.parent)
        for folder in reversed(path.parents):
            if folder.name == "node_modules":
                yield folder
                break


def _is_toolchain(folder: Path) -> bool:
    return any(any(folder.glob(marker)) for marker in _TOOLCHAIN_MARKERS.split())


def _program_paths(commands: Iterable[str], path_folders: list[Path], system: list[Path]) -> list[Path]:
    """The paths that the programs on PATH, and those in the commands, need besides the system's folders."""
    paths: list[Path] = []
    system_path_folders = []
    for folder in path_folders:
        if any(folder.is_relative_to(system_folder) for system_folder in system):
            system_path_folders.append(folder)
        else:
            paths += _paths_for_path_folder(folder)
    for command in commands:
        for words in simple_commands(command):
            for program in _files_run_by(words):
                paths += paths_for_program(program)
    paths += _opt_paths_used_by(system_path_folders)
    return paths


def _paths_for_path_folder(folder: Path) -> Iterator[Path]:
    yield folder
    yield from toolchain_paths(folder)
    # pipx, uv and npm put links here that lead to installations elsewhere.
    with suppress(OSError, RuntimeError):
        for entry in folder.iterdir():
            if entry.is_symlink() and entry.is_file():
                yield from paths_for_program(entry)


def _files_run_by(words: list[str]) -> Iterator[Path]:
    """The program of a simple command, and an interpreter's script, if they have full paths."""
    program, *arguments = words
    names = [shutil.which(program) or program]
    if _INTERPRETER.fullmatch(Path(program).name):
        for argument in arguments:
            if argument in ("-c", "-m", "-e"):
                break
            if not argument.startswith("-"):
                names.append(argument)
                break
    for name in names:
        path = Path(os.path.expanduser(name))  # noqa: PTH111 - never raises
        if path.is_absolute() and os.path.isfile(path):  # noqa: PTH113 - never raises
            yield path


def _opt_paths_used_by(system_path_folders: Iterable[Path]) -> Iterator[Path]:
    """/opt also holds applications with their data, so only what the system's programs lead to is shown."""
    folders = {folder.resolve() for folder in (*system_path_folders, Path("/usr/lib/jvm"))}
    for folder in folders:
        with suppress(OSError), os.scandir(folder) as entries:
            for link in filter(os.DirEntry.is_symlink, entries):
                target = os.readlink(link)  # noqa: PTH115 - there are thousands, and `Path` is slow
                if "opt/" in target or "alternatives/" in target:
                    yield from _paths_if_in_opt(Path(os.path.normpath(folder / target)))
    for linker_config in Path("/etc/ld.so.conf.d").glob("*.conf"):
        with suppress(OSError):
            text = linker_config.read_text(errors="replace")
            yield from map(Path, re.findall(r"^/opt/\S+", text, re.M))


def _paths_if_in_opt(program: Path) -> Iterator[Path]:
    with suppress(OSError, RuntimeError):
        if program.parent == Path("/etc/alternatives"):
            program = program.readlink()
        if program.is_relative_to(_OPT):
            yield from paths_for_program(program)
