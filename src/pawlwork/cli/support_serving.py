"""`pawl support serve` and `demo`."""

import asyncio
import gc
from argparse import Namespace
from contextlib import closing

from pawlwork.cli.flags import settings_in
from pawlwork.cli.indexing import index
from pawlwork.cli.progress import say
from pawlwork.cli.report import DONE
from pawlwork.cli.support_desk import desk_settings, opened_desk
from pawlwork.config.settings import Settings
from pawlwork.models.providers import DEMO_MODEL
from pawlwork.servers import listen
from pawlwork.workflows.knowledge.setup_steps import SAMPLES
from pawlwork.workflows.support.server import http_server
from pawlwork.workflows.support.server.access import ApiAccess

_DEMO = {
    "kb_index": "samples",
    "kb_store": None,
    "kb_enrich": False,
    "support_title": "Tidewell help",
    "support_handover": "https://help.tidewell.example/contact",
}


def serve(arguments: Namespace) -> int:
    return _serve(desk_settings(arguments), arguments)


def demo(arguments: Namespace) -> int:
    """The articles get an index of their own on this machine, whatever store the settings name."""
    settings, flags = desk_settings(arguments), settings_in(arguments)
    chosen = {name: value for name, value in _DEMO.items() if name not in flags}
    settings = settings.model_copy(update=chosen | {"model": settings.model or DEMO_MODEL})
    index(settings, [SAMPLES])
    say('The pages are those of Tidewell, a made-up indoor garden. Ask "How big is the tank of the Mini?"')
    return _serve(settings, arguments)


def _serve(settings: Settings, arguments: Namespace) -> int:
    access = ApiAccess(settings, arguments.host)
    listener, address = listen(arguments.host, arguments.port)

    async def run() -> None:
        async with opened_desk(settings) as desk:
            await desk.load_models(say)
            await desk.warm_up()
            gc.freeze()  # Otherwise each full collection walks the libraries, and every stream waits.
            page = f", and the chat page at {address}/" if access.admits_customers else ""
            say(f"Serving the support API at {address}/api/chat{page}")
            await http_server.serve(desk, access, listener)

    with closing(listener):
        asyncio.run(run())
    return DONE
