"""`pawl web`."""

from __future__ import annotations

import json
import signal
from argparse import ArgumentParser, Namespace
from contextlib import closing
from importlib.util import find_spec
from typing import TYPE_CHECKING

from pawlwork.cli import flags
from pawlwork.cli.command import Command, Section
from pawlwork.cli.output import (
    DONE,
)
from pawlwork.errors import PawlError
from pawlwork.extras import install_advice
from pawlwork.home import state_folder

if TYPE_CHECKING:
    import socket

    from starlette.types import ASGIApp


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--host", default="127.0.0.1", help="the address to listen on; any but loopback needs PAWL_WEB_TOKEN"
    )
    parser.add_argument("--port", type=int, default=8765, help="the port (default: 8765); 0 takes any free one")


def require_web_extra() -> None:
    if not all(find_spec(package) for package in ("starlette", "uvicorn", "graphlay")):
        raise PawlError(f"That command needs the 'web' extra. {install_advice('web')}")


def handle(arguments: Namespace) -> int:
    import secrets

    from pawlwork.dashboard.access import TOKEN_VARIABLE, DashboardAccess
    from pawlwork.dashboard.app import build_app
    from pawlwork.engine.journal import Journal
    from pawlwork.servers import is_loopback, keys_from_variable, listen

    user_tokens = keys_from_variable(TOKEN_VARIABLE)
    is_local = is_loopback(arguments.host)
    settings = flags.current_settings(arguments)
    if not user_tokens and not is_local:
        raise PawlError(f"Beyond loopback the pages need a token of yours. Set {TOKEN_VARIABLE}.")
    tokens = user_tokens or [secrets.token_urlsafe(24)]

    with closing(Journal(state_folder())) as journal:
        listener, address = listen(arguments.host, arguments.port)
        app = build_app(journal, settings, DashboardAccess(tokens, is_local))
        if user_tokens:
            url = f"{address}/"
            message = f"The pages are at {url}, for the token in {TOKEN_VARIABLE}."
        else:
            url = f"{address}/?token={tokens[0]}"
            message = f"The pages are at {url}"
        print(json.dumps({"url": url}) if arguments.json else message, flush=True)
        _serve(app, listener)
    return DONE


def _serve(app: ASGIApp, listener: socket.socket) -> None:
    import uvicorn

    config = uvicorn.Config(app, log_level="error", server_header=False, ws="none", timeout_graceful_shutdown=3)
    server = uvicorn.Server(config)

    def stop(*_: object) -> None:
        server.should_exit = True

    # uvicorn raises the signal again once it has stopped. These handlers absorb it.
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, stop)
    server.run([listener])


COMMAND = Command(
    name="web",
    summary="serve the dashboard, to watch and steer runs in a browser",
    handler=handle,
    add_arguments=add_arguments,
    section=Section.INSPECT,
    position=6,
    requires=require_web_extra,
)
