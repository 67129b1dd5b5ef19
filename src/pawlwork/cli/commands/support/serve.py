"""`pawl support serve`."""

from __future__ import annotations

import gc
from argparse import Namespace
from contextlib import closing
from typing import TYPE_CHECKING

from pawlwork.cli.command import Command
from pawlwork.cli.commands.support._arguments import add_server_flags
from pawlwork.cli.output import (
    DONE,
    say,
    warn,
)

if TYPE_CHECKING:
    from pawlwork.config.settings import Settings


def handle(arguments: Namespace) -> int:
    from pawlwork.cli.commands.support._desk import desk_settings

    serve(desk_settings(arguments), arguments.host, arguments.port)
    return DONE


def serve(settings: Settings, host: str, port: int) -> None:
    import asyncio

    from pawlwork.cli.commands.support._desk import open_desk
    from pawlwork.servers import listen
    from pawlwork.workflows.support.handover import WEBHOOK_VARIABLE
    from pawlwork.workflows.support.server import http_server
    from pawlwork.workflows.support.server.access import ApiAccess

    access = ApiAccess(settings, host)
    listener, address = listen(host, port)
    message = f"Serving the support API at {address}/api/chat"
    if access.admits_customers:
        message += f", and the chat page at {address}/"

    async def run_server() -> None:
        async with open_desk(settings) as desk:
            if not settings.support_handover and not desk.takes_messages:
                warn(
                    "Customers cannot reach a person, even when the agent has no answer. "
                    f"Pass --handover LINK, or set {WEBHOOK_VARIABLE}."
                )
            await desk.warm_up()
            gc.freeze()  # Otherwise each full collection walks the libraries' objects, and every stream waits.
            say(message)
            await http_server.serve(desk, access, listener)

    with closing(listener):
        asyncio.run(run_server())


COMMAND = Command(
    name="serve",
    summary="serve the API and the chat page",
    handler=handle,
    add_arguments=add_server_flags,
    position=3,
)
