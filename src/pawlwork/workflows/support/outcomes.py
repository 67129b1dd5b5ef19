"""What a draft rests on, and whether it answers. A model that marks neither is read by its words."""

import re
from collections.abc import Mapping

from pawlwork.knowledge.answers.passages import likeliest_source
from pawlwork.workflows.support.drafts import AnswerDraft
from pawlwork.workflows.support.events import AnswerOutcome
from pawlwork.workflows.support.retrieved_pages import RetrievedPages

_DECLINING = re.compile(
    r"\b(?:I|we)\W+(?:\w+\W+){0,2}?(?:could ?n[o']t|can ?not|can't|unable to|did ?n[o']t) (?:find|answer|see)\b"
    r"|\bI do(?:n't| not) (?:know|have (?:\w+ ){0,2}(?:information|details))"
    r"|\b(?:pages?|articles?|documents?|documentation) do(?:es)?(?:n't| not) (?:say|mention|cover|answer|state|contain)"
    r"|(?:没有|未能?|无法)(?:找到|回答|提到|提及)",
    re.I,
)


def declines(draft: AnswerDraft) -> bool:
    return draft.has_no_answer or (not draft.cited and bool(_DECLINING.search(draft.text.replace("\u2019", "'"))))


def pages_of(draft: AnswerDraft, question: str, shelf: RetrievedPages, chose_its_reading: bool) -> list[str]:
    """Without citations: all that the model chose to read, or else the page whose words it uses."""
    if draft.cited or declines(draft):
        return draft.cited
    if chose_its_reading and shelf.read:
        return list(shelf.read)
    shown: Mapping[str, list[str]] = shelf.read or shelf.previews
    best = likeliest_source(draft.text, question, ["\n".join(texts) for texts in shown.values()])
    return [] if best is None else [list(shown)[best]]


def outcome_of(draft: AnswerDraft, is_founded: bool, has_looked: bool) -> AnswerOutcome:
    if declines(draft):
        return "unanswered"
    asks_back = draft.text.endswith(("?", "\uff1f"))
    return "answered" if is_founded else "unanswered" if has_looked and not asks_back else "chat"
