"""A package manager or a language version that a project asks for, and that Pawlwork can fetch."""

import re
from dataclasses import dataclass
from pathlib import Path

from pawlwork.home import state_folder

# A version comes from a tree that is not trusted. Anything but a number could name another package, or a URL.
VERSION = re.compile(r"\d+(\.\d+){0,2}(-[0-9A-Za-z.]+)?")


@dataclass(frozen=True)
class Tool:
    """It is fetched once for all repositories. Trees can read it and cannot change it."""

    name: str
    version: str  # Empty for the latest.
    fetch: str  # A shell command that installs it into the current folder.
    program_folder: str  # Relative to that folder.

    def __str__(self) -> str:
        return f"{self.name} {self.version}".strip()

    @property
    def folder(self) -> Path:
        return tools_folder() / f"{self.name}-{self.version or 'latest'}"

    @property
    def programs(self) -> Path:
        return self.folder / self.program_folder


def tools_folder() -> Path:
    return state_folder() / "tools"


def from_npm(name: str, version: str, package: str = "") -> Tool:
    command = f"npm install --prefix . --no-audit --no-fund --no-package-lock {package or name}@{version or 'latest'}"
    return Tool(name, version, command, "node_modules/.bin")


def from_pypi(name: str, version: str) -> Tool:
    """Only the tool's own program goes on PATH, and not the Python of its environment."""
    requirement = f"{name}=={version}" if version else name
    command = (
        f"python3 -m venv environment && environment/bin/pip install {requirement}"
        f" && mkdir programs && ln -s ../environment/bin/{name} programs"
    )
    return Tool(name, version, command, "programs")
