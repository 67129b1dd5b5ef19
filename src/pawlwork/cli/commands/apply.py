"""`pawl apply`."""

from argparse import Namespace
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from pawlwork.cli import flags
from pawlwork.cli.command import Command, Section
from pawlwork.cli.output import DONE, NOT_DONE, show, show_json, warn
from pawlwork.cli.report import describe_status
from pawlwork.engine.checkouts import Checkout
from pawlwork.engine.summaries import RunSummary
from pawlwork.errors import PawlError
from pawlwork.quantities import count_of
from pawlwork.text import one_line

_PATHS_SHOWN = 30


class _Outcome(NamedTuple):
    repository: str
    run: str
    changed: list[str]
    conflicts: list[str]


def handle(arguments: Namespace) -> int:
    from pawlwork.workflows.delivery.apply_target import choose_checkouts
    from pawlwork.workflows.delivery.other_repositories import find_run_here

    if arguments.run == "last" and not Checkout.current():
        raise PawlError("This folder is in no project, so `last` could write into any. Go into one, or give an id.")
    run = find_run_here(arguments.run)
    targets = choose_checkouts(run)
    outcomes = []
    if len(targets) > 1:  # A conflict in one repository must leave all of them as they are.
        outcomes = [_apply(one, checkout, is_trial=True) for one, checkout in targets]
    if not any(outcome.conflicts for outcome in outcomes):
        outcomes = [_apply(one, checkout, is_trial=False) for one, checkout in targets]

    blocked = [outcome for outcome in outcomes if outcome.conflicts]
    for outcome in blocked:
        _warn_of_conflicts(outcome, is_alone=len(outcomes) == 1, is_untouched=not any(one.changed for one in outcomes))
    if blocked:
        if arguments.json:
            show_json(_summary(run, outcomes))
        return NOT_DONE

    for one, _ in targets:
        if one["status"] != "delivered":
            warn(f"Run {one['id']} was not delivered: {describe_status(one)}. This is unfinished work.")
    text = "\n".join(_describe_changes(outcome.changed, Path(outcome.repository)) for outcome in outcomes)
    show(_summary(run, outcomes), text, arguments.json)
    return DONE


def _apply(run: RunSummary, checkout: Path, is_trial: bool) -> _Outcome:
    from pawlwork.cli import driver

    result = driver.call_service(lambda service: service.apply(run, checkout, is_trial))
    return _Outcome(str(checkout), run["id"], result.changed, result.conflicts)


def _warn_of_conflicts(outcome: _Outcome, is_alone: bool, is_untouched: bool) -> None:
    checkout = "Your checkout" if is_alone else outcome.repository
    advice = f"Stash or undo your edits there, or merge `pawl diff {outcome.run}` by hand."
    untouched = "Nothing was changed." if is_untouched else "Nothing was changed there."
    warn(f"{checkout} conflicts in {one_line(', '.join(outcome.conflicts), 400)}. {untouched} {advice}")


def _summary(run: RunSummary, outcomes: Sequence[_Outcome]) -> dict[str, object]:
    first = outcomes[0]
    is_applied = not any(outcome.conflicts for outcome in outcomes)
    summary = {"id": run["id"], "applied": is_applied, "changed": first.changed, "conflicts": first.conflicts}
    if run.get("elsewhere"):
        summary["repositories"] = [outcome._asdict() for outcome in outcomes]
    return summary


def _describe_changes(paths: list[str], checkout: Path) -> str:
    if not paths:
        return "The checkout has it already."
    lines = [f"Changed {count_of(len(paths), 'file')} in {checkout}, uncommitted:", *paths[:_PATHS_SHOWN]]
    if len(paths) > _PATHS_SHOWN:
        lines.append("...")
    return "\n  ".join(lines)


COMMAND = Command(
    name="apply",
    summary="write a run's result into your checkout, uncommitted",
    handler=handle,
    add_arguments=flags.add_run_id,
    section=Section.RESULT,
    position=2,
)
