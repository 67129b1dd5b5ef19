"""The commands and flags of `pawl kb` and `pawl mcp`."""

import argparse
from typing import Any

from pawlwork.cli.flags import MODELS, add_command, add_group

PLACE = {
    "--index NAME": "default: the project's own",
    "--store URL": "a folder for SQLite (the default), https:// for OpenSearch, or s3://BUCKET/PREFIX",
}
EMBEDDING = {
    "--embedder MODEL": "a hub name, a folder, multilingual, openai:NAME or ollama:NAME (default: the index's own)",
    "--embedder-url URL": "an OpenAI-compatible endpoint; its key, if any, goes in PAWL_EMBEDDER_KEY",
    "--reranker MODEL": "reorder the best 20 with this cross-encoder; `default` names a small English one",
}
_ANSWERING = {usage: MODELS[usage] for usage in ("--model PROVIDER:NAME", "--base-url URL", "--context-window TOKENS")}
MODES = ("hybrid", "keyword", "semantic")


def add_base(parser: argparse.ArgumentParser, with_model: bool = False) -> argparse.ArgumentParser:
    add_group(parser, "the knowledge base", PLACE | EMBEDDING, "kb_")
    if with_model:
        add_group(parser, "the language model", _ANSWERING)
    return parser


def add_knowledge_commands(commands: Any) -> None:
    about = "add documents to the knowledge base, search it, and ask it"
    _add_kb(commands.add_parser("kb", help=about, description=about).add_subparsers(metavar="COMMAND", required=True))

    mcp = add_base(add_command(commands, "mcp", "serving:mcp", "serve the knowledge base to MCP clients"), True)
    mcp.add_argument("--transport", choices=("stdio", "http", "sse"), default="stdio", help="default: stdio")
    mcp.add_argument("--host", default="127.0.0.1", help="any but loopback needs a token in PAWL_MCP_TOKEN")
    mcp.add_argument("--port", type=int, default=8000, help="default: 8000")
    mcp.add_argument(
        "--allow-host", action="append", default=[], metavar="NAME", help="a name that clients use; repeats"
    )
    mcp.add_argument("--read-only", action="store_true", help="hide index_document")


def _add_kb(commands: Any) -> None:
    def command(name: str, handler: str, summary: str, with_model: bool = False) -> argparse.ArgumentParser:
        return add_base(add_command(commands, name, handler, summary), with_model)

    add = command("add", "indexing:add", "index files, folders and sites; a folder again is brought in line", True)
    add.add_argument("paths", nargs="+", metavar="PATH", help="a file, a folder, or a page's, site's or sitemap's URL")
    add.add_argument("--meta", action="append", default=[], metavar="K=V", help="metadata for each document; repeats")
    add.add_argument("--exclude", action="append", default=[], metavar="GLOB", help="paths to leave out; repeats")
    search = command("search", "searching:search", "find documents by keyword and by meaning")
    search.add_argument("query", nargs="?", metavar="QUERY")
    search.add_argument("--queries", metavar="FILE", help="JSON Lines of {_id, text}, in place of QUERY")
    search.add_argument("--mode", choices=MODES, default="hybrid")
    ask = command("ask", "searching:ask", "answer a question from the documents, with citations", True)
    ask.add_argument("question", metavar="QUESTION")
    command("list", "searching:list_documents", "list the documents, with where each is from")
    command("show", "searching:show_document", "print one document as it is stored").add_argument("id", metavar="ID")
    for parser, default in ((search, 10), (ask, 5)):
        parser.add_argument("--k", "-k", type=int, default=default, help=f"how many documents (default: {default})")
        parser.add_argument("--where", action="append", default=[], metavar="K=V", help="filter by metadata; repeats")
    sync = command("sync", "indexing:sync", "bring the index in line with the sources in pawl.toml", True)
    sync.add_argument("--every", metavar="TIME", help="repeat, until you end the process")
    command("remove", "indexing:remove", "remove documents; a final * stands for any ending").add_argument(
        "ids", nargs="+", metavar="ID"
    )
    init = command("init", "indexing:init", "bring a store up and seed it with sample articles; safe to repeat", True)
    init.add_argument("steps", nargs="*", metavar="STEP", help="template, embedding, connector, pipeline or seed")
    init.add_argument("--wait", default="1m", metavar="TIME", help="for the store and for earlier steps (default: 1m)")
    command("health", "searching:health", "tell whether the store and the index work")
    command("reembed", "indexing:reembed", "move the index to another --embedder")
    add_command(commands, "corrections", "corrections:corrections", "list what runs in this repository have learnt")
    forget = add_command(commands, "forget", "corrections:forget", "remove corrections")
    forget.add_argument("ids", nargs="+", metavar="ID")
