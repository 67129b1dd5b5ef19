"""Opens the support agent as the settings describe it. The agent itself has no way to read a file."""

import logging
import runpy
import sys
import traceback
from argparse import Namespace
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path

from pawlwork.cli.asking import choose_worker
from pawlwork.cli.flags import settings_in
from pawlwork.cli.knowledge import settings_folder, settings_of
from pawlwork.config.settings import Settings
from pawlwork.errors import PawlError
from pawlwork.home import path_of
from pawlwork.redaction import scrubbed
from pawlwork.text import one_line, read_user_file
from pawlwork.workflows.support.desk import Desk

_FILES = ("support_prompt_file", "support_extension")


def desk_settings(arguments: Namespace) -> Settings:
    """A path in `pawl.toml` counts from that file, and one in a flag from here."""
    settings, flags, folder = settings_of(arguments), settings_in(arguments), settings_folder() or Path()
    named = {name: path_of(path) for name in _FILES if (path := getattr(settings, name))}
    return settings.model_copy(
        update={name: str(path if name in flags else folder / path) for name, path in named.items()}
    )


@asynccontextmanager
async def opened_desk(settings: Settings) -> AsyncIterator[Desk]:
    logging.basicConfig(format="pawl: %(message)s")
    prompt = read_user_file(Path(settings.support_prompt_file)).strip() if settings.support_prompt_file else None
    if not settings.model:
        settings = settings.model_copy(update=choose_worker(with_agents=False))
    desk = Desk(settings, prompt)
    try:
        if settings.support_extension:
            _extend(desk, Path(settings.support_extension))
        yield desk
    finally:
        await desk.close()


def _extend(desk: Desk, file: Path) -> None:
    if not file.is_file():
        raise PawlError(f"The extension {file} is not there. Check the path.")
    sys.path.append(str(file.resolve().parent))
    try:
        if not callable(extend := runpy.run_path(str(file), run_name="pawlwork_extension").get("extend")):
            raise PawlError(f"{file} has no function extend(desk). Add one.")
        extend(desk)
    except PawlError:
        raise
    except Exception as error:  # noqa: BLE001 - it is the operator's code.
        lines = [f":{each.lineno}" for each in traceback.extract_tb(error.__traceback__) if each.filename == str(file)]
        problem = scrubbed(one_line(f"{type(error).__name__}: {error}", 300))
        raise PawlError(f"The extension failed at {file}{''.join(lines[-1:])} ({problem}). Mend it.") from None
