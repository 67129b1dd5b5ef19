"""The figures and links that an answer may contain: those in its sources, and the numbers in the question."""

import re

from pawlwork.knowledge.answers.figures import SourceFigures
from pawlwork.knowledge.answers.links import find_mail_addresses, find_missing_links, without_links


class SourceFacts:
    def __init__(self, source: str, question: str) -> None:
        # Of the question's links only mail addresses count, so that nobody can make an answer repeat their own link.
        self._own_addresses = {address.casefold() for address in find_mail_addresses(question)}
        self._source = source
        phone_links = " ".join(re.findall(r"\btel:\S+", source))
        self._figures = SourceFigures(f"{without_links(source)}\n{without_links(question)}\n{phone_links}")

    def missing_links(self, answer: str) -> list[str]:
        return [link for link in find_missing_links(answer, self._source) if link not in self._own_addresses]

    def missing_figures(self, answer: str) -> list[str]:
        return self._figures.missing_from(without_links_and_citations(answer))


def without_links_and_citations(answer: str) -> str:
    """Remove the parts of an answer whose digits are not figures."""
    return re.sub(r"\[\d{1,2}\]", "", without_links(answer))
