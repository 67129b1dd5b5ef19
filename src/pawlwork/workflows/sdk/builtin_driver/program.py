"""Runs the program that lists and calls an SDK's methods, in the sandbox.

The program reads one line of JSON for each request, and prints one:

    {}                                     {"result": a Listing of the constructors}
    {"client": NAME, "settings": {...}}    {"result": a Listing of that client's methods}
    the same with "method", "arguments"    {"result": ...}, or {"error": {"text": ..., and the error's fields}}

It prints {"missing": REASON} if it could not make the client or the arguments.
"""

import posixpath
import re
import shlex
from collections.abc import Mapping
from contextlib import AsyncExitStack
from importlib.resources import files
from pathlib import Path

from pydantic import ValidationError

from pawlwork.workflows.sdk.builtin_driver.signatures import Listing
from pawlwork.workflows.sdk.openapi.loader import Json
from pawlwork.workflows.sdk.project.languages import Sdk
from pawlwork.workflows.sdk.wire.driver import Driver, DriverEnded
from pawlwork.workspace.git.tree_files import TreeFiles
from pawlwork.workspace.shell import Shell

_PROGRAMS = files(__package__).joinpath("programs")
_GO_CONSTRUCTOR = re.compile(r"(?m)^func (New\w*)\([^)]*\) \(?\*?(\w+)")


class Program:
    """It is started again after it has ended."""

    def __init__(self, sdk: Sdk, tree: TreeFiles, shell: Shell, logs: Path, first_call_timeout: float) -> None:
        self._sdk = sdk
        self._tree = tree
        self._shell = shell
        self._logs = logs
        self._first_call_timeout = first_call_timeout
        self._variables: Mapping[str, str] = {}
        self._running = AsyncExitStack()
        self._driver: Driver | None = None
        self._starts = 0

    async def install(self) -> None:
        command = self._sdk.profile.builtin_driver or ""
        programs = {file.name.removesuffix(".txt"): file for file in _PROGRAMS.iterdir()}
        texts = {name: file.read_text("utf-8") for name, file in programs.items() if name in command}
        if "pawl_driver.go" in texts:
            texts["pawl_clients.go"] = _go_constructors(self._sdk, self._tree)
        for name, text in texts.items():
            script = self._sdk.command(f'mkdir -p "{{cache}}" && cat > "{{cache}}/{name}"')
            await self._shell.run(script, self._logs / f"{self._sdk.name}-driver-0.log", 60, stdin=text)

    async def set_variables(self, variables: Mapping[str, str]) -> None:
        if variables != self._variables:
            await self.stop()
        self._variables = variables

    async def stop(self) -> None:
        self._driver = None
        await self._running.aclose()

    async def ask(self, request: Mapping[str, Json], timeout: float | None = None) -> dict[str, Json]:
        if not self._driver:
            self._starts += 1
            log = self._logs / f"{self._sdk.name}-driver-{self._starts}.log"
            exports = "".join(f"export {name}={shlex.quote(value)} && " for name, value in self._variables.items())
            command = self._sdk.command(f"{exports}{self._sdk.profile.builtin_driver}")
            process = await self._running.enter_async_context(self._shell.start(command, log, with_host_access=True))
            self._driver = Driver(process, self._first_call_timeout)
        try:
            return await self._driver.ask(request, timeout)
        except DriverEnded:
            await self.stop()
            raise

    async def listing(self, request: Mapping[str, Json]) -> Listing | None:
        try:
            return Listing.model_validate((await self.ask(request)).get("result"))
        except ValidationError:
            return None


def _go_constructors(sdk: Sdk, tree: TreeFiles) -> str:
    """Go cannot look a function up by its name, so the constructors of the topmost package with a client are listed."""
    found: dict[str, dict[str, str]] = {}
    for path in sdk.source_files(tree.entries):
        text = tree.text(path) or ""
        package = re.search(r"(?m)^package (\w+)", text)
        if not package or package[1] == "main" or re.search(r"(^|/)(internal|vendor)/", path):
            continue
        for function, returned in _GO_CONSTRUCTOR.findall(text):
            if function == "New" or returned.endswith("Client") or returned.lower() == package[1]:
                found.setdefault(posixpath.dirname(path), {})[f"{package[1]}.{function}"] = function
    if not found:
        return 'package main\n\nconst sdkFolder = "."\n\nvar constructors = map[string]interface{}{}\n'
    folder = min(found, key=lambda folder: (bool(folder) + folder.count("/"), folder))
    entries = ", ".join(f'"{name}": sdk.{function}' for name, function in found[folder].items())
    return (
        f'package main\n\nimport sdk "{_go_import_path(folder, tree)}"\n\n'
        f'const sdkFolder = "{posixpath.relpath(folder or ".", sdk.folder or ".")}"\n\n'
        f"var constructors = map[string]interface{{}}{{{entries}}}\n"
    )


def _go_import_path(folder: str, tree: TreeFiles) -> str:
    module = re.search(r"(?m)^module (\S+)", tree.text(posixpath.join(folder, "go.mod")) or "")
    if module:
        return module[1]
    if not folder:
        return ""
    return f"{_go_import_path(posixpath.dirname(folder), tree)}/{posixpath.basename(folder)}"
