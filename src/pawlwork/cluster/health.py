"""Answers GET /healthz, for a process that serves nothing else."""

import asyncio
import socket
from contextlib import suppress


async def answer_health_probes(listener: socket.socket) -> None:
    await asyncio.start_server(_answer, sock=listener)


async def _answer(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
    """Shows only that the event loop is alive, because a restart would not fix an outage of Temporal or PostgreSQL."""
    with suppress(OSError, EOFError, asyncio.LimitOverrunError):
        async with asyncio.timeout(5):
            request = await reader.readuntil(b"\r\n\r\n")
        status = b"200 OK" if request.startswith(b"GET /healthz") else b"404 Not Found"
        writer.write(b"HTTP/1.1 " + status + b"\r\nContent-Length: 0\r\nConnection: close\r\n\r\n")
        await writer.drain()
    writer.close()
