"""Retrieval sets: a case passes if a page that it names is among the first five."""

import asyncio

from pawlwork.evals.attempts import AttemptSlot, EvalAttempt, Harness
from pawlwork.evals.indexes import require_pages, with_documents
from pawlwork.evals.retrieval import METRICS, K, score_ranking
from pawlwork.evals.suites import RetrievalCase
from pawlwork.knowledge.base import KnowledgeBase

_SHOWN_TO_AN_AGENT = 5


class SearchHarness(Harness[RetrievalCase]):
    metrics = METRICS

    async def open(self) -> None:
        settings = self.conditions.settings(self.suite, self.conditions.checkout)
        self._base = KnowledgeBase(with_documents(self.suite, settings, self.say))
        self._base.embedder(self._base.manifest())

    async def check(self, case: RetrievalCase) -> None:
        require_pages(self._base, case)

    async def attempt(self, case: RetrievalCase, slot: AttemptSlot) -> EvalAttempt:
        ranking = [hit.document.id for hit in await asyncio.to_thread(self._base.search, case.question, K)]
        scores = score_ranking(ranking, dict.fromkeys(case.pages, 1))
        if set(ranking[:_SHOWN_TO_AN_AGENT]) & set(case.pages):
            return EvalAttempt(passed=True, scores=scores)
        return EvalAttempt(
            cause="not retrieved", detail=f"First came {', '.join(ranking[:3]) or 'nothing'}.", scores=scores
        )

    async def close(self) -> None:
        self._base.close()
