"""Forwards connections from a sandbox's own loopback to the same ports on the host.

A socket stays in the network namespace in which it was created. So `listen_exec.py` listens inside the sandbox and
sends its sockets out over a Unix socket, and the host accepts their connections.
"""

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
class PortRelay:
    """What a sandboxed command needs in order to use the relay."""

    prefix: Sequence[str] = ()  # Goes in front of the command.
    readable: Sequence[Path] = ()
    writable: Sequence[Path] = ()


@asynccontextmanager
async def relay_ports(ports: Sequence[int]) -> AsyncIterator[PortRelay]:
    if not ports:
        yield PortRelay()
        return
    with tempfile.TemporaryDirectory(prefix="pawl-", dir="/tmp") as folder, socket.socket(socket.AF_UNIX) as server:
        address = f"{folder}/relay"
        server.bind(address)
        server.listen()
        server.setblocking(False)
        relay_task = asyncio.create_task(_serve(server, ports))

        python, *options, script = helper_command("listen_exec.py")
        real_python = Path(python).resolve()
        port_list = ",".join(map(str, ports))
        try:
            yield PortRelay(
                prefix=[str(real_python), *options, script, address, port_list],
                readable=[real_python, Path(sys.base_prefix), Path(script)],
                writable=[Path(folder)],
            )
        finally:
            relay_task.cancel()
            await asyncio.wait([relay_task])


async def _serve(server: socket.socket, ports: Sequence[int]) -> None:
    connection, _ = await asyncio.get_running_loop().sock_accept(server)
    with connection:
        connection.settimeout(10)
        # Each port has a socket for IPv4 and may have one for IPv6.
        descriptors = socket.recv_fds(connection, 1, 2 * len(ports))[1]
    with ExitStack() as cleanup:
        listeners = [cleanup.enter_context(socket.socket(fileno=descriptor)) for descriptor in descriptors]
        async with asyncio.TaskGroup() as group:
            for listener in listeners:
                if listener.getsockname()[1] in ports:
                    group.create_task(_accept_connections(listener, group))


async def _accept_connections(listener: socket.socket, group: asyncio.TaskGroup) -> None:
    listener.setblocking(False)
    while True:
        try:
            connection, _ = await asyncio.get_running_loop().sock_accept(listener)
        except OSError:  # There are no free descriptors until some connections end.
            await asyncio.sleep(0.1)
        else:
            group.create_task(_forward(connection, listener.getsockname()[1]))


async def _forward(connection: socket.socket, port: int) -> None:
    with connection, suppress(OSError), ExitStack() as cleanup:
        sandbox_reader, sandbox_writer = await asyncio.open_connection(sock=connection)
        cleanup.enter_context(closing(sandbox_writer))
        host_reader, host_writer = await asyncio.open_connection("localhost", port)
        cleanup.enter_context(closing(host_writer))
        await asyncio.gather(_copy(sandbox_reader, host_writer), _copy(host_reader, sandbox_writer))


async def _copy(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
    try:
        while data := await reader.read(1 << 16):
            writer.write(data)
            await writer.drain()
        writer.write_eof()
    except OSError:
        writer.close()
