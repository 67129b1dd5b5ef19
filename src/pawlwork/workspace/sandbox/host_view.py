"""What a sandbox shows of the host: system folders, toolchains, and a few harmless variables."""

import os
import re
import shutil
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from pawlwork.redaction import has_password
from pawlwork.workspace.sandbox.credentials import files_with_logins
from pawlwork.workspace.shell_words import simple_commands

_SYSTEM = "usr bin sbin lib lib32 lib64 libx32 nix/store snap System Library/Developer Library/Frameworks"
# Not all of /etc: it holds host keys, password hashes and the logins of package managers.
_ETC = """alternatives ca-certificates* chromium.d crypto-policies debian_version fonts gai.conf group hosts java*
    ld.so.* localtime magic maven mime.types nsswitch.conf os-release passwd perl php pki/ca-trust pki/java
    pki/tls/certs pki/tls/cert.pem pki/tls/openssl.cnf protocols python* resolv.conf services ssl/cert.pem ssl/certs
    ssl/openssl.cnf timezone"""
_TOOLCHAIN_SIGNS = """Cellar boot conda-meta lib/jvm.cfg lib/node_modules lib/python3*/os.py lib/ruby lib/rustlib
    libexec pkg/tool pyvenv.cfg shims"""
# Version managers find their installs through the home folder, which the sandbox replaces.
_MANAGERS = {
    "RUSTUP_HOME": ".rustup",
    "ASDF_DATA_DIR": ".asdf",
    "MISE_DATA_DIR": ".local/share/mise",
    "VOLTA_HOME": ".volta",
}
_VARIABLES = re.compile(r"LANG|LC_\w+|TZ|JAVA_HOME|GOROOT|PYENV_VERSION|RUSTUP_TOOLCHAIN|CONDA_PREFIX|OPENBLAS_\w+")
_CERTIFICATES = re.compile(r"SSL_CERT_(FILE|DIR)|\w+_CA_BUNDLE|NODE_EXTRA_CA_CERTS|PIP_CERT|\w+_CAINFO")
_ADDRESSES = re.compile(r"(HTTPS?|NO|ALL)_PROXY|(PIP|UV)_\w*INDEX\w*|NPM_CONFIG_REGISTRY|GO(PROXY|SUMDB|PRIVATE)", re.I)
_OPT = Path("/opt")
_INTERPRETER = re.compile(r"python[\d.]*|(ba|da|z)?sh|node|ruby|perl")


@dataclass(frozen=True)
class HostView:
    readable: list[Path]
    variables: dict[str, str]
    network_variables: dict[str, str]  # Added only where the network is on.
    logins: dict[Path, bytes] = field(default_factory=dict)  # Files among the readable, each without its logins.


def system_paths() -> list[Path]:
    paths = [Path("/", name) for name in _SYSTEM.split()] + [Path("/sys/devices/system/cpu")]
    return [path for path in paths if path.exists()] + [p for name in _ETC.split() for p in Path("/etc").glob(name)]


def build_host_view(commands: Iterable[str], extra: Iterable[Path], checkout: Path) -> HostView:
    """`commands` are the user's own. A program or script that one runs by its full path is shown too."""
    home, system = Path.home(), system_paths()
    search = [Path(os.path.normpath(entry)) for entry in os.get_exec_path() if Path(entry).is_absolute()]
    variables = {name: value for name, value in os.environ.items() if _VARIABLES.fullmatch(name)}
    variables["PATH"] = os.pathsep.join(map(str, search))
    found = [path for folder in search if not _within(folder, system) for path in _for_search_folder(folder)]
    found += [path for program in _programs_named(commands) for path in paths_for_program(program)]
    found += _opt_used_by_system([folder for folder in search if _within(folder, system)])
    for variable, default in _MANAGERS.items():
        if (folder := Path(os.environ.get(variable) or home / default)).is_dir():
            variables[variable] = str(folder)
            found.append(folder)
    if user_packages := list(home.glob(".local/lib/python3*")):
        variables["PYTHONUSERBASE"] = str(home / ".local")
        found += user_packages
    certificates = {name: value for name, value in os.environ.items() if _CERTIFICATES.fullmatch(name)}
    found += [Path(value) for value in (*certificates.values(), *map(variables.get, ("JAVA_HOME", "GOROOT"))) if value]
    addresses = {k: v for k, v in os.environ.items() if _ADDRESSES.fullmatch(k) and not has_password(v)}
    too_wide = {home, *home.parents, checkout, *checkout.parents, home / ".local", Path("/tmp"), Path("/run"), _OPT}
    shown = [path for path in found if path.is_absolute() and path not in too_wide]
    logins = files_with_logins({*system, *shown, *(folder.parent for folder in search)})
    asked_for = list(extra)
    for path in asked_for:
        logins.pop(path.resolve(), None)
    return HostView(list(dict.fromkeys([*system, *shown, *asked_for])), variables, certificates | addresses, logins)


def outermost(paths: Iterable[Path], hidden: Collection[Path]) -> list[Path]:
    """The paths that exist and that no other already shows, with the targets of those that are links."""
    present = {Path(os.path.normpath(path)) for path in paths if os.path.exists(path)}  # noqa: PTH110 - never raises
    present |= {path.resolve() for path in present if not path.is_relative_to("/etc")}
    above = {path: next((up for up in path.parents if up in present or up in hidden), None) for path in present}
    return sorted(path for path in present if above[path] not in present)


def to_hide(private: Iterable[Path], shown: Collection[Path]) -> list[Path]:
    """The private folders that were not asked for by name, and that no other of them already hides."""
    hidden = set(private) - {*shown, Path("/"), Path("/tmp")}
    marked = {*hidden, *shown}
    return sorted(path for path in hidden if _nearest_above(path, marked) not in hidden)


def _nearest_above(path: Path, folders: Collection[Path]) -> Path | None:
    return next((parent for parent in path.parents if parent in folders), None)


def toolchain_paths(folder: Path) -> Iterator[Path]:
    """The install that a `bin` folder belongs to, and for a virtual environment its Python's too."""
    root = folder.parent
    with suppress(OSError):
        if folder.name in ("bin", "shims") and any(any(root.glob(sign)) for sign in _TOOLCHAIN_SIGNS.split()):
            yield root
        elif folder.is_relative_to(_OPT) and folder != _OPT:
            yield _OPT / folder.relative_to(_OPT).parts[0]
        if (root / "pyvenv.cfg").is_file():
            settings = (root / "pyvenv.cfg").read_text(errors="replace")
            for base in map(Path, re.findall(r"^home *= *(/.*)$", settings, re.M)):
                yield base.parent if base.name == "bin" else base
            yield (folder / "python").resolve().parent.parent


def paths_for_program(program: Path) -> Iterator[Path]:
    for path in (program, program.resolve()):
        yield path
        yield from toolchain_paths(path.parent)
        yield from [folder for folder in path.parents if folder.name == "node_modules"][-1:]


def _for_search_folder(folder: Path) -> Iterator[Path]:
    yield folder
    yield from toolchain_paths(folder)
    # pipx, uv and npm put links here that lead to installs elsewhere.
    with suppress(OSError, RuntimeError):
        for link in filter(Path.is_symlink, folder.iterdir()):
            if link.is_file():
                yield from paths_for_program(link)


def _opt_used_by_system(search: Iterable[Path]) -> Iterator[Path]:
    """/opt also holds applications with their data, so only what the system's programs lead to is shown."""
    for folder in {folder.resolve() for folder in (*search, Path("/usr/lib/jvm"))}:
        with suppress(OSError), os.scandir(folder) as entries:
            for link in filter(os.DirEntry.is_symlink, entries):
                target = os.readlink(link)  # noqa: PTH115 - there are thousands
                if "opt/" in target or "alternatives/" in target:
                    yield from _install_in_opt(Path(os.path.normpath(folder / target)))
    for listing in Path("/etc/ld.so.conf.d").glob("*.conf"):
        with suppress(OSError):
            yield from map(Path, re.findall(r"^/opt/\S+", listing.read_text(errors="replace"), re.M))


def _install_in_opt(program: Path) -> Iterator[Path]:
    with suppress(OSError, RuntimeError):
        if program.parent == Path("/etc/alternatives"):
            program = program.readlink()
        if program.is_relative_to(_OPT):
            yield from paths_for_program(program)


def _programs_named(commands: Iterable[str]) -> Iterator[Path]:
    for words in (words for command in commands for words in simple_commands(command)):
        named = [shutil.which(words[0]) or words[0]]
        if _INTERPRETER.fullmatch(Path(words[0]).name):
            named += [word for word in words[1:] if word in ("-c", "-m", "-e") or not word.startswith("-")][:1]
        paths = (Path(os.path.expanduser(word)) for word in named)  # noqa: PTH111 - never raises
        yield from (path for path in paths if path.is_absolute() and os.path.isfile(path))  # noqa: PTH113


def _within(path: Path, folders: Iterable[Path]) -> bool:
    return any(path.is_relative_to(folder) for folder in folders)
