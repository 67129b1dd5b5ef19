"""`pawl mcp`."""

from argparse import Namespace
from contextlib import suppress

from pawlwork.cli.knowledge import settings_of
from pawlwork.cli.report import DONE
from pawlwork.knowledge.base import KnowledgeBase
from pawlwork.knowledge.mcp.http_server import serve
from pawlwork.knowledge.mcp.tools import build_server


def mcp(arguments: Namespace) -> int:
    KnowledgeBase(settings := settings_of(arguments))  # An address that names no store is refused now.
    server = build_server(settings, arguments.read_only)
    with suppress(KeyboardInterrupt):
        if arguments.transport == "stdio":
            server.run("stdio")
        else:
            serve(server, arguments.transport, arguments.host, arguments.port, arguments.allow_host)
    return DONE
