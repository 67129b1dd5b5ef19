"""`pawl stats`."""

from argparse import ArgumentParser, Namespace
from datetime import UTC, datetime, timedelta
from typing import Any, NamedTuple

from pawlwork.cli.command import Command, Section
from pawlwork.cli.output import (
    DONE,
    Row,
    format_rows,
    join_blocks,
    show,
)
from pawlwork.cli.progress import counter, progress_bar
from pawlwork.quantities import count_of, format_cost, format_duration

_Stats = dict[str, Any]


class _Wording(NamedTuple):
    noun: str
    title_noun: str
    success: str
    time_label: str


_RUNS = _Wording("run", "run", "Delivered", "Time to delivery")
_SUPPORT_TURNS = _Wording("turn", "support turn", "Answered", "Time to answer")


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("--since", metavar="TIME", help="count only runs that started within this time, such as 30d")
    parser.add_argument("--by", choices=["repository", "person"], help="show a row for each, in place of the totals")
    parser.add_argument("--here", action="store_true", help="count only the runs of this repository")


def handle(arguments: Namespace) -> int:
    from pawlwork.telemetry.project_stats import gather_stats

    since = None
    if arguments.since:
        from pawlwork.config.flag_values import parse_duration_flag

        since = datetime.now(UTC) - timedelta(seconds=parse_duration_flag("--since", arguments.since))
    with progress_bar() as bar:
        stats = gather_stats(
            since,
            only_this_project=arguments.here,
            on_runs_read=counter(bar, "runs read"),
            on_deliveries_checked=counter(bar, "deliveries looked up"),
        )

    if stats["runs"] and arguments.by:
        text = _describe_breakdown(stats[f"by_{arguments.by}"])
    elif stats["runs"] or stats["support"]["runs"]:
        text = join_blocks([_describe(stats, _RUNS), _describe(stats["support"], _SUPPORT_TURNS)])
    elif since or arguments.here:
        text = "No run fits that. Leave out --since or --here."
    else:
        text = "No runs yet. Try `pawl demo`."
    show(stats, text, arguments.json)
    return DONE


def _describe(stats: _Stats, wording: _Wording) -> str:
    if not stats["runs"]:
        return ""
    ended = f"ended {wording.noun}"
    rows = [
        Row(wording.success, _share(stats["delivery"], ended)),
        *_reason_rows(stats["delivery"]["others"]),
        Row("Needed a person", _share(stats["intervention"], ended)),
        *_reason_rows(stats["intervention"]["reasons"]),
    ]
    time = stats["time_to_delivery"]
    if time["of"]:
        durations = f"median {format_duration(time['median'])}, nine in ten within {format_duration(time['p90'])}"
        rows.append(Row(wording.time_label, f"{durations}, over {count_of(time['of'], wording.noun)}"))
    cost = stats["cost"]
    if cost["of"]:
        amounts = f"{format_cost(cost['total'])}, median {format_cost(cost['median'])}"
        rows.append(Row("Cost", f"{amounts}, over {count_of(cost['of'], wording.noun)} with a known price"))
    merged = stats["merged"]
    if merged["of"] or merged["open"]:
        rows.append(Row("Merged", f"{_share(merged, 'decided pull request')}; {merged['open']:,} still open"))
    if stats.get("adoption"):
        rows += _adoption_rows(stats["adoption"])
    title = f"{count_of(stats['runs'], wording.title_noun)}, {stats['open']:,} of them not ended"
    return f"{title}\n{format_rows(rows, label_width=17)}"


def _describe_breakdown(groups: dict[str, _Stats]) -> str:
    width = max(map(len, groups))
    lines = [f"{'':<{width}}  {'Runs':>6}  {'Cost':>10}  {'Tokens':>13}  {'Merged':>12}  {'Open':>5}  Needed a person"]
    for name, group in groups.items():
        merged = group["merged"]
        cost = "unknown" if group["cost"] is None else format_cost(group["cost"])
        spent = f"{cost:>10}  {group['tokens']:>13,}"
        decided = f"{merged['count']:,} of {merged['of']:,}"
        people = group["intervention"]["count"]
        lines.append(f"{name:<{width}}  {group['runs']:>6,}  {spent}  {decided:>12}  {merged['open']:>5,}  {people:,}")
    return "\n".join(lines)


def _reason_rows(counts: dict[str, int]) -> list[Row]:
    return [Row("", f"  {count:>5,}  {reason}") for reason, count in counts.items()]


def _adoption_rows(adoption: _Stats) -> list[Row]:
    rows = [
        Row("Adoption", f"{_share(adoption, 'delivered line')} merged unchanged"),
        Row("", f"{_share(adoption['runs'], 'delivered run')} merged in whole or in part"),
    ]
    if adoption["unreadable"]:
        rows.append(Row("", f"{adoption['unreadable']:,} more cannot be looked up in git"))
    return rows


def _share(share: _Stats, noun: str) -> str:
    text = f"{share['count']:,} of {count_of(share['of'], noun)}"
    if share["rate"] is not None:
        text += f" ({share['rate']:.0%})"
    return text


COMMAND = Command(
    name="stats",
    summary="show how often runs deliver, need a person, and get merged",
    handler=handle,
    add_arguments=add_arguments,
    section=Section.INSPECT,
    position=5,
)
