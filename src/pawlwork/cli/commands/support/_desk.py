"""Opens the support agent as the settings describe it. The files are read here, since the agent must not read any.

This module is heavy, so the commands import it inside their handlers.
"""

import logging
import runpy
import sys
import traceback
from argparse import Namespace
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path

from pawlwork.cli.flags import current_settings, setting_flags
from pawlwork.cli.output import say
from pawlwork.cli.questions import choose_model
from pawlwork.config.loader import find_settings_folder
from pawlwork.config.settings import Settings
from pawlwork.errors import PawlError
from pawlwork.redaction import redact
from pawlwork.telemetry.digesting_journal import DigestingJournal
from pawlwork.text import one_line
from pawlwork.workflows.support.desk import Desk
from pawlwork.workflows.support.operator_files import read_operator_prompt, resolve_operator_paths


def desk_settings(arguments: Namespace) -> Settings:
    return resolve_operator_paths(current_settings(arguments), find_settings_folder(), setting_flags(arguments))


@asynccontextmanager
async def open_desk(settings: Settings) -> AsyncIterator[Desk]:
    logging.basicConfig(format="pawl: %(message)s")
    prompt = read_operator_prompt(settings)
    if not settings.model:
        settings = settings.model_copy(update=choose_model(with_agents=False))
    desk = Desk(settings, prompt, journal_type=DigestingJournal)
    try:
        if settings.support_extension:
            _load_extension(desk, Path(settings.support_extension))
        await desk.load_models(say)
        yield desk
    finally:
        await desk.close()


def _load_extension(desk: Desk, file: Path) -> None:
    if not file.is_file():
        raise PawlError(f"The extension {file} is not there. Check the path.")
    sys.path.append(str(file.resolve().parent))
    try:
        extend = runpy.run_path(str(file), run_name="pawlwork_extension").get("extend")
        if not callable(extend):
            raise PawlError(f"{file} has no function extend(desk). Add one.")
        extend(desk)
    except PawlError:
        raise
    except Exception as error:  # The operator's code may raise anything.
        location = str(file)
        for frame in traceback.extract_tb(error.__traceback__):
            if frame.filename == str(file):
                location = f"{file}:{frame.lineno}"
        problem = redact(one_line(f"{type(error).__name__}: {error}", 300))
        raise PawlError(f"The extension failed at {location} ({problem}). Fix it.") from error
