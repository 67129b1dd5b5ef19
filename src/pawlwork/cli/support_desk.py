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
from pawlwork.cli.knowledge import settings_of
from pawlwork.config.loader import find_settings_folder
from pawlwork.config.settings import Settings
from pawlwork.errors import PawlError
from pawlwork.redaction import redact
from pawlwork.text import one_line
from pawlwork.workflows.support.desk import Desk
from pawlwork.workflows.support.operator_files import read_operator_prompt, resolve_operator_paths


def desk_settings(arguments: Namespace) -> Settings:
    return resolve_operator_paths(settings_of(arguments), find_settings_folder(), settings_in(arguments))


@asynccontextmanager
async def opened_desk(settings: Settings) -> AsyncIterator[Desk]:
    logging.basicConfig(format="pawl: %(message)s")
    prompt = read_operator_prompt(settings)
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
        problem = redact(one_line(f"{type(error).__name__}: {error}", 300))
        raise PawlError(f"The extension failed at {file}{''.join(lines[-1:])} ({problem}). Mend it.") from None
