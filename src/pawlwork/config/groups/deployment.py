"""Settings for deploying a result: the keys of the `[deploy]` table."""

from typing import Annotated

from pydantic import BaseModel, Field

from pawlwork.config.fields import Command, Seconds, Variables

_CommandName = Annotated[str, Field(pattern=r"^[\w-]{1,60}$")]
_NamedCommands = Annotated[dict[_CommandName, Command], Field(max_length=50)]


class DeploymentSettings(BaseModel, defer_build=True):
    deploy: bool = False
    """Deploy the result. Not allowed in `pawl.toml`, where `deploy` is the name of the table."""

    deploy_run: Command | None = None
    """The command that deploys."""

    deploy_ready: Command | None = None
    """The command that succeeds once the deployment is ready."""

    deploy_verify: Command | None = None
    """The command that tests the deployment."""

    deploy_logs: Command | None = None
    """The command that prints the deployment's logs."""

    deploy_teardown: Command | None = None
    """The command that removes the deployment."""

    deploy_env: Variables = []
    """Environment variables for these commands."""

    deploy_diagnose: _NamedCommands = {}
    """Named commands that inspect a failed deployment."""

    deploy_recover: _NamedCommands = {}
    """Named commands that recover a failed deployment."""

    deploy_ready_timeout: Seconds = 120
    """How long the deployment may take to become ready."""

    deploy_timeout: Seconds = 600
    """The timeout for each of these commands."""
