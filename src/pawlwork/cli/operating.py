"""`pawl web`."""

import json
import secrets
import signal
from argparse import Namespace
from contextlib import closing
from importlib.util import find_spec

from pawlwork.cli.knowledge import settings_of
from pawlwork.cli.report import DONE
from pawlwork.engine.journal import Journal
from pawlwork.errors import PawlError
from pawlwork.extras import install_advice
from pawlwork.home import state_folder
from pawlwork.servers import is_loopback, keys_from_variable, listen


def web(arguments: Namespace) -> int:
    if not (find_spec("starlette") and find_spec("uvicorn")):
        raise PawlError(f"That command needs the 'web' extra. {install_advice('web')}")
    import uvicorn

    from pawlwork.dashboard.access import TOKEN_VARIABLE, DashboardAccess
    from pawlwork.dashboard.app import build_app

    given, is_local, settings = keys_from_variable(TOKEN_VARIABLE), is_loopback(arguments.host), settings_of(arguments)
    if not given and not is_local:
        raise PawlError(f"Beyond loopback the pages need a token of yours. Set {TOKEN_VARIABLE}.")
    tokens = given or [secrets.token_urlsafe(24)]
    with closing(Journal(state_folder())) as journal:
        listener, address = listen(arguments.host, arguments.port)
        app = build_app(journal, settings, DashboardAccess(tokens, is_local))
        url = f"{address}/" + ("" if given else f"?token={tokens[0]}")
        words = f"The pages are at {url}" + f", for the token in {TOKEN_VARIABLE}." * bool(given)
        print(json.dumps({"url": url}) if arguments.json else words, flush=True)
        config = uvicorn.Config(app, log_level="error", server_header=False, ws="none", timeout_graceful_shutdown=3)
        server = uvicorn.Server(config)
        for number in (signal.SIGTERM, signal.SIGINT):  # uvicorn raises it again once it has stopped.
            signal.signal(number, lambda *_: setattr(server, "should_exit", True))
        server.run([listener])
    return DONE
