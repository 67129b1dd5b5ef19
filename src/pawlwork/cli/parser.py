"""Commands and flags. A flag that names a setting stays text here; the settings' schema judges it."""

import argparse
import difflib
import re
from typing import Any, NoReturn

from pawlwork import __version__
from pawlwork.errors import PawlError

_SETTING = "setting:"

_LIMITS = {
    "--max-rounds N": "rounds of work",
    "--max-failures N": "rounds in a row that fail and do not improve on the best",
    "--max-runtime TIME": "working time, such as 90m or 1.5h",
    "--max-tokens N": "tokens, in and out",
    "--max-cost USD": "money; the model's price must be known",
}
_MODELS = {
    "--model PROVIDER:NAME": "anthropic:, openai:, deepseek:, ollama:, local:, or a bare name with --base-url",
    "--base-url URL": "an OpenAI-compatible endpoint; its key, if any, goes in PAWL_API_KEY",
    "--reviewer-model MODEL": "review with another model",
    "--fallback-model MODEL": "takes over a role that goes in circles",
    "--context-window TOKENS": "the model's window, where Pawlwork cannot know it",
    "--text-mode": "do not use tool calling",
}
_CONDUCT = {
    "--review": "have the change reviewed once its checks pass (the default)",
    "--review-first": "before any work, have the reviewer audit the existing code into TODOs",
    "--complete-when-checks-pass": "do not wait for the progress file's open TODOs",
    "--checkpoint-only": "keep snapshots and the patch; commit nothing",
    "--commit-hooks": "run the repository's pre-commit hook as a check (the default)",
    "--safe": "refuse destructive commands (the default)",
}
_CHECKING = {
    "--check-timeout TIME": "for each check",
    "--reruns N": "how often a failing test is run again, to tell whether it is flaky (default: 5)",
    "--allow-test-changes GLOB": "existing tests that may be changed or removed; repeats",
    "--setup CMD": "installs dependencies, with the network on (default: detected)",
    "--sandbox KIND": "auto, bubblewrap, landlock, seatbelt or none",
    "--readable PATH": "one more path for the sandbox to show, read-only; repeats",
    "--check-env NAME": "a variable of yours for checks, or NAME=VALUE; repeats",
    "--check-file PATH": "an ignored file of your checkout for checks, such as .env.local; repeats",
    "--check-port PORT": "a port of this machine that checks may reach, such as a database's; repeats",
    "--network": "let commands and checks use the network",
}
_EVIDENCE = {
    "--check CMD": "a shell command that must exit 0; repeats (default: from pawl.toml, else detected)",
    "--hidden-check CMD": "the same, but the agent learns only whether it failed",
    "--detect-checks": "add the checks that a change brings with it (default: if checks are detected)",
    "--deployment-checks": "check each shell script, Helm chart and Skaffold file (default: if checks are detected)",
    "--require LEVEL": "green: every check passes (goal's default); no-worse: nothing is worse than on the base",
}
_WORK = {
    "--agent AGENT": "builtin, opencode, claude, codex, gemini, aider, mini-swe-agent, acp:COMMAND or cmd:COMMAND",
    "--progress-file FILE": "the file of TODOs and Known Issues, from the repository's root",
}
_SHIPPING = {
    "--pr": "push the branch and open a draft pull request (the default of run)",
    "--remote NAME": "the git remote to push to (default: the branch's own, else origin)",
    "--create-repo": "make a private repository on the forge, if there is none",
    "--follow": "then wait for CI and review comments, and repair what they find",
    "--ci-timeout TIME": "how long to wait for CI on one commit (default: 1h)",
    "--review-wait TIME": "how long to wait for comments once CI passes (default: not at all)",
    "--deploy": "then deploy, verify, and repair from the logs",
    "--notify CMD": "is run when the run ends or waits for you, with its JSON on standard input",
}

_PLURAL = {"--check", "--hidden-check", "--check-file", "--check-port"}
_OTHERS = ("--json", "--yes", "--issue", "--every")
_REPEATED = {*_PLURAL, "--readable", "--allow-test-changes", "--check-env"}


class _Parser(argparse.ArgumentParser):
    def __init__(self, **options: Any) -> None:
        super().__init__(allow_abbrev=False, **options)

    def error(self, message: str) -> NoReturn:
        unknown = re.match(r"unrecognized arguments: (?:\S+ )*?(--[\w-]+)", message)
        flags = [
            flag.split()[0]
            for flag in (*_LIMITS, *_MODELS, *_CONDUCT, *_WORK, *_CHECKING, *_EVIDENCE, *_SHIPPING, *_OTHERS)
        ]
        if unknown and (meant := difflib.get_close_matches(unknown[1], flags, 1, 0.8)) and meant[0] != unknown[1]:
            raise PawlError(f"There is no flag {unknown[1]}. Did you mean {meant[0]}?")
        if not unknown and message.startswith("unrecognized arguments"):
            raise PawlError(f"{message}. Put text of several words in quotes.")
        raise PawlError(f"{message}. See `{self.prog} --help`.")


def settings_in(arguments: argparse.Namespace) -> dict[str, object]:
    """The settings that were given as flags."""
    given = {name: value for name, value in vars(arguments).items() if value is not None}
    return {name.removeprefix(_SETTING): value for name, value in given.items() if name.startswith(_SETTING)}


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
        sub = commands.add_parser(name, help=summary, description=summary)
        sub.set_defaults(handler=handler, command=name)
        sub.add_argument("--json", action="store_true", default=argparse.SUPPRESS, help="print one JSON value")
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
    _add_group(verify, "evidence", _EVIDENCE)
    _add_group(verify, "running checks", _CHECKING)
    _add_settings(command("approve", "driving:decide", "approve what a run waits with, and go on", True))
    revise = command("revise", "driving:decide", "send a plan back with feedback, and go on", True)
    revise.add_argument("feedback", metavar="FEEDBACK")
    _add_settings(revise)
    command("reject", "driving:decide", "reject what a run waits with, and end it", True)
    _add_settings(command("resume", "driving:resume", "go on with a run, with higher limits if you give them", True))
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
    command("diff", "history:diff", "show a run's change as a patch", True)
    command("clean", "history:clean", "remove the worktrees of runs that are not working; their work is kept")
    stalls = command("stalls", "stalls:stalls", "replay recorded runs of any agent through the stall rules")
    stalls.add_argument(
        "file", metavar="FILE", help="JSON Lines of {id, steps: [{tool, args, result}]}, gzipped or not"
    )
    init = command("init", "project:init", "detect this project's checks and write pawl.toml")
    init.add_argument("--skill", action="store_true", help="also install the `loop` skill for opencode and Claude Code")
    doctor = command(
        "doctor", "doctor:doctor", "tell what is missing on this machine; an agent is given one short turn"
    )
    _add_group(doctor, "work", _WORK)
    _add_settings(doctor)
    _add_settings(command("demo", "demo:demo", "mend a real bug in a small new repository, with a real model"))
    return parser


def _add_new_run(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("prompt", nargs="?", default="", metavar="PROMPT", help="what to do")
    parser.add_argument("--prompt-file", metavar="FILE", help="read the prompt from a file")
    parser.add_argument("--every", metavar="TIME", help="repeat on this schedule, until you end the process")
    _add_group(parser, "evidence", _EVIDENCE)
    _add_group(parser, "work", _WORK)
    _add_settings(parser)


def _add_settings(parser: argparse.ArgumentParser) -> None:
    _add_group(parser, "models", _MODELS)
    _add_group(parser, "limits for the whole run (`none` lifts one)", _LIMITS)
    _add_group(parser, "conduct", _CONDUCT)
    _add_group(parser, "running checks", _CHECKING)
    _add_group(parser, "after the gate", _SHIPPING)


def _add_group(parser: argparse.ArgumentParser, title: str, flags: dict[str, str]) -> None:
    group = parser.add_argument_group(title)
    for usage, summary in flags.items():
        flag, _, placeholder = usage.partition(" ")
        kind: dict[str, Any] = {"metavar": placeholder} if placeholder else {"action": argparse.BooleanOptionalAction}
        kind |= {"action": "append"} if flag in _REPEATED else {}
        setting = flag[2:].replace("-", "_") + ("s" if flag in _PLURAL else "")
        group.add_argument(flag, dest=_SETTING + setting, help=summary, **kind)
