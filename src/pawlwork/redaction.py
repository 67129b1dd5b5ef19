"""Keeps secrets out of journals, logs and reports."""

import hashlib
import json
import os
import re
from collections.abc import Iterable, Mapping

SEALED_PREFIX = "[secret:"
_MASK = "[secret]"
_SECRET_NAME = re.compile(
    r"(^|_)(API_?KEY|KEY|TOKEN|SECRET|(PG)?PASSWORD|PASSWD|PASS|CREDENTIALS?|PAT|WEBHOOK)($|_)", re.I
)
_TOKEN_LIKE = re.compile(r"(?=.*\d)(?=.*[A-Za-z0-9+/]{16})[\w+/=.-]{20,4000}", re.A)
_URL_PASSWORD = re.compile(r"://[^/\s:@]*:([^/\s@]+)@")
_SECRET_WORD = r"(?:api[_-]?key|access[_-]?key|private[_-]?key|token|secret(?:[_-]?key)?|passw(?:or)?d|credentials?)"
# In each pattern, the first group is the secret.
_SECRET_PATTERNS = (
    # A private key, even if its end is cut off.
    r"(?s)(-----BEGIN [A-Z ]*PRIVATE KEY-----"
    r"(?:(?:(?!-----BEGIN ).){0,20000}?-----END [A-Z ]*PRIVATE KEY-----|[\s\w+/=]*))",
    # A password in a URL.
    r"://[^/\s:@]{0,200}:([^/\s@]{1,500})@",
    # HTTP credentials and cookies.
    r"(?i)\b(?:bearer|basic)[ \t]+((?=[A-Za-z]*[\d._~+/=-]|[a-z]*(?-i:[a-z][A-Z]))[\w.~+/=-]{12,})",
    r"(?i)\b(?:authorization|cookie)[\"']?[ \t]*[:=][ \t]*[\"']?([^\n\"']{8,})",
    # A value that is assigned to a secret's name: directly, in quotes, or with a digit in it.
    rf"(?i){_SECRET_WORD}[\"']?(?:=|[ \t]*[:=][ \t]*[\"'])([^\s\"'&,;]{{6,}})",
    rf"(?i){_SECRET_WORD}[\"']?[ \t]*[:=][ \t]*((?=[^\s\"']{{0,200}}\d)[^\s\"'&,;()]{{6,}})",
    # A JSON Web Token.
    r"(?<![\w-])(eyJ[\w-]{8,}\.[\w-]{8,}\.[\w-]*)",
    # A key with a well-known prefix.
    r"\b((?:AKIA|ASIA)[0-9A-Z]{16}|gh[pousr]_\w{30,}|(?:github_pat_|glpat-|xox[a-z]-|[sr]k[-_]|AIza)[\w-]{20,})",
)


class Redactor:
    """Masks a set of known secrets."""

    def __init__(self, secrets: Iterable[str]) -> None:
        self.secrets: list[str] = []
        self.add_secrets(secrets)

    @classmethod
    def for_environment(cls, environment: Mapping[str, str] = os.environ) -> "Redactor":
        return cls(find_secrets(environment.items()))

    def add_secrets(self, secrets: Iterable[str]) -> None:
        # The longest is masked first, since one secret may contain another.
        self.secrets = sorted({*self.secrets, *secrets}, key=len, reverse=True)

    def mask(self, text: str) -> str:
        for secret in self.secrets:
            text = text.replace(secret, _MASK)
        return text

    def mask_values(self, value: object) -> object:
        """Masks every string in what is to be written as JSON."""
        if isinstance(value, dict):
            return {key: self.mask_values(item) for key, item in value.items()}
        if isinstance(value, list | tuple):
            return [self.mask_values(item) for item in value]
        return self.mask(value) if isinstance(value, str) else value

    def mask_stream(self, data: bytes) -> tuple[bytes, bytes]:
        """The part that can be written now, and an end to hold back because a secret may continue in the next chunk."""
        longest = 0
        for secret in self.secrets:
            encoded = os.fsencode(secret)
            data = data.replace(encoded, _MASK.encode())
            longest = max(longest, len(encoded))
        cut = max(0, len(data) - longest)
        return data[:cut], data[cut:]

    def narrowed_to(self, json_text: str) -> "Redactor":
        """A redactor with only the secrets that occur in the text."""
        return Redactor(secret for secret in self.secrets if _escape_for_json(secret) in json_text)

    def seal(self, text: str) -> str:
        """Mask in a way that `unseal` can undo, so that code which only looks like a secret survives a resume."""
        for secret in self.secrets:
            text = text.replace(secret, _sealed_placeholder(secret))
        return text

    def unseal(self, json_text: str) -> str:
        """Restore the secrets in a whole JSON document whose strings were sealed."""
        if SEALED_PREFIX not in json_text:
            return json_text
        for secret in self.secrets:
            for part in (secret, url_path(secret)):
                if part:
                    json_text = json_text.replace(_sealed_placeholder(part), _escape_for_json(part))
        return json_text


def redact(text: str, known: Iterable[str] = ()) -> str:
    """Mask the known secrets, and anything that looks like one. For the output of systems with secrets of their own."""
    redactor = Redactor.for_environment()
    redactor.add_secrets(secret for secret in known if secret)
    text = redactor.mask(text)
    for pattern in _SECRET_PATTERNS:
        text = re.sub(pattern, _mask_first_group, text)
    return text


def find_secrets(values: Iterable[tuple[str, str]], by_shape: bool = False) -> list[str]:
    """The secrets among pairs of name and value. With `by_shape`, a token-like value counts under any name."""
    candidates = []
    for name, value in values:
        if _SECRET_NAME.search(name) or (by_shape and _TOKEN_LIKE.fullmatch(value)):
            candidates.append(value.strip())
        candidates += _URL_PASSWORD.findall(value)
    return [candidate for candidate in candidates if _is_distinctive(candidate)]


def has_password(value: str) -> bool:
    """Whether the value holds a URL with a password in it."""
    return bool(_URL_PASSWORD.search(value))


def url_path(secret: str) -> str:
    """All that follows the host. Empty if the secret is not a URL."""
    return secret.partition("://")[2].partition("/")[2]


def _mask_first_group(match: re.Match[str]) -> str:
    before = match.string[match.start() : match.start(1)]
    after = match.string[match.end(1) : match.end()]
    return before + _MASK + after


def _is_distinctive(value: str) -> bool:
    """Masking a short value, a plain word, a number or a path would garble ordinary output."""
    if len(value) < 8 or re.fullmatch(r"[\d.]+", value) or value.startswith(("/", "~")):
        return False
    return len(value) >= 20 or not value.isalpha()


def _sealed_placeholder(secret: str) -> str:
    """It holds a hash, so a model that does not know a secret cannot write a placeholder that unseals to it."""
    digest = hashlib.sha256(os.fsencode(secret)).hexdigest()[:12]
    return f"{SEALED_PREFIX}{digest}]"


def _escape_for_json(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)[1:-1]
