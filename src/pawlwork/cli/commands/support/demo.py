"""`pawl support demo`."""

from argparse import Namespace

from pawlwork.cli import flags
from pawlwork.cli.command import Command
from pawlwork.cli.commands.support._arguments import add_server_flags
from pawlwork.cli.commands.support.serve import serve
from pawlwork.cli.index_report import index_progress
from pawlwork.cli.output import DONE, say

# The articles get an index of their own on this machine, whichever store the settings name.
_DEMO_SETTINGS = {
    "kb_index": "samples",
    "kb_store": None,
    "kb_enrich": False,
    "support_title": "Tidewell help",
    "support_handover": "https://help.tidewell.example/contact",
}


def handle(arguments: Namespace) -> int:
    from pawlwork.cli.commands.support._desk import desk_settings
    from pawlwork.models.providers import DEMO_MODEL
    from pawlwork.workflows.knowledge.index_builder import build_index
    from pawlwork.workflows.knowledge.setup_steps import SAMPLES

    settings = desk_settings(arguments)
    given = flags.setting_flags(arguments)
    overrides = {name: value for name, value in _DEMO_SETTINGS.items() if name not in given}
    overrides["model"] = settings.model or DEMO_MODEL
    settings = settings.model_copy(update=overrides)

    build_index(settings, [SAMPLES], progress=index_progress())
    say('The pages are those of Tidewell, a made-up indoor garden. Ask "How big is the tank of the Mini?"')
    serve(settings, arguments.host, arguments.port)
    return DONE


COMMAND = Command(
    name="demo",
    summary="serve the API and the chat page over the sample articles, with the embedded model",
    handler=handle,
    add_arguments=add_server_flags,
    position=4,
)
