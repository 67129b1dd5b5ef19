"""Counts how a model used its tools, in all the runs of one state folder: tool_calls.py PAWL_HOME

A reply counts if a call was due, or if it had one. A call is due until the editor has edited, the support agent has
searched, or the planner or the reviewer has submitted. A call is valid if its tool exists and its arguments fit the
schema.
"""

import asyncio
import sys
from collections import Counter, defaultdict
from contextlib import closing
from pathlib import Path

import pawlwork.api  # noqa: F401 - it defines every workflow's events.
from pawlwork.agent.events import ConversationOpened, ModelReplied, ToolFinished, ToolStarted
from pawlwork.engine.journal import Journal

_KIND_THAT_IS_DUE = {"editor": "edit", "support agent": "read", "planner": "conclude", "reviewer": "conclude"}
_COLUMNS = ("valid call", "invalid call", "prose", "answer in prose", "text mode")


def count_run(events: list, counts: dict[str, Counter]) -> None:
    openings = {}
    is_due = {}
    kinds = {}  # By the call's id. Only a valid call is started.
    for index, event in enumerate(events):
        if isinstance(event, ConversationOpened):
            openings[event.conversation] = event
            is_due[event.conversation] = event.role in _KIND_THAT_IS_DUE
        elif isinstance(event, ToolStarted):
            kinds[event.call_id] = event.kind
        elif isinstance(event, ToolFinished) and event.result.ok:
            if kinds[event.result.call_id] == _KIND_THAT_IS_DUE.get(openings[event.conversation].role):
                is_due[event.conversation] = False
        elif isinstance(event, ModelReplied) and (event.reply.calls or is_due[event.conversation]):
            opening = openings[event.conversation]
            counts[opening.role]["text mode" if opening.text_mode else kind_of_reply(event, events[index + 1 :])] += 1


def kind_of_reply(event: ModelReplied, later_events: list) -> str:
    calls = event.reply.calls
    if not calls:
        return "prose"
    if calls[0].id.startswith("pawl") and calls[0].name.startswith("submit_") and len(event.reply.text) > 0:
        return "answer in prose"  # Pawlwork read the plan or the review from the text.
    for later in later_events:
        if isinstance(later, ToolStarted | ToolFinished):
            return "valid call" if isinstance(later, ToolStarted) else "invalid call"
    return "invalid call"


async def main() -> None:
    counts: dict[str, Counter] = defaultdict(Counter)
    with closing(Journal(Path(sys.argv[1]))) as journal:
        for (run_id,) in journal.query("SELECT id FROM runs"):
            count_run(await journal.events(run_id), counts)
    print(f"| Role | {' | '.join(_COLUMNS)} |")
    for role, kinds in counts.items():
        print(f"| {role} | {' | '.join(str(kinds[column]) for column in _COLUMNS)} |")


if __name__ == "__main__":
    asyncio.run(main())
