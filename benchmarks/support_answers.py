"""How often the support agent cites the right page, and how often it rightly declines, with the checker and without.

Usage: python benchmarks/support_answers.py SET [MODEL] [QUESTIONS] [SEED]

SET is a folder in BEIR's layout that also has unanswerable.jsonl. QUESTIONS of each kind are drawn (default: 30).
Each turn is printed to standard error as a line of JSON.
"""

import asyncio
import json
import os
import random
import statistics
import sys
import tempfile
from collections import Counter
from pathlib import Path

from pawlwork.config.groups.knowledge import SourceSetting
from pawlwork.config.settings import Settings
from pawlwork.evals.retrieval import read_retrieval_set
from pawlwork.knowledge.base import KnowledgeBase
from pawlwork.knowledge.ingest.indexer import Indexer
from pawlwork.knowledge.ingest.readers.queries import read_queries
from pawlwork.models.providers import DEMO_MODEL
from pawlwork.workflows.support.answer_stream import TurnListener
from pawlwork.workflows.support.desk import Desk
from pawlwork.workflows.support.events import AnswerChecked, TurnState
from pawlwork.workflows.support.question import Question

MODES = ("auto", "always")


class Objections(TurnListener):
    def __init__(self) -> None:
        self.problems: list[str] = []

    def on_event(self, state: object, event: object) -> None:
        self.problems += event.problems if isinstance(event, AnswerChecked) else []


def result_of(turn: TurnState, right_pages: set[str]) -> str:
    if not turn.answer:
        return "failed"
    if turn.answer.outcome == "unanswered":
        return "declined"
    return (
        "cites the right page" if right_pages & {source.id for source in turn.answer.sources} else "answers otherwise"
    )


async def main(folder: Path, model: str = DEMO_MODEL, count: str = "30", seed: str = "0") -> None:
    data, draw = read_retrieval_set(folder, None), random.Random(int(seed)).sample
    unanswerable = list(read_queries(folder / "unanswerable.jsonl").values())
    cases = [
        ("answerable", text, set(data.grades[name])) for name, text in draw(list(data.queries.items()), int(count))
    ]
    cases += [("unanswerable", text, set()) for text in draw(unanswerable, int(count))]
    Indexer(KnowledgeBase(Settings())).add_all([SourceSetting(path=str(data.corpus))])
    desks = {mode: Desk(Settings(model=model, support_check_answers=mode, support_timeout=1800)) for mode in MODES}
    for desk in desks.values():
        await desk.load_models(print)
    results, seconds = {(kind, mode): Counter() for kind, *_ in cases for mode in MODES}, []
    for kind, text, right_pages in cases:
        for mode, desk in desks.items():
            turn = await desk.ask(Question(text), heard := Objections())
            results[kind, mode][result := result_of(turn, right_pages)] += 1
            seconds += [turn.seconds] * (mode == "auto")  # The second turn finds its prompt in the engine's cache.
            line = [kind, mode, result, text, turn.answer and turn.answer.text, heard.problems, round(turn.seconds)]
            print(json.dumps(line), file=sys.stderr, flush=True)
    for (kind, mode), counts in results.items():
        print(f"{kind}, --check-answers {mode}: {dict(counts)}")
    print(f"A turn without the checker takes {statistics.median(seconds):.0f} s at the median.")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as home:
        os.environ["PAWL_HOME"] = home
        asyncio.run(main(Path(sys.argv[1]), *sys.argv[2:]))
