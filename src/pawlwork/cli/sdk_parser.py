"""The commands and flags of `pawl sdk`."""

import argparse
from collections.abc import Callable, Sequence
from typing import Any

from pawlwork.cli.flags import CHECKING, WORK, add_cluster, add_command, add_group

_RUNS = {
    "new": "give every SDK these operations, or all that are missing",
    "update": "bring these operations, or all that are wrong, in line with the description and the rules",
    "fix": "work through everything that is missing or wrong",
}


def with_sdk_command(argv: Sequence[str]) -> list[str]:
    """`pawl sdk "PROMPT"` is `pawl sdk ask "PROMPT"`. One word alone is more likely a mistyped command."""
    words = argv[1] if argv[1:] and argv[0] == "sdk" else ""
    is_prompt = " " in words or not words.isascii()
    return ["sdk", "ask", *argv[1:]] if is_prompt else list(argv)


def add_sdk_commands(commands: Any, add_settings: Callable[[argparse.ArgumentParser], None]) -> None:
    about = "keep an API's SDKs and their docs consistent across languages"
    group = commands.add_parser("sdk", help=about, description=about).add_subparsers(metavar="COMMAND", required=True)

    def with_operations(name: str, handler: str, summary: str) -> argparse.ArgumentParser:
        parser = add_command(group, name, handler, summary)
        parser.add_argument("operations", nargs="*", metavar="OPERATION", help="a name, a tag, or a glob of names")
        return parser

    init = add_command(group, "init", "sdk_runs:init", "write [sdk] into pawl.toml, index, and draft the drivers")
    init.add_argument("--description", metavar="FILE", help="default: the one that is found")
    init.add_argument("--language", action="append", default=[], metavar="NAME=PATH", help="an SDK; repeats")
    check = with_operations("check", "sdk_evidence:check", "run all the evidence, with no model")
    check.add_argument("--only", action="append", choices=("static", "tests", "wire"), help="one kind; repeats")
    add_group(check, "running checks", CHECKING)
    ask = add_command(group, "ask", "sdk_runs:start", 'a request in plain words; `pawl sdk "PROMPT"` is the same')
    ask.add_argument("prompt", metavar="PROMPT")
    runs = [*(with_operations(name, "sdk_runs:start", summary) for name, summary in _RUNS.items()), ask]
    for parser in (check, *runs):
        parser.add_argument("--language", action="append", default=[], metavar="NAME", help="only this SDK; repeats")
    for parser in (init, *runs):
        parser.add_argument("--yes", "-y", action="store_true", help="approve the plan and its cases in advance")
        add_group(parser, "work", {usage: WORK[usage] for usage in WORK if usage.startswith("--agent")})
        add_settings(parser)
    for parser in runs:
        add_cluster(parser)
    cases = with_operations("cases", "sdk_evidence:cases", "print the conformance cases")
    cases.add_argument("--description", metavar="FILE", help="of this file alone, with no project")
    diff = add_command(group, "diff", "sdk_evidence:diff", "tell what changed between two descriptions")
    diff.add_argument("old", metavar="OLD")
    diff.add_argument("new", metavar="NEW")
    diff.add_argument("--fail-on-breaking", action="store_true", help="exit 1 if a change breaks callers")
