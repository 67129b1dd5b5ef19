"""Holds the draft of a local model to the pages' own words. Such a model is often small, and makes things up."""

import re

from pawlwork.knowledge.answers.passages import likeliest_source
from pawlwork.knowledge.search.terms import extract_terms
from pawlwork.workflows.support.declining import declines_in_words
from pawlwork.workflows.support.drafts import AnswerDraft, without_citations
from pawlwork.workflows.support.retrieved_pages import RetrievedPages

# How `prompts/question.md` starts a passage. A model that writes this presents what follows as a quotation.
_QUOTATION = re.compile(r"^#+ .*\[\d+\] *\n+(```(?s:.*?)```|.*)", re.M)
_SPEAKS_OF_ITS_PROMPT = re.compile(r"\bpassages?\b", re.I)


def is_grounded(draft: AnswerDraft, question: str, pages: RetrievedPages, account: str) -> bool:
    """Whether most of its words are in the pages that it cites, or else in any one page, or in the account.

    A quotation must be there word for word.
    """
    if draft.declines and not _answers_all_the_same(draft, question):
        return False
    texts = [pages.shown_text_of(page_id) for page_id in draft.cited or pages.seen]
    joined = "\n".join(texts)
    if any(_words_of(quotation) not in _words_of(joined) for quotation in _QUOTATION.findall(draft.text)):
        return False
    if draft.cited or not texts:
        texts = [joined]
    sources = [f"{text}\n{account}" for text in texts]
    return likeliest_source(without_citations(draft.text), question, sources) is not None


def _answers_all_the_same(draft: AnswerDraft, question: str) -> bool:
    """What follows a refusal in words is advice from memory. After the bare mark, it may be the answer."""
    is_on_the_subject = not set(extract_terms(question, is_query=True)).isdisjoint(extract_terms(draft.text))
    refuses = _SPEAKS_OF_ITS_PROMPT.search(draft.text) or declines_in_words(draft.text, bool(draft.cited))
    return is_on_the_subject and not refuses and not _QUOTATION.search(draft.text)


def _words_of(text: str) -> str:
    return " ".join(re.findall(r"\w+", text))
