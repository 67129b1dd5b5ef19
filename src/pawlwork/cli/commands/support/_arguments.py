"""The arguments that the support commands share."""

import json
from argparse import ArgumentParser
from contextlib import suppress
from typing import Any

from pawlwork.cli import flags
from pawlwork.cli.flags import Flag, FlagGroup
from pawlwork.errors import PawlError
from pawlwork.text import replace_surrogates

_SERVER = FlagGroup(
    "the support server",
    [
        Flag("--public", "let anyone ask, without a key"),
        Flag("--origin URL", "a site that may embed the chat page or call the API", repeats=True, setting="origins"),
        Flag("--rate N", "messages per visitor and minute (default: 20, and no limit on loopback without a key)"),
        Flag("--proxies N", "how many proxies in front of the server add to X-Forwarded-For"),
        Flag("--title TEXT", "the title of the chat page"),
    ],
    prefix="support_",
)


def add_agent_flags(parser: ArgumentParser) -> None:
    flags.add_index_and_model_flags(parser)
    flags.SUPPORT_AGENT.add_to(parser)


def add_conversation_flags(parser: ArgumentParser) -> None:
    add_agent_flags(parser)
    parser.add_argument("--account", metavar="JSON", help='the customer\'s details, such as {"id": "c1"}')


def add_server_flags(parser: ArgumentParser) -> None:
    add_agent_flags(parser)
    parser.add_argument(
        "--host",
        default="127.0.0.1",
        help="the address to listen on; any but loopback needs PAWL_SERVER_KEY or --public",
    )
    parser.add_argument("--port", type=int, default=8080, help="the port (default: 8080)")
    _SERVER.add_to(parser)


def add_customer(parser: ArgumentParser) -> None:
    flags.KNOWLEDGE_BASE.add_to(parser)
    parser.add_argument("customer", metavar="CUSTOMER", help="the `id` of the customer's account")


def parse_account(text: str | None) -> dict[str, Any]:
    with suppress(ValueError, RecursionError):
        account = json.loads(replace_surrogates(text or "{}"))
        if isinstance(account, dict):
            return account
    raise PawlError('Bad value for --account: expected a JSON object, such as \'{"id": "c1"}\'.')
