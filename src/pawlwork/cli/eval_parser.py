"""The commands and flags of `pawl eval` and `pawl learn`."""

import argparse
from collections.abc import Sequence
from typing import Any

from pawlwork.cli.flags import CHECKING, CONDUCT, LIMITS, MODELS, WORK, add_command, add_group
from pawlwork.cli.knowledge_parser import EMBEDDING, MODES, PLACE
from pawlwork.cli.support_parser import ANSWERING

_COMMANDS = ("run", "add", "import", "retrieval", "-h", "--help")


def with_eval_command(argv: Sequence[str]) -> list[str]:
    """`pawl eval SUITE` is `pawl eval run SUITE`."""
    words = list(argv)
    position = words.index("eval") + 1 if words[:1] == ["eval"] or words[:2] == ["--json", "eval"] else len(words)
    is_suite = position < len(words) and words[position] not in _COMMANDS
    return words[:position] + ["run"] * is_suite + words[position:]


def add_eval_commands(commands: Any) -> None:
    about = "try a suite of cases, and compare the result with a baseline"
    group = commands.add_parser("eval", help=about, description=about).add_subparsers(metavar="COMMAND", required=True)
    run = add_command(group, "run", "suites:run", "try a suite; `pawl eval SUITE` is the same")
    run.add_argument("suite", metavar="SUITE", help="a TOML file of cases")
    run.add_argument("--no-loop", action="store_true", help="one round, with no review and no repair")
    run.add_argument("--junit", metavar="FILE", help="also write the report as JUnit XML")
    run.add_argument("--max", action="append", default=[], metavar="METRIC=VALUE", help="exit 1 above it; repeats")
    add = add_command(group, "add", "suites:add", "make a case of a run, in a suite that may be new")
    add.add_argument("run", metavar="RUN", help="an id, its prefix, or `last`")
    add.add_argument("suite", metavar="SUITE")
    add.add_argument("--id", help="default: the run's")
    tasks = add_command(group, "import", "suites:import_tasks", "make cases of tasks in SWE-bench's format")
    tasks.add_argument("file", metavar="FILE", help="JSON or JSON Lines")
    tasks.add_argument("suite", metavar="SUITE")
    tasks.add_argument("--from", dest="address", metavar="URL", help="where {repo} or {name} is (default: GitHub)")
    retrieval = add_command(group, "retrieval", "evaluating:retrieval", "score search on a folder in BEIR's layout")
    retrieval.add_argument("folder", metavar="FOLDER", help="with corpus.jsonl, queries.jsonl and qrels/test.tsv")
    retrieval.add_argument("--mode", choices=MODES, default="hybrid")
    retrieval.add_argument("--max-queries", type=int, metavar="N", help="a seeded sample")
    add_group(retrieval, "the knowledge base", {"--store URL": PLACE["--store URL"]} | EMBEDDING, "kb_")
    for parser, baseline in ((run, "a report's file, its id, or `last`"), (retrieval, "an earlier --json report")):
        parser.add_argument(
            "--min", action="append", default=[], metavar="METRIC=VALUE", help="exit 1 below it; repeats"
        )
        parser.add_argument("--baseline", metavar="REPORT", help=f"{baseline}; exit 1 if surely worse")

    learn = add_command(commands, "learn", "learning:learn", "draw notes on strategy from a suite's failed cases")
    choice = learn.add_mutually_exclusive_group()
    choice.add_argument("suite", nargs="?", metavar="SUITE", help="without it, the notes are listed")
    choice.add_argument("--accept", metavar="NOTE", help="from now on the agent gets this note")
    choice.add_argument("--reject", metavar="NOTE", help="remove a note, also an accepted one")
    for parser in (run, learn):
        _add_sitting(parser)


def _add_sitting(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--case", action="append", default=[], metavar="GLOB", help="only these cases; repeats")
    parser.add_argument("--repeat", type=int, default=1, metavar="N", help="attempts at each case (default: 1)")
    parser.add_argument("--parallel", type=int, metavar="N", help="cases at once (default: 4; 1 on an embedded model)")
    parser.add_argument("--fresh", action="store_true", help="do not go on with an unfinished eval")
    parser.add_argument("--judge-model", metavar="MODEL", help="for cases with a `judge` (default: the reviewer's)")
    add_group(parser, "models", MODELS | {usage: WORK[usage] for usage in WORK if usage.startswith("--agent")})
    add_group(parser, "limits for each attempt (`none` lifts one)", LIMITS)
    add_group(parser, "conduct", {usage: CONDUCT[usage] for usage in ("--review", "--review-first", "--safe")})
    add_group(parser, "running checks", CHECKING)
    add_group(parser, "the knowledge base", PLACE | EMBEDDING, "kb_")
    add_group(parser, "the support agent", ANSWERING, "support_")
