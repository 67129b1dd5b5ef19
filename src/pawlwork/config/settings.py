"""Every setting, with its default and its bounds. The tables of docs/settings.md are made from the words here."""

import posixpath
import re
from collections.abc import Callable
from pathlib import PurePosixPath
from typing import Annotated, Literal
from urllib.parse import urlsplit

from pydantic import AfterValidator, AliasChoices, BaseModel, BeforeValidator, ConfigDict, Field, JsonValue

from pawlwork.config.groups.sdk import SdkLanguage, SdkPattern
from pawlwork.quantities import parse_duration

SETTINGS_FORMAT = 1
MAX_COMMAND_CHARACTERS = 100_000
DEFAULT_MAX_COST = 10.0


def _number(parse: Callable[[str], object]) -> BeforeValidator:
    def convert(value: object) -> object:
        if isinstance(value, bool):
            raise ValueError("expected a number")
        return parse(value) if isinstance(value, str) else value

    return BeforeValidator(convert)


def _none_is_unlimited(value: object) -> object:
    return None if isinstance(value, str) and value.strip().lower() == "none" else value


def _listed(value: object) -> object:
    return [value] if isinstance(value, str | int) else value


def _command(value: str) -> str:
    if not value.strip() or "\0" in value:
        raise ValueError("expected a shell command")
    return value


def _agent(value: str) -> str:
    if not re.fullmatch(r"[\w.-]{1,100}|(cmd|acp):\s*\S.*", value, re.S):
        raise ValueError("expected an agent's name, acp:COMMAND or cmd:COMMAND")
    return value


def _index(value: str) -> str:
    """It becomes the name of a file, a table, or an index in OpenSearch."""
    if not re.fullmatch(r"[a-z0-9][a-z0-9_-]{0,99}", value):
        raise ValueError("expected up to 100 lower-case letters, digits, - and _")
    return value


def _index_or_none(value: str) -> str:
    return value and _index(value)


def _store(value: str) -> str:
    if urlsplit(value).password:
        raise ValueError("put the login in OPENSEARCH_USERNAME and OPENSEARCH_PASSWORD, or in AWS's variables")
    return value


def _handover(value: str) -> str:
    if not re.fullmatch(r"(https?://|mailto:|tel:)[^\s<>]+", value):
        raise ValueError("expected a link that starts with https://, mailto: or tel:")
    return value


def _origin(value: str) -> str:
    if not re.fullmatch(r"\*|https?://[a-z0-9.\[\]:-]+", value := value.lower().removesuffix("/")):
        raise ValueError("expected a site without a path, such as https://shop.example, or *")
    return value


def _sources(value: object) -> object:
    listed = _listed(value)
    return [{"path": each} if isinstance(each, str) else each for each in listed] if isinstance(listed, list) else value


def _home_path(value: str) -> str:
    if not value.startswith("~/"):
        raise ValueError("expected a path that starts with ~/")
    return f"~/{_inner_path(value[2:])}"


def _url(value: str) -> str:
    parts = urlsplit(value)
    if parts.scheme not in ("http", "https") or not parts.hostname or parts.port == 0:
        raise ValueError("expected an http:// or https:// address")
    if parts.username or parts.password:
        raise ValueError("put the key in its variable, such as PAWL_API_KEY, not in the address")
    return value


def _inner_path(value: str) -> str:
    path = PurePosixPath(value)
    if path.is_absolute() or not path.parts or {"..", ".git"} & set(path.parts) or "\0" in value:
        raise ValueError("expected a path inside the repository")
    return str(path)


def _notes_file(value: str) -> str:
    if PurePosixPath(value).suffix.lower() not in ("", ".md", ".markdown", ".txt", ".org", ".rst"):
        raise ValueError("expected a text file such as TODO.md, since changes to it are never delivered")
    return value


def _variable(entry: str) -> str:
    name, _, value = entry.partition("=")
    if not (name.isascii() and name.isidentifier()) or "\0" in value:
        raise ValueError("expected NAME or NAME=VALUE")
    if name in ("PATH", "HOME", "TMPDIR"):
        raise ValueError(f"Pawlwork sets {name} itself")
    return entry


Count = Annotated[int, Field(gt=0, le=10**12), _number(str.strip)]
Seconds = Annotated[float, Field(gt=0, le=365 * 86400), _number(parse_duration)]
Dollars = Annotated[float, Field(gt=0, le=10**6), _number(lambda text: text.strip().removeprefix("$"))]
Price = Annotated[float, Field(ge=0, le=10**6)]
Command = Annotated[str, Field(max_length=MAX_COMMAND_CHARACTERS), AfterValidator(_command)]
Name = Annotated[str, Field(min_length=1, max_length=500)]
InnerPath = Annotated[Name, AfterValidator(_inner_path)]
Port = Annotated[int, Field(ge=1024, le=65535), _number(str.strip)]
OrNone = BeforeValidator(_none_is_unlimited)
OneOrMany = BeforeValidator(_listed)
Variables = Annotated[list[Annotated[Command, AfterValidator(_variable)]], Field(max_length=200), OneOrMany]
NamedCommands = Annotated[dict[Annotated[str, Field(pattern=r"^[\w-]{1,60}$")], Command], Field(max_length=50)]
Threshold = Annotated[Annotated[Count, Field(ge=2)] | None, OrNone]


class SourceSetting(BaseModel):
    """What `pawl kb sync` reads: a file, a folder or an address."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    path: Annotated[str, Field(min_length=1, max_length=4000, validation_alias=AliasChoices("path", "url"))]
    meta: dict[Name, JsonValue] = {}
    defaults: dict[Name, JsonValue] = {}  # Metadata that a document's own overrides.
    exclude: Annotated[list[Name], OneOrMany] = []

    @property
    def is_url(self) -> bool:
        return self.path.lower().startswith(("http://", "https://"))


class Settings(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    # Models
    model: Name | None = None
    base_url: Annotated[str, AfterValidator(_url)] | None = None
    """Default: asked for. See [Models](models.md)."""
    planner_model: Name | None = None
    editor_model: Name | None = None
    reviewer_model: Name | None = None
    """Default: `model`."""
    fallback_model: Name | None = None
    """Takes over a role that [stalls](stalls.md)."""
    planner_prompt: str = ""
    editor_prompt: str = ""
    reviewer_prompt: str = ""
    """Text that is added to the role's system prompt."""
    skills: Annotated[list[Name], Field(max_length=50), OneOrMany] = []
    """Folders of [skills](evals.md#pawl-learn), besides the accepted ones."""
    context_window: Annotated[Count, Field(ge=1024)] | None = None
    """Default: by the model. In tokens."""
    input_price: Price | None = None
    output_price: Price | None = None
    """Default: by the model. US dollars for a million tokens. Set both."""
    text_mode: bool = False
    """Do not use tool calling."""
    agent: Annotated[Command, AfterValidator(_agent)] = "builtin"
    """Or a preset, `acp:COMMAND` or `cmd:COMMAND`. See [Agents](agents.md)."""
    agent_env: Annotated[list[Name], OneOrMany] = []
    agent_login: Annotated[list[Annotated[Name, AfterValidator(_home_path)]], OneOrMany] = []
    """More variables, and more files under `~/`, for that agent alone."""

    # Work
    checks: Annotated[list[Command], OneOrMany] = []
    """Default: detected. `PAWL_CHECKS` holds one command."""
    hidden_checks: Annotated[list[Command], OneOrMany] = []
    """Not allowed in `pawl.toml`. See [Hidden checks](checks.md#hidden-checks)."""
    detect_checks: bool | None = None
    """Default: true if checks are detected. Add [those that a change brings](checks.md#checks-that-the-base-lacks)."""
    deployment_checks: bool | None = None
    """Default: true if `checks` is not set. Check each script, chart and Skaffold file."""
    require: Literal["green", "no-worse"] | None = None
    """Default: `no-worse`; for `goal`, `green`. Nothing is worse than on the base; or every check passes."""
    reruns: Annotated[int, Field(ge=0, le=1000), _number(str.strip)] = 5
    """How often a failing test is run again, to tell whether it is [flaky](verify.md#tests). 0 turns that off."""
    allow_test_changes: Annotated[list[Name], OneOrMany] = []
    """Globs of existing tests that may be changed or removed: files, folders or test ids."""
    setup: Annotated[str, Field(max_length=MAX_COMMAND_CHARACTERS)] | None = None
    """Default: detected. See [Dependencies](dependencies.md)."""
    commit_hooks: bool = True
    """Run the `pre-commit` hook as a check."""
    review: bool = True
    """Have the change reviewed once its checks pass."""
    review_first: bool = False
    """Audit the code into [TODOs](todos.md) before any work."""
    progress_file: Annotated[InnerPath, AfterValidator(_notes_file)] = ".pawl-progress.md"
    """From the repository's root."""
    complete_when_checks_pass: bool = False
    """Do not wait for open TODOs."""
    checkpoint_only: bool = False
    """Keep snapshots and the patch; commit nothing."""
    learn: bool = True
    """Keep and recall [corrections](knowledge.md#what-runs-look-up-and-learn)."""
    sandbox: Literal["auto", "bubblewrap", "landlock", "seatbelt", "none"] = "auto"
    """Or `bubblewrap`, `landlock`, `seatbelt`, `none`."""
    network: bool = False
    """For commands and checks."""
    readable: Annotated[list[Name], OneOrMany] = []
    """More paths for the sandbox to show, read-only."""
    check_env: Variables = []
    check_files: Annotated[list[InnerPath], Field(max_length=200), OneOrMany] = []
    check_ports: Annotated[list[Port], Field(max_length=50), OneOrMany] = []
    """[What checks may use](checks.md#tests-that-need-things)."""
    safe: bool = True
    """Refuse destructive commands."""
    queue: Annotated[str, Field(pattern=r"^[\w.-]{1,100}$")] = "pawlwork"
    """The task queue in a [cluster](cluster.md)."""

    # After the gate
    pr: bool | None = None
    """Default: true; for `goal`, false. Push, and open a draft. See [Pull requests](pull-requests.md)."""
    remote: Annotated[Name, Field(pattern=r"^\w[\w./-]*$")] | None = None
    forge: Literal["github", "gitea", "forgejo"] | None = None
    forge_url: Annotated[str, AfterValidator(_url)] | None = None
    """Default: told from the checkout. `forge` is `github`, `gitea` or `forgejo`."""
    create_repo: bool = False
    """Not allowed in `pawl.toml`."""
    protected_files: Annotated[list[Name], Field(max_length=500), OneOrMany] = []
    """More globs whose change [waits for a person](pull-requests.md#ci-and-deployment-files)."""
    follow: bool = False
    """Wait for CI and comments, and repair."""
    ci_start: Seconds = 120
    ci_timeout: Seconds = 3600
    """How long CI may take to start on a commit, and to finish."""
    review_wait: Annotated[Seconds | None, OrNone] = None
    """How long to wait for comments once CI passes."""
    trusted_users: Annotated[list[Name], Field(max_length=500), OneOrMany] = []
    """People whose comments count, whatever their access."""
    deploy: bool = False
    """Not allowed in `pawl.toml`, where that is the name of the table."""
    deploy_run: Command | None = None
    deploy_ready: Command | None = None
    deploy_verify: Command | None = None
    deploy_logs: Command | None = None
    deploy_teardown: Command | None = None
    deploy_env: Variables = []
    deploy_diagnose: NamedCommands = {}
    deploy_recover: NamedCommands = {}
    """The keys of [`[deploy]`](deploying.md)."""
    deploy_ready_timeout: Seconds = 120
    deploy_timeout: Seconds = 600
    """For the deployment to be ready, and for each of its commands."""
    notify: Command | None = None
    """See [Schedules and notifications](runs.md#notify)."""

    # Knowledge
    kb_store: Annotated[Name, AfterValidator(_store)] | None = None
    """Default: SQLite in `PAWL_HOME`. See [Stores](stores.md)."""
    kb_index: Annotated[str, AfterValidator(_index_or_none)] = ""
    """Default: [the project's own](knowledge.md#whose-index). Up to 100 lower-case letters, digits, `-` and `_`."""
    kb_embedder: Name | None = None
    """Default: the index's own. A new index gets all-MiniLM-L6-v2."""
    kb_embedder_url: Annotated[str, AfterValidator(_url)] | None = None
    """An OpenAI-compatible endpoint. Its key goes in `PAWL_EMBEDDER_KEY`."""
    kb_reranker: Name | None = None
    """A cross-encoder, or `default`."""
    kb_sources: Annotated[list[SourceSetting], Field(max_length=1000), BeforeValidator(_sources)] = []
    """What `pawl kb sync` reads."""
    kb_enrich: bool = False
    """Have `model` clean and describe each new document."""
    kb_schema: Annotated[dict[Name, Name | Annotated[list[Name], Field(min_length=1)]], Field(max_length=50)] = {}
    """The metadata to ask it for."""

    # Support
    support_prompt_file: Name | None = None
    """The agent's identity, rules and forbidden topics."""
    support_max_steps: Annotated[Count, Field(le=50)] = 8
    """Model calls in one turn, without the checker's."""
    support_check_answers: Literal["auto", "always"] = "auto"
    """Or `always`."""
    support_checker_model: Name | None = None
    """Default: `model`."""
    support_handover: Annotated[Name, AfterValidator(_handover)] | None = None
    """A link to a person: `https://`, `mailto:` or `tel:`."""
    support_extension: Name | None = None
    """A Python file with tools and hooks."""
    support_memory: bool = False
    """Keep notes on customers who have an account."""
    support_timeout: Seconds = 300
    """For one turn."""
    support_retention: Annotated[Seconds | None, OrNone] = 90 * 86400
    """Or `none`, to keep turns for good."""
    support_daily_cost: Annotated[Dollars | None, OrNone] | Literal["default"] = "default"
    """Default: 50. US dollars, or `none`."""
    support_daily_tokens: Annotated[Count | None, OrNone] | Literal["default"] = "default"
    """Default: 10,000,000, where a model's price is unknown and `support_daily_cost` is not set. Or `none`."""
    support_public: bool = False
    """Admit customers without a key."""
    support_origins: Annotated[list[Annotated[Name, AfterValidator(_origin)]], Field(max_length=100), OneOrMany] = []
    """Sites that may embed the page or call the API."""
    support_rate: Annotated[Count | None, OrNone] | Literal["default"] = "default"
    """Default: 20. A visitor's messages in a minute, or `none`."""
    support_proxies: Annotated[int, Field(ge=0, le=10), _number(str.strip)] = 0
    """How many stand in front."""
    support_title: Name = "Help"
    """Of the chat page."""

    # SDKs
    sdk_description: Annotated[Name, AfterValidator(posixpath.normpath)] | None = None
    """The OpenAPI file."""
    sdk_languages: Annotated[
        dict[Annotated[str, Field(pattern=r"^[\w+-]{1,40}$")], SdkLanguage], Field(max_length=25)
    ] = {}
    """Up to 25 SDKs, each a path or a table."""
    sdk_conformance: Annotated[Name, AfterValidator(posixpath.normpath)] = "conformance.json"
    """The approved rules and cases."""
    sdk_rules: Name | None = None
    """A folder of business rules, in prose."""
    sdk_product: Name | None = None
    """Default: the repository's name."""
    sdk_index: Annotated[str, AfterValidator(_index)] = "sdk"
    """In the store of `[kb]`."""
    sdk_operations: Annotated[list[Name], OneOrMany] = []
    """Default: all. Names, tags or globs of those that the SDKs are meant to have."""
    sdk_patterns: Annotated[list[SdkPattern], Field(max_length=500)] = []
    """What the source must not contain."""
    sdk_threshold: Annotated[int, Field(ge=0, le=100), _number(str.strip)] = 95
    """The least score that the evaluator must give."""

    # Limits
    max_rounds: Annotated[Count | None, OrNone] = 10
    """Rounds of work."""
    max_failures: Annotated[Count | None, OrNone] = 5
    """Rounds in a row that fail and do not improve on the best."""
    rewind_after: Annotated[Count | None, OrNone] = 2
    """Rounds in a row that are worse than the best, before the run goes back to it."""
    max_runtime: Annotated[Seconds | None, OrNone] = 7200
    """Working time."""
    max_tokens: Annotated[Count | None, OrNone] = 10_000_000
    """In and out, cached ones included."""
    max_cost: Annotated[Dollars | None, OrNone] | Literal["default"] = "default"
    """Default: 10. US dollars. The default applies only to models with a known price."""
    max_reviews: Count = 3
    """Reviews of the change. After the last, an issue that is severe or repeated needs a person."""
    max_steps: Count = 200
    """Model calls, or an ACP agent's tool calls, for one round, plan or review."""
    check_timeout: Seconds = 600
    """For each check."""
    sandbox_memory: Annotated[Annotated[Count, Field(ge=64)] | None, OrNone] = 16_000
    """Megabytes, for one command in the [sandbox](sandbox.md)."""
    sandbox_processes: Annotated[Annotated[Count, Field(ge=16)] | None, OrNone] = 4096
    """For one command in the sandbox."""
    agent_timeout: Seconds = 3600
    """For each round, plan or review of an outside agent."""
    agent_silence: Seconds = 600
    """How long an ACP agent may send nothing."""

    # Stalls
    stall_repeats: Threshold = 5
    stall_stale_steps: Threshold = 9
    stall_same_failure: Threshold = 8
    stall_refusals: Threshold = 6
    stall_returns: Threshold = 4
    stall_wandering: Threshold = 50
    stall_stream: Annotated[Annotated[Count, Field(ge=200, le=100_000)] | None, OrNone] = 1500
    stall_rounds: Threshold = 3
    """[Stalls](stalls.md) says what each counts. `none` turns a rule off."""

    @property
    def has_outside_agent(self) -> bool:
        return self.agent != "builtin"

    @property
    def agent_command(self) -> str | None:
        """The user's own, after `cmd:` or `acp:`."""
        return self.agent.partition(":")[2] or None

    @property
    def wants_pull_request(self) -> bool:
        return bool(self.pr) and not self.checkpoint_only

    @property
    def cost_limit(self) -> float | None:
        return DEFAULT_MAX_COST if self.max_cost == "default" else self.max_cost

    def model_for(self, role: str) -> str | None:
        """The model that plays a role, or None where the outside agent does."""
        if role == "editor" and self.has_outside_agent:
            return None
        named = {"planner": self.planner_model, "editor": self.editor_model, "reviewer": self.reviewer_model}
        return named[role] or self.model or (None if self.has_outside_agent else self.editor_model)
