"""Runs the API until a signal comes, and then lets open answers finish."""

import asyncio
import signal
import socket

import uvicorn

from pawlwork.workflows.support.desk import Desk
from pawlwork.workflows.support.server.access import ApiAccess
from pawlwork.workflows.support.server.api import build_app

_SECONDS_TO_FINISH = 25  # Kubernetes kills after 30.


class _Server(uvicorn.Server):
    def __init__(self, config: uvicorn.Config, desk: Desk) -> None:
        super().__init__(config)
        self._desk = desk

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        """A turn that is cut off still tells its customer, and is still recorded."""
        cutting = asyncio.get_running_loop().call_later(_SECONDS_TO_FINISH, self._desk.cancel_turns)
        await super().shutdown(sockets)
        cutting.cancel()


async def serve(desk: Desk, access: ApiAccess, listener: socket.socket) -> None:
    config = uvicorn.Config(
        build_app(desk, access),
        log_level="error",
        timeout_graceful_shutdown=_SECONDS_TO_FINISH + 2,
        timeout_keep_alive=75,  # Longer than a load balancer's, which would otherwise send into a closing connection.
        proxy_headers=False,
        server_header=False,
        lifespan="off",
        ws="none",
    )
    for number in (signal.SIGTERM, signal.SIGINT):  # uvicorn raises it again once it has stopped.
        signal.signal(number, lambda *_: setattr(server, "should_exit", True))
    await (server := _Server(config, desk)).serve([listener])
