"""`pawl status`."""

from argparse import Namespace

from pawlwork.cli import flags
from pawlwork.cli.command import Command, Section
from pawlwork.cli.output import DONE, Row, format_rows, join_blocks, show
from pawlwork.cli.report import describe_batch, describe_run_for_decision, describe_status
from pawlwork.engine.summaries import SUPPORT_WORKFLOW, RunSummary, find_run, list_batch
from pawlwork.home import state_folder
from pawlwork.quantities import format_usage
from pawlwork.text import one_line


def handle(arguments: Namespace) -> int:
    batch = list_batch(state_folder(), arguments.run) if arguments.run.startswith("batch-") else []
    if batch:
        show(batch, describe_batch(batch), arguments.json)
        return DONE
    run = find_run(state_folder(), arguments.run, with_turns=True)
    if run["workflow"] == SUPPORT_WORKFLOW:
        show(run, _describe_support_turn(run), arguments.json)
    else:
        show(run, "" if arguments.json else describe_run_for_decision(run), arguments.json)
    return DONE


def _describe_support_turn(turn: RunSummary) -> str:
    usage = turn["usage"]
    rows = [Row("Customer", turn["customer"]), Row("Asked", turn["question"]), Row("Answer", turn["answer"])]
    for source in turn["sources"]:
        rows.append(Row("Source", f"{source['title']} ({source['url'] or source['id']})"))
    rows.append(Row("Vote", turn["vote"]))
    rows.append(Row("Spent", format_usage(usage["tokens"], usage["cost"], usage["seconds"])))

    heading = f"Turn {turn['id']}: {turn['outcome'] or describe_status(turn)}. {turn['message']}".rstrip()
    table = format_rows(Row(label, one_line(text, 2000)) for label, text in rows if text)
    return join_blocks([heading, table])


COMMAND = Command(
    name="status",
    summary="show a run's status, and what to do next",
    handler=handle,
    add_arguments=flags.add_run_id,
    section=Section.INSPECT,
    position=2,
)
