"""Hides the credentials that package managers keep inside installations that a sandbox shows."""

import hashlib
import os
import re
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

_CONFIG_FILES = """.condarc .npmrc conda-meta/state condarc conf/settings.xml credentials credentials.toml etc/gemrc
    etc/npmrc gradle.properties lib/node_modules/npm/npmrc libexec/conf/settings.xml npmrc pip.conf settings.xml"""
# Where a version manager keeps its other installations.
_NESTED_INSTALLATIONS = ("envs/*", "installs/*/*", "tools/image/node/*", "versions/*")
_MAVEN_CREDENTIAL = re.compile(rb"<(password|passphrase|privateKey|httpHeaders)>.*?</\1>", re.S)
_XML_COMMENT = re.compile(rb"<!--.*?-->", re.S)
_CREDENTIAL_LINE = re.compile(
    rb"""^.*(?:(?:_auth|token|password|secret|_key)["']?\s*[=:]|://[^/\s]+@|/t/[\w-]{8,}/).*\n?""", re.I | re.M
)
_MAX_CONFIG_BYTES = 1_000_000


def files_with_credentials(installations: Iterable[Path]) -> dict[Path, bytes]:
    """The real path of each configuration file that holds credentials, with its content without them."""
    clean_contents = {}
    for file in _config_files(installations):
        with suppress(OSError), file.open("rb") as stream:
            content = stream.read(_MAX_CONFIG_BYTES)
            if file.suffix == ".xml":
                content = _XML_COMMENT.sub(b"", content)  # Maven's default file has example passwords in comments.
            cleaned = _MAVEN_CREDENTIAL.sub(b"", content)
            cleaned = _CREDENTIAL_LINE.sub(b"", cleaned)
            if cleaned != content:
                clean_contents[file.resolve()] = cleaned
    return clean_contents


def write_clean_copies(
    clean_contents: Mapping[Path, bytes], readable: Sequence[Path], folder: Path
) -> dict[Path, Path]:
    """Write the contents to `folder`. Returns the copy for each path at which a sandbox would show the original."""
    copies = {}
    for file, content in clean_contents.items():
        copy = folder / hashlib.sha256(content).hexdigest()[:16]
        folder.mkdir(exist_ok=True)
        copy.write_bytes(content)
        for visible_path in readable:
            real_path = visible_path.resolve()
            if file.is_relative_to(real_path):
                copies[visible_path / file.relative_to(real_path)] = copy
    return copies


def _config_files(installations: Iterable[Path]) -> list[Path]:
    folders = []
    for installation in filter(os.path.isdir, installations):
        folders.append(installation)
        for pattern in _NESTED_INSTALLATIONS:
            with suppress(OSError):
                folders += installation.glob(pattern)
    candidates = []
    for folder in folders:
        candidates += [folder / name for name in _CONFIG_FILES.split()]
    return list(filter(os.path.isfile, candidates))
