"""The flags that name settings. Each stays text here; the settings' schema judges it."""

import argparse
from typing import Any

_SETTING = "setting:"

LIMITS = {
    "--max-rounds N": "rounds of work",
    "--max-failures N": "rounds in a row that fail and do not improve on the best",
    "--max-runtime TIME": "working time, such as 90m or 1.5h",
    "--max-tokens N": "tokens, in and out",
    "--max-cost USD": "money; the model's price must be known",
}
MODELS = {
    "--model PROVIDER:NAME": "anthropic:, openai:, deepseek:, ollama:, local:, or a bare name with --base-url",
    "--base-url URL": "an OpenAI-compatible endpoint; its key, if any, goes in PAWL_API_KEY",
    "--reviewer-model MODEL": "review with another model",
    "--fallback-model MODEL": "takes over a role that goes in circles",
    "--context-window TOKENS": "the model's window, where Pawlwork cannot know it",
    "--text-mode": "do not use tool calling",
}
CONDUCT = {
    "--review": "have the change reviewed once its checks pass (the default)",
    "--review-first": "before any work, have the reviewer audit the existing code into TODOs",
    "--complete-when-checks-pass": "do not wait for the progress file's open TODOs",
    "--checkpoint-only": "keep snapshots and the patch; commit nothing",
    "--commit-hooks": "run the repository's pre-commit hook as a check (the default)",
    "--learn": "keep how failures were mended, and recall it in later runs (the default)",
    "--safe": "refuse destructive commands (the default)",
}
CHECKING = {
    "--check-timeout TIME": "for each check",
    "--reruns N": "how often a failing test is run again, to tell whether it is flaky (default: 5)",
    "--allow-test-changes GLOB": "existing tests that may be changed or removed; repeats",
    "--setup CMD": "installs dependencies, with the network on (default: detected)",
    "--sandbox KIND": "auto, bubblewrap, landlock, seatbelt or none",
    "--sandbox-memory MB": "for one command, or none (default: 16000)",
    "--sandbox-processes N": "for one command, or none (default: 4096)",
    "--readable PATH": "one more path for the sandbox to show, read-only; repeats",
    "--check-env NAME": "a variable of yours for checks, or NAME=VALUE; repeats",
    "--check-file PATH": "an ignored file of your checkout for checks, such as .env.local; repeats",
    "--check-port PORT": "a port of this machine that checks may reach, such as a database's; repeats",
    "--network": "let commands and checks use the network",
}
EVIDENCE = {
    "--check CMD": "a shell command that must exit 0; repeats (default: from pawl.toml, else detected)",
    "--hidden-check CMD": "the same, but the agent learns only whether it failed",
    "--detect-checks": "add the checks that a change brings with it (default: if checks are detected)",
    "--deployment-checks": "check each shell script, Helm chart and Skaffold file (default: if checks are detected)",
    "--require LEVEL": "green: every check passes (goal's default); no-worse: nothing is worse than on the base",
}
WORK = {
    "--agent AGENT": "builtin, opencode, claude, codex, gemini, aider, mini-swe-agent, acp:COMMAND or cmd:COMMAND",
    "--progress-file FILE": "the file of TODOs and Known Issues, from the repository's root",
}
SHIPPING = {
    "--pr": "push the branch and open a draft pull request (the default of run)",
    "--remote NAME": "the git remote to push to (default: the branch's own, else origin)",
    "--create-repo": "make a private repository on the forge, if there is none",
    "--follow": "then wait for CI and review comments, and repair what they find",
    "--ci-start TIME": "how long to wait for CI to start (default: 2m)",
    "--ci-timeout TIME": "how long to wait for CI on one commit (default: 1h)",
    "--review-wait TIME": "how long to wait for comments once CI passes (default: not at all)",
    "--deploy": "then deploy, verify, and repair from the logs",
    "--notify CMD": "is run when the run ends or waits for you, with its JSON on standard input",
}

_PLURAL = {"--check", "--hidden-check", "--check-file", "--check-port", "--origin"}
_REPEATED = {*_PLURAL, "--readable", "--allow-test-changes", "--check-env"}


def settings_in(arguments: argparse.Namespace) -> dict[str, object]:
    """The settings that were given as flags."""
    given = {name: value for name, value in vars(arguments).items() if value is not None}
    return {name.removeprefix(_SETTING): value for name, value in given.items() if name.startswith(_SETTING)}


def add_command(commands: Any, name: str, handler: str, summary: str) -> argparse.ArgumentParser:
    """`handler` is a module of this package and a function in it."""
    parser: argparse.ArgumentParser = commands.add_parser(name, help=summary, description=summary)
    parser.set_defaults(handler=handler, command=name)
    parser.add_argument("--json", action="store_true", default=argparse.SUPPRESS, help="print one JSON value")
    return parser


def add_cluster(parser: argparse.ArgumentParser) -> Any:
    group = parser.add_argument_group("in a cluster")
    group.add_argument("--cluster", action="store_true", help="hand it to Temporal, for `pawl worker`, and return")
    group.add_argument("--queue", dest=f"{_SETTING}queue", metavar="NAME", help="default: pawlwork")
    return group


def add_group(parser: argparse.ArgumentParser, title: str, flags: dict[str, str], prefix: str = "") -> None:
    group = parser.add_argument_group(title)
    for usage, summary in flags.items():
        flag, _, placeholder = usage.partition(" ")
        kind: dict[str, Any] = {"metavar": placeholder} if placeholder else {"action": argparse.BooleanOptionalAction}
        kind |= {"action": "append"} if flag in _REPEATED else {}
        setting = flag[2:].replace("-", "_") + ("s" if flag in _PLURAL else "")
        group.add_argument(flag, dest=_SETTING + prefix + setting, help=summary, **kind)
