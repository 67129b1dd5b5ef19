"""Settings for the sandbox, and for what its commands may use of the host."""

from typing import Annotated, Literal

from pydantic import BaseModel, Field

from pawlwork.config.fields import Count, InnerPath, Names, Numeric, OneOrMany, OrNone, Variables

_Port = Annotated[int, Field(ge=1024, le=65535), Numeric]
_Megabytes = Annotated[Count, Field(ge=64)]
_ProcessCount = Annotated[Count, Field(ge=16)]


class SandboxSettings(BaseModel, defer_build=True):
    sandbox: Literal["auto", "bubblewrap", "landlock", "seatbelt", "none"] = "auto"
    """Which [sandbox](sandbox.md) to use: `auto`, `bubblewrap`, `landlock`, `seatbelt` or `none`."""

    network: bool = False
    """Let commands and checks use the network."""

    readable: Names = []
    """More paths for the sandbox to show, read-only."""

    check_env: Variables = []
    """Environment variables that [checks may use](checks.md#tests-that-need-things)."""

    check_files: Annotated[list[InnerPath], Field(max_length=200), OneOrMany] = []
    """Ignored files and folders that checks may use."""

    check_ports: Annotated[list[_Port], Field(max_length=50), OneOrMany] = []
    """Ports on the host that checks may connect to."""

    safe: bool = True
    """Refuse destructive commands."""

    sandbox_memory: Annotated[_Megabytes | None, OrNone] = 16_000
    """The memory that one command may use, in megabytes, or `none`."""

    sandbox_processes: Annotated[_ProcessCount | None, OrNone] = 4096
    """How many processes one command may have at a time, or `none`."""
