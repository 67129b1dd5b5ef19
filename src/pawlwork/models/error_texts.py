"""Tells a provider's refusals apart by their words. An agent or a gateway passes those on, and often not the status."""

import re

_REFUSED_KEY = re.compile(
    r"(?i)\b(?:incorrect|invalid)[\s_]+(?:x-)?api[\s_-]+key|api[\s_]+key[\s_]+(?:is\s+)?(?:missing|invalid|not\s+valid|expired)"
    r"|authentication_?(?:error|failed)|authentication\s+fails|401\s+unauthorized|oauth\s+token\s+has\s+expired"
)
_OUT_OF_CREDIT = re.compile(
    r"(?i)credit\s+balance\s+is\s+too\s+low|insufficient[\s_]+(?:balance|credits?|funds|quota)|billing_error"
    r"|credits\s+are\s+depleted|requires\s+more\s+credits|payment\s+required|quota\s+exceeded\.\s+check\s+your\s+plan"
)


def is_refused_key(message: str) -> bool:
    return bool(_REFUSED_KEY.search(message))


def is_out_of_credit(message: str) -> bool:
    return bool(_OUT_OF_CREDIT.search(message))
