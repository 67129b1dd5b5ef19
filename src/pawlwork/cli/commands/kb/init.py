"""`pawl kb init`."""

from argparse import ArgumentParser, Namespace
from contextlib import closing

from pawlwork.cli import flags
from pawlwork.cli.command import Command
from pawlwork.cli.index_report import index_progress
from pawlwork.cli.output import (
    DONE,
    say,
    show,
)
from pawlwork.errors import PawlError
from pawlwork.text import one_line


def add_arguments(parser: ArgumentParser) -> None:
    flags.add_index_and_model_flags(parser)
    flags.OPENSEARCH_ANSWERS.add_to(parser)
    parser.add_argument("steps", nargs="*", metavar="STEP", help="template, embedding, connector, pipeline or seed")
    parser.add_argument(
        "--wait",
        default="1m",
        metavar="TIME",
        help="how long to wait for the store, its models and earlier steps (default: 1m)",
    )


def handle(arguments: Namespace) -> int:
    from pawlwork.config.flag_values import parse_duration_flag
    from pawlwork.knowledge.base import KnowledgeBase
    from pawlwork.workflows.knowledge.setup_steps import STEPS, IndexSetup

    for step in arguments.steps:
        if step not in STEPS:
            raise PawlError(f"There is no step '{one_line(step, 40)}'. Give any of: {', '.join(STEPS)}.")
    settings = flags.current_settings(arguments)
    outcomes = {}
    with closing(KnowledgeBase(settings, purpose="adding")) as base, index_progress() as on_progress:
        setup = IndexSetup(base, parse_duration_flag("--wait", arguments.wait), say, on_progress)
        for step, outcome in setup.run(arguments.steps):
            say(f"{step:<10} {outcome}")
            outcomes[step] = outcome

    text = "Done."
    if setup.has_seeded:
        text = f'Try: pawl kb search "can\'t log in"{base.index_flag}'
    show({"index": base.name, "store": base.store.location, "steps": outcomes}, text, arguments.json)
    return DONE


COMMAND = Command(
    name="init",
    summary="set up a store, and add the sample articles; safe to repeat",
    handler=handle,
    add_arguments=add_arguments,
    position=8,
)
