"""The logins that package managers keep inside their installs, which a sandbox shows."""

import hashlib
import os
import re
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

_SETTINGS = """.condarc .npmrc conda-meta/state condarc conf/settings.xml credentials credentials.toml etc/gemrc
    etc/npmrc gradle.properties lib/node_modules/npm/npmrc libexec/conf/settings.xml npmrc pip.conf settings.xml"""
# Where a version manager keeps its other installs.
_OTHER_INSTALLS = ("envs/*", "installs/*/*", "tools/image/node/*", "versions/*")
_MAVEN_LOGIN = re.compile(rb"<(password|passphrase|privateKey|httpHeaders)>.*?</\1>", re.S)
_XML_COMMENT = re.compile(rb"<!--.*?-->", re.S)
_LOGIN_LINE = re.compile(
    rb"""^.*(?:(?:_auth|token|password|secret|_key)["']?\s*[=:]|://[^/\s]+@|/t/[\w-]{8,}/).*\n?""", re.I | re.M
)
_MAX_BYTES = 1_000_000


def files_with_logins(installs: Iterable[Path]) -> dict[Path, bytes]:
    """Each such file by its real path, with its text apart from the logins."""
    found = {}
    for file in _settings_files(installs):
        with suppress(OSError), file.open("rb") as opened:
            text = opened.read(_MAX_BYTES)
            if file.suffix == ".xml":
                text = _XML_COMMENT.sub(b"", text)  # Maven's own file has examples in them.
            cleaned = _LOGIN_LINE.sub(b"", _MAVEN_LOGIN.sub(b"", text))
            if cleaned != text:
                found[file.resolve()] = cleaned
    return found


def stand_ins(logins: Mapping[Path, bytes], readable: Sequence[Path], folder: Path) -> dict[Path, Path]:
    """For each path at which a sandbox would show a login, a copy in `folder` that lacks it."""
    replaced = {}
    for file, text in logins.items():
        copy = folder / hashlib.sha256(text).hexdigest()[:16]
        folder.mkdir(exist_ok=True)
        copy.write_bytes(text)
        for shown in readable:
            if file.is_relative_to(shown.resolve()):
                replaced[shown / file.relative_to(shown.resolve())] = copy
    return replaced


def _settings_files(installs: Iterable[Path]) -> list[Path]:
    folders = []
    for install in filter(os.path.isdir, installs):
        folders.append(install)
        for pattern in _OTHER_INSTALLS:
            with suppress(OSError):
                folders += install.glob(pattern)
    files = [folder / name for folder in folders for name in _SETTINGS.split()]
    return list(filter(os.path.isfile, files))
