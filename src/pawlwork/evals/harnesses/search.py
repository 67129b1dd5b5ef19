"""The harness for retrieval suites. A case passes if a page that it names is among the first five results."""

import asyncio

from pawlwork.evals.attempts import EvalAttempt
from pawlwork.evals.harnesses.base import AttemptSlot, Harness
from pawlwork.evals.indexes import index_suite_documents, require_pages
from pawlwork.evals.retrieval import METRICS, TOP_K, score_ranking
from pawlwork.evals.suites import RetrievalCase
from pawlwork.knowledge.base import KnowledgeBase

_RESULTS_SHOWN_TO_AN_AGENT = 5


class SearchHarness(Harness[RetrievalCase]):
    metrics = METRICS

    async def open(self) -> None:
        settings = self.conditions.settings(self.suite, self.conditions.checkout)
        self._base = KnowledgeBase(index_suite_documents(self.suite, settings, self.log))
        self._base.embedder(self._base.manifest())  # A missing index or embedder fails here, and not in each case.

    async def validate(self, case: RetrievalCase) -> None:
        require_pages(self._base, case)

    async def attempt(self, case: RetrievalCase, slot: AttemptSlot) -> EvalAttempt:
        hits = await asyncio.to_thread(self._base.search, case.question, TOP_K)
        ranking = [hit.document.id for hit in hits]
        scores = score_ranking(ranking, dict.fromkeys(case.pages, 1))
        if set(case.pages).intersection(ranking[:_RESULTS_SHOWN_TO_AN_AGENT]):
            return EvalAttempt(passed=True, scores=scores)
        detail = f"First came {', '.join(ranking[:3]) or 'nothing'}."
        return EvalAttempt(cause="not retrieved", detail=detail, scores=scores)

    async def close(self) -> None:
        self._base.close()
