"""The commands."""

import argparse
import difflib
import re
from typing import Any, NoReturn

from pawlwork import __version__
from pawlwork.cli.eval_parser import add_eval_commands
from pawlwork.cli.flags import (
    CHECKING,
    CONDUCT,
    EVIDENCE,
    LIMITS,
    MODELS,
    SHIPPING,
    WORK,
    add_cluster,
    add_command,
    add_group,
)
from pawlwork.cli.knowledge_parser import add_knowledge_commands
from pawlwork.cli.sdk_parser import add_sdk_commands
from pawlwork.cli.support_parser import add_support_commands
from pawlwork.errors import PawlError

_OTHERS = ("--json", "--yes", "--issue", "--every", "--cluster", "--tasks", "--total-cost")


class _Parser(argparse.ArgumentParser):
    def __init__(self, **options: Any) -> None:
        super().__init__(allow_abbrev=False, **options)

    def error(self, message: str) -> NoReturn:
        unknown = re.match(r"unrecognized arguments: (?:\S+ )*?(--[\w-]+)", message)
        flags = [
            flag.split()[0] for flag in (*LIMITS, *MODELS, *CONDUCT, *WORK, *CHECKING, *EVIDENCE, *SHIPPING, *_OTHERS)
        ]
        if unknown and (meant := difflib.get_close_matches(unknown[1], flags, 1, 0.8)) and meant[0] != unknown[1]:
            raise PawlError(f"There is no flag {unknown[1]}. Did you mean {meant[0]}?")
        if not unknown and message.startswith("unrecognized arguments"):
            raise PawlError(f"{message}. Put text of several words in quotes.")
        raise PawlError(f"{message}. See `{self.prog} --help`.")


def build_parser() -> argparse.ArgumentParser:
    parser = _Parser(
        prog="pawl",
        description="The loop around a coding agent that moves forward only on evidence.",
        epilog="RUN is an id, its prefix, or `last`. Exit status: 0 done, 1 not done, 2 bad usage, 3 waiting for you.",
    )
    parser.add_argument("--version", action="version", version=f"pawl {__version__}")
    parser.add_argument("--json", action="store_true", help="print one JSON value on standard output")
    commands = parser.add_subparsers(metavar="COMMAND", required=True)

    def command(name: str, handler: str, summary: str, takes_run: bool = False) -> argparse.ArgumentParser:
        sub = add_command(commands, name, handler, summary)
        if takes_run:
            sub.add_argument("run", metavar="RUN", help="an id, its prefix, or `last`")
        return sub

    run = command(
        "run", "starting:start", "plan, wait for approval, work, check, review, and open a draft pull request"
    )
    run.add_argument("--yes", "-y", action="store_true", help="approve the plan in advance")
    run.add_argument("--issue", metavar="N", help="take the prompt from this issue of the remote's forge")
    _add_new_run(run)
    _add_new_run(command("goal", "starting:start", "work until the checks pass, on a branch and with no plan"))
    verify = command("verify", "verifying:verify", "judge a change against its base, with no model")
    verify.add_argument(
        "--base", metavar="REF", help="default: the merge base with the default branch; REF... for another's"
    )
    verify.add_argument("--head", metavar="REF", help="default: the working tree, with its untracked files")
    verify.add_argument("--markdown", action="store_true", help="print the verdict for a pull request")
    verify.epilog = "Exit status: 0 pass, 1 fail, 3 suspect (a person must look), 2 bad usage or a missing program."
    add_group(verify, "evidence", EVIDENCE)
    add_group(verify, "running checks", CHECKING)
    _add_settings(command("approve", "driving:decide", "approve what a run waits with, and go on", True))
    revise = command("revise", "driving:decide", "send a plan back with feedback, and go on", True)
    revise.add_argument("feedback", metavar="FEEDBACK")
    _add_settings(revise)
    command("reject", "driving:decide", "reject what a run waits with, and end it", True)
    resume = command("resume", "driving:resume", "go on with a run, with higher limits if you give them", True)
    resume.add_argument("--total-cost", metavar="USD", help="a new limit for the whole batch that it is in")
    _add_settings(resume)
    rewind = command(
        "rewind", "steering:rewind", "put a run's tree back to what a round left; resume goes on from there", True
    )
    rewind.add_argument("round", type=int, metavar="ROUND", help="0 is the base")
    tell = command("tell", "steering:tell", "give a run an instruction; one that has ended goes on with it", True)
    tell.add_argument("text", metavar="TEXT")
    _add_settings(tell)
    _add_settings(command("open", "steering:open_shell", "pause a run, and edit its worktree in a shell", True))
    _add_settings(command("follow", "driving:follow", "wait for a pull request's CI and comments, and repair", True))
    command("teardown", "driving:teardown", "take a run's deployment down", True)
    command("apply", "steering:apply", "bring a run's result into your checkout, uncommitted", True)
    command("stop", "driving:stop", "stop a run; it can be resumed", True)
    command("runs", "inspecting:runs", "list runs, newest first")
    command("status", "inspecting:status", "show where a run stands, and what to do next", True)
    command("logs", "history:logs", "show every step of a run; with --json, its events in full", True)
    trace = command("trace", "tracing:trace", "draw a run's timeline, and tell where its time went", True)
    trace.add_argument("--all", action="store_true", help="leave out no step of a long conversation")
    trace.add_argument("--export", action="store_true", help="also send the collector what it lacks of the run")
    stats = command("stats", "stats:stats", "rates of delivery, of human intervention and of adoption")
    stats.add_argument("--since", metavar="TIME", help="only runs that started within it, such as 30d")
    stats.add_argument("--here", action="store_true", help="only runs of this repository")
    web = command("web", "operating:web", "serve the operator's pages")
    web.add_argument("--host", default="127.0.0.1", help="beyond loopback, set PAWL_WEB_TOKEN")
    web.add_argument("--port", type=int, default=8765, help="default: 8765; 0 takes any free one")
    worker = command("worker", "clustering:worker", "serve a cluster's queue; needs Temporal and PAWL_JOURNAL_URL")
    worker.add_argument("--slots", type=int, default=4, metavar="N", help="phases at once (default: 4)")
    worker.add_argument("--queue", metavar="NAME", help="default: pawlwork")
    worker.add_argument("--host", default="127.0.0.1", help="for probes")
    worker.add_argument("--port", type=int, help="answer GET /healthz here")
    command("diff", "history:diff", "show a run's change as a patch", True)
    command("clean", "history:clean", "free the space of ended runs; branches and unfinished work are kept")
    stalls = command("stalls", "stalls:stalls", "replay recorded runs of any agent through the stall rules")
    stalls.add_argument(
        "file", metavar="FILE", help="JSON Lines of {id, steps: [{tool, args, result}]}, gzipped or not"
    )
    init = command("init", "project:init", "detect this project's checks and write pawl.toml")
    init.add_argument("--skill", action="store_true", help="also install the `loop` skill for opencode and Claude Code")
    doctor = command(
        "doctor", "doctor:doctor", "tell what is missing on this machine; an agent is given one short turn"
    )
    add_group(doctor, "work", WORK)
    _add_settings(doctor)
    _add_settings(command("demo", "demo:demo", "mend a real bug in a small new repository, with a real model"))
    command("completion", "completion:script", "print the script that completes commands, flags and runs").add_argument(
        "shell", choices=("bash", "zsh", "fish")
    )
    add_knowledge_commands(commands)
    add_support_commands(commands)
    add_eval_commands(commands)
    add_sdk_commands(commands, _add_settings)
    return parser


def _add_new_run(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("prompt", nargs="?", default="", metavar="PROMPT", help="what to do")
    parser.add_argument("--prompt-file", metavar="FILE", help="read the prompt from a file")
    parser.add_argument("--every", metavar="TIME", help="repeat on this schedule, until you end the process")
    cluster = add_cluster(parser)
    cluster.add_argument("--tasks", metavar="FILE", help="a run for each line; PROMPT is added to each")
    cluster.add_argument("--parallel", type=int, metavar="N", help="how many of them move at once (default: 10)")
    cluster.add_argument("--total-cost", metavar="USD", help="for all of them together")
    add_group(parser, "evidence", EVIDENCE)
    add_group(parser, "work", WORK)
    _add_settings(parser)


def _add_settings(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--wait", action="store_true", help="for a run in a cluster: watch it until it rests")
    add_group(parser, "models", MODELS)
    add_group(parser, "limits for the whole run (`none` lifts one)", LIMITS)
    add_group(parser, "conduct", CONDUCT)
    add_group(parser, "running checks", CHECKING)
    add_group(parser, "after the gate", SHIPPING)
    add_group(parser, "SDK runs", {"--threshold SCORE": "the least that the evaluator must give (default: 95)"}, "sdk_")
