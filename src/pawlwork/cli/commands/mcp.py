"""`pawl mcp`."""

from argparse import ArgumentParser, Namespace
from contextlib import suppress
from pathlib import Path

from pawlwork.cli import flags
from pawlwork.cli.command import Command, Section
from pawlwork.cli.output import (
    DONE,
)
from pawlwork.extras import require_knowledge_extra


def add_arguments(parser: ArgumentParser) -> None:
    flags.add_index_and_model_flags(parser)
    flags.OPENSEARCH_ANSWERS.add_to(parser)
    parser.add_argument(
        "--transport", choices=("stdio", "http", "sse"), default="stdio", help="how clients connect (default: stdio)"
    )
    parser.add_argument(
        "--host", default="127.0.0.1", help="the address to listen on; any but loopback needs PAWL_MCP_TOKEN"
    )
    parser.add_argument("--port", type=int, default=8000, help="the port (default: 8000)")
    flags.add_repeated(parser, "--allow-host", "NAME", "a host name by which clients reach the server")
    parser.add_argument("--read-only", action="store_true", help="leave out the tools index_document and verify")


def handle(arguments: Namespace) -> int:
    from pawlwork.knowledge.base import KnowledgeBase
    from pawlwork.knowledge.mcp.http_server import serve
    from pawlwork.knowledge.mcp.tools import build_server
    from pawlwork.workflows.verify_tool import add_verify_tool
    from pawlwork.workspace.git.repository import Repository

    settings = flags.current_settings(arguments)
    KnowledgeBase(settings)  # Refuses a bad store address now, and not at the first request.
    server = build_server(settings, arguments.read_only)
    # The gate runs the project's code, so only a client on this machine gets it.
    if arguments.transport == "stdio" and not arguments.read_only and Repository.find_or_none(Path.cwd()):
        add_verify_tool(server)
    with suppress(KeyboardInterrupt):
        if arguments.transport == "stdio":
            server.run("stdio")
        else:
            serve(server, arguments.transport, arguments.host, arguments.port, arguments.allow_host)
    return DONE


COMMAND = Command(
    name="mcp",
    summary="serve the knowledge base and the gate to MCP clients",
    handler=handle,
    add_arguments=add_arguments,
    section=Section.OTHER_WORKFLOWS,
    position=3,
    requires=require_knowledge_extra,
)
