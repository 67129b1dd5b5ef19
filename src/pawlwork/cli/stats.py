"""`pawl stats`."""

import asyncio
from argparse import Namespace
from contextlib import closing
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any

from pawlwork.cli.progress import showing_progress
from pawlwork.cli.report import DONE, show
from pawlwork.config.loader import parse_duration_flag
from pawlwork.engine.checkouts import Checkout
from pawlwork.engine.journal import Journal
from pawlwork.engine.summaries import SUPPORT_WORKFLOW, list_project_runs
from pawlwork.home import state_folder
from pawlwork.quantities import count_of, format_cost, format_duration
from pawlwork.telemetry.digests import load_digests
from pawlwork.telemetry.stats import compute_adoption, compute_stats
from pawlwork.workspace.git.repository import Repository


def stats(arguments: Namespace) -> int:
    """Turns of the support agent come by the thousand, so they stand apart."""
    since = arguments.since and datetime.now(UTC) - timedelta(seconds=parse_duration_flag("--since", arguments.since))
    here = Checkout(Repository.find(Path.cwd()).root) if arguments.here else Checkout.current()
    own = {run["id"]: run.get("checkout") for run in list_project_runs(state_folder(), here)} if here else {}
    with closing(Journal(state_folder())) as journal, showing_progress() as progress:
        found = asyncio.run(
            load_digests(journal, since, lambda done, total: progress(f"{done:,} runs read", done / total))
        )
        found = [run for run in found if run["id"] in own or not arguments.here]
        for run in found:
            run["checkout"] = own.get(run["id"], run["checkout"])  # It may have moved.
        runs, turns = (
            [run for run in found if (run["workflow"] == SUPPORT_WORKFLOW) == wanted] for wanted in (False, True)
        )
        adoption = compute_adoption(runs, lambda done, total: progress(f"{done:,} deliveries looked up", done / total))
    value = compute_stats(runs) | {"adoption": adoption, "support": compute_stats(turns)}
    blocks = [_described(value, "run")] * bool(runs) + [_described(value["support"], "turn")] * bool(turns)
    nothing = (
        "No run fits that. Leave out --since or --here." if since or arguments.here else "No runs yet. Try `pawl demo`."
    )
    show(value, "\n\n".join(blocks) or nothing, arguments.json)
    return DONE


def _described(stats: dict[str, Any], noun: str) -> str:
    time, cost, is_run = stats["time_to_delivery"], stats["cost"], noun == "run"
    rows = [
        ("Delivered" if is_run else "Answered", _share(stats["delivery"], f"ended {noun}")),
        *(("", f"  {count:>5,}  {reason}") for reason, count in stats["delivery"]["others"].items()),
        ("Needed a person", _share(stats["intervention"], f"ended {noun}")),
        *(("", f"  {count:>5,}  {reason}") for reason, count in stats["intervention"]["reasons"].items()),
    ]
    if time["of"]:
        usual, slow = format_duration(time["median"]), format_duration(time["p90"])
        title = "Time to delivery" if is_run else "Time to answer"
        rows.append((title, f"median {usual}, nine in ten within {slow}, over {count_of(time['of'], noun)}"))
    if cost["of"]:
        amounts = f"{format_cost(cost['total'])}, median {format_cost(cost['median'])}"
        rows.append(("Cost", f"{amounts}, over {count_of(cost['of'], noun)} with a known price"))
    if adoption := stats.get("adoption"):
        rows.append(("Adoption", f"{_share(adoption, 'delivered line')} merged unchanged"))
        rows.append(("", f"{_share(adoption['runs'], 'delivered run')} merged in whole or in part"))
        rows += [("", f"{adoption['unreadable']:,} more cannot be looked up in git")] * bool(adoption["unreadable"])
    title = f"{count_of(stats['runs'], 'run' if is_run else 'support turn')}, {stats['open']:,} of them not ended"
    return "\n".join([title, *(f"  {label:<17} {text}" for label, text in rows)])


def _share(share: dict[str, Any], noun: str) -> str:
    rate = "" if share["rate"] is None else f" ({share['rate']:.0%})"
    return f"{share['count']:,} of {count_of(share['of'], noun)}{rate}"
