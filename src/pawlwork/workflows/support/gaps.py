"""Groups the questions that got no good answer by topic. Each group suggests a page that is missing."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pawlwork.engine.summaries import RunSummary
from pawlwork.knowledge.base import KnowledgeBase
from pawlwork.knowledge.search.languages import english_share
from pawlwork.knowledge.search.terms import extract_terms
from pawlwork.text import one_line
from pawlwork.workflows.support.follow_ups import is_follow_up, with_context

_MIN_COSINE = 0.55
_MIN_SHARED_TERMS_SHARE = 0.5
_MIN_ENGLISH_SHARE = 0.7
_MAX_GAPS = 100
_MAX_EXAMPLES = 20


def find_gaps(base: KnowledgeBase, turns: Sequence[RunSummary]) -> list[dict[str, Any]]:
    """Return the groups, largest first. Each is named after the question that is similar to the most others."""
    if not turns:
        return []
    is_similar = _similarity_matrix(base, [_subject_of(turn) for turn in turns])
    is_ungrouped = np.ones(len(turns), bool)
    groups = []
    most_connected_first = np.argsort(-is_similar.sum(axis=1), kind="stable").tolist()
    for centre in most_connected_first:
        if not is_ungrouped[centre]:
            continue
        is_ungrouped[centre] = False
        members = np.flatnonzero(is_similar[centre] & is_ungrouped).tolist()
        is_ungrouped[members] = False
        groups.append([turns[position] for position in (centre, *members)])
    largest_groups = sorted(groups, key=len, reverse=True)[:_MAX_GAPS]
    return [_describe_gap(base, group) for group in largest_groups]


def _earlier_questions_of(turn: RunSummary) -> list[str]:
    return list(turn.get("earlier_questions", []))  # Turns of earlier releases have none.


def _subject_of(turn: RunSummary) -> str:
    """Return the text by which a turn is grouped. A question that stands alone may have changed the subject."""
    question = one_line(turn["question"], 500)
    if not is_follow_up(question):
        return question
    return " ".join([*_earlier_questions_of(turn), question])


def _similarity_matrix(base: KnowledgeBase, questions: list[str]) -> NDArray[np.bool_]:
    manifest = base.manifest()
    vectors = base.embed(manifest, questions, are_queries=True)
    is_similar: NDArray[np.bool_] = vectors @ vectors.T >= _MIN_COSINE
    if not base.embedder(manifest).is_english_only:
        return is_similar

    # To an English-only embedder all Chinese text looks alike, so such questions are compared by their terms.
    foreign_terms = {}
    for position, question in enumerate(questions):
        if english_share(question) < _MIN_ENGLISH_SHARE:
            foreign_terms[position] = set(extract_terms(question, is_query=True))
            is_similar[position, :] = False
            is_similar[:, position] = False
    for position, terms in foreign_terms.items():
        for other_position, other_terms in foreign_terms.items():
            shared_needed = max(1, _MIN_SHARED_TERMS_SHARE * min(len(terms), len(other_terms)))
            is_similar[position, other_position] = len(terms & other_terms) >= shared_needed
    return is_similar


def _describe_gap(base: KnowledgeBase, turns: list[RunSummary]) -> dict[str, Any]:
    topic = with_context(one_line(turns[0]["question"], 500), _earlier_questions_of(turns[0]))
    nearest_hits = base.search(_subject_of(turns[0]), 1)
    questions = [with_context(turn["question"], _earlier_questions_of(turn)) for turn in turns]
    distinct_questions = list(dict.fromkeys(questions))
    return {
        "topic": topic,
        "count": len(turns),
        "unanswered": sum(turn["outcome"] == "unanswered" for turn in turns),
        "down_voted": sum(turn["vote"] == "down" for turn in turns),
        "questions": distinct_questions[:_MAX_EXAMPLES],
        "runs": [turn["id"] for turn in turns[:_MAX_EXAMPLES]],
        "nearest_page": nearest_hits[0].document.id if nearest_hits else None,
    }
