"""The figures and links that an answer may have: those of its sources, and the numbers of whoever asked."""

import re

from pawlwork.knowledge.answers.figures import SourceFigures
from pawlwork.knowledge.answers.links import links_missing, mail_addresses_in, without_links


class SourceFacts:
    def __init__(self, text: str, asked: str) -> None:
        """Of the links in `asked` only addresses for mail count, so that nobody can have their own link repeated."""
        self._text = "\n".join([text, *mail_addresses_in(asked)])
        self._figures = SourceFigures(f"{without_links(text)}\n{without_links(asked)}\n{' '.join(_telephones(text))}")

    def links_missing(self, answer: str) -> list[str]:
        return links_missing(answer, self._text)

    def figures_missing(self, answer: str) -> list[str]:
        return self._figures.missing_from(re.sub(r"\[\d{1,2}\]", "", without_links(answer)))


def _telephones(text: str) -> list[str]:
    return re.findall(r"\btel:\S+", text)
