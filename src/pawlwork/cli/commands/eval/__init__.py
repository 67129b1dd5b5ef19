"""`pawl eval`: the commands that build and run suites of cases. Read `run.py` first."""

from pawlwork.cli.command import CommandGroup, Section

COMMAND = CommandGroup(
    name="eval",
    summary="run a suite of cases, and compare the result with a baseline",
    section=Section.EVALUATE,
    position=1,
    implied_command=lambda first_argument: "run",  # `pawl eval SUITE` is `pawl eval run SUITE`.
)
