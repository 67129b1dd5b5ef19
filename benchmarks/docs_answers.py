"""Asks the support agent questions about a docs site, and prints each turn as a line of JSON, to be graded.

    python benchmarks/docs_answers.py SITE WITH WITHOUT

`docs_search.py` makes the site's index. WITH questions that have an answer are drawn, and WITHOUT that have none. The
model is that of the settings.
"""

import asyncio
import json
import random
import sys

from docs_search import is_right, questions_on

from pawlwork.agent.events import ModelReplied
from pawlwork.config.loader import load_settings
from pawlwork.workflows.support.answer_stream import TurnListener
from pawlwork.workflows.support.desk import Desk, Question


class Drafts(TurnListener):
    def __init__(self) -> None:
        self.replies: list[object] = []

    def on_event(self, state: object, event: object) -> None:
        if isinstance(event, ModelReplied):
            self.replies.append([call.name for call in event.reply.calls] or event.reply.text)


async def main(site: str, with_answer: str, without_answer: str) -> None:
    draw = random.Random(0).sample
    questions = draw([question for question in questions_on(site) if question["pages"]], int(with_answer))
    questions += draw([question for question in questions_on(site) if not question["pages"]], int(without_answer))
    desk = Desk(load_settings(None, {"kb_index": site, "support_timeout": 900}))
    for question in questions:
        turn = await desk.ask(Question(question["question"]), drafts := Drafts())
        summary = turn.summary()
        line = question | {"outcome": summary["outcome"], "said": summary["answer"], "replies": drafts.replies}
        line["cites_a_right_page"] = any(is_right(source["id"], site, question) for source in summary["sources"])
        print(json.dumps(line | {"seconds": round(turn.seconds), "failure": turn.message}), flush=True)


if __name__ == "__main__":
    asyncio.run(main(*sys.argv[1:]))
