"""Groups the questions that got no good answer into the pages that are missing."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from pawlwork.engine.summaries import RunSummary
from pawlwork.knowledge.base import KnowledgeBase
from pawlwork.knowledge.search.languages import english_share
from pawlwork.knowledge.search.terms import extract_terms
from pawlwork.text import one_line

_ALIKE_BY_MEANING, _ALIKE_BY_WORDS = 0.55, 0.5
_GROUPS_SHOWN = 100


def find_gaps(base: KnowledgeBase, turns: Sequence[RunSummary]) -> list[dict[str, Any]]:
    """The largest first. Each is named by the question that is most like the others."""
    if not turns:
        return []
    questions = [one_line(turn["question"], 500) for turn in turns]
    alike = _likeness(base, questions)
    groups, free = [], np.ones(len(turns), bool)
    for centre in np.argsort(-alike.sum(axis=1), kind="stable").tolist():
        if free[centre]:
            groups.append([centre, *(n for n in np.flatnonzero(alike[centre] & free).tolist() if n != centre)])
            free[groups[-1]] = False
    return [_gap(base, [turns[n] for n in group]) for group in sorted(groups, key=len, reverse=True)[:_GROUPS_SHOWN]]


def _likeness(base: KnowledgeBase, questions: list[str]) -> Any:
    """To an embedder that knows only English all Chinese is alike, so there the words decide."""
    vectors = base.embed(manifest := base.manifest(), questions, are_queries=True)
    alike = vectors @ vectors.T >= _ALIKE_BY_MEANING
    only_english = base.embedder(manifest).is_english_only
    foreign = {
        n: set(extract_terms(q, True)) for n, q in enumerate(questions) if only_english and english_share(q) < 0.7
    }
    for one in foreign:
        alike[one] = alike[:, one] = False
    for one, words in foreign.items():
        for other, theirs in foreign.items():
            alike[one, other] = len(words & theirs) >= max(1, _ALIKE_BY_WORDS * min(len(words), len(theirs)))
    return alike


def _gap(base: KnowledgeBase, turns: list[RunSummary]) -> dict[str, Any]:
    nearest = base.search(topic := one_line(turns[0]["question"], 500), 1)
    return {
        "topic": topic,
        "count": len(turns),
        "unanswered": sum(turn["outcome"] == "unanswered" for turn in turns),
        "down_voted": sum(turn["vote"] == "down" for turn in turns),
        "questions": list(dict.fromkeys(turn["question"] for turn in turns))[:20],
        "runs": [turn["id"] for turn in turns[:20]],
        "nearest_page": nearest[0].document.id if nearest else None,
    }
