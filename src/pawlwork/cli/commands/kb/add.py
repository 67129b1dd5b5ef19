"""`pawl kb add`."""

from argparse import ArgumentParser, Namespace
from typing import Any

from pawlwork.cli import flags
from pawlwork.cli.command import Command
from pawlwork.cli.index_report import index_progress, show_index_report
from pawlwork.errors import PawlError
from pawlwork.home import expand_path
from pawlwork.text import one_line


def add_arguments(parser: ArgumentParser) -> None:
    flags.add_index_and_model_flags(parser)
    parser.add_argument(
        "paths", nargs="+", metavar="PATH", help="a file, a folder, or the URL of a site, a part of one, or a sitemap"
    )
    flags.add_repeated(parser, "--meta", "K=V", "metadata for each document")
    flags.add_repeated(parser, "--exclude", "GLOB", "paths to leave out")
    parser.add_argument(
        "--published-at", metavar="URL", help="where the folder is on the web, so that citations lead there"
    )


def handle(arguments: Namespace) -> int:
    from pawlwork.config.groups.knowledge import SourceSetting
    from pawlwork.workflows.knowledge.index_builder import build_index

    metadata = _parse_metadata(arguments.meta)
    if arguments.published_at and not arguments.published_at.startswith(("https://", "http://")):
        raise PawlError("--published-at needs an address that starts with https://.")
    sources = []
    for path in arguments.paths:
        source = SourceSetting.model_construct(
            path=path, meta=metadata, exclude=arguments.exclude, published_at=arguments.published_at
        )
        if not source.is_url and not (path and expand_path(path).exists()):
            raise PawlError(f"{one_line(path, 300)} is not there. Give a file, a folder, or an https:// address.")
        sources.append(source)
    settings = flags.current_settings(arguments)
    report = build_index(settings, sources, progress=index_progress(), only_adds_records=True)
    return show_index_report(report, arguments.json)


def _parse_metadata(pairs: list[str]) -> dict[str, Any]:
    """A key that is given several times gets a list of its values."""
    values_by_key: dict[str, list[str]] = {}
    for key, value in flags.parse_pairs("--meta", pairs):
        values_by_key.setdefault(key, []).append(value)
    return {key: values[0] if len(values) == 1 else values for key, values in values_by_key.items()}


COMMAND = Command(
    name="add",
    summary="index files, folders and sites; adding a folder again updates it",
    handler=handle,
    add_arguments=add_arguments,
    position=1,
)
