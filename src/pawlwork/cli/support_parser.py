"""The commands and flags of `pawl support`."""

import argparse
from typing import Any

from pawlwork.cli.flags import add_command, add_group
from pawlwork.cli.knowledge_parser import add_base

_AGENT = {
    "--prompt-file FILE": "the agent's identity, rules and forbidden topics",
    "--max-steps N": "model calls in one turn; the last has no tools (default: 8)",
    "--check-answers WHEN": "auto: figures and links (the default); always: all of it, before a word is shown",
    "--checker-model MODEL": "check drafts with another model",
    "--handover LINK": "where a customer reaches a person",
    "--extension FILE": "a Python file whose extend(desk) adds tools and hooks",
    "--memory": "keep notes on the devices and preferences of customers who have an account",
    "--timeout TIME": "for one turn (default: 5m)",
    "--daily-cost USD": "for all turns of a day (default: 50, if the model's price is known)",
    "--daily-tokens N": "for all turns of a day (default: 10 million, if a model's price is unknown)",
    "--retention TIME": "how long this index's turns are kept (default: 90d)",
}
ANSWERING = {usage: words for usage, words in _AGENT.items() if usage.startswith(("--prompt", "--max", "--check"))}
_SERVING = {
    "--public": "let anyone ask, without a key",
    "--origin URL": "a site that may embed the chat page or call the API; repeats",
    "--rate N": "a visitor's messages in a minute (default: 20, and no limit on loopback without a key)",
    "--proxies N": "how many proxies stand in front, each adding to X-Forwarded-For",
    "--title TEXT": "of the chat page",
}


def add_support_commands(commands: Any) -> None:
    about = "answer customers from the knowledge base"
    group = commands.add_parser("support", help=about, description=about).add_subparsers(
        metavar="COMMAND", required=True
    )

    def with_agent(name: str, handler: str, summary: str) -> argparse.ArgumentParser:
        parser = add_base(add_command(group, name, handler, summary), with_model=True)
        add_group(parser, "the agent", _AGENT, "support_")
        return parser

    ask = with_agent("ask", "supporting:ask", "answer one question")
    ask.add_argument("question", metavar="QUESTION")
    for parser in (ask, with_agent("chat", "supporting:chat", "talk with the agent, a message to a line")):
        parser.add_argument("--account", metavar="JSON", help='the customer\'s details, such as {"id": "c1"}')
    for parser in (
        with_agent("serve", "support_serving:serve", "serve the API and the chat page"),
        with_agent("demo", "support_serving:demo", "serve them over the sample articles, with the embedded model"),
    ):
        parser.add_argument("--host", default="127.0.0.1", help="any but loopback needs PAWL_SERVER_KEY or --public")
        parser.add_argument("--port", type=int, default=8080, help="default: 8080")
        add_group(parser, "the server", _SERVING, "support_")
    gaps = add_base(add_command(group, "gaps", "support_records:gaps", "group unanswered and down-voted questions"))
    gaps.add_argument("--since", default="30d", metavar="TIME", help="default: 30d")
    for name, summary in (
        ("memory", "print the notes on a customer"),
        ("forget", "erase a customer's turns and notes"),
    ):
        parser = add_base(add_command(group, name, f"support_records:{name}", summary))
        parser.add_argument("customer", metavar="CUSTOMER", help="the `id` of their account")
