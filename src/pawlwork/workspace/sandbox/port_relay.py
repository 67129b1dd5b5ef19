"""Carries connections from a sandbox's own loopback to the same ports on the host's."""

import asyncio
import socket
import sys
import tempfile
from collections.abc import AsyncIterator, Sequence
from contextlib import ExitStack, asynccontextmanager, closing, suppress
from dataclasses import dataclass
from pathlib import Path

from pawlwork.workspace.sandbox.base import helper_command


@dataclass(frozen=True)
class Relay:
    """What a command needs to take part."""

    prefix: Sequence[str] = ()
    readable: Sequence[Path] = ()
    writable: Sequence[Path] = ()


@asynccontextmanager
async def relaying(ports: Sequence[int]) -> AsyncIterator[Relay]:
    """A socket keeps the network in which it was made. So the sandbox listens, and the host accepts."""
    if not ports:
        yield Relay()
        return
    with tempfile.TemporaryDirectory(prefix="pawl-", dir="/tmp") as folder, socket.socket(socket.AF_UNIX) as door:
        door.bind(address := f"{folder}/door")
        door.listen()
        door.setblocking(False)
        serving = asyncio.create_task(_serve(door, ports))
        python, *options, script = helper_command("listen_exec.py")
        python = str(Path(python).resolve())
        prefix = [python, *options, script, address, ",".join(map(str, ports))]
        try:
            yield Relay(prefix, [Path(python), Path(sys.base_prefix), Path(script)], [Path(folder)])
        finally:
            serving.cancel()
            await asyncio.wait([serving])


async def _serve(door: socket.socket, ports: Sequence[int]) -> None:
    loop = asyncio.get_running_loop()
    with (await loop.sock_accept(door))[0] as caller:
        caller.settimeout(10)
        descriptors = socket.recv_fds(caller, 1, 2 * len(ports))[1]
    with ExitStack() as cleanup:
        listeners = [cleanup.enter_context(socket.socket(fileno=each)) for each in descriptors]
        async with asyncio.TaskGroup() as group:
            for listener in listeners:
                if listener.getsockname()[1] in ports:
                    group.create_task(_accept(listener, group))


async def _accept(listener: socket.socket, group: asyncio.TaskGroup) -> None:
    listener.setblocking(False)
    while True:
        try:
            inside, _ = await asyncio.get_running_loop().sock_accept(listener)
        except OSError:  # Out of descriptors, until some connections end.
            await asyncio.sleep(0.1)
        else:
            group.create_task(_connect(inside, listener.getsockname()[1]))


async def _connect(inside: socket.socket, port: int) -> None:
    with inside, suppress(OSError), ExitStack() as cleanup:
        inner_reader, inner_writer = await asyncio.open_connection(sock=inside)
        cleanup.enter_context(closing(inner_writer))
        outer_reader, outer_writer = await asyncio.open_connection("localhost", port)
        cleanup.enter_context(closing(outer_writer))
        await asyncio.gather(_copy(inner_reader, outer_writer), _copy(outer_reader, inner_writer))


async def _copy(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
    try:
        while data := await reader.read(1 << 16):
            writer.write(data)
            await writer.drain()
        writer.write_eof()
    except OSError:
        writer.close()
