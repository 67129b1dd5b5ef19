"""Runs the API until a signal arrives, and then lets the open answers finish."""

import asyncio
import signal
import socket
from types import FrameType

import uvicorn
from sse_starlette.sse import AppStatus

from pawlwork.workflows.support.desk import Desk
from pawlwork.workflows.support.server.access import ApiAccess
from pawlwork.workflows.support.server.api import build_app

_GRACE_SECONDS = 25  # Kubernetes kills the process after 30.


class _DrainingServer(uvicorn.Server):
    def __init__(self, config: uvicorn.Config, desk: Desk) -> None:
        super().__init__(config)
        self._desk = desk

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        """Cancel the turns that outlast the grace period, so that each still tells its customer and is recorded."""
        timer = asyncio.get_running_loop().call_later(_GRACE_SECONDS, self._desk.cancel_turns)
        await super().shutdown(sockets)
        timer.cancel()


async def serve(desk: Desk, access: ApiAccess, listener: socket.socket) -> None:
    config = uvicorn.Config(
        build_app(desk, access),
        log_level="error",
        timeout_graceful_shutdown=_GRACE_SECONDS + 2,
        timeout_keep_alive=75,  # Longer than a load balancer's, which would otherwise send into a closing connection.
        proxy_headers=False,
        server_header=False,
        lifespan="off",
        ws="none",
    )
    server = _DrainingServer(config, desk)
    AppStatus.enable_automatic_graceful_drain = False  # By default, sse-starlette ends every stream at the signal.

    def request_exit(signal_number: int, frame: FrameType | None) -> None:
        server.should_exit = True

    # uvicorn raises the signal again once it has stopped. Without these handlers, that would kill the process.
    signal.signal(signal.SIGTERM, request_exit)
    signal.signal(signal.SIGINT, request_exit)
    await server.serve([listener])
