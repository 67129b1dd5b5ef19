"""Settings for the gate: which checks run, and what counts as a pass."""

from typing import Annotated, Literal

from pydantic import BaseModel, Field

from pawlwork.config.fields import MAX_COMMAND_CHARACTERS, Command, Names, Numeric, OneOrMany, Seconds


class GateSettings(BaseModel, defer_build=True):
    checks: Annotated[list[Command], OneOrMany] = []
    """Default: detected. The commands that judge a change. `PAWL_CHECKS` holds one command."""

    hidden_checks: Annotated[list[Command], OneOrMany] = []
    """[Checks that the agent cannot see](checks.md#hidden-checks). Not allowed in `pawl.toml`."""

    detect_checks: bool | None = None
    """Default: true if checks are detected. Add [checks that a change brings](checks.md#checks-that-the-base-lacks)."""

    deployment_checks: bool | None = None
    """Default: true if `checks` is not set. Check each script, chart and Skaffold file."""

    require: Literal["green", "no-worse"] | None = None
    """Default: `no-worse`; for `goal`, `green`. Whether nothing may be worse than on the base, or all must pass."""

    reruns: Annotated[int, Field(ge=0, le=1000), Numeric] = 5
    """How often a failing test is run again, to tell whether it is [flaky](verify.md#tests). 0 turns that off."""

    prove: bool = False
    """Also demand that tests [reach each changed line, and fail when it is wrong](proof.md#proving-a-change)."""

    prove_timeout: Seconds = 300
    """The time in each verdict after which `prove` starts no more mutants."""

    allow_test_changes: Names = []
    """Globs of existing tests that may be changed or removed: files, folders or test ids."""

    setup: Annotated[str, Field(max_length=MAX_COMMAND_CHARACTERS)] | None = None
    """Default: detected. The command that installs the [dependencies](dependencies.md)."""

    commit_hooks: bool = True
    """Run the `pre-commit` hook as a check, and the `commit-msg` hook on the commit's message."""

    format_changes: bool = True
    """In a run, apply the project's own [formatter](checks.md#formatters) to the changed files before each verdict."""

    check_timeout: Seconds = 600
    """The timeout for each check."""
