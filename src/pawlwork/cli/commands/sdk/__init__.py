"""`pawl sdk`: the commands that check and update an API's SDKs. Read `check.py` and `new.py` first."""

from pawlwork.cli.command import CommandGroup, Section


def _implied_command(first_argument: str) -> str | None:
    """`pawl sdk "PROMPT"` is `pawl sdk ask "PROMPT"`. A single word is more likely a mistyped command."""
    if " " in first_argument or not first_argument.isascii():
        return "ask"
    return None


COMMAND = CommandGroup(
    name="sdk",
    summary="keep an API's SDKs and their docs consistent across languages",
    section=Section.OTHER_WORKFLOWS,
    position=1,
    implied_command=_implied_command,
)
