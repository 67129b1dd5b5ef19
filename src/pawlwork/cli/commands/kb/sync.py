"""`pawl kb sync`."""

from __future__ import annotations

import signal
import time
from argparse import ArgumentParser, Namespace
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from pawlwork.cli import flags
from pawlwork.cli.command import Command
from pawlwork.cli.index_report import describe_index_report, index_progress, show_index_report, warn_about_problems
from pawlwork.cli.output import (
    DONE,
    say,
    show,
)
from pawlwork.errors import PawlError
from pawlwork.home import expand_path

if TYPE_CHECKING:
    from pawlwork.config.groups.knowledge import SourceSetting
    from pawlwork.config.settings import Settings
    from pawlwork.knowledge.ingest.indexer import IndexReport


def add_arguments(parser: ArgumentParser) -> None:
    flags.add_index_and_model_flags(parser)
    parser.add_argument("--every", metavar="TIME", help="repeat at this interval until you end the process")


def handle(arguments: Namespace) -> int:
    from dataclasses import asdict

    from pawlwork.config.flag_values import parse_duration_flag

    settings = flags.current_settings(arguments)
    sources = _listed_sources(settings)
    if arguments.every is None:
        return show_index_report(_sync(settings, sources), arguments.json)
    interval = parse_duration_flag("--every", arguments.every)
    last_report = _sync_until_interrupted(settings, sources, interval)
    show(asdict(last_report), "The schedule has ended.", arguments.json)
    return DONE


def _listed_sources(settings: Settings) -> list[SourceSetting]:
    """The sources in pawl.toml, with paths resolved from that file's folder."""
    from pawlwork.config.loader import find_settings_folder
    from pawlwork.home import PROJECT_FILE

    if not settings.kb_sources:
        raise PawlError(f'No sources are listed. Put `sources = ["docs"]` under [kb] in {PROJECT_FILE}.')
    folder = find_settings_folder() or Path.cwd()
    sources = []
    for source in settings.kb_sources:
        if source.is_url:
            sources.append(source)
        else:
            sources.append(source.model_copy(update={"path": str(folder / expand_path(source.path))}))
    return sources


def _sync(settings: Settings, sources: list[SourceSetting]) -> IndexReport:
    from pawlwork.workflows.knowledge.index_builder import build_index

    return build_index(settings, sources, progress=index_progress())


def _sync_until_interrupted(settings: Settings, sources: list[SourceSetting], interval: float) -> IndexReport:
    from pawlwork.knowledge.ingest.indexer import IndexReport

    signal.signal(signal.SIGTERM, signal.default_int_handler)
    report = _sync(settings, sources)
    with suppress(KeyboardInterrupt):
        while True:
            warn_about_problems(report)
            say(f"{time.strftime('%Y-%m-%d %H:%M:%S')} {describe_index_report(report)}")
            time.sleep(interval)
            try:
                report = _sync(settings, sources)
            except PawlError as error:  # The first pass worked, so this error may be temporary.
                report = IndexReport(problems=[{"source": "The pass", "problem": f"failed. {error}"}])
    return report


COMMAND = Command(
    name="sync",
    summary="update the index from the sources in pawl.toml",
    handler=handle,
    add_arguments=add_arguments,
    position=6,
)
