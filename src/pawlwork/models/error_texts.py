"""Tells a provider's refusals apart by their words. An agent or a gateway passes those on, and often not the status."""

import re


def _any_of(*phrases: str) -> re.Pattern[str]:
    """A space also stands for an underscore, or for the break where an agent has wrapped the line."""
    return re.compile("|".join(phrases).replace(" ", r"[\s_]+"), re.I)


REFUSED_KEY = _any_of(
    r"\b(incorrect|invalid) (x-)?api(-| )key",
    r"api key (is )?(missing|invalid|not valid|expired)",
    r"authentication( )?(error|failed|fails)",
    r"401 unauthorized",
    r"oauth token has expired",
)
NO_CREDIT = _any_of(
    r"credit balance is too low|billing error",  # Anthropic
    r"insufficient (balance|credits?|funds|quota)|payment required",
    r"credits are depleted",  # Gemini
    r"requires more credits",  # OpenRouter
    r"quota exceeded\. check your plan",  # Codex
)
NO_TOOLS = _any_of(
    r"not support (tool|function)",
    r"(tools?|function)( use| call\w*)? (is |are )?not supported",
    r"enable-auto-tool-choice|tools param requires|that supports? tool",
)
PROMPT_TOO_LONG = _any_of(
    r"context (length|window|size|limit)",
    r"(prompt|input) (is )?too long|too many (input )?tokens",
    r"request too large|request exceeds the maximum",  # Anthropic's limit in bytes
    r"(input|prompt) token count.{0,30} exceeds",  # Gemini, Copilot
    r"maximum (prompt|model) length",  # xAI, vLLM
    r"reduce the length of the messages",  # Groq
    r"exceeded model token limit",  # Moonshot
    r"range of input length",  # Alibaba
    r"`inputs` (tokens|must have)",  # Hugging Face's server
)
REPLY_TOO_LONG = _any_of(r"max_(completion_|output_|new_)?tokens")
NEEDS_RESPONSES_API = _any_of(r"v1/responses|responses api|not supported in the v1/chat/completions")
