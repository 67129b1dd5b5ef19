"""Arguments that several commands share, most of which override a setting.

Such a flag's value stays text here. The settings' schema validates it, as it does for files and variables.
"""

from __future__ import annotations

from argparse import ArgumentParser, BooleanOptionalAction, Namespace, _ArgumentGroup
from collections.abc import Iterable
from typing import TYPE_CHECKING, NamedTuple

from pawlwork.errors import PawlError
from pawlwork.text import one_line, replace_surrogates

if TYPE_CHECKING:
    from pawlwork.config.settings import Settings

RUN_HELP = "a run's id, a prefix of it, or `last`"
SEARCH_MODES = ("hybrid", "keyword", "semantic")
_SETTING_PREFIX = "setting:"  # Marks the parsed arguments that are settings.


class Flag(NamedTuple):
    usage: str  # Such as "--max-rounds N". A flag without a value also gets a form with --no-.
    help: str
    repeats: bool = False
    setting: str | None = None  # By default, the flag's name with underscores.

    @property
    def name(self) -> str:
        return self.usage.partition(" ")[0]


class FlagGroup(NamedTuple):
    title: str
    flags: list[Flag]
    prefix: str = ""  # Goes before the name of each setting, as `kb_` does for --index.

    def only(self, *names: str) -> FlagGroup:
        return self._replace(flags=[flag for flag in self.flags if flag.name in names])

    def add_to(self, parser: ArgumentParser) -> None:
        group = parser.add_argument_group(self.title)
        for flag in self.flags:
            setting = flag.setting or flag.name.removeprefix("--").replace("-", "_")
            destination = _SETTING_PREFIX + self.prefix + setting
            placeholder = flag.usage.partition(" ")[2]
            if not placeholder:
                group.add_argument(flag.name, dest=destination, help=flag.help, action=BooleanOptionalAction)
            elif flag.repeats:
                summary = f"{flag.help}; may be repeated"
                group.add_argument(flag.name, dest=destination, help=summary, metavar=placeholder, action="append")
            else:
                group.add_argument(flag.name, dest=destination, help=flag.help, metavar=placeholder)


LIMITS = FlagGroup(
    "limits for the whole run (`none` removes one)",
    [
        Flag("--max-rounds N", "rounds of work"),
        Flag("--max-failures N", "rounds in a row that fail without improving on the best round"),
        Flag("--max-runtime TIME", "working time, such as 90m or 1.5h"),
        Flag("--max-tokens N", "input and output tokens together"),
        Flag("--max-cost USD", "cost in dollars; the model's price must be known"),
    ],
)
MODELS = FlagGroup(
    "models",
    [
        Flag(
            "--model PROVIDER:NAME", "anthropic:, openai:, deepseek:, ollama:, local:, or a bare name with --base-url"
        ),
        Flag("--base-url URL", "an OpenAI-compatible endpoint; put its key, if any, in PAWL_API_KEY"),
        Flag("--reviewer-model MODEL", "use another model for the review"),
        Flag("--fallback-model MODEL", "the model that takes over a role that has stalled"),
        Flag("--context-window TOKENS", "the model's context window, if Pawlwork does not know it"),
        Flag("--text-mode", "do not use tool calling"),
    ],
)
BEHAVIOUR = FlagGroup(
    "behaviour",
    [
        Flag("--review", "review the change once its checks pass (the default)"),
        Flag("--review-first", "before any work, have the reviewer audit the existing code and write TODOs"),
        Flag("--complete-when-checks-pass", "finish even if the progress file has open TODOs"),
        Flag("--checkpoint-only", "keep snapshots and the patch, and commit nothing"),
        Flag("--commit-hooks", "run the repository's pre-commit and commit-msg hooks (the default)"),
        Flag("--learn", "remember how failures were fixed, and use that in later runs (the default)"),
        Flag("--safe", "refuse destructive commands (the default)"),
    ],
)
RUNNING_CHECKS = FlagGroup(
    "running checks",
    [
        Flag("--check-timeout TIME", "the timeout for each check"),
        Flag("--reruns N", "how often to rerun a failing test, to find out whether it is flaky (default: 5)"),
        Flag("--allow-test-changes GLOB", "existing tests that may be changed or removed", repeats=True),
        Flag("--setup CMD", "the command that installs dependencies, with the network on (default: detected)"),
        Flag("--sandbox KIND", "auto, bubblewrap, landlock, seatbelt or none"),
        Flag("--sandbox-memory MB", "the memory limit for one command, or none (default: 16000)"),
        Flag("--sandbox-processes N", "the process limit for one command, or none (default: 4096)"),
        Flag("--readable PATH", "another path that the sandbox may read", repeats=True),
        Flag("--check-env NAME", "an environment variable to pass to checks, or NAME=VALUE", repeats=True),
        Flag(
            "--check-file PATH",
            "an ignored file in your checkout that checks need, such as .env.local",
            repeats=True,
            setting="check_files",
        ),
        Flag(
            "--check-port PORT",
            "a local port that checks may connect to, such as a database's",
            repeats=True,
            setting="check_ports",
        ),
        Flag("--network", "let commands and checks use the network"),
    ],
)
CHECKS = FlagGroup(
    "choosing checks",
    [
        Flag(
            "--check CMD",
            "a shell command that must exit 0 (default: from pawl.toml, or else detected)",
            repeats=True,
            setting="checks",
        ),
        Flag(
            "--hidden-check CMD",
            "a check of which the agent learns only whether it failed",
            repeats=True,
            setting="hidden_checks",
        ),
        Flag("--detect-checks", "also run the checks that a change adds (default: on if checks are detected)"),
        Flag(
            "--deployment-checks",
            "check each shell script, Helm chart and Skaffold file (default: on if checks are detected)",
        ),
        Flag("--prove", "also demand that tests reach each changed line, and fail when it is made wrong"),
        Flag("--prove-timeout TIME", "the time for that in each verdict (default: 5m)"),
        Flag("--require LEVEL", "green: every check passes (goal's default); no-worse: nothing is worse than the base"),
    ],
)
AGENT = FlagGroup(
    "the coding agent",
    [
        Flag(
            "--agent AGENT",
            "builtin, opencode, claude, codex, gemini, aider, mini-swe-agent, acp:COMMAND or cmd:COMMAND",
        ),
        Flag("--progress-file FILE", "the file of TODOs and Known Issues, relative to the repository's root"),
    ],
)
PUBLISHING = FlagGroup(
    "after the checks pass",
    [
        Flag("--pr", "push the branch and open a draft pull request (the default for `pawl run`)"),
        Flag("--remote NAME", "the git remote to push to (default: the branch's own, or else origin)"),
        Flag("--create-repo", "create a private repository on the forge if there is none"),
        Flag("--follow", "then wait for CI and review comments, and fix what they find"),
        Flag("--ci-start TIME", "how long to wait for CI to start (default: 2m)"),
        Flag("--ci-timeout TIME", "how long to wait for CI on one commit (default: 1h)"),
        Flag("--review-wait TIME", "how long to wait for comments once CI passes (default: not at all)"),
        Flag("--trusted-user LOGIN", "someone whose comments count, write access or not", True, "trusted_users"),
        Flag("--deploy", "then deploy, verify the deployment, and fix it from its logs"),
        Flag("--notify CMD", "a command to run when the run ends or waits for you; it gets the run's JSON as input"),
    ],
)
MCP_SERVERS = FlagGroup(
    "more tools",
    [
        Flag(
            "--mcp NAME=SERVER",
            "an MCP server for the built-in agent: its command or its URL; `none` turns all off",
            repeats=True,
            setting="mcp_servers",
        )
    ],
)
WATCHING = FlagGroup(
    "watching",
    [
        Flag("--label NAME", "the label that starts a run (default: pawl)"),
        Flag("--interval TIME", "how often to ask the forge what is new (default: 10s)"),
        Flag("--parallel N", "how many runs work at once (default: 2)"),
        Flag("--daily-cost USD", "the cost limit for each repository and day (default: 50, if the price is known)"),
        Flag("--daily-tokens N", "the token limit for each repository and day (default: 50 million)"),
        Flag("--verify", "also judge each pull request of a trusted person with the gate alone"),
        Flag("--retention TIME", "how long a run is kept after it is over (default: 90d)"),
    ],
    prefix="watch_",
)
SDK_RUNS = FlagGroup(
    "SDK runs",
    [Flag("--threshold SCORE", "the lowest score from the evaluator that passes (default: 95)")],
    prefix="sdk_",
)
KNOWLEDGE_BASE = FlagGroup(
    "the knowledge base",
    [
        Flag("--index NAME", "the index to use (default: the project's own)"),
        Flag("--store URL", "a folder for SQLite (the default), https:// for OpenSearch, or s3://BUCKET/PREFIX"),
        Flag(
            "--embedder MODEL",
            "a hub name, a folder, multilingual, or NAME after openai:, ollama: or opensearch: (default: as indexed)",
        ),
        Flag("--embedder-url URL", "an OpenAI-compatible endpoint; put its key, if any, in PAWL_EMBEDDER_KEY"),
        Flag("--reranker MODEL", "reorder the best 10 hits with this cross-encoder; `default` is a small English one"),
    ],
    prefix="kb_",
)
OPENSEARCH_ANSWERS = FlagGroup(
    "answering in OpenSearch",
    [Flag("--opensearch-answers", "the cluster calls the language model; `pawl kb init` gives it the model and key")],
    prefix="kb_",
)
LANGUAGE_MODEL = MODELS.only("--model", "--base-url", "--context-window")._replace(title="the language model")
SUPPORT_AGENT = FlagGroup(
    "the support agent",
    [
        Flag("--prompt-file FILE", "a file with the agent's identity, rules and forbidden topics"),
        Flag("--max-steps N", "model calls in one turn; the last one has no tools (default: 8)"),
        Flag(
            "--check-answers WHEN", "auto: check figures and links (the default); always: check all before showing any"
        ),
        Flag("--checker-model MODEL", "use another model to check answers"),
        Flag("--handover LINK", "where a customer can reach a person"),
        Flag("--extension FILE", "a Python file whose extend(desk) adds tools and hooks"),
        Flag("--memory", "keep notes on the devices and preferences of customers who have an account"),
        Flag("--timeout TIME", "the timeout for one turn (default: 5m)"),
        Flag("--daily-cost USD", "the cost limit for a day (default: 50, if the model's price is known)"),
        Flag("--daily-tokens N", "the token limit for a day (default: 10 million, if a model's price is unknown)"),
        Flag("--retention TIME", "how long this index's turns are kept (default: 90d)"),
    ],
    prefix="support_",
)


def add_run_id(parser: ArgumentParser) -> None:
    parser.add_argument("run", metavar="RUN", help=RUN_HELP)


def add_run_id_and_settings(parser: ArgumentParser) -> None:
    add_run_id(parser)
    add_run_settings(parser)


def add_run_settings(parser: ArgumentParser) -> None:
    """Adds the flags that may be given both when a run starts and when it continues."""
    parser.add_argument("--wait", action="store_true", help="for a run in a cluster, watch it until it ends or waits")
    for group in (MODELS, MCP_SERVERS, LIMITS, BEHAVIOUR, RUNNING_CHECKS, PUBLISHING, SDK_RUNS):
        group.add_to(parser)


def add_new_run_arguments(parser: ArgumentParser) -> None:
    """Adds what `pawl run` and `pawl goal` share."""
    parser.add_argument("prompt", nargs="?", default="", metavar="PROMPT", help="what to do")
    parser.add_argument("--prompt-file", metavar="FILE", help="read the prompt from a file")
    add_images(parser)
    parser.add_argument(
        "--include-uncommitted", action="store_true", help="start from your checkout as it is, and not from HEAD"
    )
    parser.add_argument("--every", metavar="TIME", help="repeat at this interval until you end the process")
    cluster = add_cluster_flags(parser, "in a cluster")
    cluster.add_argument("--tasks", metavar="FILE", help="start a run for each line; PROMPT is added to each")
    cluster.add_argument("--parallel", type=int, metavar="N", help="how many of those runs work at once (default: 10)")
    cluster.add_argument("--total-cost", metavar="USD", help="the cost limit for all of those runs together")
    CHECKS.add_to(parser)
    AGENT.add_to(parser)
    add_run_settings(parser)


def add_images(parser: ArgumentParser) -> None:
    add_repeated(parser, "--image", "FILE", "a PNG, JPEG, GIF or WebP image that goes with the prompt")


def add_decision_arguments(parser: ArgumentParser) -> None:
    """Adds what `pawl approve`, `revise` and `reject` share."""
    add_run_id(parser)
    parser.add_argument(
        "--seen", type=int, metavar="N", help="refuse unless the run still has N transitions, as --json listed them"
    )


def add_index_and_model_flags(parser: ArgumentParser) -> None:
    KNOWLEDGE_BASE.add_to(parser)
    LANGUAGE_MODEL.add_to(parser)


def add_cluster_flags(parser: ArgumentParser, title: str) -> _ArgumentGroup:
    group = parser.add_argument_group(title)
    group.add_argument("--cluster", action="store_true", help="submit the run to Temporal for a worker, and return")
    group.add_argument(
        "--queue", dest=f"{_SETTING_PREFIX}queue", metavar="NAME", help="the queue to submit to (default: pawlwork)"
    )
    return group


def add_repeated(parser: ArgumentParser, flag: str, placeholder: str, summary: str) -> None:
    """Adds a flag that is no setting, and whose value is a list."""
    parser.add_argument(flag, action="append", default=[], metavar=placeholder, help=f"{summary}; may be repeated")


def setting_flags(arguments: Namespace) -> dict[str, object]:
    """The settings that were given as flags, by name."""
    settings = {}
    for name, value in vars(arguments).items():
        if name.startswith(_SETTING_PREFIX) and value is not None:
            settings[name.removeprefix(_SETTING_PREFIX)] = value
    return settings


def current_settings(arguments: Namespace) -> Settings:
    """The settings of the current folder, with the flags applied."""
    from pawlwork.config.loader import find_settings_folder, load_settings

    return load_settings(find_settings_folder(), setting_flags(arguments))


def parse_pairs(flag: str, values: Iterable[str]) -> list[tuple[str, str]]:
    pairs = []
    for text in values:
        key, equals, value = replace_surrogates(text).partition("=")
        if not key or not equals:
            raise PawlError(f"Bad value '{one_line(text, 60)}' for {flag}: expected KEY=VALUE.")
        pairs.append((key, value))
    return pairs
