"""`pawl doctor`."""

from __future__ import annotations

import os
from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import TYPE_CHECKING

from pawlwork.cli import flags
from pawlwork.cli.command import Command, Section
from pawlwork.cli.output import (
    BAD_USAGE,
    DONE,
    say,
    show,
)
from pawlwork.cluster.requirements import require_cluster
from pawlwork.engine.storage.database import is_journal_shared

if TYPE_CHECKING:
    from pawlwork.workflows.diagnostics import ProbeResult


def add_arguments(parser: ArgumentParser) -> None:
    flags.AGENT.add_to(parser)
    flags.add_run_settings(parser)


def handle(arguments: Namespace) -> int:
    from pawlwork.workflows.diagnostics import diagnose, probe

    results = diagnose(Path.cwd(), flags.setting_flags(arguments), say)
    if is_journal_shared() or os.environ.get("TEMPORAL_ADDRESS"):
        results.append(probe("temporal", _check_temporal))
    is_healthy = all(result.ok for result in results)
    lines = [f"{_label(result):<8} {result.name:<9} {result.detail}" for result in results]
    value = {"ok": is_healthy, "results": [result._asdict() for result in results]}
    show(value, "\n".join(lines), arguments.json)
    return DONE if is_healthy else BAD_USAGE


def _check_temporal() -> str:
    import asyncio

    require_cluster()
    from pawlwork.cluster.temporal import check_connection

    return asyncio.run(check_connection())


def _label(result: ProbeResult) -> str:
    if result.warning:
        return "warning"
    return "ok" if result.ok else "MISSING"


COMMAND = Command(
    name="doctor",
    summary="report what this machine lacks; an outside agent is given one short turn",
    handler=handle,
    add_arguments=add_arguments,
    section=Section.SET_UP,
    position=2,
)
