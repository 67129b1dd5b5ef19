"""Retrieval sets: a case passes if a page that it names is among the first five."""

import asyncio

from pawlwork.evals.attempts import Attempt, Bench, Slot
from pawlwork.evals.indexes import require_pages, with_documents
from pawlwork.evals.retrieval import METRICS, K, scores_of
from pawlwork.evals.suites import RetrievalCase
from pawlwork.knowledge.base import KnowledgeBase

_SHOWN_TO_AN_AGENT = 5


class SearchBench(Bench[RetrievalCase]):
    metrics = METRICS

    async def open(self) -> None:
        settings = self.conditions.settings(self.suite, self.conditions.checkout)
        self._base = KnowledgeBase(with_documents(self.suite, settings, self.say))
        self._base.embedder(self._base.manifest())

    async def check(self, case: RetrievalCase) -> None:
        require_pages(self._base, case)

    async def attempt(self, case: RetrievalCase, slot: Slot) -> Attempt:
        ranking = [hit.document.id for hit in await asyncio.to_thread(self._base.search, case.question, K)]
        scores = scores_of(ranking, dict.fromkeys(case.pages, 1))
        if set(ranking[:_SHOWN_TO_AN_AGENT]) & set(case.pages):
            return Attempt(passed=True, scores=scores)
        return Attempt(
            cause="not retrieved", detail=f"First came {', '.join(ranking[:3]) or 'nothing'}.", scores=scores
        )

    async def close(self) -> None:
        self._base.close()
