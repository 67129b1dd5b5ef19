"""Anyone who can read the repository can read its forge, so what is written there has no secret and no local folder."""

import re
from pathlib import Path

from pawlwork.engine.journal import Journal
from pawlwork.redaction import Redactor
from pawlwork.templates import inert_markdown


def public_text(text: str, journal: Journal, checkout: str) -> str:
    """`text` may have been escaped for Markdown already."""
    secrets = journal.redactor.secrets
    text = Redactor([*secrets, *map(_escaped, secrets)]).mask(text)
    names = {str(Path.home()): "HOME", str(journal.home): "PAWL_HOME", checkout: "CHECKOUT"}
    for folder in sorted(names, key=len, reverse=True):
        if folder.count("/") > 1:  # One such as /app tells nothing, and may as well be part of an address.
            pattern = rf"(?<![\w.-])\\?(?:{re.escape(folder)}|{re.escape(_escaped(folder))})(?![\w-])"
            text = re.sub(pattern, names[folder], text)
    return text


def _escaped(value: str) -> str:
    return inert_markdown(value).removeprefix("\\")
